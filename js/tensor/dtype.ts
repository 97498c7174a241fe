// The table of dtypes, and the conversions between plain values and the elements of typed arrays.
//
// `DTYPES` holds all that the package, the command and the playground know about a dtype. To add one, name it in
// `DType` and `Arrays` (base/types.ts), and the type checker then asks for its row here.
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

interface FloatFormat {
  /** The stored bits of the significand, and the exponent of the smallest normal number. */
  fractionBits: number;
  minExponent: number;
  /** The smallest magnitude that rounds to infinity. */
  overflowsAt: number;
  /** The nearest value that the dtype holds. */
  round(value: number): number;
  /** The magnitude from which NumPy prints an exponent, if that is lower than for a `float64`. */
  scientificFrom?: number;
  /**
   * How far a result may differ from that of another schedule, and from the interpreter's. Both are fractions of the
   * tensor's largest finite magnitude, because the error of a sum grows with its terms and not with its result.
   */
  tolerance: { schedules: number; interpreter: number };
}

interface DTypeInfo {
  /** The class of a tensor's `data`. */
  arrayClass: DataClass;
  /** The name of a second class whose bytes mean the same, and which is accepted as an input. */
  otherArrayName?: string;
  /** The name in NumPy and ONNX. */
  longName: string;
  /** The kind and the width in bytes, as the header of a .npy file spells them. */
  npyCode: string;
  /** The characters that a column needs to show any value in full. */
  textWidth: number;
  /** The smallest and the largest value, for any dtype but a float. They are bigints if the elements are. */
  range?: readonly [number, number] | readonly [bigint, bigint];
  float?: FloatFormat;
  /** Present if the array holds bit patterns, because JavaScript has no array of the values everywhere. */
  bits?: { encode(value: number): number; decode(bits: number): number };
}

const HALF_OVERFLOWS_AT = 65520;

export const DTYPES: Record<DType, DTypeInfo> = {
  bool: {
    arrayClass: Uint8Array,
    longName: "bool",
    npyCode: "b1",
    textWidth: 5,
    range: [0, 1],
  },
  u8: {
    arrayClass: Uint8Array,
    otherArrayName: "Uint8ClampedArray",
    longName: "uint8",
    npyCode: "u1",
    textWidth: 3,
    range: [0, 255],
  },
  i8: { arrayClass: Int8Array, longName: "int8", npyCode: "i1", textWidth: 4, range: [-128, 127] },
  i16: { arrayClass: Int16Array, longName: "int16", npyCode: "i2", textWidth: 6, range: [-32768, 32767] },
  i32: { arrayClass: Int32Array, longName: "int32", npyCode: "i4", textWidth: 11, range: [-2147483648, 2147483647] },
  i64: {
    arrayClass: BigInt64Array,
    longName: "int64",
    npyCode: "i8",
    textWidth: 20,
    range: [-0x8000000000000000n, 0x7fffffffffffffffn],
  },
  f16: {
    arrayClass: Uint16Array,
    otherArrayName: "Float16Array",
    longName: "float16",
    npyCode: "f2",
    textWidth: 10,
    float: {
      fractionBits: 10,
      minExponent: -14,
      overflowsAt: HALF_OVERFLOWS_AT,
      round: (value) => fromHalf(toHalf(value)),
      scientificFrom: 1e3,
      tolerance: { schedules: 2 ** -8, interpreter: 4e-3 },
    },
    bits: { encode: toHalf, decode: fromHalf },
  },
  f32: {
    arrayClass: Float32Array,
    longName: "float32",
    npyCode: "f4",
    textWidth: 14,
    float: {
      fractionBits: 23,
      minExponent: -126,
      overflowsAt: 2 ** 128 - 2 ** 103,
      round: Math.fround,
      scientificFrom: 1e6,
      tolerance: { schedules: 2 ** -13, interpreter: 2e-4 },
    },
  },
  f64: {
    arrayClass: Float64Array,
    longName: "float64",
    npyCode: "f8",
    textWidth: 24,
    float: {
      fractionBits: 52,
      minExponent: -1022,
      overflowsAt: Infinity,
      round: (value) => value,
      tolerance: { schedules: 2 ** -40, interpreter: 1e-10 },
    },
  },
};

