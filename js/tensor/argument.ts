// Reads every form of input that `program.run` takes: scalars, nested arrays, typed arrays, `{ shape, data }` objects,
// strided views and images.
//
// It takes two steps, because the shapes are needed to compile the kernel that the elements are copied into.
// `readArgument` finds the shape: [[1, 2], [3, 4]] has the shape [2, 2] and the pieces [1, 2] and [3, 4].
// `writeArgument` then checks the elements against the declared dtype, and copies them.

import { NestlingError } from "../base/error.ts";
import { show, showShape } from "../base/show.ts";
import type { DType, Tensor } from "../base/types.ts";
import { arrayName, bytesOf, countOf, type Data, DTYPES, fit, forEachStrided, holds, showPosition } from "./dtype.ts";

/** A plain array or a typed one. */
type List = ArrayLike<unknown>;

/** An input whose shape has been read, but not yet its elements. */
export interface Argument {
  name: string;
  /** A bare typed array has none. */
  shape: readonly number[] | undefined;
  /** The value's `dtype` or `type` field, in the spelling of the library that it came from. */
  label: unknown;
  /** The elements in row-major order, in pieces. */
  pieces: List[];
}

/** Labels that libraries of strided views use for data with no dtype, or whose array class already shows it. */
const UNTYPED_LABELS: unknown[] = [undefined, "array", "generic", "buffer", "uint8_clamped", "uint8c"];
/** Without a limit, a list that contains itself would never end. */
const MAX_NESTING = 64;

const isList = (value: unknown): value is List => Array.isArray(value) || arrayName(value) !== undefined;

function readNested(name: string, value: List): Argument {
  const shape: number[] = [];
  for (let list: unknown = value; isList(list); list = list[0]) {
    if (shape.push(list.length) > MAX_NESTING) throw new NestlingError("limit", `${name} is nested too deeply`);
  }
  const pieces: List[] = [];
  const visit = (list: unknown, path: number[]) => {
    const extent = shape[path.length];
    if (!isList(list) || list.length !== extent) {
      const found = isList(list) ? `has ${list.length} elements` : `is ${show(list)}`;
      throw new NestlingError(
        "shape",
        `${name} is ragged: ${name}${showShape(path)} ${found}, not a list of ${extent}`,
      );
    }
    if (path.length === shape.length - 1) pieces.push(list);
    else for (let i = 0; i < extent; i++) visit(list[i], [...path, i]);
  };
  visit(value, []);
  return { name, shape, label: undefined, pieces };
}

function readIntegers(name: string, field: string, value: unknown, min: number): number[] {
  const numbers = isList(value) ? Array.from(value, (item) => (typeof item === "bigint" ? Number(item) : item)) : [NaN];
  if (numbers.every((item) => Number.isSafeInteger(item) && (item as number) >= min)) return numbers as number[];
  throw new NestlingError("input", `the ${field} of ${name} must be a list of integers${min === 0 ? " from 0" : ""}`);
}

/** The elements of a strided view, in a list of the same class as `data`. */
function gather(name: string, data: List, shape: number[], strides: number[], offset: unknown): List {
  if (strides.length !== shape.length || typeof offset !== "number" || !Number.isSafeInteger(offset)) {
    throw new NestlingError("input", `${name} needs a stride for each of its ${shape.length} axes, and a whole offset`);
  }
  const count = countOf(shape);
  const reach = (pick: (a: number, b: number) => number) =>
    shape.reduce((sum, extent, axis) => sum + pick(0, (extent - 1) * strides[axis]), offset);
  if (count > 0 && (reach(Math.min) < 0 || reach(Math.max) >= data.length)) {
    const reason = `the view ${name} reaches from element ${reach(Math.min)} to ${reach(Math.max)} of ${data.length}`;
    throw new NestlingError("input", reason, { hint: "strides and offset count elements, not bytes" });
  }
  if (count >= 2 ** 31) throw new NestlingError("limit", `the view ${name} has ${count} elements`);
  // Not `data.constructor`: a Node Buffer's is deprecated.
  const classes = globalThis as unknown as Record<string, new (length: number) => unknown[]>;
  const dense = new classes[arrayName(data) ?? "Array"](count);
  forEachStrided(shape, strides, offset, (position, ordinal) => {
    dense[ordinal] = data[position];
  });
  return dense;
}

