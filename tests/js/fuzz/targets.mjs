// The file readers as fuzz targets. Each `check` takes any bytes, and throws only if the reader is at fault.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { zipSync } from "fflate";
import { readCsv, readNpy, readNpz, readSafetensors, writeNpy } from "nestling/io";
import { importPageCode } from "../../../scripts/lib/page-code.mjs";
import { safetensorsFile } from "../safetensors/file.mjs";

const { readTyped } = await importPageCode("data/typed.ts");

const numpyFolder = new URL("../numpy/", import.meta.url);
const savedByNumpy = (ending) =>
  readdirSync(numpyFolder)
    .filter((name) => name.endsWith(ending))
    .map((name) => readFileSync(new URL(name, numpyFolder)));
const latin1 = (text) => Buffer.from(text, "latin1");
const zipped = (files, level) => Buffer.from(zipSync(files, { level, mtime: "2020-01-01" }));

/** What a reader gives, or nothing if it refuses the file as it should: with a message of a readable length. */
function attempt(read) {
  try {
    return read();
  } catch (error) {
    if (error.name !== "NestlingError") throw error;
    assert.ok(["input", "shape", "limit"].includes(error.kind), `the kind is ${error.kind}`);
    const text = `${error.reason} ${error.hint ?? ""}`;
    assert.doesNotMatch(text, /\p{Cc}/u, "the file's control characters reach the message");
    assert.ok(text.length < 1000, `the message has ${text.length} characters`);
    const unquoted = text.replace(/"(\\.|[^"\\])*"/g, "");
    assert.doesNotMatch(
      unquoted,
      /undefined|\[object|DataView|invalid \w+/,
      "an engine's or a library's words reach it",
    );
    return undefined;
  }
}

function checkTensor(tensor) {
  const count = tensor.shape.reduce((product, extent) => product * BigInt(extent), 1n);
  assert.equal(BigInt(tensor.data.length), count);
  if (tensor.dtype !== "bf16") assert.deepEqual(readNpy(writeNpy(tensor)), tensor);
}

function checkNpy(bytes) {
  const tensor = attempt(() => readNpy(bytes));
  if (!tensor) return;
  checkTensor(tensor);
  assert.deepEqual(readNpz(zipped({ "x.npy": bytes }, 0)), { x: tensor });
}

/** The file of a header's text, with as much data as the reader asks for, if that is little. */
export function withHeader(header) {
  const start = Buffer.concat([latin1("\x93NUMPY\x02\0\0\0\0\0"), header]);
  start.writeUInt32LE(header.length, 8);
  try {
    readNpy(start);
  } catch (error) {
    const end = Number(error.message.match(/its data goes on to byte (\d+)/)?.[1]);
    if (end < 1 << 16) return Buffer.concat([start, Buffer.alloc(end - start.length, "\x01\0\x02\x7f\x03\x41\x11")]);
  }
  return start;
}

function checkNpz(bytes) {
  for (const tensor of attempt(() => Object.values(readNpz(bytes))) ?? []) checkTensor(tensor);
}

function checkSafetensors(bytes) {
  const tensors = attempt(() => Object.values(readSafetensors(bytes)));
  if (!tensors) return;
  for (const tensor of tensors) checkTensor(tensor);
  const total = tensors.reduce((sum, { data }) => sum + data.byteLength, 8 + Buffer.from(bytes).readUInt32LE());
  assert.equal(total, bytes.length, "the tensors are not all of the data");
}

/** The same columns as a file that leaves nothing to guess, and the options that say so. */
function plainCsv({ columns, tensor }) {
  const names = columns.map((_, index) => `c${index}`);
  const spell = (cell) => {
    if (typeof cell === "string") return `"${cell.replaceAll('"', '""')}"`;
    return Object.is(cell, -0) ? "-0" : cell.toExponential();
  };
  const rows = Array.from({ length: tensor.shape[0] }, (_, row) => columns.map((column) => spell(column[row])));
  const text = names.filter((_, index) => Array.isArray(columns[index]));
  const file = [names, ...rows].map((cells) => cells.join(",")).join("\n");
  return [file, { header: true, delimiter: ",", decimal: ".", skip: 0, footer: 0, blank: "keep", text }];
}

const CSV_OPTIONS = [
  { header: true },
  { header: false },
  { delimiter: " " },
  { delimiter: ";", decimal: "," },
  { delimiter: ",", decimal: "." },
  { skip: 1, footer: 1 },
  { skip: 0, footer: 0 },
  { encoding: "windows-1252" },
  { blank: "keep" },
];

function checkCsv(bytes) {
  for (const options of [{}, CSV_OPTIONS[bytes.length % CSV_OPTIONS.length]]) {
    const table = attempt(() => readCsv(bytes, options));
    if (!table) continue;
    const { names, columns, tensor } = table;
    const numeric = columns.filter((column) => !Array.isArray(column));
    assert.ok(names.length > 0 && names.length === columns.length);
    assert.ok(columns.every((column) => column.length === tensor.shape[0]));
    assert.equal(tensor.shape[1], numeric.length);
    assert.ok(
      tensor.data.every((value, i) => Object.is(value, numeric[i % numeric.length][Math.floor(i / numeric.length)])),
    );
    assert.deepEqual(readCsv(...plainCsv(table)).columns, columns);
    if (options.encoding || bytes.includes("\r")) continue;
    assert.deepEqual(readCsv(`\ufeff${String(bytes).replaceAll("\n", "\r\n")}`, options), table);
  }
}

