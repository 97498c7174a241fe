import { DTYPES, isFloat } from "../../../js/playground.ts";
import type { DType, ScalarText, Sizes } from "../engine/protocol.ts";

export const typeText = ({ dtype, shape }: { dtype: string; shape: readonly number[] }) =>
  shape.length ? `${dtype}[${shape.join(", ")}]` : dtype;

export const elementText = (name: string, cell: readonly (number | string)[]) =>
  cell.length ? `${name}[${cell.join(", ")}]` : name;

// `toLocaleString` would make a formatter at every call, which is slow enough to delay a keystroke.
export const countText = new Intl.NumberFormat("en-US").format;

export const plural = (count: number, noun: string) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Three significant digits, trailing zeros kept. */
export const figure = (value: number) => (value >= 99.95 ? countText(Math.round(value)) : value.toPrecision(3));

export function bytesText(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const amount = bytes / 1024 ** power;
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export function timeParts(milliseconds: number): { amount: string; unit: string; scale: number } {
  const units = [
    ["s", 1e-3],
    ["ms", 1],
    ["µs", 1e3],
  ] as const;
  const [unit, scale] = units.find(([, scale]) => milliseconds * scale >= 0.9995) ?? ["ns", 1e6];
  return { amount: figure(milliseconds * scale), unit, scale };
}

export function timeText(milliseconds: number): string {
  const { amount, unit } = timeParts(milliseconds);
  return `${amount} ${unit}`;
}

export const ratioText = (ratio: number) => (ratio >= 9.95 ? countText(Math.round(ratio)) : ratio.toFixed(1));

/** Timings this close cannot be told apart. */
const NOISE = 1.1;

/** How one time compares with an earlier one, or null if they are about the same. */
export function gainText(before: number, after: number): string | null {
  if (before / after > NOISE) return `${ratioText(before / after)}× faster`;
  return after / before > NOISE ? `${ratioText(after / before)}× slower` : null;
}

export function toNumber(value: ScalarText): number {
  const special: Record<string, number> = { inf: Infinity, "-inf": -Infinity, true: 1, false: 0 };
  return special[value] ?? Number(value);
}

/** A number in about `digits` significant digits. */
export function rounded(value: number, digits: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 10 ** Math.max(digits, 5))) {
    return value.toExponential(Math.max(1, digits - 3)).replace(/\.?0*e\+?/, "e");
  }
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/** The distance from `value` to the next float of its dtype, away from zero. */
export function ulp(value: number, dtype: DType): number {
  const { float } = DTYPES[dtype];
  if (!float) throw new Error(`${dtype} has no ulp`);
  let exponent = Math.floor(Math.log2(Math.abs(value)));
  if (2 ** exponent > Math.abs(value)) exponent -= 1;
  return 2 ** (Math.max(exponent, float.minExponent) - float.fractionBits);
}

/** The shortest text that names this very value of the dtype. */
export function exact(value: number | bigint, dtype: DType): string {
  if (dtype === "bool") return value ? "true" : "false";
  if (typeof value === "bigint" || !isFloat(dtype)) return String(value);
  if (!Number.isFinite(value)) return rounded(value, 1);
  if (Object.is(value, -0)) return "-0";
  for (let digits = 1; dtype !== "f64" && digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    const gap = ulp(Math.min(Math.abs(short), Math.abs(value)), dtype);
    if (dtype === "f32" ? Math.fround(short) === value : Math.abs(short - value) < gap / 2) return String(short);
  }
  return String(value);
}

export const exactValue = (value: ScalarText, dtype: DType) => (isFloat(dtype) ? exact(toNumber(value), dtype) : value);

/** Floats are rounded; integers and bools stay whole. */
export const shortValue = (value: ScalarText, digits: number) =>
  /^(-?\d{1,19}|true|false)$/.test(value) ? value : rounded(toNumber(value), digits);

export const sizesText = (sizes: Sizes) =>
  Object.entries(sizes)
    .map(([name, value]) => `${name} = ${value}`)
    .join(", ");