function readObject(name: string, value: Record<string, unknown>, data: List): Argument {
  const isImage = value.shape === undefined && value.dims === undefined && value.width !== undefined;
  const shape = readIntegers(name, "shape", isImage ? [value.height, value.width, 4] : (value.shape ?? value.dims), 0);
  const label = value.dtype ?? value.type;
  const strides = value.strides ?? value.stride;
  if (strides !== undefined || value.offset) {
    const dense = shape.map((_, axis) => countOf(shape.slice(axis + 1)));
    const steps = shape.length === 0 ? [] : readIntegers(name, "strides", strides ?? dense, -Infinity);
    return { name, shape, label, pieces: [gather(name, data, shape, steps, value.offset ?? 0)] };
  }
  if (data.length !== countOf(shape)) {
    const reason = `${name} has the shape ${showShape(shape)}, of ${countOf(shape)} elements, but ${data.length} in its data`;
    throw new NestlingError("shape", reason);
  }
  return { name, shape, label, pieces: [data] };
}

export function readArgument(name: string, value: unknown): Argument {
  if (["number", "bigint", "boolean"].includes(typeof value)) {
    return { name, shape: [], label: undefined, pieces: [[value]] };
  }
  if (Array.isArray(value)) return readNested(name, value);
  if (isList(value)) return { name, shape: undefined, label: undefined, pieces: [value] };
  const data = (value as { data?: unknown } | null)?.data;
  if (isList(data)) return readObject(name, value as Record<string, unknown>, data);
  const hint = "pass a number, nested arrays, a typed array, or { dtype, shape, data }";
  throw new NestlingError("input", `the input ${name} is ${show(value)}, which is no tensor`, { hint });
}

/** The code that an error suggests for converting `data` to the dtype. */
function conversionTo(dtype: DType): string {
  const { arrayClass, otherArrayName, bits, range } = DTYPES[dtype];
  if (bits) return `${otherArrayName ? `${otherArrayName}.from(data, Number) or ` : ""}Array.from(data, Number)`;
  const cast = dtype === "bool" ? "Boolean" : typeof range?.[0] === "bigint" ? "BigInt" : "Number";
  return `${arrayClass.name}.from(data, ${cast})`;
}

function wrongDType(name: string, dtype: DType, found: string): NestlingError {
  const reason = `the input ${name} is declared ${dtype}, but is ${found}; convert it with ${conversionTo(dtype)}`;
  return new NestlingError("input", reason, { hint: "or declare it as it is, and cast it in the program" });
}

/** Copies an argument into a tensor that has as many elements. */
export function writeArgument({ name, label, pieces }: Argument, { dtype, shape, data }: Tensor): void {
  if (!UNTYPED_LABELS.includes(label) && label !== dtype && label !== DTYPES[dtype].longName) {
    throw wrongDType(name, dtype, String(label));
  }
  let position = 0;
  for (const piece of pieces) {
    if (Array.isArray(piece)) {
      for (const value of piece) {
        const stored = fit(value, dtype);
        if (stored === undefined) {
          const reason = `${name}${showPosition(position, shape)} is ${show(value)}, which does not fit ${dtype}`;
          const needsBigInt = dtype === "i64" && typeof value === "number" && Number.isInteger(value);
          throw new NestlingError("input", reason, { hint: needsBigInt ? "from 2^53 on, pass a BigInt" : undefined });
        }
        data[position++] = stored;
      }
    } else if (holds(piece, dtype)) {
      copyTyped(piece, data, position, dtype);
      position += piece.length;
    } else {
      throw wrongDType(name, dtype, show(piece));
    }
  }
}

function copyTyped(from: Data, to: Data, position: number, dtype: DType): void {
  // A detached array is empty, and cannot be viewed.
  if (from.length === 0) return;
  if (dtype === "bool") for (let i = 0; i < from.length; i++) to[position + i] = from[i] ? 1 : 0;
  else bytesOf(to).set(bytesOf(from), position * to.BYTES_PER_ELEMENT);
}
