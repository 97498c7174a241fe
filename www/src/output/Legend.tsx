import type { Shown } from "../engine/tensor.ts";
import { countText, isFloat, rounded } from "../ui/format.ts";
import { range } from "../ui/shape.ts";
import { ODD_COLOURS, scaleOf } from "./paint.ts";

/** Labels at even steps from `low` to `high`, with as many digits as tell them apart. */
export function tickTexts(low: number, high: number, count: number, isWhole: boolean): string[] {
  if (low === high) return [rounded(low, 7)];
  const shares = isWhole && high - low < 2 * count ? [0, 1] : range(count).map((at) => at / (count - 1));
  const values = shares
    .map((share) => low * (1 - share) + high * share)
    .map((value) => (isWhole ? Math.round(value) : value));
  const digits = range(13, 3).find(
    (digits) => new Set(values.map((value) => rounded(value, digits))).size === values.length,
  );
  return values.map((value) => rounded(value, digits ?? 16).replace(/^-/, "−"));
}

export function Oddities({ tensor: { nans, infinities } }: { tensor: Shown }) {
  if (nans + infinities === 0) return null;
  return (
    <p class="oddities">
      {nans > 0 && (
        <span>
          <i style={{ background: ODD_COLOURS.nan }}>×</i> {countText(nans)} NaN
        </span>
      )}
      {infinities > 0 && (
        <span>
          <i style={{ background: ODD_COLOURS.inf }}>+</i>
          <i style={{ background: ODD_COLOURS["-inf"] }}>−</i> {countText(infinities)} infinite
        </span>
      )}
    </p>
  );
}

export function OddMark({ value, x, y }: { value: number; x: number; y: number }) {
  const [glyph, background] = Number.isNaN(value)
    ? ["×", ODD_COLOURS.nan]
    : value > 0
      ? ["+", ODD_COLOURS.inf]
      : ["−", ODD_COLOURS["-inf"]];
  return (
    <i class="odd-mark" aria-hidden="true" style={{ left: `${100 * x}%`, top: `${100 * y}%`, background }}>
      {glyph}
    </i>
  );
}

export function Legend({ tensor }: { tensor: Shown }) {
  const { low, high, colour } = scaleOf(tensor);
  const isBool = tensor.dtype === "bool";
  const stops = isBool
    ? [`${colour(0)} 50%`, `${colour(1)} 50%`]
    : range(17).map((at) => colour(low === high ? 0.5 : at / 16));
  return (
    <figure class="legend" aria-label="Legend">
      <div class="ramp" style={{ background: `linear-gradient(to right, ${stops.join()})` }} />
      <div class="ticks">
        {(isBool ? ["false", "true"] : tickTexts(low, high, 5, !isFloat(tensor.dtype))).map((text) => (
          <span key={text}>{text}</span>
        ))}
      </div>
    </figure>
  );
}
