// The cells of every tensor at one event, and the key to their colours.

import { elementCount, range } from "../ui/shape.ts";
import { GridView } from "./GridView.tsx";
import type { Moment } from "./moment.ts";
import { iterationEdge } from "./replay.ts";
import { isCacheShown } from "./settings.ts";
import { cellSizeFor } from "./sheet.ts";

const STATES = {
  reading: "reading",
  writing: "writing",
  "was-read": "read",
  "was-written": "written",
  recomputed: "recomputed",
  earlier: "earlier",
  "not-yet": "not yet",
};

/** `threads` is their number while cells are coloured by thread. */
export function Key({ threads = null }: { threads?: number | null }) {
  const entries =
    threads === null
      ? Object.entries(STATES)
      : [
          ...range(threads).map((thread) => [`by-thread lane-${thread % 4}`, `thread ${thread}`]),
          ["earlier", "no parallel loop"],
        ];
  if (isCacheShown.value) entries.push(["cached", "in the cache"]);
  return (
    <ul class="cell-key" aria-label="Key">
      {entries.map(([name, text]) => (
        <li key={text}>
          <svg viewBox="0 0 13 13" aria-hidden="true">
            {name === "recomputed" && <rect class="was-written" width="13" height="13" rx="3" />}
            <rect class={name} width="13" height="13" rx="3" />
          </svg>
          {text}
        </li>
      ))}
    </ul>
  );
}

/** One size of cell at which the grids of each moment fit a box of their own. */
export function sharedCellSize(moments: readonly Moment[], width: number, height: number): number {
  const sheets = moments.map(({ shown }) => shown.map(({ sheet }) => sheet));
  return Math.min(...sheets.map((some) => cellSizeFor(some, width, height)));
}

/** The drawn cells of a grid whose memory is in the model cache. */
function cachedCells({ trace, pasts, cache }: Moment, { id, sheet }: Moment["shown"][number]): number[] {
  const { kind, storedShape } = trace.grids[id];
  const stored = elementCount(storedShape);
  return [...cache.lines.values()]
    .flatMap(({ grid, first, end }) => (grid === id ? range(Math.min(end, stored) - first, first) : []))
    .flatMap((slot) => (kind === "stage" ? pasts[id].held.get(slot) : sheet.find(slot)) ?? []);
}

export function Grids({ moment, size, isByThread = false }: { moment: Moment; size: number; isByThread?: boolean }) {
  const { trace, at, shown, pasts } = moment;
  const { events, grids } = trace;
  const since = events[at].loops.length > 1 ? iterationEdge(events, at, 0, -1) : 0;
  // Memory stays where it is drawn, so a swap moves the two names.
  const placed = shown.map(({ id: memory, sheet }) => ({
    id: pasts.findIndex((past) => past.memory === memory),
    sheet,
  }));
  const partnerOf = (id: number) => {
    const other = events[at].swapped.find((pair) => pair.includes(id))?.find((grid) => grid !== id);
    return other === undefined ? null : grids[other].name;
  };
  return placed.map(({ id, sheet }) => (
    <GridView
      key={id}
      grid={grids[id]}
      past={pasts[id]}
      swappedWith={partnerOf(id)}
      accesses={events[at].accesses.filter(({ grid }) => grid === id)}
      cached={isCacheShown.value ? cachedCells(moment, { id, sheet }) : []}
      {...{ sheet, events, at, since, size, isByThread }}
    />
  ));
}
