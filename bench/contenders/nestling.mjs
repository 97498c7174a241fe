// Nestling, through its public package: the plain program, with no schedule.
import { sourceOf } from "../workloads/index.mjs";

/** @import { Problem, Sizes } from "../types.ts" */

/** @type {typeof import("/dist/index.js")} */
let nestling;
/** @type {number} */
let threads;

/** @param {number} threadCount */
export async function start(threadCount) {
  nestling = await import("/dist/index.js");
  threads = threadCount;
}

export const spellings = () => ({ auto: {} });

/**
 * @param {string} source
 * @param {Sizes} sizes
 */
async function readyKernel(source, sizes) {
  const begin = performance.now();
  const program = await nestling.compile(source);
  const kernel = await program.kernel({ sizes, threads });
  const readyMs = performance.now() - begin;
  const dispose = () => {
    kernel.dispose();
    program.dispose();
  };
  return { kernel, readyMs, dispose };
}

/** @param {Problem} problem */
export async function build({ workload, inputs, sizes }) {
  const { kernel, readyMs, dispose } = await readyKernel(sourceOf(workload), sizes);
  for (const [name, { data }] of Object.entries(inputs)) kernel.inputs[name].data.set(data);
  const facts = { readyMs, threadsUsed: kernel.threads, moduleBytes: kernel.wasm.length };
  return { facts, dispose, run: () => kernel.run(), read: () => kernel.read("y") };
}

/**
 * The times from source to a ready kernel.
 * @param {string} source
 * @param {Sizes} sizes
 * @param {number} repeats
 */
export async function timeCompiles(source, sizes, repeats) {
  const times = [];
  while (times.length < repeats) {
    const { readyMs, dispose } = await readyKernel(source, sizes);
    dispose();
    times.push(readyMs);
  }
  return times;
}
