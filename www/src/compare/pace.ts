// Keeps two traces of different lengths in step.

import type { Trace } from "../engine/protocol.ts";
import { allOf, isWork, statementsIn } from "../nest/tree.ts";

/** By `work`, both have done the same share of their arithmetic. By `events`, the shorter finishes first. */
export type Pace = "work" | "events";

/** After each event, the share of the trace's work that is done. Each lane of a statement that computes counts once. */
function progressOf({ compiled, events }: Trace): number[] {
  const working = new Set(statementsIn(allOf(compiled.nest)).flatMap((node) => (isWork(node) ? node.id : [])));
  let done = 0;
  const sums = events.map(({ statement, accesses }) => {
    if (working.has(statement)) done += new Set(accesses.flatMap(({ lanes }) => lanes)).size;
    return done;
  });
  return sums.map((sum, at) => (done > 0 ? sum / done : (at + 1) / events.length));
}

/** For each trace, its event at each event of the longest. */
export function inStep(traces: readonly Trace[], pace: Pace): number[][] {
  const progress = traces.map(progressOf);
  const longest = progress.reduce((a, b) => (b.length > a.length ? b : a));
  return progress.map((shares) => {
    const last = shares.length - 1;
    // Traces of one length with the same progress are the same schedule, or as good as.
    if (pace === "events" || String(shares) === String(longest)) return longest.map((_, at) => Math.min(at, last));
    let at = 0;
    return longest.map((share, place) => {
      while (at < last && shares[at] < share) at++;
      return place === longest.length - 1 ? last : at;
    });
  });
}
