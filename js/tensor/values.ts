// Values that people type or load, for the command and the playground.

import { NestlingError } from "../base/error.ts";
import type { DType, Tensor } from "../base/types.ts";
import { countOf, elementAt, fit, showPosition, zeros } from "./dtype.ts";

const NUMBER = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const WORDS = new Map<string, number | boolean>([
  ["true", true],
  ["false", false],
  ["nan", NaN],
  ["inf", Infinity],
  ["-inf", -Infinity],
]);

export function parseScalar(word: string): number | bigint | boolean | undefined {
  if (/^[-+]?\d{16,19}$/.test(word)) return BigInt(word);
  return NUMBER.test(word) ? Number(word) : WORDS.get(word.toLowerCase());
}

/** Nested lists, in which a word that is no scalar stays a string. Wrong brackets or commas throw a `SyntaxError`. */
export function parseLists(text: string): unknown {
  // JSON has the brackets and commas, but neither inf nor nan nor all 64-bit integers.
  const quoted = text.replace(/[^\s[\],]+/g, (word) => JSON.stringify(word));
  return JSON.parse(quoted, (_, item) => (typeof item === "string" ? (parseScalar(item) ?? item) : item));
}

/** The tensor in another dtype, if every value fits it. An error calls it `name`. */
export function converted(name: string, tensor: Tensor, dtype: DType): Tensor {
  if (dtype === tensor.dtype) return tensor;
  const result = zeros({ dtype, shape: tensor.shape });
  for (let i = 0; i < tensor.data.length; i++) {
    const value = elementAt(tensor, i);
    const stored = fit(value, dtype);
    if (stored === undefined) {
      const reason = `${name}${showPosition(i, tensor.shape)} is ${value}, which does not fit ${dtype}`;
      throw new NestlingError("input", reason, { hint: Number.isNaN(value) ? "a blank cell is NaN" : undefined });
    }
    result.data[i] = stored;
  }
  return result;
}

/** A table always has two axes, so one row or column stands for a list, and one cell for a number. */
export function tableAs(tensor: Tensor, rank: number | undefined): Tensor {
  if (rank === 1 && tensor.shape.includes(1)) return { ...tensor, shape: [countOf(tensor.shape)] };
  return rank === 0 && countOf(tensor.shape) === 1 ? { ...tensor, shape: [] } : tensor;
}
