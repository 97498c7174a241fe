// From `NAME=VALUE` to tensors of the declared dtypes.
import { existsSync } from "node:fs";
import { NestlingError } from "../base/error.ts";
import { expectKnown } from "../base/expect.ts";
import { printable, show, showNames } from "../base/show.ts";
import type { Tensor, TensorType } from "../base/types.ts";
import { startsWith } from "../io/bytes.ts";
import { describeLeftOut, numericTable } from "../io/columns.ts";
import { type CsvOptions, readColumns } from "../io/csv.ts";
import { readNpy } from "../io/npy.ts";
import { readNpz } from "../io/npz.ts";
import { isSafetensors, readSafetensors } from "../io/safetensors.ts";
import type { UserProgram } from "../program/program.ts";
import { sampleInputs } from "../program/sample.ts";
import { type Argument, readArgument, writeArgument } from "../tensor/argument.ts";
import { zeros } from "../tensor/dtype.ts";
import { converted, tableAs } from "../tensor/values.ts";
import type { Call } from "./call.ts";
import { readBytes } from "./files.ts";
import { parseLiteral } from "./literal.ts";
import { printDiagnostic } from "./terminal.ts";

/** A value whose shape is known, and which can be read once its dtype is. */
interface InputValue {
  shape: readonly number[];
  as(type: TensorType): Tensor;
}

function literalValue(argument: Argument): InputValue {
  const as = (type: TensorType) => {
    const tensor = zeros(type);
    writeArgument(argument, tensor);
    return tensor;
  };
  return { shape: argument.shape as number[], as };
}

const fileValue = (name: string, path: string, tensor: Tensor): InputValue => ({
  shape: tensor.shape,
  as: ({ dtype }) => converted(`${path}: ${name}`, tensor, dtype),
});

function archiveReader(path: string, bytes: Uint8Array) {
  if (/\.safetensors$/i.test(path) || isSafetensors(bytes)) return readSafetensors;
  return /\.npz$/i.test(path) || startsWith(bytes, "PK\x03\x04") ? readNpz : undefined;
}

function fromArchive(arrays: Record<string, Tensor>, name: string, part: string | undefined): Tensor {
  const names = Object.keys(arrays);
  const key = part ?? (names.length === 1 ? names[0] : name);
  if (names.includes(key)) return arrays[key];
  if (names.length === 0) throw new NestlingError("input", "it holds no array");
  const hint = `its arrays are ${showNames(names)}; pick one as in ${name}=FILE:${printable(names[0])}`;
  throw new NestlingError("input", `it has no array ${show(key)}`, { hint });
}

function fromCsv(bytes: Uint8Array, path: string, part: string | undefined, options: CsvOptions): Tensor {
  const columns = readColumns(bytes, options);
  if (part === undefined) {
    const tensor = numericTable(columns);
    for (const reason of describeLeftOut(columns)) printDiagnostic("note", { reason: `${path}: ${reason}` });
    return tensor;
  }
  const [column, duplicate] = columns.filter(({ name }) => name === part);
  expectKnown(
    [part],
    columns.map(({ name }) => name),
    "column",
  );
  if (duplicate) throw new NestlingError("input", `two columns are ${show(part)}`);
  if (column.kind === "text") throw new NestlingError("input", `the column ${show(part)} holds text`);
  return { dtype: "f64", shape: [column.cells.length, 1], data: column.numbers() };
}

/** Splits `FILE:PART`. Both may hold colons and slashes, so the file is the longest prefix that exists. */
export function splitPart(text: string): [path: string, part?: string] {
  const ends = [...text.matchAll(/:(?=.)|$/gs)].map(({ index }) => index);
  const end = ends.findLast((end) => existsSync(text.slice(0, end))) ?? text.length;
  return end < text.length ? [text.slice(0, end), text.slice(end + 1)] : [text];
}

/** A hint of `readCsv` in the command's words. */
const withFlags = (hint: string) =>
  hint
    .replace(/the option (\w+)/g, "--$1")
    .replace(/ to (true|false)\b/g, (_, value) => (value === "true" ? " to yes" : " to no"));

async function readValue(name: string, text: string, rank: number | undefined, csv: CsvOptions): Promise<InputValue> {
  const literal = parseLiteral(name, text);
  if (literal !== undefined) return literalValue(readArgument(name, literal));
  const [path, part] = splitPart(text);
  const bytes = await readBytes(path);
  try {
    const readArchive = archiveReader(path, bytes);
    if (readArchive) return fileValue(name, path, fromArchive(readArchive(bytes), name, part));
    if (!/\.npy$/i.test(path) && !startsWith(bytes, "\x93NUMPY"))
      return fileValue(name, path, tableAs(fromCsv(bytes, path, part, csv), rank));
    if (part !== undefined) throw new NestlingError("input", `it is one array, and has no part ${show(part)}`);
    return fileValue(name, path, readNpy(bytes));
  } catch (error) {
    if (!(error instanceof NestlingError)) throw error;
    throw new NestlingError(error.kind, `${path}: ${error.reason}`, { hint: error.hint && withFlags(error.hint) });
  }
}

/** Every input of the program. With `sample`, those that the call leaves out get sample data. */
export async function readInputs(program: UserProgram, call: Call, sample: boolean): Promise<Record<string, Tensor>> {
  const names = program.declarations.map(({ name }) => name);
  expectKnown(call.inputs.keys(), names, "input");
  const missing = names.filter((name) => !call.inputs.has(name));
  if (missing.length > 0 && !sample) {
    const hint = `give it as in ${missing[0]}=FILE.npy, or add --sample`;
    throw new NestlingError("input", `the input ${missing[0]} is missing`, { hint });
  }

  const values = new Map<string, InputValue>();
  for (const { name, dimensions } of program.declarations) {
    const text = call.inputs.get(name);
    if (text !== undefined) values.set(name, await readValue(name, text, dimensions?.length, call.csv));
  }
  const { sizes } = call.options;
  const shapes = Object.fromEntries([...values].map(([name, { shape }]) => [name, shape]));
  const given = program.compiler
    .check({ source: program.source, sizes, shapes })
    .ports.filter(({ name }) => values.has(name))
    .map((port) => [port.name, values.get(port.name)?.as(port)]);
  return { ...Object.fromEntries(given), ...sampleInputs(program, { sizes, shapes, names: missing }) };
}
