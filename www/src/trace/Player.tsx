import { useEffect, useMemo, useState } from "preact/hooks";
import type { Trace } from "../engine/protocol.ts";
import { allOf, loopsIn } from "../nest/tree.ts";
import { visit } from "../state/links.ts";
import { layout } from "../state/view.ts";
import { countText } from "../ui/format.ts";
import { reveal, useBox, useTicks } from "../ui/hooks.ts";
import { Icon, type IconName } from "../ui/Icon.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { Select } from "../ui/Select.tsx";
import { clamp, range } from "../ui/shape.ts";
import { EventValues, Totals } from "./EventDetails.tsx";
import { GridView } from "./GridView.tsx";
import { iterationEdge, replayer } from "./replay.ts";
import { cellSizeFor, sheetOf } from "./sheet.ts";
import { Timeline } from "./Timeline.tsx";

const SPEEDS = [1, 4, 16, 60, 300].map((speed) => [speed, `${speed} a second`] as const);
const MAX_TICKS_A_SECOND = 30;
const STATES = {
  reading: "reading",
  writing: "writing",
  "was-read": "read",
  "was-written": "written",
  recomputed: "recomputed",
  earlier: "earlier",
  "not-yet": "not yet",
};

function Key({ threads }: { threads: number | null }) {
  const entries =
    threads === null
      ? Object.entries(STATES)
      : [
          ...range(threads).map((thread) => [`by-thread lane-${thread % 4}`, `thread ${thread}`]),
          ["earlier", "no parallel loop"],
        ];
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

function Control({ icon, label, onClick }: { icon: IconName; label: string; onClick(): void }) {
  return (
    <button type="button" class="button" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

/** `threads` is their number while cells are coloured by thread. */
export function Player({ trace, threads }: { trace: Trace; threads: number | null }) {
  const { events, grids, compiled } = trace;
  const [wanted, setAt] = useState(0);
  const [isPlaying, setPlaying] = useState(() => !matchMedia("(prefers-reduced-motion: reduce)").matches);
  const [chosenSpeed, setSpeed] = useState<number | null>(null);
  /** The loop by whose iterations it steps, or null for statements. */
  const [chosenStride, setStride] = useState<string | null>(null);
  const speed = chosenSpeed ?? (events.length > 6000 && chosenStride === null ? 300 : events.length > 400 ? 16 : 4);
  const last = events.length - 1;
  const at = Math.min(wanted, last);
  const event = events[at];

  const loops = useMemo(() => new Map(loopsIn(allOf(compiled.nest)).map((loop) => [loop.id, loop])), [trace]);
  const strideOf = (id: number) =>
    loops.get(id)?.isWritten
      ? `pass of ${loops.get(id)?.name}`
      : `${loops.get(id)?.name}${compiled.blocks.length > 1 ? ` of ${loops.get(id)?.stage}` : ""}`;
  const strides = [...new Set([...loops.keys()].map(strideOf))];
  const stride = strides.find((name) => name === chosenStride) ?? null;
  const shown = useMemo(() => {
    const touched = new Set(events.flatMap(({ accesses }) => accesses.map(({ grid }) => grid)));
    const order = (id: number) => (grids[id].kind === "input" ? 0 : grids[id].role === "output" ? 2 : 1);
    const place = (id: number) => grids[id].span?.[0] ?? 0;
    return [...touched]
      .sort((a, b) => order(a) - order(b) || place(a) - place(b))
      .map((id) => ({ id, sheet: sheetOf(grids[id]) }));
  }, [trace]);

  /** A stride ends on the last event of an iteration of its loop. */
  function next(way: 1 | -1, from = at): number {
    if (stride === null) return clamp(from + way, 0, last);
    const depthAt = (other: number) => events[other].loops.findIndex(([id]) => strideOf(id) === stride);
    let other = way < 0 && depthAt(from) >= 0 ? iterationEdge(events, from, depthAt(from), -1) - 1 : from + way;
    while (events[other] && depthAt(other) < 0) other += way;
    return events[other] ? iterationEdge(events, other, depthAt(other), 1) : clamp(other, 0, last);
  }

  function seek(to: number) {
    setPlaying(false);
    setAt(to);
  }

  const stridesATick = Math.ceil(speed / MAX_TICKS_A_SECOND);
  useTicks(isPlaying ? (1000 * stridesATick) / speed : null, () => {
    if (at === last) setPlaying(false);
    else setAt(range(stridesATick).reduce((from) => next(1, from), at));
  });

  const room = useBox();
  useEffect(() => {
    const values = new Map(event.loops.map(([id, first, end]) => [id, first === end ? `${first}` : `${first}…${end}`]));
    const swapped = event.swapped.flat().map((grid) => grids[grid].name);
    visit.value = { compiled, caption: "at the traced sizes", statement: event.statement, values, swapped };
    return () => {
      visit.value = null;
    };
  }, [event]);

  useEffect(() => reveal(room.ref.current?.querySelector(".is-written")), [event, room.width, room.height]);

  const pasts = useMemo(() => replayer(trace), [trace])(at);
  const size = cellSizeFor(
    shown.map(({ sheet }) => sheet),
    room.width,
    layout.value === "phone" ? 560 : room.height,
  );
  // Memory stays where it is drawn, so a swap moves the two names.
  const placed = shown.map(({ id: memory, sheet }) => ({
    id: pasts.findIndex((past) => past.memory === memory),
    sheet,
  }));
  const partnerOf = (id: number) => {
    const other = event.swapped.find((pair) => pair.includes(id))?.find((grid) => grid !== id);
    return other === undefined ? null : grids[other].name;
  };
  const since = event.loops.length > 1 ? iterationEdge(events, at, 0, -1) : 0;
  return (
    <>
      <Scroller class="grids" ref={room.ref} label="The cells of each tensor">
        {placed.map(({ id, sheet }) => (
          <GridView
            key={id}
            grid={grids[id]}
            past={pasts[id]}
            swappedWith={partnerOf(id)}
            accesses={event.accesses.filter(({ grid }) => grid === id)}
            isByThread={threads !== null}
            {...{ sheet, events, at, since, size }}
          />
        ))}
      </Scroller>
      <Key threads={threads} />
      <div class="transport">
        <div class="toolbar">
          <Control icon="restart" label="Back to the first event" onClick={() => seek(0)} />
          <Control icon="back" label="Step back" onClick={() => seek(next(-1))} />
          <button
            type="button"
            class="button primary"
            onClick={() => {
              if (!isPlaying && at === last) setAt(0);
              setPlaying(!isPlaying);
            }}
          >
            <Icon name={isPlaying ? "pause" : "play"} /> {isPlaying ? "Pause" : "Play"}
          </button>
          <Control icon="forward" label="Step forward" onClick={() => seek(next(1))} />
          <p class="position">
            <b>Event {countText(at + 1)}</b> <span class="muted">of {countText(events.length)}</span>
          </p>
          <Select
            label="Step by"
            isLabelShown
            value={stride}
            options={[[null, "statement"], ...strides.map((name) => [name, name] as const)]}
            onChange={setStride}
          />
          <Select label="Speed" value={speed} options={SPEEDS} onChange={setSpeed} />
        </div>
        <Timeline trace={trace} at={at} onSeek={seek} />
        {trace.stopped && <p class="caption">{trace.stopped}</p>}
      </div>
      <div class="trace-details">
        <EventValues trace={trace} at={at} />
        <Totals trace={trace} at={at} />
      </div>
    </>
  );
}