export const isDType = (name: unknown): name is DType => typeof name === "string" && Object.hasOwn(DTYPES, name);
export const isFloat = (dtype: DType) => DTYPES[dtype].float !== undefined;
export const countOf = (shape: readonly number[]) => (shape.includes(0) ? 0 : shape.reduce((a, b) => a * b, 1));
export const bytesOf = (data: ArrayBufferView) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

/** Copies bytes and not values, so that the two arrays may be of different classes, and a NaN keeps its bits. */
export const copyBytes = (from: ArrayBufferView, to: ArrayBufferView) => bytesOf(to).set(bytesOf(from));

/** The name of a typed array's class, whichever realm made it. */
export function arrayName(value: unknown): string | undefined {
  return ArrayBuffer.isView(value) && "length" in value ? (value as Data)[Symbol.toStringTag] : undefined;
}

/** Whether this is a typed array whose bytes are elements of the dtype. */
export function holds(value: unknown, dtype: DType): value is Data {
  const name = arrayName(value);
  const { arrayClass, otherArrayName } = DTYPES[dtype];
  return name !== undefined && (name === arrayClass.name || name === otherArrayName);
}

export function viewOf({ dtype, shape }: TensorType, buffer: ArrayBufferLike, byteOffset: number): Tensor {
  return { dtype, shape: [...shape], data: new DTYPES[dtype].arrayClass(buffer, byteOffset, countOf(shape)) } as Tensor;
}

export function zeros({ dtype, shape }: TensorType): Tensor {
  try {
    return { dtype, shape: [...shape], data: new DTYPES[dtype].arrayClass(countOf(shape)) } as Tensor;
  } catch (cause) {
    throw new NestlingError("limit", `there is not enough memory for ${dtype}${showShape(shape)}`, { cause });
  }
}

export function copyOf(tensor: Tensor): Tensor {
  const copy = zeros(tensor);
  copyBytes(tensor.data, copy.data);
  return copy;
}

function fromHalf(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? 1024 + fraction : fraction * 2) * 2 ** (exponent - 25);
}

/** The bits of the nearest `f16`, with ties to even. */
function toHalf(value: number): number {
  if (Number.isNaN(value)) return 0x7e00;
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const size = Math.abs(value);
  if (size >= HALF_OVERFLOWS_AT) return sign | 0x7c00;
  const exponent = 17 - Math.clz32(Math.max(size * 2 ** 14, 1));
  // Adding 2^52 leaves no bit for a fraction, so the addition itself rounds.
  const steps = size * 2 ** (10 - exponent) + 2 ** 52 - 2 ** 52;
  return sign | (((exponent + 14) << 10) + steps);
}

/** What a typed array of the dtype stores for a plain value, if it fits. A float may round, but not to infinity. */
export function fit(value: unknown, dtype: DType): number | bigint | undefined {
  if (typeof value !== "number" && typeof value !== "bigint" && typeof value !== "boolean") return undefined;
  const number = Number(value);
  const { float, bits, range } = DTYPES[dtype];
  if (!range) {
    if (float && Number.isFinite(number) && Math.abs(number) >= float.overflowsAt) return undefined;
    return bits ? bits.encode(number) : number;
  }
  // A number beyond 2^53 may have been rounded already, so only a bigint is trusted there.
  if (typeof value !== "bigint" && !Number.isSafeInteger(number)) return undefined;
  const integer = typeof range[0] === "bigint" ? BigInt(value) : number;
  return integer >= range[0] && integer <= range[1] ? integer : undefined;
}

/** An element as a plain value. */
export function elementAt({ dtype, data }: Tensor, position: number): Element {
  const { bits } = DTYPES[dtype];
  if (bits) return bits.decode(data[position] as number);
  return dtype === "bool" ? data[position] !== 0 : data[position];
}

/** Visits the position in a flat array of each element of a strided view, in row-major order. */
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
