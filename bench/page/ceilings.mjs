// Times the loops of lib/ceilings.mjs, in a tab.
import { samples } from "./timing.mjs";

let loops;

/** The best rate of one loop over `ms`, in units of 10^9 a second. */
export async function rate(name, argument, work, ms) {
  if (!loops) {
    loops = (await WebAssembly.instantiateStreaming(fetch("/bench/out/vendor/ceilings.wasm"))).instance.exports;
    // Pages that were never written would all be one page of zeros.
    new Float32Array(loops.memory.buffer).fill(1);
  }
  return work / Math.min(...(await samples(() => loops[name](...argument), ms, 3))) / 1e6;
}
