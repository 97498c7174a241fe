// The safetensors format: the length of a header in 8 bytes, that header in JSON, and then the tensors' data.
//
//   {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {"format": "pt"}}
//
// The data is little-endian and row-major, and the tensors cover it exactly, with no gap and no overlap.
import { NestlingError } from "../base/error.ts";
import { show, showShape } from "../base/show.ts";
import type { DType, Tensor } from "../base/types.ts";
import { bytesOf, countOf, DTYPES, showPosition, viewOf, zeros } from "../tensor/dtype.ts";
import { asBytes, type Bytes, badFile, byName, MAX_AXES, MAX_BYTES, numbersIn, startsWith } from "./bytes.ts";

/** The bound of the format's own library. */
const MAX_HEADER_BYTES = 100_000_000;
const LENGTH_BYTES = 8;
const DTYPE_BY_NAME = new Map<string, DType>([
  ...Object.keys(DTYPES).map((dtype) => [dtype.toUpperCase(), dtype as DType] as const),
  ["U64", "i64"],
]);

interface Entry {
  name: string;
  dtype: string;
  shape: number[];
  /** Where its data lies in the file. */
  begin: number;
  end: number;
}

const damaged = (reason: string) => badFile(`the safetensors header is damaged: ${reason}`);

const cutShort = (bytes: Uint8Array, part: string, end: number) =>
  badFile(`the safetensors file is cut short: it ends at byte ${bytes.length}, but ${part} goes on to byte ${end}`);

/** Whether these first bytes of a file are a length below 2^32 and a brace. The format has no other mark. */
export const isSafetensors = (start: Uint8Array) => startsWith(start.subarray(4), "\0\0\0\0{");

/** The header's text, and where the data starts. */
function splitHeader(bytes: Uint8Array): { header: string; start: number } {
  if (bytes.length <= LENGTH_BYTES) throw cutShort(bytes, "the shortest header", LENGTH_BYTES + 2);
  if (!isSafetensors(bytes)) {
    if (startsWith(bytes, "version https://git-lfs")) {
      throw badFile("this is a pointer of Git LFS, and not the file that it stands for", "fetch it with git lfs pull");
    }
    const hint = startsWith(bytes, "PK") ? "it is a zip archive, such as .npz or a checkpoint of PyTorch" : undefined;
    throw badFile("this is no safetensors file: it does not start with a length and a JSON header", hint);
  }
  const length = numbersIn(bytes).getUint32(0, true);
  if (length > MAX_HEADER_BYTES) {
    throw new NestlingError("limit", `the safetensors header claims ${length} bytes; the limit is ${MAX_HEADER_BYTES}`);
  }
  const start = LENGTH_BYTES + length;
  if (start > bytes.length) throw cutShort(bytes, "its header", start);
  try {
    // It is copied because a decoder may refuse shared memory.
    const text = new Uint8Array(bytes.subarray(LENGTH_BYTES, start));
    return { header: new TextDecoder("utf-8", { fatal: true }).decode(text), start };
  } catch {
    throw damaged("it is not UTF-8");
  }
}

/** The format forbids a key that an object has twice, of which `JSON.parse` would keep the last. The JSON is valid. */
function expectDistinctKeys(json: string): void {
  const objects: Set<string>[] = [];
  let [from, to] = [0, 0];
  for (let at = 0; at < json.length; at++) {
    if (json[at] === "{") objects.push(new Set());
    else if (json[at] === "}") objects.pop();
    else if (json[at] === '"') {
      for (from = at++; json[at] !== '"'; at++) if (json[at] === "\\") at++;
      to = at + 1;
    } else if (json[at] === ":") {
      const [key, keys] = [JSON.parse(json.slice(from, to)), objects[objects.length - 1]];
      if (keys.has(key)) throw damaged(`it has the key ${show(key)} twice`);
      keys.add(key);
    }
    if (objects.length > 2) throw damaged("its objects are nested more than two deep");
  }
}

const isCounts = (list: unknown): list is number[] =>
  Array.isArray(list) && list.every((count) => Number.isSafeInteger(count) && count >= 0 && !Object.is(count, -0));

