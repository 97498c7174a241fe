import { isFloat } from "../../../js/playground.ts";
import type { DType } from "../engine/protocol.ts";
import type { ShownTensor } from "../engine/tensor.ts";
import { countText } from "../ui/format.ts";
import { px } from "../ui/hooks.ts";
import { range } from "../ui/shape.ts";
import { NON_FINITE_COLOURS, type Scale } from "./paint.ts";
import { legendTexts } from "./ticks.ts";
import type { Pair } from "./viewport.ts";

const CHARACTER_WIDTH = 7.5;
const LINE_HEIGHT = 16;

export function NonFiniteCounts({ tensor: { nans, infinities } }: { tensor: ShownTensor }) {
  if (nans + infinities === 0) return null;
  return (
    <p class="oddities">
      {nans > 0 && (
        <span>
          <i style={{ background: NON_FINITE_COLOURS.nan }}>×</i> {countText(nans)} NaN
        </span>
      )}
      {infinities > 0 && (
        <span>
          <i style={{ background: NON_FINITE_COLOURS.inf }}>+</i>
          <i style={{ background: NON_FINITE_COLOURS["-inf"] }}>−</i> {countText(infinities)} infinite
        </span>
      )}
    </p>
  );
}

export function NonFiniteMark({ value, place: [x, y] }: { value: number; place: Pair }) {
  const [glyph, background] = Number.isNaN(value)
    ? ["×", NON_FINITE_COLOURS.nan]
    : value > 0
      ? ["+", NON_FINITE_COLOURS.inf]
      : ["−", NON_FINITE_COLOURS["-inf"]];
  return (
    <i class="odd-mark" aria-hidden="true" style={{ left: `${100 * x}%`, top: `${100 * y}%`, background }}>
      {glyph}
    </i>
  );
}

interface Props {
  dtype: DType;
  scale: Scale;
  isUpright: boolean;
  length: number;
}

export function Legend({ dtype, scale, isUpright, length }: Props) {
  const { low, high, palette, isNarrowed } = scale;
  const colour = (share: number) => palette[Math.round(share * (palette.length - 1))];
  const isBool = dtype === "bool" && !isNarrowed;
  const stops = isBool
    ? [`${colour(0)} 50%`, `${colour(1)} 50%`]
    : range(17).map((at) => colour(low === high ? 0.5 : at / 16));
  // The labels at the ends stand inside the ramp's length, so they reach half a label further toward their neighbours.
  const roomFor = (text: string) => (isUpright ? 2 * LINE_HEIGHT : (1.5 * text.length + 1) * CHARACTER_WIDTH);
  const fit = (texts: string[]) => texts.every((text) => roomFor(text) * (texts.length - 1) <= length);
  const texts = isBool ? ["false", "true"] : legendTexts(low, high, !isFloat(dtype) && !isNarrowed, fit);
  return (
    <figure
      class={`legend ${isUpright ? "upright" : ""}`}
      aria-label="Legend"
      style={{ [isUpright ? "height" : "width"]: px(length) }}
    >
      <div class="ramp" style={{ background: `linear-gradient(to ${isUpright ? "top" : "right"}, ${stops.join()})` }} />
      <div class="ticks">
        {texts.map((text) => (
          <span key={text}>{text}</span>
        ))}
      </div>
    </figure>
  );
}
