// The controls. Each change becomes an order to the worker, and each answer a picture.

import type { Answer, Order } from "./darkroom.worker.ts";

const MAX_SIDE = 65535;

function find<T extends Element = HTMLInputElement>(selector: string): T {
  const element = document.querySelector<T>(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return element;
}

const form = find<HTMLFormElement>("form");
const canvas = find<HTMLCanvasElement>("canvas");
const status = find("[role=status]");
const width = find("#width");
const worker = new Worker(new URL("./darkroom.worker.ts", import.meta.url), { type: "module" });

let opened = { name: "", width: 1, height: 1 };
let unsent: ImageBitmap | null = null;
/** While the worker is busy, changes wait and become one order, so that a slider builds up no queue. */
let [isBusy, isOutdated] = [false, false];

function order() {
  isOutdated = isBusy;
  if (isBusy) return;
  if (!width.validity.valid) {
    status.textContent = `The width must be a whole number from 1 to ${width.max}.`;
    return;
  }
  const message: Order = {
    photo: unsent,
    width: width.valueAsNumber,
    height: Math.max(1, Math.round((width.valueAsNumber * opened.height) / opened.width)),
    radius: find("#radius").valueAsNumber,
    amount: find("#amount").valueAsNumber / 100,
    threshold: find("#threshold").valueAsNumber,
    points: [...form.querySelectorAll<HTMLInputElement>(".point")].map((point) => point.valueAsNumber),
  };
  worker.postMessage(message, unsent ? [unsent] : []);
  [unsent, isBusy] = [null, true];
  canvas.ariaBusy = "true";
}

worker.addEventListener("message", ({ data }: MessageEvent<Answer>) => {
  if ("error" in data) {
    status.textContent = `The picture could not be made: ${data.error}`;
  } else {
    const { picture, curve, milliseconds } = data;
    Object.assign(canvas, { width: picture.width, height: picture.height });
    canvas.style.width = `${picture.width / devicePixelRatio}px`;
    canvas.getContext("2d")?.putImageData(picture, 0, 0);
    find("polyline").setAttribute("points", curve.map((level, at) => `${at},${255 - level}`).join(" "));
    const sizes = `${opened.width} × ${opened.height} to ${picture.width} × ${picture.height}`;
    status.textContent = `${opened.name}: ${sizes}, in ${milliseconds.toFixed(0)} ms`;
  }
  isBusy = false;
  canvas.ariaBusy = "false";
  if (isOutdated) order();
});

async function open(name: string, source: ImageBitmapSource) {
  const photo = await createImageBitmap(source).catch(() => null);
  if (!photo || Math.max(photo.width, photo.height) > MAX_SIDE) {
    status.textContent = `${name} is not a picture that this browser can open.`;
    return;
  }
  [opened, unsent] = [{ name, width: photo.width, height: photo.height }, photo];
  width.max = String(Math.min(MAX_SIDE, Math.floor((MAX_SIDE * photo.width) / photo.height)));
  // At first it fits the screen pixel for pixel, so that the browser does not resize it a second time.
  const room = Math.min(find("main").clientWidth, (0.85 * innerHeight * photo.width) / photo.height);
  width.valueAsNumber = Math.max(1, Math.min(photo.width, Math.floor(room * devicePixelRatio)));
  order();
}

/** Rings that come ever closer. A resize without antialiasing would add false ones. */
function rings(): ImageData {
  const picture = new ImageData(1800, 1200);
  for (let y = 0, at = 0; y < picture.height; y++) {
    for (let x = 0; x < picture.width; x++) {
      const wave = 60 * Math.cos(((x - 600) ** 2 + (y - 600) ** 2) / 900);
      picture.data[at++] = 70 + x / 15 + wave;
      picture.data[at++] = 120 + wave;
      picture.data[at++] = 190 - y / 10 + wave;
      picture.data[at++] = 255;
    }
  }
  return picture;
}

function save() {
  canvas.toBlob((blob) => {
    if (!blob) {
      status.textContent = "This browser cannot save a picture so large.";
      return;
    }
    const [href, download] = [URL.createObjectURL(blob), `${opened.name.replace(/\.\w+$/, "")}-edited.png`];
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

const openFirst = (files?: FileList | null) => files?.[0] && open(files[0].name, files[0]);

find("#file").addEventListener("change", () => openFirst(find("#file").files));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  openFirst(event.dataTransfer?.files);
});
form.addEventListener("input", order);
form.addEventListener("submit", (event) => event.preventDefault());
find("#save").addEventListener("click", save);
open("Rings", rings());
