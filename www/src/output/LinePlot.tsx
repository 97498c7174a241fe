import { useMemo } from "preact/hooks";
import type { Shown } from "../engine/tensor.ts";
import { isFloat } from "../ui/format.ts";
import { px, useBox } from "../ui/hooks.ts";
import { cellWithin } from "../ui/shape.ts";
import { OddMark, tickTexts } from "./Legend.tsx";
import { Probe, type ViewProps } from "./Probe.tsx";
import { roundedUp, shareOf } from "./paint.ts";

const BINS = 600;
const MOST_BARS = 64;

/** The line through every value, in a unit square. Where a bin holds several, it spans their least and greatest. */
function linePath({ data }: Shown, heightOf: (value: number) => number): string {
  const bins = Math.min(BINS, data.length);
  let path = "";
  let isDrawing = false;
  for (let bin = 0; bin < bins; bin++) {
    let [least, most] = [Infinity, -Infinity];
    const end = Math.floor(((bin + 1) * data.length) / bins);
    for (let position = Math.floor((bin * data.length) / bins); position < end; position++) {
      const value = Number(data[position]);
      if (value < least && value > -Infinity) least = value;
      if (value > most && value < Infinity) most = value;
    }
    if (least <= most) path += `${isDrawing ? "L" : "M"}${(bin + 0.5) / bins} ${heightOf(least)}V${heightOf(most)}`;
    isDrawing = least <= most;
  }
  return path;
}

function barPath({ data }: Shown, heightOf: (value: number) => number): string {
  const bar = (value: number, at: number) =>
    Number.isFinite(value)
      ? `M${(at + 0.12) / data.length} ${heightOf(0)}V${heightOf(value)}h${0.76 / data.length}V${heightOf(0)}z`
      : "";
  return Array.from(data, Number).map(bar).join("");
}

export function LinePlot(props: ViewProps) {
  const { tensor, axes } = props;
  const { length } = tensor.data;
  const hasBars = length <= MOST_BARS;
  const [low, high] = hasBars
    ? [tensor.least < 0 ? -roundedUp(-tensor.least) : 0, tensor.most > 0 ? roundedUp(tensor.most) : 0]
    : [tensor.least, tensor.most];
  const heightOf = (value: number) => (Number.isFinite(value) ? 1 - shareOf(value, low, high) : value < 0 ? 1 : 0);
  const path = useMemo(() => (hasBars ? barPath : linePath)(tensor, heightOf), [tensor]);
  const ticks = tickTexts(low, high, 5, !isFloat(tensor.dtype)).reverse();
  const box = useBox();
  const placeOf = ([at = 0]: readonly number[]): [number, number] => [
    (at + 0.5) / length,
    heightOf(Number(tensor.data[at])),
  ];

  return (
    <div class="plot-room" ref={box.ref}>
      <div
        class="plot line-plot"
        style={{ gridTemplateRows: `${px(12)} ${px(Math.max(0, Math.min(box.height - 40, box.width * 0.8)))}` }}
      >
        <div class="ticks down">
          {ticks.map((text) => (
            <span key={text}>{text}</span>
          ))}
        </div>
        <Probe {...props} cellAt={(x) => cellWithin([Math.floor(x * length)], tensor.shape)} placeOf={placeOf}>
          <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
            <path
              class="rules"
              d={ticks.map((_, at) => `M0 ${ticks.length > 1 ? at / (ticks.length - 1) : 0.5}H1`).join("")}
            />
            <path class={hasBars ? "bars" : "line"} d={path} />
          </svg>
          {tensor.oddities.map((position) => {
            const [x, y] = placeOf([position]);
            return <OddMark key={position} value={Number(tensor.data[position])} x={x} y={y} />;
          })}
        </Probe>
        <div class="ticks across">
          <span>0</span>
          <code>{axes[0]} →</code>
          <span>{length - 1}</span>
        </div>
      </div>
    </div>
  );
}