function readEntries(header: string, start: number): Entry[] {
  let members: Record<string, Record<string, unknown> | null>;
  try {
    members = JSON.parse(header);
  } catch {
    throw damaged("it is not JSON");
  }
  expectDistinctKeys(header);
  return Object.entries(members)
    .filter(([name]) => name !== "__metadata__")
    .map(([name, fields]) => {
      const { dtype, shape, data_offsets: offsets } = fields ?? {};
      const lacks = (field: string) => damaged(`${show(name)} has no valid "${field}"`);
      if (typeof dtype !== "string") throw lacks("dtype");
      if (!isCounts(shape)) throw lacks("shape");
      if (!isCounts(offsets) || offsets.length !== 2 || offsets[0] > offsets[1]) throw lacks("data_offsets");
      return { name, dtype, shape, begin: start + offsets[0], end: start + offsets[1] };
    });
}

function expectExactCover(entries: Entry[], start: number, bytes: Uint8Array): void {
  let covered = start;
  for (const { name, begin, end } of [...entries].sort((a, b) => a.begin - b.begin || a.end - b.end)) {
    if (begin < covered) throw damaged(`${show(name)} overlaps the tensor before it, at byte ${begin}`);
    if (begin > covered) throw damaged(`no tensor has the bytes from ${covered} to ${begin}, before ${show(name)}`);
    if (end > bytes.length) throw cutShort(bytes, show(name), end);
    covered = end;
  }
  if (covered < bytes.length) {
    throw badFile(`the safetensors file goes on for ${bytes.length - covered} bytes after its end at byte ${covered}`);
  }
}

/** Throws for damage, and returns the error for a sound tensor that Nestling cannot hold. */
function readTensor({ name, shape, begin, end, ...entry }: Entry, bytes: Uint8Array): Tensor | NestlingError {
  const dtype = DTYPE_BY_NAME.get(entry.dtype);
  if (!dtype) {
    const hint = "save it as bool, an integer, or a float of 16 to 64 bits";
    return badFile(`${show(name)} has the unsupported dtype ${show(entry.dtype)}`, hint);
  }
  if (shape.length > MAX_AXES) {
    return new NestlingError("limit", `${show(name)} has ${shape.length} axes; the limit is ${MAX_AXES}`);
  }
  const width = DTYPES[dtype].arrayClass.BYTES_PER_ELEMENT;
  const described = `${show(name)} is ${dtype}${showShape(shape)}`;
  if (countOf(shape) * width !== end - begin) throw damaged(`${described}, but has ${end - begin} bytes`);
  if (end - begin > MAX_BYTES || shape.some((extent) => extent >= 2 ** 31)) {
    return new NestlingError("limit", `${described}; the limits are 2 GiB, and extents below 2^31`);
  }

  const [stored, offset] = [bytes.subarray(begin, end), bytes.byteOffset + begin];
  const needsZeroOrOne = dtype === "bool" && stored.some((byte) => byte > 1);
  const isView = offset % width === 0 && !needsZeroOrOne;
  const tensor = isView ? viewOf({ dtype, shape }, bytes.buffer, offset) : zeros({ dtype, shape });
  if (!isView) bytesOf(tensor.data).set(needsZeroOrOne ? stored.map((byte) => Math.min(byte, 1)) : stored);
  const overflow = entry.dtype === "U64" ? (tensor.data as BigInt64Array).findIndex((value) => value < 0n) : -1;
  if (overflow < 0) return tensor;
  return badFile(`the element ${showPosition(overflow, shape) || "()"} of ${show(name)} does not fit i64`);
}

/**
 * The tensors of a safetensors file, by name. Each is a view of the file's bytes if it is aligned there, and otherwise
 * a copy. A tensor of a dtype that Nestling lacks only throws when it is used, unless there is no other.
 */
export function readSafetensors(file: Bytes): Record<string, Tensor> {
  const bytes = asBytes(file);
  const { header, start } = splitHeader(bytes);
  const entries = readEntries(header, start);
  expectExactCover(entries, start, bytes);
  return byName(entries.map((entry) => [entry.name, readTensor(entry, bytes)]));
}
