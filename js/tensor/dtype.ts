// Elements: their typed arrays, and plain numbers to and from them.
import { NestlingError } from "../base/error.ts";
import { showShape } from "../base/show.ts";
import type { Arrays, DType, Element, Tensor, TensorType } from "../base/types.ts";

export type Data = Arrays[DType];

interface DataClass {
  new (length: number): Data;
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): Data;
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
}

export const ARRAYS: Record<DType, DataClass> = {
  bool: Uint8Array,
  u8: Uint8Array,
  i8: Int8Array,
  i16: Int16Array,
  i32: Int32Array,
  i64: BigInt64Array,
  f16: Uint16Array,
  f32: Float32Array,
  f64: Float64Array,
};

/** As NumPy and ONNX spell them. */
export const LONG_NAMES: Record<DType, string> = {
  bool: "bool",
  u8: "uint8",
  i8: "int8",
  i16: "int16",
  i32: "int32",
  i64: "int64",
  f16: "float16",
  f32: "float32",
  f64: "float64",
};

const RANGES = { bool: [0, 1], u8: [0, 255], i8: [-128, 127], i16: [-32768, 32767], i32: [-(2 ** 31), 2 ** 31 - 1] };

export const isDType = (name: unknown): name is DType => typeof name === "string" && Object.hasOwn(ARRAYS, name);
export const isFloat = (dtype: DType) => dtype[0] === "f";
export const countOf = (shape: readonly number[]) => (shape.includes(0) ? 0 : shape.reduce((a, b) => a * b, 1));
export const bytesOf = (data: ArrayBufferView) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

/** By bytes, so that the two arrays may be of different classes, and a NaN keeps its bits. */
export const copyBytes = (from: ArrayBufferView, to: ArrayBufferView) => bytesOf(to).set(bytesOf(from));

/** The name of a typed array's class, whichever realm made it. */
export function arrayName(value: unknown): string | undefined {
  return ArrayBuffer.isView(value) && "length" in value ? (value as Data)[Symbol.toStringTag] : undefined;
}

/** Whether this is a typed array whose bytes are elements of the dtype. */
export function holds(value: unknown, dtype: DType): value is Data {
  const name = arrayName(value);
  if (name === "Uint8ClampedArray") return dtype === "u8";
  if (name === "Float16Array") return dtype === "f16";
  return name === ARRAYS[dtype].name;
}

export function viewOf({ dtype, shape }: TensorType, buffer: ArrayBufferLike, byteOffset: number): Tensor {
  return { dtype, shape: [...shape], data: new ARRAYS[dtype](buffer, byteOffset, countOf(shape)) } as Tensor;
}

export function zeros({ dtype, shape }: TensorType): Tensor {
  try {
    return { dtype, shape: [...shape], data: new ARRAYS[dtype](countOf(shape)) } as Tensor;
  } catch (cause) {
    throw new NestlingError("limit", `there is not enough memory for ${dtype}${showShape(shape)}`, { cause });
  }
}

export function copyOf(tensor: Tensor): Tensor {
  const copy = zeros(tensor);
  copyBytes(tensor.data, copy.data);
  return copy;
}

export function fromHalf(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? 1024 + fraction : fraction * 2) * 2 ** (exponent - 25);
}

/** The bits of the nearest `f16`, with ties to even. */
export function toHalf(value: number): number {
  if (Number.isNaN(value)) return 0x7e00;
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const size = Math.abs(value);
  if (size >= 65520) return sign | 0x7c00;
  const exponent = 17 - Math.clz32(Math.max(size * 2 ** 14, 1));
  // Adding 2^52 leaves no bit for a fraction, so the addition itself rounds.
  const steps = size * 2 ** (10 - exponent) + 2 ** 52 - 2 ** 52;
  return sign | (((exponent + 14) << 10) + steps);
}

/** What a typed array of the dtype stores for a plain value, if it fits. A float may round, but not to infinity. */
export function fit(value: unknown, dtype: DType): number | bigint | undefined {
  if (typeof value !== "number" && typeof value !== "bigint" && typeof value !== "boolean") return undefined;
  const number = Number(value);
  switch (dtype) {
    case "f64":
      return number;
    case "f32":
      return Number.isFinite(number) && !Number.isFinite(Math.fround(number)) ? undefined : number;
    case "f16":
      return Number.isFinite(number) && Math.abs(number) >= 65520 ? undefined : toHalf(number);
    case "i64":
      if (typeof value === "bigint") return BigInt.asIntN(64, value) === value ? value : undefined;
      return Number.isSafeInteger(number) ? BigInt(number) : undefined;
    default: {
      const [lowest, highest] = RANGES[dtype];
      return Number.isInteger(number) && number >= lowest && number <= highest ? number : undefined;
    }
  }
}

/** An element as a plain value. */
export function elementAt({ dtype, data }: Tensor, position: number): Element {
  if (dtype === "f16") return fromHalf(data[position]);
  return dtype === "bool" ? data[position] !== 0 : data[position];
}

/** The position in a flat array of each element of a strided view, in row-major order. */
export function forEachStrided(
  shape: readonly number[],
  strides: readonly number[],
  offset: number,
  visit: (position: number, ordinal: number) => void,
): void {
  const index = shape.map(() => 0);
  const count = countOf(shape);
  for (let ordinal = 0, position = offset; ordinal < count; ordinal++) {
    visit(position, ordinal);
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      position += strides[axis];
      if (++index[axis] < shape[axis]) break;
      position -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

/** `[1, 2]` for the row-major position 5 in the shape `[2, 3]`, and nothing for a 0-d one. */
export function showPosition(position: number, shape: readonly number[]): string {
  const index = shape.map((extent, axis) => Math.floor(position / countOf(shape.slice(axis + 1))) % extent);
  return shape.length > 0 ? showShape(index) : "";
}
