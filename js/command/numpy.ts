// Tensors as NumPy's `print` shows them, with its default options.

import type { DType, Tensor } from "../base/types.ts";
import { countOf, DTYPES, elementAt, isFloat } from "../tensor/dtype.ts";

const PRECISION = 8;
const THRESHOLD = 1000;
const EDGE_ITEMS = 3;
const LINE_WIDTH = 75;

const roundTo = (dtype: DType, value: number) => DTYPES[dtype].float?.round(value) ?? value;

/** `toExponential`, but with an exact tie going to the even digit and not away from zero. */
function exponential(size: number, decimals: number): string {
  const [digits, exponent] = size.toExponential(100).split("e");
  const [leading, rest] = [digits.slice(0, decimals + 2).replace(/\.$/, ""), digits.slice(decimals + 2)];
  return /^50*$/.test(rest) && /[02468]$/.test(leading) ? `${leading}e${exponent}` : size.toExponential(decimals);
}

/** The fewest significant digits that tell a value from every other of its dtype. */
function digitsNeeded(value: number, dtype: DType): number {
  let digits = 1;
  while (roundTo(dtype, Number(exponential(Math.abs(value), digits - 1))) !== Math.abs(value)) digits++;
  return digits;
}

const signOf = (value: number) => (value < 0 || Object.is(value, -0) ? "-" : "");
const special = (value: number) => (Number.isNaN(value) ? "nan" : `${signOf(value)}inf`);

/** The digits around the point: as many as are needed, and at most `maxDecimals` after it. */
function positional(value: number, dtype: DType, maxDecimals: number): [string, string] {
  const size = Math.abs(value);
  const shortest = exponential(size, digitsNeeded(size, dtype) - 1);
  const [mantissa, exponent] = shortest.split("e");
  const decimals = Math.max(0, mantissa.replace(".", "").length - 1 - Number(exponent));
  const rounded = decimals > maxDecimals ? exponential(size, Math.max(0, Number(exponent) + maxDecimals)) : shortest;
  const text = Number(rounded).toFixed(Math.min(decimals, maxDecimals));
  const [whole, fraction = ""] = text.split(".");
  return [signOf(value) + whole, fraction.replace(/0+$/, "")];
}

function scientific(value: number, decimals: number) {
  const [, whole, fraction, sign, exponent] = exponential(Math.abs(value), decimals).match(
    /^(\d)\.?(\d*)e(.)(\d+)$/,
  ) as string[];
  return { whole: signOf(value) + whole, fraction, sign, exponent };
}

const widest = (texts: string[], minWidth = 0) =>
  texts.reduce((width, { length }) => Math.max(width, length), minWidth);

/** How to show each of `values` so that their points line up. */
function floatFormat(values: number[], dtype: DType): (value: number) => string {
  const finite = values.filter(Number.isFinite);
  const sizes = finite.map(Math.abs).filter((size) => size > 0);
  const [min, max] = [sizes.reduce((a, b) => Math.min(a, b), Infinity), sizes.reduce((a, b) => Math.max(a, b), 0)];
  let format: (value: number) => string;
  if (
    max >= (DTYPES[dtype].float?.scientificFrom ?? 1e8) ||
    min < roundTo(dtype, 1e-4) ||
    roundTo(dtype, max / min) > 1000
  ) {
    const parts = finite.map((value) => scientific(value, Math.min(digitsNeeded(value, dtype) - 1, PRECISION)));
    const decimals = widest(parts.map(({ fraction }) => fraction.replace(/0+$/, "")));
    const exponentWidth = widest(
      parts.map(({ exponent }) => exponent),
      2,
    );
    format = (value) => {
      const { whole, fraction, sign, exponent } = scientific(value, decimals);
      return `${whole}.${fraction}e${sign}${exponent.padStart(exponentWidth, "0")}`;
    };
  } else {
    const decimals = widest(finite.map((value) => positional(value, dtype, PRECISION)[1]));
    format = (value) => {
      const [whole, fraction] = positional(value, dtype, PRECISION);
      return `${whole}.${fraction.padEnd(decimals)}`;
    };
  }
  return (value) => (Number.isFinite(value) ? format(value) : special(value));
}

function formatScalar(tensor: Tensor): string {
  const value = elementAt(tensor, 0);
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "bigint" || !isFloat(tensor.dtype)) return String(value);
  if (!Number.isFinite(value)) return special(value);
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-4 && size < (DTYPES[tensor.dtype].float?.scientificFrom ?? 1e16))) {
    const [whole, fraction] = positional(value, tensor.dtype, Infinity);
    return `${whole}.${fraction || "0"}`;
  }
  const { whole, fraction, sign, exponent } = scientific(value, digitsNeeded(value, tensor.dtype) - 1);
  return `${whole}${fraction && "."}${fraction}e${sign}${exponent.padStart(2, "0")}`;
}

/** The indices that are shown along an axis, with `undefined` where the others are left out. */
function shownIndices(extent: number, summarized: boolean): (number | undefined)[] {
  const from = (start: number, length: number) => Array.from({ length }, (_, i) => start + i);
  if (!summarized || extent <= 2 * EDGE_ITEMS) return from(0, extent);
  return [...from(0, EDGE_ITEMS), undefined, ...from(extent - EDGE_ITEMS, EDGE_ITEMS)];
}

function wrap(words: string[], indent: number, width: number): string {
  const lines = [""];
  for (const word of words) {
    if (lines[lines.length - 1] !== "" && indent + lines[lines.length - 1].length + word.length > width) lines.push("");
    lines[lines.length - 1] += `${word} `;
  }
  const last = (lines.pop() as string).slice(0, -1);
  return [...lines.map((line) => line.trimEnd()), last].join(`\n${" ".repeat(indent)}`);
}

export function formatTensor(tensor: Tensor): string {
  const { dtype, shape } = tensor;
  if (shape.length === 0) return formatScalar(tensor);
  if (countOf(shape) === 0) return "[]";
  const axes = shape.map((extent) => shownIndices(extent, countOf(shape) > THRESHOLD));
  const positions = axes.reduce<number[]>(
    (outer, indices, axis) =>
      outer.flatMap((at) => indices.flatMap((i) => (i === undefined ? [] : at * shape[axis] + i))),
    [0],
  );
  const values = positions.map((position) => elementAt(tensor, position));
  let texts = values.map((value) => (typeof value === "boolean" ? (value ? " True" : "False") : String(value)));
  if (isFloat(dtype)) texts = (values as number[]).map(floatFormat(values as number[], dtype));
  const width = widest(texts);

  let next = 0;
  const block = (axis: number): string => {
    const isRow = axis === shape.length - 1;
    const items = axes[axis].map((i) =>
      i === undefined ? "..." : isRow ? texts[next++].padStart(width) : block(axis + 1),
    );
    if (isRow) return `[${wrap(items, axis + 1, LINE_WIDTH - shape.length)}]`;
    return `[${items.join("\n".repeat(shape.length - 1 - axis) + " ".repeat(axis + 1))}]`;
  };
  return block(0);
}
