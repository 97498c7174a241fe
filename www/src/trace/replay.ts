// What has become of each cell, up to one event of a trace.

import type { Grid, Trace, TraceEvent } from "../engine/protocol.ts";
import { elementCount } from "../ui/shape.ts";

/** A grid draws no more cells than this. */
export const MOST_CELLS = 4096;

export interface Past {
  /** For each cell, the last event that read it and that wrote it, or -1. */
  read: Int32Array;
  written: Int32Array;
  recomputed: Set<number>;
  /** The cell that each place in memory holds now. */
  held: Map<number, number>;
}

function untouched(grid: Grid): Past {
  const never = () => new Int32Array(Math.min(MOST_CELLS, elementCount(grid.shape))).fill(-1);
  return { read: never(), written: never(), recomputed: new Set(), held: new Map() };
}

export function replay({ grids, events }: Trace, last: number): Past[] {
  const pasts = grids.map(untouched);
  for (let at = 0; at <= last && at < events.length; at++) {
    for (const grid of events[at].allocated) {
      if (grids[grid].kind === "cache") pasts[grid] = untouched(grids[grid]);
      else pasts[grid].held.clear();
    }
    for (const { grid, cells, slots, isWrite, recomputed } of events[at].accesses) {
      const past = pasts[grid];
      cells.forEach((cell, lane) => {
        if (cell === null) return;
        (isWrite ? past.written : past.read)[cell] = at;
        if (isWrite && lane < slots.length) past.held.set(slots[lane], cell);
      });
      for (const cell of recomputed) past.recomputed.add(cell);
    }
  }
  return pasts;
}

/** Whether two events lie in one iteration of the loops down to `depth`. */
export const shareIteration = (a: TraceEvent, b: TraceEvent, depth: number) =>
  a.loops.slice(0, depth + 1).join() === b.loops.slice(0, depth + 1).join();

/** The farthest event, going one way from `at`, in the same iteration of the loops down to `depth`. */
export function iterationEdge(events: readonly TraceEvent[], at: number, depth: number, way: 1 | -1): number {
  let edge = at;
  while (events[edge + way] && shareIteration(events[at], events[edge + way], depth)) edge += way;
  return edge;
}
