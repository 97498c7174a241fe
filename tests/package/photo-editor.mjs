// examples/photo-editor, built against the installed package and worked through its controls.
import assert from "node:assert/strict";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import * as vite from "vite";
import { resized } from "../../bench/workloads/photo.mjs";
import { at, filesUnder, runTool } from "../../scripts/lib/system.mjs";
import { writeFiles } from "../js/helpers.mjs";
import { folder, inEachBrowser } from "./support.mjs";

const SAMPLE = at("examples/photo-editor");
const TYPES = ["src/resize.nest.d.ts", "src/develop.nest.d.ts"];
/** The photo's width and height, and the width to give it. The first is taller than a strip of the worker's. */
const RESIZES = [
  [131, 301, 37],
  [7, 5, 23],
  [1, 1, 3],
  [90, 2, 1],
];

/** Opaque noise, in which a tap that is misplaced shows. */
const noise = (width, height) =>
  Array.from({ length: 4 * width * height }, (_, at) => (at % 4 === 3 ? 255 : Math.imul(at * at, 2654435761) >>> 24));

/** Runs in the browser, with the editor in a frame. */
async function useEditor(resizes, noise) {
  const frame = Object.assign(document.createElement("iframe"), { src: "photo-editor/dist/" });
  await new Promise((loaded) => document.body.appendChild(frame).addEventListener("load", loaded));
  const find = (selector) => frame.contentDocument.querySelector(selector);
  const status = () => find("[role=status]").textContent;
  async function until(holds) {
    while (!holds()) await new Promise((resolve) => setTimeout(resolve, 10));
  }
  async function set(values) {
    for (const [selector, value] of Object.entries(values)) {
      find(selector).value = value;
      find(selector).dispatchEvent(new Event("input", { bubbles: true }));
    }
    await until(() => find("canvas").ariaBusy === "false");
    const { width, height } = find("canvas");
    return { width, height, pixels: [...find("canvas").getContext("2d").getImageData(0, 0, width, height).data] };
  }
  async function give(name, content) {
    const transfer = new DataTransfer();
    transfer.items.add(new File([content], name));
    find("#file").files = transfer.files;
    find("#file").dispatchEvent(new Event("change"));
    await until(() => status().startsWith(name));
  }
  async function givePicture(name, width, height, pixels) {
    const canvas = new OffscreenCanvas(width, height);
    canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(pixels), width, height), 0, 0);
    await give(name, await canvas.convertToBlob());
  }

  await until(status);
  const result = { opening: status(), resized: [] };
  for (const [width, height, wanted] of resizes) {
    await givePicture(`${width}.png`, width, height, noise(width, height));
    result.resized.push(await set({ "#width": wanted }));
  }
  const greys = (levels) => levels.flatMap((level) => [level, level, level, 255]);
  const reds = ({ pixels }) => pixels.filter((_, at) => at % 4 === 0);
  await givePicture("edge.png", 8, 1, greys([100, 100, 100, 100, 150, 150, 150, 150]));
  result.sharpened = reds(await set({ "#amount": 200, "#radius": 1 }));
  result.thresholded = reds(await set({ "#threshold": 10 }));
  await givePicture("levels.png", 5, 1, [...greys([0, 64, 128, 255]), 0, 0, 0, 0]);
  result.curved = reds(await set({ "#amount": 0, "label:nth-of-type(2) .point": 30, "label:last-child .point": 220 }));
  await set({ "#width": 0 });
  result.refusals = [status()];
  await give("notes.txt", "no picture");
  result.refusals.push(status());
  return result;
}

test("the photo editor ships no compiler, and edits photos of any size", async (context) => {
  const root = join(folder, "photo-editor");
  cpSync(SAMPLE, root, { recursive: true, filter: (path) => !/^.(node_modules|dist)/.test(path.slice(SAMPLE.length)) });
  for (const file of TYPES) rmSync(join(root, file));
  await vite.build({ root, logLevel: "error" });
  for (const file of TYPES)
    assert.equal(readFileSync(join(SAMPLE, file), "utf8"), readFileSync(join(root, file), "utf8"));
  await runTool("typescript", "tsc", [], { cwd: root });
  const bytes = filesUnder(join(root, "dist")).reduce((sum, file) => sum + gzipSync(readFileSync(file)).length, 0);
  context.diagnostic(`${bytes} bytes gzipped`);
  assert.ok(bytes < 40_000);

  writeFiles(folder, {
    "editing.js": `globalThis.result = await (${useEditor})(${JSON.stringify(RESIZES)}, ${noise});`,
  });
  await inEachBrowser(context, async ({ open }) => {
    const result = await open("editing.js", {});
    assert.match(result.opening, /^Rings: 1800 × 1200 to \d+ × \d+, in \d+ ms$/);
    for (const [at, [W, H, W2]] of RESIZES.entries()) {
      const { width, height, pixels } = result.resized[at];
      const H2 = Math.max(1, Math.round((W2 * H) / W));
      assert.deepEqual([width, height], [W2, H2]);
      const expected = resized({ photo: noise(W, H) }, { H, W, H2, W2 });
      const wrong = pixels.findIndex((value, position) => Math.abs(value - expected(position)) > 1);
      assert.equal(wrong, -1, `from ${W} by ${H} to ${W2} by ${H2}`);
    }
    // The blur takes 0.3005, 0.0584 and 0.0044 of its weight from across the edge, which is 50 high.
    assert.deepEqual(result.sharpened, [100, 100, 94, 70, 180, 156, 150, 150]);
    assert.deepEqual(result.thresholded, [100, 100, 100, 70, 180, 150, 150, 150]);
    // The last pixel is transparent, and so counts as white.
    assert.deepEqual(result.curved, [0, 30, 128, 220, 220]);
    assert.match(result.refusals.join("\n"), /^The width must be a whole number from 1 to \d+\.\nnotes\.txt is not a/);
  });
});
