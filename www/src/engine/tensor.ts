// Tensors as the page shows them.

import { fromHalf } from "../../../js/dtype.ts";
import type { DType } from "./protocol.ts";

export interface Shown {
  name: string;
  dtype: DType;
  shape: number[];
  /** Values, never bits: an `f16` has been widened. */
  data: ArrayLike<number | bigint> & ArrayBufferView;
  /** Of the finite values; both are 0 if there is none. */
  least: number;
  most: number;
  nans: number;
  infinities: number;
  /** The first positions that are not finite, so that a lone NaN shows even where a pixel stands for many cells. */
  oddities: number[];
}

export interface RawTensor {
  dtype: DType;
  shape: readonly number[];
  data: Shown["data"];
}

const ODDITIES_KEPT = 256;

export const valuesOf = ({ dtype, data }: RawTensor) =>
  dtype === "f16" ? Float32Array.from(data as ArrayLike<number>, fromHalf) : data;

export function summarize(name: string, tensor: RawTensor): Shown {
  const data = valuesOf(tensor);
  let [least, most, nans, infinities] = [Infinity, -Infinity, 0, 0];
  const oddities: number[] = [];
  for (let position = 0; position < data.length; position++) {
    const value = Number(data[position]);
    if (Number.isFinite(value)) {
      if (value < least) least = value;
      if (value > most) most = value;
      continue;
    }
    if (Number.isNaN(value)) nans++;
    else infinities++;
    if (oddities.length < ODDITIES_KEPT) oddities.push(position);
  }
  if (least > most) [least, most] = [0, 0];
  return { name, dtype: tensor.dtype, shape: [...tensor.shape], data, least, most, nans, infinities, oddities };
}

export const isPicture = ({ dtype, shape }: { dtype: DType; shape: readonly number[] }) =>
  dtype === "u8" && shape.length === 3 && (shape[2] === 3 || shape[2] === 4);

/** A small copy for a thumbnail: the first matrix or picture, with evenly spaced rows and columns. */
export function thumbnail(name: string, tensor: RawTensor, side: number): Shown {
  const channels = isPicture(tensor) ? (tensor.shape[2] ?? 1) : 1;
  const [rows = 1, columns = 1] = channels > 1 ? tensor.shape : [1, 1, ...tensor.shape].slice(-2);
  const [height, width] = tensor.data.length ? [Math.min(rows, side), Math.min(columns, side)] : [0, 0];
  const data = new Float64Array(height * width * channels).map((_, at) => {
    const pixel = Math.floor(at / channels);
    const row = Math.floor((Math.floor(pixel / width) * rows) / height);
    const column = Math.floor(((pixel % width) * columns) / width);
    const value = Number(tensor.data[(row * columns + column) * channels + (at % channels)]);
    return tensor.dtype === "f16" ? fromHalf(value) : value;
  });
  const shape = channels > 1 ? [height, width, channels] : [height, width];
  return summarize(name, { dtype: channels > 1 ? "u8" : "f64", shape, data });
}
