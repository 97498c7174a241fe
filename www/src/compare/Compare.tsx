// Two schedules of one program, side by side.

import "./compare.css";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Trace } from "../engine/protocol.ts";
import { addPin, pins } from "../speed/pinned.ts";
import { isStale, result, timing } from "../state/run.ts";
import { layout } from "../state/view.ts";
import { CacheControls, CacheLines } from "../trace/CacheView.tsx";
import { CountsLine } from "../trace/EventDetails.tsx";
import { Grids, Key, sharedCellSize } from "../trace/Grids.tsx";
import { momentsOf } from "../trace/moment.ts";
import { cacheShape, isCacheShown } from "../trace/settings.ts";
import { Transport, usePlayhead } from "../trace/Transport.tsx";
import { obstacleOf, type Traced } from "../trace/traces.ts";
import { countText } from "../ui/format.ts";
import { px, reveal, useBox } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { Select } from "../ui/Select.tsx";
import { Outline } from "./Outline.tsx";
import { aligned, MAX_LINES, outlineOf } from "./outline.ts";
import { inStep, type Pace } from "./pace.ts";
import { Scores } from "./Scores.tsx";
import { chosenKeys, type Pair } from "./schedules.ts";

const SIDES = ["First", "Second"];
const GRIDS_HEIGHTS = { phone: 420, other: 260 };
const PACES = [
  ["work", "work done"],
  ["events", "events"],
] as const;

function Choices({ pair: { choices, sides } }: { pair: Pair }) {
  const [found, time] = [result.value, isStale.value ? null : timing.value];
  function pin() {
    if (!found || !time) return;
    addPin(found.version, time, found.threads);
    chosenKeys.value = [`pin ${pins.value.at(-1)?.number}`, "present"];
  }
  return (
    <div class="both choices">
      {sides.map(({ key }, side) => (
        <div key={side} class="toolbar">
          <Select
            label={`${SIDES[side]} schedule`}
            value={key}
            options={choices.map((choice) => [choice.key, choice.title] as const)}
            onChange={(next) => {
              chosenKeys.value = chosenKeys.value.with(side, next);
            }}
          />
          {side === 1 && (
            <button type="button" class="quiet" disabled={!time} onClick={pin}>
              <Icon name="pin" /> Pin, to compare edits
            </button>
          )}
        </div>
      ))}
    </div>
  );
}

function Playing({ traces, titles }: { traces: Trace[]; titles: string[] }) {
  const [chosenPace, setPace] = useState<Pace>("work");
  // The share of its work that a cut trace has done is unknown.
  const stopped = traces.find((trace) => trace.stopped)?.stopped;
  const pace = stopped ? "events" : chosenPace;
  const places = useMemo(() => inStep(traces, pace), [...traces, pace]);
  const playhead = usePlayhead(places[0].length);
  const replays = useMemo(
    () => traces.map((trace) => momentsOf(trace, cacheShape.value)),
    [...traces, cacheShape.value],
  );
  const moments = replays.map((momentAt, side) => momentAt(places[side][playhead.at]));
  const outlines = useMemo(() => traces.map(({ compiled }) => outlineOf(compiled.nest)), traces);
  const nests = useMemo(() => aligned(outlines[0], outlines[1]), [outlines]);
  const takes = traces.map((trace, side) => ({
    title: titles[side],
    trace,
    threads: null,
    eventAt: (place: number) => places[side][place],
  }));

  const room = useBox();
  const height = GRIDS_HEIGHTS[layout.value === "phone" ? "phone" : "other"];
  const size = sharedCellSize(moments, room.width, height);
  const both = useRef<HTMLDivElement>(null);
  useEffect(() => {
    for (const grids of both.current?.querySelectorAll(".grids") ?? []) reveal(grids.querySelector(".is-written"));
  }, [playhead.at, size]);
  return (
    <>
      <div class="transport">
        <Transport playhead={playhead} takes={takes}>
          {!stopped && <Select label="In step by" isLabelShown value={pace} options={PACES} onChange={setPace} />}
        </Transport>
        <input
          type="range"
          aria-label="Event"
          min={1}
          max={playhead.last + 1}
          value={playhead.at + 1}
          onInput={(event) => playhead.seek(event.currentTarget.valueAsNumber - 1)}
        />
        {stopped && <p class="caption">{stopped}</p>}
      </div>
      <div class="both" ref={both}>
        {moments.map((moment, side) => (
          <section key={side} aria-label={`${SIDES[side]} trace`}>
            <CountsLine moment={moment} />
            <Scroller
              class="grids"
              style={{ height: px(height) }}
              ref={side === 0 ? room.ref : null}
              label={`Cells of ${titles[side]}`}
            >
              <Grids moment={moment} size={size} />
            </Scroller>
            {isCacheShown.value && <CacheLines moment={moment} label={`In the cache of ${titles[side]}`} />}
          </section>
        ))}
      </div>
      <Key />
      <div class="both nests">
        {moments.map(({ trace, at }, side) => (
          <Scroller key={side} class="compared-nest" label={`${SIDES[side]} nest`}>
            <h3>{titles[side]}</h3>
            <Outline lines={nests[side]} active={trace.events[at].statement} />
            {outlines[side].length > MAX_LINES && (
              <p class="caption">and {countText(outlines[side].length - MAX_LINES)} more lines</p>
            )}
          </Scroller>
        ))}
      </div>
    </>
  );
}

/** While the tab is busy, `traces` are still those of the pair before. */
export function Compare({ pair, traces, error }: { pair: Pair; traces: Traced[]; error: string | null }) {
  const { present, sides } = pair;
  const versions = sides.flatMap(({ version }) => version ?? []);
  const played = traces.flatMap(({ trace }) => trace ?? []);
  const obstacles = [...sides.map(({ refusal }) => refusal), error, ...traces.map(obstacleOf)];
  const obstacle = obstacles.find((text) => text !== null) ?? (played.length < 2 ? "Tracing…" : null);
  const titles = sides.map(({ title }) => title);
  return (
    <div class="compare">
      <Choices pair={pair} />
      {obstacle ? (
        <p class="empty">
          <Prose text={obstacle} />
        </p>
      ) : (
        <>
          <Scores {...{ present, versions, titles }} traces={played} />
          {isCacheShown.value && <CacheControls />}
          <Playing traces={played} titles={titles} />
        </>
      )}
    </div>
  );
}
