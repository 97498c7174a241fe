import { useMemo } from "preact/hooks";
import { isFloat } from "../../../js/playground.ts";
import type { ShownTensor } from "../engine/tensor.ts";
import { px, useBox } from "../ui/hooks.ts";
import { clamp } from "../ui/shape.ts";
import { NonFiniteMark } from "./Legend.tsx";
import { PlotArea } from "./PlotArea.tsx";
import { Probe, type ViewProps } from "./Probe.tsx";
import { shareOf } from "./paint.ts";
import { roundTicks, tickTexts } from "./ticks.ts";
import { isInView, type Pair, useViewport } from "./viewport.ts";

const BINS = 600;
const MAX_BARS = 64;

/** The line through every value, in a unit square. Where a bin holds several, it spans their least and greatest. */
function linePath(data: ShownTensor["data"], heightOf: (value: number) => number): string {
  const bins = Math.min(BINS, data.length);
  let path = "";
  let isDrawing = false;
  for (let bin = 0; bin < bins; bin++) {
    let [min, max] = [Infinity, -Infinity];
    const end = Math.floor(((bin + 1) * data.length) / bins);
    for (let position = Math.floor((bin * data.length) / bins); position < end; position++) {
      const value = Number(data[position]);
      if (value < min && value > -Infinity) min = value;
      if (value > max && value < Infinity) max = value;
    }
    if (min <= max) path += `${isDrawing ? "L" : "M"}${(bin + 0.5) / bins} ${heightOf(min)}V${heightOf(max)}`;
    isDrawing = min <= max;
  }
  return path;
}

function barPath(data: ShownTensor["data"], heightOf: (value: number) => number): string {
  const bar = (value: number, at: number) =>
    Number.isFinite(value)
      ? `M${(at + 0.12) / data.length} ${heightOf(0)}V${heightOf(value)}h${0.76 / data.length}V${heightOf(0)}z`
      : "";
  return Array.from(data, Number).map(bar).join("");
}

export function LinePlot(props: ViewProps) {
  const { tensor, axes, cell, isPicked } = props;
  const { data, min, max } = tensor;
  const hasBars = data.length <= MAX_BARS;
  const ticks = roundTicks(hasBars ? Math.min(0, min) : min, hasBars ? Math.max(0, max) : max, !isFloat(tensor.dtype));
  const [low, high] = [ticks[0], ticks[ticks.length - 1]];
  const heightOf = (value: number) =>
    Number.isFinite(value) ? 1 - clamp(shareOf(value, low, high), 0, 1) : value < 0 ? 1 : 0;

  const box = useBox();
  const height = Math.max(0, Math.min(box.height - 40, box.width * 0.8));
  const viewport = useViewport([data.length, 1], [box.width, box.width], isPicked ? [cell[0], 0] : null);
  const [[first], [count]] = [viewport.first, viewport.counts];
  const path = useMemo(
    () => (hasBars ? barPath : linePath)((data as Float64Array).subarray(first, first + count), heightOf),
    [tensor, first, count],
  );
  const placeOf = ([at = 0]: readonly number[]): Pair => [viewport.placeOf([at, 0])[0], heightOf(Number(data[at]))];

  return (
    <PlotArea roomRef={box.ref} viewport={viewport}>
      <div class="plot line-plot" style={{ gridTemplateRows: `${px(12)} ${px(height)}` }}>
        <div class="ticks down">
          {tickTexts(ticks)
            .reverse()
            .map((text) => (
              <span key={text}>{text}</span>
            ))}
        </div>
        <Probe {...props} viewport={viewport} cellAt={(place) => [viewport.cellAt(place)[0]]} placeOf={placeOf}>
          <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
            <path class="rules" d={ticks.map((value) => `M0 ${heightOf(value)}H1`).join("")} />
            <path class={hasBars ? "bars" : "line"} d={path} />
          </svg>
          {tensor.nonFinitePositions
            .filter((position) => isInView(placeOf([position])))
            .map((position) => (
              <NonFiniteMark key={position} value={Number(data[position])} place={placeOf([position])} />
            ))}
        </Probe>
        <div class="ticks across">
          <span>{first}</span>
          <code>{axes[0]} →</code>
          <span>{first + count - 1}</span>
        </div>
      </div>
    </PlotArea>
  );
}
