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
  /** The kind and the width in bytes, as the header of a .npy file spells them, if NumPy has the dtype. */
  npyCode?: string;
  /** The characters that a column needs to show any value in full. */
  textWidth: number;
  /** The smallest and the largest value, for any dtype but a float. They are bigints if the elements are. */
  range?: readonly [number, number] | readonly [bigint, bigint];
  float?: FloatFormat;
  /** Present if the array holds bit patterns, because JavaScript has no array of the values everywhere. */
  bits?: { encode(value: number): number; decode(bits: number): number };
}

/** The format and the bits of a float of 16 bits: a sign, an exponent, and a fraction of `fractionBits`. */
function half(fractionBits: number, others: Pick<FloatFormat, "scientificFrom" | "tolerance">) {
  const [steps, infinity] = [1 << fractionBits, (0x7fff >> fractionBits) << fractionBits];
  const minExponent = 2 - 2 ** (14 - fractionBits);
  const overflowsAt = (2 - 0.5 / steps) * 2 ** (1 - minExponent);
  const decode = (bits: number) => {
    const [sign, magnitude] = [bits & 0x8000 ? -1 : 1, bits & 0x7fff];
    if (magnitude >= infinity) return magnitude > infinity ? Number.NaN : sign * Number.POSITIVE_INFINITY;
    const binade = Math.max((magnitude >> fractionBits) - 1, 0);
    return sign * (magnitude - binade * steps) * 2 ** (binade + minExponent - fractionBits);
  };
  /** The bits of the nearest value, with ties to even. */
  const encode = (value: number) => {
    if (Number.isNaN(value)) return infinity | (steps >> 1);
    const [sign, size] = [value < 0 || Object.is(value, -0) ? 0x8000 : 0, Math.abs(value)];
    if (size >= overflowsAt) return sign | infinity;
    // The logarithm can only be off beside a power of two, to which both exponents round.
    const exponent = Math.max(Math.floor(Math.log2(size)), minExponent);
    // Adding 2^52 leaves no bit for a fraction, so the addition itself rounds.
    const significand = size * 2 ** (fractionBits - exponent) + 2 ** 52 - 2 ** 52;
    return sign | ((exponent - minExponent) * steps + significand);
  };
  const round = (value: number) => decode(encode(value));
  return { float: { fractionBits, minExponent, overflowsAt, round, ...others }, bits: { encode, decode } };
}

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
  u16: { arrayClass: Uint16Array, longName: "uint16", npyCode: "u2", textWidth: 5, range: [0, 65535] },
  i16: { arrayClass: Int16Array, longName: "int16", npyCode: "i2", textWidth: 6, range: [-32768, 32767] },
  u32: { arrayClass: Uint32Array, longName: "uint32", npyCode: "u4", textWidth: 10, range: [0, 4294967295] },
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
    ...half(10, { scientificFrom: 1e3, tolerance: { schedules: 2 ** -8, interpreter: 4e-3 } }),
  },
  bf16: {
    arrayClass: Uint16Array,
    longName: "bfloat16",
    textWidth: 10,
    ...half(7, { scientificFrom: 1e3, tolerance: { schedules: 2 ** -5, interpreter: 3.2e-2 } }),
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
