// The labels of an axis or a legend. Each is true to where it stands.

import { range } from "../ui/shape.ts";

const STEPS = 5;

function tickText(value: number, digits: number): string {
  const short = Number(value.toPrecision(digits));
  const isPlain = short === 0 || (Math.abs(short) >= 1e-4 && Math.abs(short) < 10 ** Math.max(7, digits));
  return (isPlain ? String(short) : short.toExponential().replace("e+", "e")).replace(/^-/, "−");
}

/** Labels for evenly spaced values: exact if five digits do, or else within a two-hundredth of a step. */
export function tickTexts(values: number[]): string[] {
  const step = values.length > 1 ? Math.abs(values[1] / 2 - values[0] / 2) * 2 : Math.abs(values[0]) * 1e-5;
  const areWithin = (slack: number) => (digits: number) =>
    values.every((value) => Math.abs(Number(value.toPrecision(digits)) - value) <= slack);
  const digits = [3, 4, 5].find(areWithin(step * 1e-9)) ?? range(14, 3).find(areWithin(step / 200)) ?? 17;
  return values.map((value) => tickText(value, digits));
}

/** Multiples of 1, 2 or 5 times a power of ten, from at most `low` to at least `high`. */
export function roundTicks(low: number, high: number, isWhole: boolean): number[] {
  if (low === high) return [low];
  const minStep = Math.max(high / STEPS - low / STEPS, isWhole ? 1 : 0);
  const unit = 10 ** Math.floor(Math.log10(minStep));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit >= minStep) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  // At the ends of what a float holds, such multiples may not exist.
  if (!(Math.max(-first, last) < 2 ** 48 && Number.isFinite(first * step) && Number.isFinite(last * step)))
    return [low, high];
  return range(last - first + 1, first).map((multiple) => multiple * step);
}

/** The labels from `low` to `high`: as many as `fit`, and are whole where the values are. */
export function legendTexts(low: number, high: number, isWhole: boolean, fit: (texts: string[]) => boolean): string[] {
  if (low === high) return tickTexts([low]);
  const spread = (count: number) => range(count).map((at) => low * (1 - at / (count - 1)) + high * (at / (count - 1)));
  const suits = (count: number) => (!isWhole || (high - low) % (count - 1) === 0) && fit(tickTexts(spread(count)));
  const ends = isWhole ? [low, high].map((value) => tickText(value, 17)) : tickTexts([low, high]);
  const count = (isWhole ? [5, 4, 3] : [5, 3]).find(suits);
  return count ? tickTexts(spread(count)) : ends;
}
