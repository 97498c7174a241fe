// The roof of the roofline: the best that this device has been seen to do in this visit.

import { runner } from "../engine/workers.ts";
import { clamp } from "../ui/shape.ts";

interface CeilingsOrder {
  threads: number;
  dtype: "f32" | "f64";
  /** How much data the program has, which decides the cache that it comes from. */
  bytes: number;
}

export interface Ceilings extends CeilingsOrder {
  gflops: number;
  /** GB/s, reading `bytes` over and over, and reading more than a cache holds. */
  workingSetBandwidth: number;
  memoryBandwidth: number;
}

/** After so many, a ceiling stands: measuring the slowest takes a new memory of 128 MB each time. */
const MEASUREMENTS = 3;
const MIN_BYTES = 16 << 10;
const MEMORY_BYTES = 128 << 20;

/** They are kept here, since the worker that measures them is ended by a Stop, or by an edit during a long run. */
const rates = new Map<string, number[]>();

/** Other work on the device only ever slows a measurement, so the best one so far counts. */
async function best(key: string, measureOnce: () => Promise<number>): Promise<number> {
  const found = rates.get(key) ?? [];
  rates.set(key, found);
  if (found.length < MEASUREMENTS) found.push(await measureOnce());
  return Math.max(...found);
}

export async function measureCeilings(order: CeilingsOrder, signal: AbortSignal): Promise<Ceilings> {
  const { threads, dtype } = order;
  const bytes = clamp(2 ** Math.floor(Math.log2(order.bytes)), MIN_BYTES, MEMORY_BYTES);
  function bandwidth(amount: number) {
    signal.throwIfAborted();
    return best(`${threads} ${amount}`, () => runner.ask((worker) => worker.readRate(threads, amount)));
  }
  const gflops = await best(`${threads} ${dtype}`, () =>
    runner.ask((worker) => worker.multiplyAddRate(threads, dtype)),
  );
  const memoryBandwidth = await bandwidth(MEMORY_BYTES);
  // Less data is never slower to read, so a lower figure would only be a disturbed one.
  const workingSetBandwidth = Math.max(memoryBandwidth, bytes < MEMORY_BYTES ? await bandwidth(bytes) : 0);
  return { threads, dtype, bytes, gflops, workingSetBandwidth, memoryBandwidth };
}
