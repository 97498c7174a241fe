// The model cache, played along a trace. It is fully associative, and evicts the least recently used line.
//
// Each tensor starts at a line of its own. With lines of 32 bytes, a load of `X[6:10]` in `f32` touches the lines 0 and
// 1 of `X`, and misses once for each that is not in the cache. A store counts as a load does.

import { DTYPES } from "../../../js/playground.ts";
import type { Grid, Trace } from "../engine/protocol.ts";

export interface CacheShape {
  bytes: number;
  lineBytes: number;
}

/** The budgets of challenges are counted in this one. */
export const DEFAULT_CACHE: CacheShape = { bytes: 512, lineBytes: 32 };

export interface Line {
  grid: number;
  /** The positions in the grid's memory that it spans, without `end`. */
  first: number;
  end: number;
  /** The last event that used it, and the one that brought it in. */
  usedAt: number;
  loadedAt: number;
}

export interface CacheState {
  misses: number;
  /** The least recently used comes first. */
  lines: Map<string, Line>;
}

const elementBytes = ({ dtype }: Grid) => DTYPES[dtype].arrayClass.BYTES_PER_ELEMENT;

/** Gives the cache after an event. Going forward takes only the events between, and changes the same state. */
export function cacheReplayer({ grids, events }: Trace, { bytes, lineBytes }: CacheShape) {
  const start = () => ({ next: 0, misses: 0, lines: new Map<string, Line>(), memories: grids.map((_, id) => id) });
  let state = start();

  function play(at: number) {
    const { lines, memories } = state;
    for (const [a, b] of events[at].swapped) {
      [memories[a], memories[b]] = [memories[b], memories[a]];
      for (const line of lines.values()) line.grid = line.grid === a ? b : line.grid === b ? a : line.grid;
    }
    for (const { grid, slots } of events[at].accesses) {
      const perLine = lineBytes / elementBytes(grids[grid]);
      const firsts = new Set(slots.map((slot) => slot - (slot % perLine)));
      for (const first of [...firsts].sort((a, b) => a - b)) {
        const key = `${memories[grid]} ${first}`;
        const held = lines.get(key);
        if (!held) state.misses++;
        lines.delete(key);
        lines.set(key, { grid, first, end: first + perLine, usedAt: at, loadedAt: held?.loadedAt ?? at });
        if (lines.size * lineBytes > bytes) lines.delete(lines.keys().next().value as string);
      }
    }
  }

  return (last: number): CacheState => {
    if (last + 1 < state.next) state = start();
    while (state.next <= last && state.next < events.length) play(state.next++);
    return state;
  };
}
