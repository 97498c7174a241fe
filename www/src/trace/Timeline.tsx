// All the events in a row for each stage, with a slider over them.

import { useMemo } from "preact/hooks";
import type { Trace, TraceEvent } from "../engine/protocol.ts";
import { allOf, loopsIn, statementsIn } from "../nest/tree.ts";
import { px, useBox } from "../ui/hooks.ts";
import { cellPath, Layers } from "../ui/paths.ts";
import { range } from "../ui/shape.ts";
import { shareIteration } from "./replay.ts";

const MAX_ROWS = 3;
const ROW = 14;
const TOP = 20;

function draw({ compiled, events }: Trace, width: number) {
  const nodes = allOf(compiled.nest);
  const stageOf = new Map(statementsIn(nodes).map(({ id, stage }) => [id, stage]));
  const nameOf = new Map(loopsIn(nodes).map(({ id, name }) => [id, name]));
  const stages = [...new Set(stageOf.values())];
  const rows = Math.min(MAX_ROWS, stages.length);
  const rowOf = ({ statement }: TraceEvent) => Math.max(0, stages.indexOf(stageOf.get(statement) ?? "")) % rows;
  const isNamed = stages.length > 1 && stages.length <= MAX_ROWS;
  const left = isNamed ? 10 + 7.3 * Math.min(10, Math.max(...stages.map((name) => name.length))) : 0;
  const pitch = (width - left) / events.length;

  // Events narrower than a few pixels are drawn in groups.
  const group = Math.ceil(4 / pitch);
  const layers = new Layers([
    ["event", ""],
    ["was-written", ""],
  ]);
  for (let first = 0; first < events.length; first += group) {
    const members = events.slice(first, first + group);
    for (const row of range(rows)) {
      const inRow = members.filter((event) => rowOf(event) === row);
      const hasRecomputed = inRow.some(({ accesses }) => accesses.some(({ recomputed }) => recomputed.length > 0));
      const path = cellPath(left + first * pitch, TOP + row * ROW, Math.max(1, members.length * pitch - 1), ROW - 2);
      if (inRow.length > 0) layers.add(hasRecomputed ? "was-written" : "event", path);
      if (hasRecomputed) layers.add("recomputed", path);
    }
  }

  const labels: { x: number; text: string }[] = [];
  events.forEach((event, at) => {
    const [outer] = event.loops;
    if (!outer || (at > 0 && shareIteration(events[at - 1], event, 0))) return;
    const text =
      stages.length > MAX_ROWS ? (stageOf.get(event.statement) ?? "") : `${nameOf.get(outer[0])} = ${outer[1]}`;
    const [x, before] = [left + at * pitch, labels.at(-1)];
    const isClear = !before || (x > before.x + 7.3 * before.text.length + 14 && text !== before.text);
    if (isClear && x + 7.3 * text.length <= width) labels.push({ x, text });
  });
  return {
    layers: [...layers],
    labels,
    names: isNamed ? stages : [],
    left,
    pitch,
    height: TOP + Math.max(1, rows) * ROW + 8,
  };
}

export function Timeline({ trace, at, onSeek }: { trace: Trace; at: number; onSeek(at: number): void }) {
  const box = useBox();
  const width = Math.max(box.width, 200);
  const { layers, labels, names, left, pitch, height } = useMemo(() => draw(trace, width), [trace, width]);
  const x = left + (at + 0.5) * pitch;
  return (
    <div class="timeline" ref={box.ref} style={{ height: px(height) }}>
      <input
        type="range"
        aria-label="Event"
        min={1}
        max={trace.events.length}
        value={at + 1}
        style={{ left: px(left), width: px(width - left) }}
        onInput={(event) => onSeek(event.currentTarget.valueAsNumber - 1)}
      />
      <svg viewBox={`0 0 ${width} ${height}`} aria-hidden="true">
        {layers.map(([name, path]) => (
          <path key={name} class={name} d={path} />
        ))}
        <rect
          class="future"
          x={x + pitch / 2}
          y={TOP}
          width={Math.max(0, width - x - pitch / 2)}
          height={height - TOP}
        />
        {labels.map(({ x, text }) => (
          <text key={x} x={x} y="8">
            {text}
          </text>
        ))}
        {names.map((name, row) => (
          <text key={name} y={TOP + row * ROW + 6}>
            {name.slice(0, 10)}
          </text>
        ))}
        <path class="playhead" d={`M${x} ${TOP - 3}V${height - 8}a4 4 0 1 0 .01 0`} />
      </svg>
    </div>
  );
}
