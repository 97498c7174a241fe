// wasm-vips. The photo is resident, and a timed run leaves its result in the library's memory.
import { importFile, inNode } from "../page/host.mjs";

/** @import { Problem, Runnable } from "../types.ts" */

/** @typedef {(photo: any, across: number, down: number) => any} Compute */

/** @type {any} */
let vips;

/** @param {number} threads */
export async function start(threads) {
  const library = await importFile(`bench/node_modules/wasm-vips/lib/${inNode ? "vips-node.mjs" : "vips-es6.js"}`);
  vips = await library.default({ dynamicLibraries: [] });
  vips.concurrency(threads);
  // Otherwise every run after the first would be looked up.
  vips.Cache.max(0);
}

/** @type {(gap: number) => Compute} */
const resize = (gap) => (photo, across, down) => photo.resize(across, { vscale: down, kernel: "lanczos3", gap });

/** With a gap, which by default is 2, a large reduction starts with a box filter. */
export const spellings = () => ({ resize: resize(2), "resize, no gap": resize(0) });

/**
 * @param {Problem & { compute: Compute }} spelling
 * @returns {Runnable}
 */
export function build({ inputs, sizes: { H, W, H2, W2 }, compute }) {
  const photo = vips.Image.newFromMemory(inputs.photo.data, W, H, 4, "uchar");
  /** @type {any} */
  let result;
  return {
    run() {
      result?.delete();
      const pipeline = compute(photo, W2 / W, H2 / H);
      result = pipeline.copyMemory();
      pipeline.delete();
    },
    read: () => result.writeToMemory(),
    dispose() {
      for (const image of [result, photo]) image?.delete();
    },
  };
}