/** Values as they are typed into the playground, or on the command line. */
function checkTyped(bytes) {
  const { tensor } = attempt(() => readTyped("X", String(bytes), "f64")) ?? {};
  if (!tensor) return;
  checkTensor(tensor);
  const list = Array.from(tensor.data, (value) => (Object.is(value, -0) ? "-0" : value.toExponential()));
  const text = `[${list.join(", ")}]`.replaceAll("Infinity", "inf");
  if (text.length < 1e6) assert.deepEqual(readTyped("X", text, "f64").tensor.data, tensor.data);
}

const TYPED_SEEDS = [
  "[[1, -2.5], [nan, 4e3],]",
  "[[1 2]\n [3 4]]",
  "1, 2\n3, true",
  "1,5\t2\n3\t−4",
  "1;2\n3;4",
  "123",
];
const utf8 = (text) => Buffer.from(text);

const CSV_SEEDS = [
  "city,temp,count\nOslo,-1.5,1200\nLima,,3\nPune,31.25,7\n",
  "\ufeffWetter, März\r\n\r\nOrt;Grad;Zahl;\r\nOslo;-1,5;1.200;\r\nLima;NA;3;\r\n",
  'sep=|\ncode|note|n\nNA|"a, ""b""\nc"|1e3\nDE| "x" |−2\nTotal||998',
  '1\t2\n"1,234.5"\t１２\n',
  'x\n1\n""\n\ninf\n',
  "100 200\n300  400\n",
  "# run 5\n# a b\n1.5e+00 nan\n3 4\n# end\n",
  ",2021,2022\n0,1\n,,\n1,3,4\n",
  '"a" "b"\n"1" 5 "x y"\n',
];

const HEADER_SEEDS = [
  "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3, 4), }\n",
  `{"shape":(3L,2L),"fortran_order":True,"descr":">u2"}`,
  "{'fortran_order': True, 'descr': 'int64', 'shape': ()}",
  "{'descr': '|b1', 'fortran_order': True, 'shape': (0, 5,), }",
];
const HEADER_WORDS = [
  ..."'descr': |'shape': |'fortran_order': |True|False|()|(0, |1, |2147483647|4294967296|L|'|\"|{|}|[|\n".split("|"),
  ..."|b1 |u1 |i1 >i2 >i4 <i8 >f2 >f4 =f8 <u2 >u4 <u8 |O <U3 float32 ? d".split(" "),
].map(latin1);

const JSON_SEEDS = [
  '{"a":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},"b":{"dtype":"BOOL","shape":[8],"data_offsets":[8,16]}}',
  '{"__metadata__":{"k":"\\"{"},"u":{"dtype":"U64","shape":[2],"data_offsets":[0,16]}} ',
];
const JSON_WORDS = [
  ...'{}[]":,\\-01',
  ..."null 1e9 0.5 -0 4294967296 \\u0061 __proto__ BF16 I8 U32 F8_E5M2 [] [0,0] [16,16]".split(" "),
].map(latin1);

/** `words` are pieces of the format that a mutation may put in. */
export const TARGETS = {
  npy: { check: checkNpy, seeds: savedByNumpy(".npy"), words: HEADER_WORDS },
  header: { check: (text) => checkNpy(withHeader(text)), seeds: HEADER_SEEDS.map(latin1), words: HEADER_WORDS },
  npz: {
    check: checkNpz,
    seeds: [
      readFileSync(new URL("edges.npz", numpyFolder)),
      ...savedByNumpy("version2.npy").flatMap((file) => [
        zipped({ "a.npy": file, "b.npy": file }, 6),
        zipped({ "folder/": new Uint8Array(), "__MACOSX/._a.npy": file, "folder/a.npy": file }, 0),
      ]),
    ],
    words: [
      ..."PK\x01\x02 PK\x03\x04 PK\x05\x06 PK\x06\x06 PK\x06\x07 \x01\0\x10\0 .npy / __proto__".split(" "),
      ..."\0\0\0\0 \xff\xff\xff\xff \xff\xff\xff\x7f \0\0\0\x40 \x08\0".split(" "),
    ].map(latin1),
  },
  safetensors: {
    check: checkSafetensors,
    seeds: [readFileSync(new URL("../safetensors/dtypes.safetensors", import.meta.url))],
    words: JSON_WORDS,
  },
  json: {
    check: (text) => checkSafetensors(safetensorsFile(text, latin1("\x01\0\x02\x7f\x03\x41\x11\0".repeat(2)))),
    seeds: JSON_SEEDS.map(latin1),
    words: JSON_WORDS,
  },
  typed: {
    check: checkTyped,
    seeds: TYPED_SEEDS.map(utf8),
    words: [..."[],;\t\n .-+e−\u00a0", "[]", "inf", "nan", "false", "9007199254740993"].map(utf8),
  },
  csv: {
    check: checkCsv,
    seeds: CSV_SEEDS.map(utf8),
    words: [
      ...",;|\t\n\r\" .-+%$()e0'’−\u00a0\ufeff１∞",
      ...['""', "\n\n", "\r\n", "sep=", "NA", "nan", "inf", "Total", "1,234", "1.234", "1e999", "9007199254740993"],
    ].map(utf8),
  },
};
