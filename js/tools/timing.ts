import type { Kernel } from "../base/types.ts";
import type { Compiler } from "../compiler/compiler.ts";

/** Long enough that neither a browser's coarse clock nor the call counts. */
const BATCH_MS = 3;

/** The milliseconds that `runs` runs take in all. */
export function timeKernel(compiler: Compiler, kernel: Pick<Kernel, "run">, runs: number): number {
  return compiler.call((glue) => glue.time(() => kernel.run(), runs));
}

/** Runs a kernel for at least `warmUpMs`. Gives how many runs make a batch that is worth timing, and the last run's time. */
export function batchFor(compiler: Compiler, kernel: Pick<Kernel, "run">, warmUpMs: number) {
  for (let runs = 1, spent = 0; ; ) {
    const ms = timeKernel(compiler, kernel, runs);
    spent += ms;
    if (ms < BATCH_MS) runs *= 2;
    else if (spent >= warmUpMs) return { runs, ms: ms / runs };
  }
}
