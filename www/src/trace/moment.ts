// All that is drawn of a trace at one event.

import type { Trace } from "../engine/protocol.ts";
import { type CacheShape, type CacheState, cacheReplayer } from "./cache.ts";
import { type Past, replayer } from "./replay.ts";
import { type Sheet, sheetOf } from "./sheet.ts";

export interface Moment {
  trace: Trace;
  at: number;
  /** The grids that the trace touches, from the inputs to the outputs. */
  shown: { id: number; sheet: Sheet }[];
  pasts: Past[];
  cache: CacheState;
}

/** A moment holds only until the next is asked for. */
export function momentsOf(trace: Trace, cache: CacheShape): (at: number) => Moment {
  const { events, grids } = trace;
  const touched = new Set(events.flatMap(({ accesses }) => accesses.map(({ grid }) => grid)));
  const order = (id: number) => (grids[id].kind === "input" ? 0 : grids[id].role === "output" ? 2 : 1);
  const place = (id: number) => grids[id].span?.[0] ?? 0;
  const shown = [...touched]
    .sort((a, b) => order(a) - order(b) || place(a) - place(b))
    .map((id) => ({ id, sheet: sheetOf(grids[id]) }));
  const [pastsAt, cacheAt] = [replayer(trace), cacheReplayer(trace, cache)];
  return (at) => ({ trace, at, shown, pasts: pastsAt(at), cache: cacheAt(at) });
}
