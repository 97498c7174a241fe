// Nestling, through its public package: the plain program, with no schedule.
import { sourceOf } from "../workloads/index.mjs";

let nestling;
let threads;

export async function start(threadCount) {
  nestling = await import("/dist/index.js");
  threads = threadCount;
}

export const spellings = () => ({ auto: {} });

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

export async function build({ workload, inputs, sizes }) {
  const { kernel, readyMs, dispose } = await readyKernel(sourceOf(workload), sizes);
  for (const [name, { data }] of Object.entries(inputs)) kernel.inputs[name].data.set(data);
  const facts = { readyMs, threadsUsed: kernel.threads, moduleBytes: kernel.wasm.length };
  return { facts, dispose, run: () => kernel.run(), read: () => kernel.read("y") };
}

/** The times from source to a ready kernel. */
export async function timeCompiles(source, sizes, repeats) {
  const times = [];
  while (times.length < repeats) {
    const { readyMs, dispose } = await readyKernel(source, sizes);
    dispose();
    times.push(readyMs);
  }
  return times;
}
