// Plain `{ dtype, shape, data }` tensors, and the seeded numbers that fill them.

/** @import { Data, DType, Tensor } from "../types.ts" */

/** An `f16` is kept as its bits. */
export const ARRAYS = {
  u8: Uint8Array,
  i8: Int8Array,
  i32: Int32Array,
  f16: Uint16Array,
  f32: Float32Array,
  f64: Float64Array,
};

const single = new Float32Array(1);
const singleBits = new Uint32Array(single.buffer);
/** An exponent's bias is 127 in an `f32` and 15 in an `f16`, whose fraction has 10 bits. */
const REBIAS = (127 - 15) << 10;

/**
 * The bits of an `f16` near a number within its range. What would be subnormal becomes 0, as weights seldom are.
 * @param {number} value
 */
export function toHalf(value) {
  if (Math.abs(value) < 2 ** -14) return 0;
  single[0] = Math.abs(value);
  return (value < 0 ? 0x8000 : 0) | ((singleBits[0] >>> 13) - REBIAS);
}

/**
 * The value of bits that `toHalf` gave.
 * @param {number} bits
 */
export function fromHalf(bits) {
  if (bits === 0) return 0;
  singleBits[0] = ((bits & 0x7fff) + REBIAS) << 13;
  return bits & 0x8000 ? -single[0] : single[0];
}

/** @param {number[]} shape */
export const count = (shape) => shape.reduce((product, extent) => product * extent, 1);

/**
 * A function that gives numbers in [0, 1), the same for the same text.
 * @param {string} seed
 */
export function random(seed) {
  let state = [...seed].reduce((hash, character) => Math.imul(hash ^ character.charCodeAt(0), 0x01000193), 1);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    const remixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((remixed ^ (remixed >>> 16)) >>> 0) / 2 ** 32;
  };
}

/**
 * @param {DType} dtype
 * @param {number[]} shape
 * @param {number[]} bounds
 * @param {() => number} next
 * @returns {Tensor}
 */
export function uniform(dtype, shape, [low, high], next) {
  const data = new ARRAYS[dtype](count(shape));
  const isInteger = !dtype.startsWith("f");
  for (let i = 0; i < data.length; i++) {
    const value = low + (high - low) * next();
    data[i] = isInteger ? Math.floor(value) : dtype === "f16" ? toHalf(value) : value;
  }
  return { dtype, shape, data };
}

/**
 * A tensor whose elements are a function of their flat position.
 * @param {DType} dtype
 * @param {number[]} shape
 * @param {(position: number) => number} element
 * @returns {Tensor}
 */
export function tabulate(dtype, shape, element) {
  const data = new ARRAYS[dtype](count(shape));
  for (let position = 0; position < data.length; position++) data[position] = element(position);
  return { dtype, shape, data };
}

/**
 * Signed bytes as unsigned ones with a zero point of 128.
 * @param {Tensor} tensor
 */
export const unsigned = ({ shape, data }) => tabulate("u8", shape, (i) => data[i] + 128);

/**
 * An `f16` tensor as `f32`.
 * @param {Tensor} tensor
 */
export const widened = ({ shape, data }) => tabulate("f32", shape, (i) => fromHalf(data[i]));

/**
 * The elements of several arrays, one after another.
 * @param {Data[]} arrays
 */
export const joined = (arrays) =>
  arrays.length === 1 ? arrays[0] : Float64Array.from(arrays.flatMap((data) => Array.from(data, Number)));

/** @type {(shape: number[], value: number) => Tensor} */
export const filled = (shape, value) => ({ dtype: "f32", shape, data: new Float32Array(count(shape)).fill(value) });

/** @type {(tensor: Tensor, shape: number[]) => Tensor} */
export const reshape = (tensor, shape) => ({ ...tensor, shape });

/**
 * A batch of one.
 * @param {Tensor} tensor
 */
export const batched = (tensor) => reshape(tensor, [1, ...tensor.shape]);

/**
 * @param {Tensor} tensor
 * @param {number[]} axes
 * @returns {Tensor}
 */
export function permute({ dtype, shape, data }, axes) {
  const extents = axes.map((axis) => shape[axis]);
  const strides = axes.map((axis) => count(shape.slice(axis + 1)));
  const moved = data.slice();
  let next = 0;
  /** @type {(depth: number, start: number) => void} */
  const copy = (depth, start) => {
    for (let i = 0; i < extents[depth]; i++) {
      if (depth + 1 < axes.length) copy(depth + 1, start + i * strides[depth]);
      else moved[next++] = data[start + i * strides[depth]];
    }
  };
  copy(0, 0);
  return { dtype, shape: extents, data: moved };
}

/**
 * Swaps the last two axes.
 * @param {Tensor} tensor
 */
export const transposed = (tensor) => permute(tensor, tensor.shape.length === 2 ? [1, 0] : [0, 2, 1]);

/** @type {<From, To>(object: Record<string, From>, change: (value: From, name: string) => To) => Record<string, To>} */
export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));
