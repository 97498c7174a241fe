// Nestling, through its public package: the plain program, with no schedule.
import { importFile } from "../page/host.mjs";
import { sourceOf } from "../workloads/index.mjs";
import { joined, mapValues } from "../workloads/tensors.mjs";

/** @import { Data, Problem, Runnable, Sizes } from "../types.ts" */
/** @import { Options } from "/dist/index.js" */

/** @type {typeof import("/dist/index.js")} */
let nestling;
/** @type {number} */
let threads;

/** @param {number} threadCount */
export async function start(threadCount) {
  nestling = await importFile("dist/index.js");
  threads = threadCount;
}

export const spellings = () => ({ auto: {} });

/**
 * @param {string} source
 * @param {Options} options
 */
async function readyKernel(source, options) {
  const begin = performance.now();
  const program = await nestling.compile(source);
  const kernel = await program.kernel({ ...options, threads });
  const readyMs = performance.now() - begin;
  const dispose = () => {
    kernel.dispose();
    program.dispose();
  };
  return { kernel, readyMs, dispose };
}

/**
 * @param {Problem} problem
 * @param {string} source
 * @param {Options["schedule"]} [schedule]
 */
export async function buildSource({ workload, inputs, sizes }, source, schedule) {
  const { kernel, readyMs, dispose } = await readyKernel(source, { sizes: { ...sizes, ...workload.open }, schedule });
  if (workload.open) kernel.resize(mapValues(workload.open, (_, name) => sizes[name]));
  for (const [name, { data }] of Object.entries(inputs)) kernel.inputs[name].data.set(data);
  const read = () => joined(Object.keys(kernel.outputs).map((name) => /** @type {Data} */ (kernel.read(name))));
  /** @type {Runnable} */
  const runnable = { dispose, run: () => kernel.run(), read };
  return { runnable, facts: { readyMs, threadsUsed: kernel.threads, moduleBytes: kernel.wasm.length } };
}

/** @param {Problem} problem */
export async function build(problem) {
  const { runnable, facts } = await buildSource(problem, sourceOf(problem.workload));
  return { ...runnable, facts };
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
    const { readyMs, dispose } = await readyKernel(source, { sizes });
    dispose();
    times.push(readyMs);
  }
  return times;
}
