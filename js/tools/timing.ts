// Times kernels, for the tuner, the command and the playground.
//
// Browsers make their clocks coarse on purpose, and a small kernel runs in less than one tick. So runs are timed in
// batches, whose size doubles until a batch lasts `MIN_BATCH_MS`. A kernel of 0.1 ms ends up in batches of 32 runs.
import type { Kernel } from "../base/types.ts";
import type { Compiler } from "../compiler/compiler.ts";

/** Long enough that neither the resolution of the clock nor the cost of the call matters. */
export const MIN_BATCH_MS = 3;
/** A single batch may have been interrupted. The median of three ignores that. */
const MIN_BATCHES = 3;

/** Runs something `runs` times, and returns the total time in milliseconds. */
export type Timer = (runs: number) => number;

export interface Timing {
  /** The median time of a run. */
  milliseconds: number;
  /** The median absolute deviation from `milliseconds`. */
  spread: number;
  /** The number of runs in all the batches together. */
  runs: number;
  /** The mean time of a run in each batch. */
  batches: number[];
}

/** Of an even number of values, it is the upper middle one, so that it is always a time that was measured. */
export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The total time of `runs` runs, in milliseconds. */
export function timeKernel(compiler: Compiler, kernel: Pick<Kernel, "run" | "reset">, runs: number): number {
  function run() {
    try {
      kernel.run();
    } catch {
      // A state may last for only so many runs, as a cache that fills up does. Any other error comes again.
      kernel.reset();
      kernel.run();
    }
  }
  return compiler.call((glue) => glue.time(run, runs));
}

function summarize(batches: number[], batchSize: number): Timing {
  const milliseconds = median(batches);
  const spread = median(batches.map((ms) => Math.abs(ms - milliseconds)));
  return { milliseconds, spread, runs: batches.length * batchSize, batches };
}

export const singleRun = (milliseconds: number): Timing => summarize([milliseconds], 1);

/** Finds the batch size, and times batches of that size for as long as `needsMore` says. */
function timeBatches(time: Timer, needsMore: (count: number, spentMs: number) => boolean) {
  let [batches, batchSize, spentMs] = [[] as number[], 1, 0];
  while (needsMore(batches.length, spentMs)) {
    const ms = time(batchSize);
    if (ms < MIN_BATCH_MS) {
      // Any earlier batch of this size was long enough only because it ran cold or was interrupted.
      [batches, batchSize, spentMs] = [[], 2 * batchSize, 0];
    } else {
      batches.push(ms / batchSize);
      spentMs += ms;
    }
  }
  return { batches, batchSize };
}

/** Runs for at least `minMs`, so that the code gets optimized. Returns the batch size and the latest time of a run. */
export function warmUp(time: Timer, minMs: number): { batchSize: number; ms: number } {
  const { batches, batchSize } = timeBatches(time, (count, spentMs) => count === 0 || spentMs < minMs);
  return { batchSize, ms: batches[batches.length - 1] };
}

/** Measures for about `budgetMs`, while a user waits. A slow kernel gets fewer batches, or only one run. */
export function measure(time: Timer, budgetMs: number): Timing {
  const maxMs = 10 * budgetMs;
  // The first run also warms the kernel up, so it counts only if there is no time for more.
  const firstMs = time(1);
  if (firstMs > maxMs) return singleRun(firstMs);
  const needsMore = (count: number, spentMs: number) => spentMs < budgetMs || (count < MIN_BATCHES && spentMs < maxMs);
  const { batches, batchSize } = timeBatches(time, needsMore);
  return summarize(batches, batchSize);
}

/** Warms up for a fifth of `totalMs`, and measures for the rest. Even a slow kernel gets `MIN_BATCHES` batches. */
export function measureAfterWarmUp(time: Timer, totalMs: number): Timing {
  const end = performance.now() + totalMs;
  const { batchSize } = warmUp(time, totalMs / 5);
  const batches = [];
  while (batches.length < MIN_BATCHES || performance.now() < end) batches.push(time(batchSize) / batchSize);
  return summarize(batches, batchSize);
}
