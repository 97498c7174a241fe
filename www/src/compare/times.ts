// Times two schedules against each other, at the program's own sizes.

import { runner, Stopped } from "../engine/workers.ts";
import type { Version } from "../state/program.ts";
import { measureMore } from "../state/run.ts";

const ROUNDS = 3;
const ROUND_MILLISECONDS = 60;
/** A run that takes longer than this is timed only once. */
const SLOW_MILLISECONDS = 300;
const LIMIT_SECONDS = 5;

/** Milliseconds, or why there are none. */
export type Time = number | string;

async function timeOnce({ request }: Version, signal: AbortSignal): Promise<Time> {
  const limit = setTimeout(() => signal.aborted || runner.stop(), LIMIT_SECONDS * 1000);
  return runner
    .ask((worker) => worker.time(request, ROUND_MILLISECONDS))
    .then(({ milliseconds }) => milliseconds)
    .catch((error) => (error instanceof Stopped ? `over ${LIMIT_SECONDS} s` : "could not run"))
    .finally(() => clearTimeout(limit));
}

/** They take turns, and each one's quickest turn counts, since other work on the device only ever slows a kernel. */
export function timeInTurns(versions: readonly Version[], unwanted: AbortSignal): Promise<Time[]> {
  return measureMore(async (signal) => {
    const times: Time[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      for (const [side, version] of versions.entries()) {
        AbortSignal.any([signal, unwanted]).throwIfAborted();
        const best = times.at(side) ?? null;
        if (typeof best === "string" || (best ?? 0) > SLOW_MILLISECONDS) continue;
        const time = await timeOnce(version, signal);
        times[side] = typeof time === "number" ? Math.min(time, best ?? time) : (best ?? time);
      }
    }
    return times;
  });
}
