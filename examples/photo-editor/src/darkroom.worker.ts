// Holds the photo and runs the kernels, so that the controls stay responsive.

import { load as loadDevelop } from "./develop.nest";
import { load as loadResize } from "./resize.nest";

export interface Order {
  /** Only when it is new. */
  photo: ImageBitmap | null;
  width: number;
  height: number;
  radius: number;
  amount: number;
  threshold: number;
  points: number[];
}

export type Answer = { picture: ImageData; curve: number[]; milliseconds: number } | { error: string };

/** A photo is read in strips of so many rows, because phones allow no canvas as large as their photos. */
const STRIP_ROWS = 256;

// A kernel takes memory for the sizes that it starts at, so these start small.
const kernels = Promise.all([
  loadResize({ sizes: { H: 1, W: 1, H2: 1, W2: 1 } }),
  loadDevelop({ sizes: { H: 1, W: 1 } }),
]);

function copyPixels(photo: ImageBitmap, pixels: Uint8Array) {
  const { width, height } = photo;
  const context = new OffscreenCanvas(width, STRIP_ROWS).getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error(`this browser has no canvas that is ${width} pixels wide`);
  context.fillStyle = "white";
  for (let top = 0; top < height; top += STRIP_ROWS) {
    context.fillRect(0, 0, width, STRIP_ROWS);
    context.drawImage(photo, 0, -top);
    pixels.set(context.getImageData(0, 0, width, Math.min(STRIP_ROWS, height - top)).data, 4 * width * top);
  }
}

async function print({ photo, width, height, radius, amount, threshold, points }: Order): Promise<Answer> {
  const [resize, develop] = await kernels;
  if (photo) {
    resize.resize({ H: photo.height, W: photo.width, H2: 1, W2: 1 });
    copyPixels(photo, resize.inputs.photo.data);
    photo.close();
  }

  const start = performance.now();
  if (photo || resize.sizes.H2 !== height || resize.sizes.W2 !== width) {
    // The photo's shape stays, so it keeps its pixels.
    resize.resize({ H2: height, W2: width });
    resize.run();
  }
  develop.resize({ H: height, W: width, R: Math.ceil(3 * radius) });
  // Views are taken anew after a `resize`.
  const { inputs, outputs } = develop;
  inputs.picture.data.set(resize.outputs.resized.data);
  inputs.radius.data[0] = radius;
  inputs.amount.data[0] = amount;
  inputs.threshold.data[0] = threshold;
  inputs.points.data.set(points);
  develop.run();
  const milliseconds = performance.now() - start;

  const picture = new ImageData(width, height);
  picture.data.set(outputs.developed.data);
  return { picture, curve: [...outputs.curve.data], milliseconds };
}

addEventListener("message", ({ data }: MessageEvent<Order>) =>
  print(data).then(
    (answer) => postMessage(answer, { transfer: "picture" in answer ? [answer.picture.data.buffer] : [] }),
    (error: Error) => postMessage({ error: error.message } satisfies Answer),
  ),
);
