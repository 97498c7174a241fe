// NumPy's .npy format, versions 1 to 3, as numpy.lib.format describes it.

import { NestlingError } from "../base/error.ts";
import { show, showShape } from "../base/show.ts";
import type { DType, Tensor } from "../base/types.ts";
import { readArgument, writeArgument } from "../tensor/argument.ts";
import { bytesOf, countOf, DTYPES, forEachStrided, isDType, showPosition, zeros } from "../tensor/dtype.ts";
import { asBytes, type Bytes, badFile, MAX_AXES, MAX_BYTES, numbersIn, startsWith } from "./bytes.ts";

const MAGIC = "\x93NUMPY";
const DTYPE_BY_CODE = new Map<string | undefined, DType>([
  ...Object.entries(DTYPES).map(([dtype, { npyCode }]) => [npyCode, dtype as DType] as const),
  // The language has no `u64`.
  ["u8", "i64"],
]);
/** NumPy's one-character codes. `l` is not among them, since its width depends on the machine. */
const CHARACTER_CODES = new Map(
  Object.entries({
    "?": "b1",
    b: "i1",
    B: "u1",
    h: "i2",
    H: "u2",
    i: "i4",
    I: "u4",
    q: "i8",
    Q: "u8",
    e: "f2",
    f: "f4",
    d: "f8",
  }),
);
const OTHER_KINDS: Record<string, string> = { c: "complex numbers", U: "text", S: "text", M: "dates", m: "durations" };
/** NumPy's own bound on a header that it will parse. */
const MAX_HEADER_BYTES = 10_000;

const damaged = (reason: string) => badFile(`the .npy header is damaged: ${reason}`);

const cutShort = (bytes: Uint8Array, part: string, end: number) =>
  badFile(`the .npy file is cut short: it ends at byte ${bytes.length}, but its ${part} goes on to byte ${end}`);

/** The header's text, and where the data starts. */
function splitHeader(bytes: Uint8Array): { header: string; start: number } {
  if (!startsWith(bytes, MAGIC.slice(0, bytes.length))) {
    if (startsWith(bytes, "PK")) throw badFile("this is a zip archive, such as .npz, and no .npy file", "use readNpz");
    if (bytes[0] === 0x80)
      throw badFile("this is a pickled Python object, which is never read", "write it with numpy.save");
    throw badFile("this is no .npy file: it does not start with the bytes \\x93NUMPY");
  }
  if (bytes.length < 12) throw cutShort(bytes, "header", 12);
  const [major, minor] = bytes.subarray(6);
  if (major < 1 || major > 3 || minor !== 0)
    throw badFile(`the .npy version ${major}.${minor} is not one of 1.0 to 3.0`);
  const from = major === 1 ? 10 : 12;
  const start = from + (major === 1 ? numbersIn(bytes).getUint16(8, true) : numbersIn(bytes).getUint32(8, true));
  if (start > bytes.length) throw cutShort(bytes, "header", start);
  if (start - from > MAX_HEADER_BYTES) {
    throw new NestlingError("limit", `the .npy header has ${start - from} bytes; the limit is ${MAX_HEADER_BYTES}`);
  }
  return { header: String.fromCharCode(...bytes.subarray(from, start)), start };
}

