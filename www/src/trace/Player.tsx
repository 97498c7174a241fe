import { useEffect, useMemo, useState } from "preact/hooks";
import type { Trace } from "../engine/protocol.ts";
import { allOf, loopsIn } from "../nest/tree.ts";
import { visit } from "../state/links.ts";
import { layout } from "../state/view.ts";
import { reveal, useBox } from "../ui/hooks.ts";
import { Scroller } from "../ui/Scroller.tsx";
import { Select } from "../ui/Select.tsx";
import { clamp } from "../ui/shape.ts";
import { CacheControls, CacheLines } from "./CacheView.tsx";
import { EventValues, Totals } from "./EventDetails.tsx";
import { Grids, Key, sharedCellSize } from "./Grids.tsx";
import { momentsOf } from "./moment.ts";
import { iterationEdge } from "./replay.ts";
import { cacheShape, isCacheShown } from "./settings.ts";
import { Timeline } from "./Timeline.tsx";
import { Transport, usePlayhead } from "./Transport.tsx";

/** `threads` is their number while cells are coloured by thread. */
export function Player({ trace, threads }: { trace: Trace; threads: number | null }) {
  const { events, compiled } = trace;
  /** The loop by whose iterations it steps, or null for statements. */
  const [chosenStride, setStride] = useState<string | null>(null);

  const loops = useMemo(() => new Map(loopsIn(allOf(compiled.nest)).map((loop) => [loop.id, loop])), [trace]);
  const strideOf = (id: number) =>
    loops.get(id)?.isWritten
      ? `pass of ${loops.get(id)?.name}`
      : `${loops.get(id)?.name}${compiled.blocks.length > 1 ? ` of ${loops.get(id)?.stage}` : ""}`;
  const strides = [...new Set([...loops.keys()].map(strideOf))];
  const stride = strides.find((name) => name === chosenStride) ?? null;

  /** A stride ends on the last event of an iteration of its loop. */
  function nextIteration(way: 1 | -1, from: number): number {
    const depthAt = (other: number) => events[other].loops.findIndex(([id]) => strideOf(id) === stride);
    let other = way < 0 && depthAt(from) >= 0 ? iterationEdge(events, from, depthAt(from), -1) - 1 : from + way;
    while (events[other] && depthAt(other) < 0) other += way;
    return events[other] ? iterationEdge(events, other, depthAt(other), 1) : clamp(other, 0, events.length - 1);
  }

  const playhead = usePlayhead(events.length, stride === null ? null : nextIteration);
  const { at } = playhead;
  const event = events[at];

  const room = useBox();
  useEffect(() => {
    const values = new Map(event.loops.map(([id, first, end]) => [id, first === end ? `${first}` : `${first}…${end}`]));
    const swapped = event.swapped.flat().map((grid) => trace.grids[grid].name);
    visit.value = { compiled, caption: "at the traced sizes", statement: event.statement, values, swapped };
    return () => {
      visit.value = null;
    };
  }, [event]);

  useEffect(() => reveal(room.ref.current?.querySelector(".is-written")), [event, room.width, room.height]);

  const moment = useMemo(() => momentsOf(trace, cacheShape.value), [trace, cacheShape.value])(at);
  const size = sharedCellSize([moment], room.width, layout.value === "phone" ? 560 : room.height);
  return (
    <>
      <Scroller class="grids" ref={room.ref} label="The cells of each tensor">
        <Grids moment={moment} size={size} isByThread={threads !== null} />
      </Scroller>
      <Key threads={threads} />
      {isCacheShown.value && (
        <div class="cache">
          <CacheControls />
          <CacheLines moment={moment} label="In the cache" />
        </div>
      )}
      <div class="transport">
        <Transport playhead={playhead} takes={[{ title: null, trace, threads, eventAt: (place) => place }]}>
          <Select
            label="Step by"
            isLabelShown
            value={stride}
            options={[[null, "statement"], ...strides.map((name) => [name, name] as const)]}
            onChange={setStride}
          />
        </Transport>
        <Timeline trace={trace} at={at} onSeek={playhead.seek} />
        {trace.stopped && <p class="caption">{trace.stopped}</p>}
      </div>
      <div class="trace-details">
        <EventValues trace={trace} at={at} />
        <Totals moment={moment} />
      </div>
    </>
  );
}
