// What this device can do at best, from kernels that do nothing else.

import { bytesOf, measure, timeKernel } from "../../../js/playground.ts";
import { loading } from "./compiler.ts";
import { buildKernel } from "./kernels.ts";

const MILLISECONDS = 120;
/** Vectors of independent sums: enough to hide the latency, and few enough to stay in registers. */
const CHAINS = 12;
const STEPS = 20_000;

/** The best of many runs, in units of 10^9 a second. */
async function rate(source: string, threads: number, work: number): Promise<number> {
  const compiler = await loading;
  const kernel = await buildKernel({ source, sizes: {}, threads });
  try {
    // Pages that were never written would all be one page of zeros. These bytes make floats between 0 and 1.
    for (const { data } of Object.values(kernel.inputs)) bytesOf(data).fill(0x3f);
    return work / Math.min(...measure((runs) => timeKernel(compiler, kernel, runs), MILLISECONDS).batches) / 1e6;
  } finally {
    kernel.dispose();
  }
}

/** In GFLOP/s. */
export function multiplyAddRate(threads: number, dtype: "f32" | "f64"): Promise<number> {
  const [tasks, lanes] = [8 * threads, CHAINS * (dtype === "f32" ? 4 : 2)];
  const source = `input X: ${dtype}[${tasks}]
reducer chain(x) { init s = ${dtype}(0); step s = s * x + x }
output Y[t, i < ${lanes}] = chain[k < ${STEPS}](X[t])
schedule Y { reorder(k, i); vectorize(i, ${lanes}); unroll(k, 4); cache_write(Yl, at=t); parallel(t) }`;
  return rate(source, threads, 2 * tasks * lanes * STEPS);
}

/** In GB/s, reading so many bytes over and over. */
export function readRate(threads: number, bytes: number): Promise<number> {
  const length = 32 * Math.ceil(bytes / threads / 128);
  const rounds = Math.ceil((32 << 20) / bytes);
  const source = `input X: f32[${threads}, ${length}]
output Y[t, r < ${rounds}] = sum[k](X[t, k])
schedule Y { vectorize(k, 32); parallel(t) }`;
  return rate(source, threads, 4 * threads * length * rounds);
}
