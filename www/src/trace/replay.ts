// What has become of each cell, up to one event of a trace.

import type { ScalarText, Trace, TraceEvent } from "../engine/protocol.ts";
import { type Corner, cornerOf } from "./corner.ts";

/** Cells are counted within the corner that is drawn. */
export interface Past {
  /** For each cell, the last event that read it and that wrote it, or -1. */
  read: Int32Array;
  written: Int32Array;
  recomputed: Set<number>;
  /** The cell that each place in memory holds now. */
  held: Map<number, number>;
  /** The value that each cell was last seen to have. */
  values: Map<number, ScalarText>;
  /** The grid whose memory this was at the start. It differs once two buffers have been swapped. */
  memory: number;
}

function untouched({ count }: Corner, memory: number): Past {
  const never = () => new Int32Array(count).fill(-1);
  return { read: never(), written: never(), recomputed: new Set(), held: new Map(), values: new Map(), memory };
}

/**
 * Gives the past of each grid up to an event. Going forward takes only the events between, and changes the same pasts.
 */
export function replayer({ grids, events }: Trace): (last: number) => Past[] {
  const corners = grids.map(({ shape }) => cornerOf(shape));
  let [pasts, next] = [corners.map(untouched), 0];

  function play(at: number) {
    for (const [a, b] of events[at].swapped) [pasts[a], pasts[b]] = [pasts[b], pasts[a]];
    for (const grid of events[at].allocated) {
      if (grids[grid].kind === "cache") pasts[grid] = untouched(corners[grid], pasts[grid].memory);
      else pasts[grid].held.clear();
    }
    for (const { grid, cells, slots, values, isWrite, recomputed } of events[at].accesses) {
      const [past, { find }] = [pasts[grid], corners[grid]];
      cells.map(find).forEach((cell, lane) => {
        if (isWrite && lane < slots.length) past.held.delete(slots[lane]);
        if (cell === null) return;
        (isWrite ? past.written : past.read)[cell] = at;
        past.values.set(cell, values[lane]);
        if (isWrite && lane < slots.length) past.held.set(slots[lane], cell);
      });
      for (const cell of recomputed.map(find)) if (cell !== null) past.recomputed.add(cell);
    }
  }

  return (last) => {
    if (last + 1 < next) [pasts, next] = [corners.map(untouched), 0];
    while (next <= last && next < events.length) play(next++);
    return pasts;
  };
}

/** Whether two events lie in one iteration of the loops down to `depth`. */
export function shareIteration(a: TraceEvent, b: TraceEvent, depth: number): boolean {
  for (let loop = 0; loop <= depth; loop++) {
    const [inA, inB] = [a.loops[loop], b.loops[loop]];
    if (inA?.[0] !== inB?.[0] || inA?.[1] !== inB?.[1] || inA?.[2] !== inB?.[2]) return false;
  }
  return true;
}

/** The farthest event, going one way from `at`, in the same iteration of the loops down to `depth`. */
export function iterationEdge(events: readonly TraceEvent[], at: number, depth: number, way: 1 | -1): number {
  let edge = at;
  while (events[edge + way] && shareIteration(events[at], events[edge + way], depth)) edge += way;
  return edge;
}