const ENTRY = /\s*(['"])(\w+)\1\s*:\s*('[^']*'|"[^"]*"|\([^()]*\)|\w+)\s*(?:,|(?=}))/gy;
const KEYS = ["descr", "fortran_order", "shape"];

/** The header is a Python dictionary of three keys, in any order. Gives each value's text. */
function readEntries(header: string): Map<string, string> {
  if (/['"]descr['"]\s*:\s*\[/.test(header)) {
    throw badFile("the .npy file holds a structured array", "save each field as an array of its own");
  }
  const [opening = ""] = header.match(/^\s*{/) ?? [];
  const entries = new Map<string, string>();
  let end = opening.length;
  for (const [entry, , key, value] of header.slice(end).matchAll(ENTRY)) {
    if (entries.has(key) || !KEYS.includes(key)) throw damaged(`the key ${show(key)} is unknown or repeated`);
    entries.set(key, value);
    end += entry.length;
  }
  if (!opening || header.slice(end).trim() !== "}") throw damaged(`it cannot be read from ${show(header.slice(end))}`);
  return entries;
}

/** The kind and width, such as `f4`, of any spelling that means the same on every machine. */
function codeOf(descr: string): string {
  const named = descr.match(/^(int|uint|float)(8|16|32|64)$/);
  if (named) return named[1][0] + Number(named[2]) / 8;
  const code = descr.replace(/^[<>|=]/, "");
  return descr === "bool" ? "b1" : (CHARACTER_CODES.get(code) ?? code);
}

function parseHeader(header: string) {
  const entries = readEntries(header);
  const field = (name: string, form: RegExp) => {
    const value = entries.get(name);
    if (value === undefined || !form.test(value)) throw damaged(`it has no valid '${name}'`);
    return value;
  };
  const descr = field("descr", /^['"]/).slice(1, -1);
  const code = codeOf(descr);
  if (code.startsWith("O")) {
    throw badFile("the .npy file holds pickled Python objects, which are never read", "save an array of numbers");
  }
  const dtype = DTYPE_BY_CODE.get(code);
  if (!dtype) {
    const reason = `the .npy file holds ${OTHER_KINDS[code[0]] ?? "elements"} of the unsupported dtype ${show(descr)}`;
    throw badFile(reason, "convert it with astype to bool, an integer, or a float of up to 64 bits");
  }
  // Python 2 wrote long integers with an L.
  const extents = field("shape", /^\((\s*\d+L?\s*,)*(\s*\d+L?)?\s*\)$/).match(/\d+/g) ?? [];
  expectRank(extents.length);
  const fortran = field("fortran_order", /^(True|False)$/) === "True";
  return { dtype, code, shape: extents.map(Number), fortran, bigEndian: descr[0] === ">" };
}

function expectRank(rank: number): void {
  if (rank > MAX_AXES) throw new NestlingError("limit", `the array has ${rank} axes; NumPy's limit is ${MAX_AXES}`);
}

export function readNpy(file: Bytes): Tensor {
  const bytes = asBytes(file);
  const { header, start } = splitHeader(bytes);
  const { dtype, code, shape, fortran, bigEndian } = parseHeader(header);
  const width = Number(code[1]);
  const length = countOf(shape) * width;
  if (length > MAX_BYTES || shape.some((extent) => extent >= 2 ** 31)) {
    const reason = `the .npy header claims ${dtype}${showShape(shape)}, of ${length} bytes`;
    throw new NestlingError("limit", `${reason}; the limits are 2 GiB, and extents below 2^31`);
  }
  const end = start + length;
  if (end > bytes.length) throw cutShort(bytes, "data", end);
  if (end < bytes.length) {
    throw badFile(`the .npy file goes on for ${bytes.length - end} bytes after its array, which ends at byte ${end}`);
  }

  const tensor = zeros({ dtype, shape });
  const target = bytesOf(tensor.data);
  if (!fortran && !bigEndian) {
    target.set(bytes.subarray(start));
  } else {
    const strides = shape.map((_, axis) => countOf(fortran ? shape.slice(0, axis) : shape.slice(axis + 1)) * width);
    forEachStrided(shape, strides, start, (from, ordinal) => {
      for (let i = 0; i < width; i++) target[ordinal * width + i] = bytes[from + (bigEndian ? width - 1 - i : i)];
    });
  }
  if (dtype === "bool") for (let i = 0; i < target.length; i++) target[i] = target[i] ? 1 : 0;
  const overflow = code === "u8" ? (tensor.data as BigInt64Array).findIndex((value) => value < 0n) : -1;
  if (overflow >= 0) throw badFile(`the uint64 element ${showPosition(overflow, shape) || "()"} does not fit i64`);
  return tensor;
}

export function writeNpy(tensor: Tensor): Uint8Array<ArrayBuffer> {
  const argument = readArgument("the tensor", tensor);
  const { dtype } = tensor;
  const { shape } = argument;
  if (!isDType(dtype) || !shape) throw badFile(`writeNpy takes { dtype, shape, data }, with a dtype such as "f32"`);
  expectRank(shape.length);
  const { arrayClass, npyCode } = DTYPES[dtype];
  // NumPy has no `bf16`, but `f32` holds every one.
  if (!npyCode) {
    const halves = zeros({ dtype, shape });
    writeArgument(argument, halves);
    const { buffer } = Uint32Array.from(halves.data as Uint16Array, (bits) => bits << 16);
    return writeNpy({ dtype: "f32", shape, data: new Float32Array(buffer) });
  }
  const descr = (arrayClass.BYTES_PER_ELEMENT === 1 ? "|" : "<") + npyCode;
  const tuple = shape.length === 1 ? `${shape[0]},` : shape.join(", ");
  const fields = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${tuple}), }`;
  // The data starts at a multiple of 64 bytes, after a line end.
  const start = Math.ceil((10 + fields.length + 1) / 64) * 64;
  const header = `${MAGIC}\x01\0\0\0${fields}`.padEnd(start - 1);

  const bytes = new Uint8Array(start + countOf(shape) * arrayClass.BYTES_PER_ELEMENT);
  bytes.set(Array.from(`${header}\n`, (character) => character.charCodeAt(0)));
  numbersIn(bytes).setUint16(8, start - 10, true);
  writeArgument(argument, { dtype, shape, data: new arrayClass(bytes.buffer, start, countOf(shape)) } as Tensor);
  return bytes;
}
