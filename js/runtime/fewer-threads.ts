// The warning that a kernel has fewer threads than were asked for.
import { NestlingError } from "../base/error.ts";
import { messageOf } from "../base/show.ts";

export interface Cause {
  reason: string;
  hint?: string;
}

export const NO_PARALLEL_LOOP = {
  reason: "its schedule has no parallel loop, which the automatic one adds only where threads pay",
};
export const TOO_FEW_TASKS = { reason: "its parallel loops have no work for more" };

/** `error` was thrown while a kernel was given shared memory and workers. */
export const failureOfThreads = (error: unknown): Cause => ({
  reason: error instanceof NestlingError ? error.reason : `a worker failed: ${messageOf(error)}`,
});

export function fewerThreads(threads: number, wanted: number, { reason, hint }: Cause): NestlingError {
  const count = threads === 1 ? "one thread" : `${threads} threads`;
  return new NestlingError("environment", `the kernel runs on ${count}, not ${wanted}: ${reason}`, { hint });
}
