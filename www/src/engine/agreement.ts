// Whether a kernel's outputs are the interpreter's, within rounding.

import { DTYPES, isFloat } from "../../../js/playground.ts";
import type { DType } from "./protocol.ts";
import { type RawTensor, summarize, valuesOf } from "./tensor.ts";

/** At most this fraction of an output may be off by one before rounding no longer explains it. */
const MAX_OFF_BY_ONE_FRACTION = 1e-3;

export interface Difference {
  name: string;
  dtype: DType;
  shape: readonly number[];
  count: number;
  /** The positions that differ, if they are a few integers and each is off by one, as a rounded float can be. */
  offByOne: number[] | null;
  /** The first element that differs. */
  position: number;
  kernel: number | bigint;
  interpreter: number | bigint;
}

export function difference(name: string, kernel: RawTensor, interpreter: RawTensor): Difference | null {
  const [got, wanted] = [valuesOf(kernel), summarize(name, interpreter)];
  // The tolerance is relative to the largest finite value, since a sum's error grows with its terms, not its result.
  const allowed = (DTYPES[wanted.dtype].float?.tolerance.interpreter ?? 0) * Math.max(-wanted.min, wanted.max);
  const isWhole = !isFloat(wanted.dtype);
  let first: Difference | null = null;
  for (let position = 0; position < got.length; position++) {
    const [a = 0, b = 0] = [got[position], wanted.data[position]];
    if (Object.is(a, b) || (typeof a === "number" && Math.abs(a - Number(b)) <= allowed)) continue;
    first ??= {
      name,
      dtype: wanted.dtype,
      shape: wanted.shape,
      count: 0,
      offByOne: [],
      position,
      kernel: a,
      interpreter: b,
    };
    first.count++;
    const isOffByOne = isWhole && [1, -1].includes(Number(BigInt(a) - BigInt(b)));
    if (isOffByOne && first.count <= Math.max(1, MAX_OFF_BY_ONE_FRACTION * got.length)) first.offByOne?.push(position);
    else first.offByOne = null;
  }
  return first;
}
