// Times the loops of lib/ceilings.mjs, in a tab.
import { readFile } from "./host.mjs";
import { samples } from "./timing.mjs";

/** @type {WebAssembly.Exports | undefined} */
let loops;

/**
 * The best rate of one loop over `ms`, in units of 10^9 a second.
 * @param {string} name
 * @param {number[]} args
 * @param {number} work
 * @param {number} ms
 */
export async function rate(name, args, work, ms) {
  if (!loops) {
    loops = (await WebAssembly.instantiate(await readFile("bench/out/vendor/ceilings.wasm"))).instance.exports;
    // Pages that were never written would all be one page of zeros.
    new Float32Array(/** @type {WebAssembly.Memory} */ (loops.memory).buffer).fill(1);
  }
  const loop = /** @type {(...args: number[]) => void} */ (loops[name]);
  return work / Math.min(...(await samples(() => loop(...args), ms, 3))) / 1e6;
}
