// What this device can do at best, from kernels that do nothing else.

import { bytesOf } from "../../../js/dtype.ts";
import { timeKernel } from "../../../js/full.ts";
import { clamp } from "../ui/shape.ts";
import { loading } from "./compiler.ts";
import { buildKernel } from "./kernels.ts";
import { measure } from "./timing.ts";

export interface CeilingsOrder {
  threads: number;
  dtype: "f32" | "f64";
  /** How much data the program has, which decides the cache that it comes from. */
  bytes: number;
}

export interface Ceilings extends CeilingsOrder {
  gflops: number;
  /** GB/s, reading `bytes` over and over, and reading more than a cache holds. */
  ownBandwidth: number;
  memoryBandwidth: number;
}

const MILLISECONDS = 120;
/** After so many, a ceiling stands: measuring the slowest takes a new memory of 128 MB each time. */
const MEASUREMENTS = 3;
const LEAST_BYTES = 16 << 10;
const MEMORY_BYTES = 128 << 20;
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

function multiplyAdds(threads: number, dtype: CeilingsOrder["dtype"]): Promise<number> {
  const [tasks, lanes] = [8 * threads, CHAINS * (dtype === "f32" ? 4 : 2)];
  const source = `input X: ${dtype}[${tasks}]
reducer chain(x) { init s = ${dtype}(0); step s = s * x + x }
output Y[t, i < ${lanes}] = chain[k < ${STEPS}](X[t])
schedule Y { reorder(k, i); vectorize(i, ${lanes}); unroll(k, 4); cache_write(Yl, at=t); parallel(t) }`;
  return rate(source, threads, 2 * tasks * lanes * STEPS);
}

function reads(threads: number, bytes: number): Promise<number> {
  const length = 32 * Math.ceil(bytes / threads / 128);
  const rounds = Math.ceil((32 << 20) / bytes);
  const source = `input X: f32[${threads}, ${length}]
output Y[t, r < ${rounds}] = sum[k](X[t, k])
schedule Y { vectorize(k, 32); parallel(t) }`;
  return rate(source, threads, 4 * threads * length * rounds);
}

const rates = new Map<string, number[]>();

/** Other work on the device only ever slows a measurement, so the best one so far counts. */
async function best(key: string, measureOnce: () => Promise<number>): Promise<number> {
  const found = rates.get(key) ?? [];
  rates.set(key, found);
  if (found.length < MEASUREMENTS) found.push(await measureOnce());
  return Math.max(...found);
}

export async function measureCeilings({ threads, dtype, bytes: own }: CeilingsOrder): Promise<Ceilings> {
  const bytes = clamp(2 ** Math.floor(Math.log2(own)), LEAST_BYTES, MEMORY_BYTES);
  const bandwidth = (amount: number) => best(`${threads} ${amount}`, () => reads(threads, amount));
  const gflops = await best(`${threads} ${dtype}`, () => multiplyAdds(threads, dtype));
  const memoryBandwidth = await bandwidth(MEMORY_BYTES);
  // Less data is never slower to read, so a lower figure would only be a disturbed one.
  const ownBandwidth = Math.max(memoryBandwidth, bytes < MEMORY_BYTES ? await bandwidth(bytes) : 0);
  return { threads, dtype, bytes, gflops, ownBandwidth, memoryBandwidth };
}
