// Tensors as the page shows them.

import { DTYPES } from "../../../js/playground.ts";
import type { DType } from "./protocol.ts";
import { type Grid, type Means, shrink } from "./shrink.ts";

export interface ShownTensor {
  name: string;
  dtype: DType;
  shape: number[];
  /** Values, never bits: an `f16` has been widened. */
  data: ArrayLike<number | bigint> & ArrayBufferView;
  /** Of the finite values; both are 0 if there is none. */
  min: number;
  max: number;
  nans: number;
  infinities: number;
  /** The first positions that are not finite, so that a lone NaN shows even where a pixel stands for many cells. */
  nonFinitePositions: number[];
}

export interface RawTensor {
  dtype: DType;
  shape: readonly number[];
  data: ShownTensor["data"];
}

const MAX_NON_FINITE_POSITIONS = 256;

export function valuesOf({ dtype, data }: RawTensor) {
  const { bits } = DTYPES[dtype];
  return bits ? Float32Array.from(data as ArrayLike<number>, bits.decode) : data;
}

export function summarize(name: string, tensor: RawTensor): ShownTensor {
  const data = valuesOf(tensor);
  let [min, max, nans, infinities] = [Infinity, -Infinity, 0, 0];
  const nonFinitePositions: number[] = [];
  for (let position = 0; position < data.length; position++) {
    const value = Number(data[position]);
    if (Number.isFinite(value)) {
      if (value < min) min = value;
      if (value > max) max = value;
      continue;
    }
    if (Number.isNaN(value)) nans++;
    else infinities++;
    if (nonFinitePositions.length < MAX_NON_FINITE_POSITIONS) nonFinitePositions.push(position);
  }
  if (min > max) [min, max] = [0, 0];
  return { name, dtype: tensor.dtype, shape: [...tensor.shape], data, min, max, nans, infinities, nonFinitePositions };
}

/** The axes that run down and across, and that of a picture's channels. Those that a tensor lacks are negative. */
export interface Plane {
  row: number;
  column: number;
  channel: number;
}

export const matrixPlane = ({ length }: readonly number[]): Plane => ({
  row: length - 2,
  column: length - 1,
  channel: -1,
});

/** How a shape holds a picture, if it can: as [H, W, C], or else as [C, H, W]. */
export function picturePlane(shape: readonly number[]): Plane | null {
  const last = shape.length - 1;
  if (last >= 2 && [1, 3, 4].includes(shape[last])) return { row: last - 2, column: last - 1, channel: last };
  return [3, 4].includes(shape[last - 2]) ? { row: last - 1, column: last, channel: last - 2 } : null;
}

export const isPictureSized = (shape: readonly number[], { row, column }: Plane) =>
  shape[row] >= 8 && shape[column] >= 8;

/** Whether a tensor is likelier a picture than a stack of matrices. Channels come first only where `expectsPicture`. */
export function isPicture({ dtype, shape, min, max }: ShownTensor, expectsPicture: boolean): boolean {
  const plane = picturePlane(shape);
  if (!plane || dtype === "bool") return false;
  const channels = shape[plane.channel];
  const isLikely = isPictureSized(shape, plane) && (channels < 4 || min >= 0);
  if (plane.channel < plane.row) return expectsPicture && isLikely;
  if (shape.length === 3 && channels > 1 && dtype === "u8") return true;
  if (shape.length === 3 && channels === 3 && min >= 0 && max <= 1) return true;
  return isLikely;
}

/** The whole plane that holds a cell, for each channel. */
export function gridsOf(shape: readonly number[], { row, column, channel }: Plane, cell: readonly number[]): Grid[] {
  const strideOf = (axis: number) => shape.slice(axis + 1).reduce((count, extent) => count * extent, 1);
  const outer = [...shape.keys()].filter((axis) => ![row, column, channel].includes(axis));
  const start = outer.reduce((position, axis) => position + (cell[axis] ?? 0) * strideOf(axis), 0);
  return Array.from({ length: shape[channel] ?? 1 }, (_, at) => ({
    start: start + at * strideOf(channel),
    rows: shape[row] ?? 1,
    columns: shape[column] ?? 1,
    rowStride: strideOf(row),
    columnStride: strideOf(column),
  }));
}

const SPARSITY_PROBES = 999;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/**
 * The range in which to colour means. It is that of the values, unless nearly all of them are alike: the few others,
 * such as a diagonal, would then fade away, so it is that of the means.
 */
export function rangeOfMeans({ data, min, max }: ShownTensor, { values, nonFiniteShares }: Means) {
  // Multiples of the golden ratio fall in step with no period of the data.
  const probes = new Float64Array(SPARSITY_PROBES).map((_, at) =>
    Number(data[Math.floor(((at * GOLDEN_RATIO) % 1) * data.length)]),
  );
  const usual = probes.sort()[SPARSITY_PROBES >> 1];
  const alike = probes.filter((value) => Math.abs(value - usual) <= max / 50 - min / 50);
  if (alike.length < 0.9 * SPARSITY_PROBES) return { min, max };
  const finite = values.filter((_, at) => nonFiniteShares[at] < 0.5);
  const low = Math.max(
    min,
    finite.reduce((a, b) => Math.min(a, b), usual),
  );
  const high = Math.min(
    max,
    finite.reduce((a, b) => Math.max(a, b), usual),
  );
  // Where only the usual value is in view, its means differ by rounding alone.
  return high - low > 1e-9 * (max - min) ? { min: low, max: high } : { min, max };
}

function makeThumbnail(name: string, raw: RawTensor, side: number): ShownTensor {
  const tensor = summarize(name, raw);
  if (tensor.data.length <= 1) return { ...tensor, data: Float64Array.from(tensor.data, Number) };
  const plane = (isPicture(tensor, true) && picturePlane(tensor.shape)) || matrixPlane(tensor.shape);
  const grids = gridsOf(tensor.shape, plane, []);
  const [height, width] = [Math.min(grids[0].rows, side), Math.min(grids[0].columns, side)];
  const channels = grids.map((grid) => shrink(tensor.data, grid, height, width));
  const data = new Float64Array(height * width * grids.length).map((_, at) => {
    const [{ values, nonFiniteShares, nonFiniteValues }, pixel] = [
      channels[at % grids.length],
      Math.floor(at / grids.length),
    ];
    return nonFiniteShares[pixel] < 0.5 ? values[pixel] : nonFiniteValues[pixel];
  });
  if (plane.channel >= 0) return { ...tensor, data, shape: [height, width, grids.length] };
  return { ...tensor, ...rangeOfMeans(tensor, channels[0]), data, shape: [height, width] };
}

/** Each takes a pass over its input, and most edits leave the inputs as they are. */
const thumbnails = new WeakMap<RawTensor, ShownTensor>();

/** The first matrix or picture of an input, at most `side` cells high and wide. Only a picture has three axes. */
export function thumbnail(name: string, tensor: RawTensor, side: number): ShownTensor {
  const small = thumbnails.get(tensor) ?? makeThumbnail(name, tensor, side);
  thumbnails.set(tensor, small);
  return { ...small, name };
}
