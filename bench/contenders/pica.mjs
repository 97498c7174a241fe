// pica, on raw pixels and with no workers, so that neither a canvas nor a message is timed.
import { importFile } from "../page/host.mjs";

/** @import { Problem, Runnable } from "../types.ts" */

/** @type {any} */
let pica;

export async function start() {
  pica = (await importFile("bench/node_modules/pica/dist/pica_main.mjs")).default;
}

export const spellings = () => ({ wasm: () => ["js", "wasm"], js: () => ["js"] });

/**
 * @param {Problem & { compute: () => string[] }} spelling
 * @returns {Runnable}
 */
export function build({ inputs, sizes: { H, W, H2, W2 }, compute }) {
  const resizer = pica({ features: compute() });
  const dest = new Uint8Array(H2 * W2 * 4);
  const order = { src: inputs.photo.data, dest, width: W, height: H, toWidth: W2, toHeight: H2, filter: "lanczos3" };
  return { run: () => resizer.resizeBuffer(order), read: () => dest, dispose() {} };
}
