// Reads CSV as spreadsheets, pandas, R and NumPy save it. If a file can be read in two ways, it is
// refused, and the error names the option that settles it.
//
//   csv-rows.ts     finds the delimiter, and splits the text into rows of cells
//   csv-table.ts    removes comments, titles and footers, and takes off the header that csv-header.ts recognizes
//   this file       sorts the columns into numbers and text, and parses the numbers with csv-cells.ts
import { NestlingError } from "../base/error.ts";
import { choice, expectKeys, expectKnown, expectOption } from "../base/expect.ts";
import { show } from "../base/show.ts";
import type { Tensor } from "../base/types.ts";
import { asBytes, type Bytes } from "./bytes.ts";
import {
  type Decimal,
  isFormatted,
  isMissing,
  isMostlyNumbers,
  isNumber,
  losesDigits,
  parseNumber,
} from "./csv-cells.ts";
import { badCsv } from "./csv-rows.ts";
import { findTable } from "./csv-table.ts";

/** Short rows are padded, so without a limit a small file could take gigabytes. */
const MAX_MISSING_CELLS = 2 ** 24;

export interface CsvOptions {
  /** Whether the first row names the columns. By default what the rows below it show. */
  header?: boolean | undefined;
  /** By default a comma, semicolon, tab, bar or space, whichever makes a table. */
  delimiter?: string | undefined;
  /** By default what the numbers show. */
  decimal?: "." | "," | undefined;
  /** How many lines stand above the table. By default titles are recognized. */
  skip?: number | undefined;
  /** How many rows at the end are no data, such as totals and notes. */
  footer?: number | undefined;
  /** Whether a blank row among the others is left out, or is a row of missing values. */
  blank?: "skip" | "keep" | undefined;
  /** Columns to keep as strings, whatever they hold. */
  text?: readonly string[] | undefined;
  /** Of bytes, as `TextDecoder` names it. UTF-8 by default. */
  encoding?: string | undefined;
}

export interface Table {
  /** From the header, or `column1`, `column2` and so on. */
  names: string[];
  /** One for each name. In a numeric one, blanks are NaN. */
  columns: (Float64Array | string[])[];
  /** The numeric columns, as `[rows, columns]`. */
  tensor: Tensor<"f64">;
}

/** A column that has not been read as numbers yet, so that a fault in it does not keep the others from being read. */
export interface Column {
  name: string;
  cells: string[];
  /** An index is the unnamed first column in which pandas and R label the rows. */
  kind: "numbers" | "text" | "index";
  numbers(): Float64Array;
}

function checkOptions(options: CsvOptions): void {
  expectKeys(options, ["header", "delimiter", "decimal", "skip", "footer", "text", "encoding", "blank"], "option");
  const { header, delimiter = ",", decimal, skip = 0, footer = 0, text = [] } = options;
  choice("header", header, [true, false]);
  choice("decimal", decimal, [".", ","]);
  choice("blank", options.blank, ["skip", "keep"]);
  const isCharacter = typeof delimiter === "string" && /^[^"\r\n\ufeff]$/.test(delimiter);
  expectOption("delimiter", delimiter, isCharacter, "one character");
  expectOption("skip", skip, Number.isInteger(skip) && skip >= 0, "a count of lines");
  expectOption("footer", footer, Number.isInteger(footer) && footer >= 0, "a count of rows");
  expectOption("text", text, Array.isArray(text), "a list of column names");
}

function decode(file: string | Bytes, encoding = "utf-8"): string {
  const hint = 'save it as "CSV UTF-8", or set the option encoding, such as to "windows-1252" or "utf-16"';
  const bytes = typeof file === "string" ? undefined : asBytes(file);
  let text: string;
  try {
    text = bytes ? new TextDecoder(encoding, { fatal: true }).decode(bytes) : (file as string);
  } catch (cause) {
    expectOption("encoding", encoding, !(cause instanceof RangeError), 'a name such as "windows-1252"');
    throw new NestlingError("input", `the file is not text in the encoding ${encoding}`, { hint, cause });
  }
  const zero = text.indexOf("\0");
  if (zero >= 0)
    throw badCsv(text.slice(0, zero).split("\n").length, `a zero byte: this is not ${encoding} text`, hint);
  return text;
}

/** The decimal mark of the first number that can only be read with one. */
function provenMark(cells: string[]): Decimal | undefined {
  const marks = (cell: string) => ([".", ","] as const).filter((mark) => parseNumber(cell, mark) !== undefined);
  const proof = cells.find((cell) => /[.,]/.test(cell) && marks(cell).length === 1);
  return proof === undefined ? undefined : marks(proof)[0];
}

const OR_AS_TEXT = "or name the column in the option text";

/** `proven` is the decimal mark, if that is known. Otherwise a number with the less usual one is refused. */
function toNumbers(name: string, cells: string[], lines: number[], proven: Decimal | undefined, delimiter: string) {
  // Spreadsheets use semicolons where the comma is the decimal mark.
  const mark = proven ?? (delimiter === ";" ? "," : ".");
  const other = mark === "." ? "," : ".";
  return Float64Array.from(cells, (cell, row) => {
    const bad = (reason: string, remedy: string) =>
      badCsv(lines[row], `${show(cell)} in the column ${show(name)} ${reason}`, `${remedy}, ${OR_AS_TEXT}`);
    const value = parseNumber(cell, mark);
    if (value === undefined) {
      if (isMissing(cell)) return NaN;
      if (isNumber(cell)) throw bad(`does not have the decimal mark ${show(mark)}`, "use one mark throughout");
      if (isFormatted(cell)) throw bad("is a formatted number", "save it as a plain one");
      const lastName = lines[cells.findIndex(isNumber) - 1];
      const skip = `correct it, or set the option skip to ${lastName - 1} if the header is on line ${lastName}`;
      throw bad("is no number, as the others are", lines[row] <= lastName ? skip : "correct it");
    }
    if (!proven && cell.includes(other))
      throw bad(`may be ${value} or ${parseNumber(cell, other)}`, 'set the option decimal to "." or ","');
    if (losesDigits(cell, value)) throw bad("has more digits than f64 holds", "round it");
    return value;
  });
}

export function readColumns(file: string | Bytes, options: CsvOptions = {}): Column[] {
  checkOptions(options);
  const text = decode(file, options.encoding);
  const { names, rows, width, delimiter } = findTable(text, options);
  if (rows.length * width > text.length + MAX_MISSING_CELLS)
    throw new NestlingError("limit", `the CSV file's rows lack over 2^24 of their ${width} cells in all`);
  const lines = rows.map(({ line }) => line);
  const all = Array.from({ length: width }, (_, at) => ({
    label: names?.[at],
    cells: rows.map(({ cells }) => cells[at] ?? ""),
  }));
  const isUsed = all.map(({ label, cells }) => width === 1 || Boolean(label) || cells.some(Boolean));
  const used = all.slice(isUsed.indexOf(true), isUsed.lastIndexOf(true) + 1);
  // pandas calls an index "Unnamed: 0" once it has read it back.
  const firstNamed = used.findIndex(({ label }) => label && !/^Unnamed: 0(\.\d+)?$/.test(label));
  const asText = new Set(options.text);
  const fileMarks = new Set<Decimal | undefined>();
  const columns = used.map(({ label, cells }, at): Column => {
    const name = label || `column${at + 1}`;
    const isText = asText.has(name) || !(isMostlyNumbers(cells) || cells.every(isMissing));
    const mark = isText ? undefined : provenMark(cells);
    if (mark) fileMarks.add(mark);
    const known = () => options.decimal ?? mark ?? (fileMarks.size === 1 ? [...fileMarks][0] : undefined);
    const kind = isText ? "text" : at < firstNamed ? "index" : "numbers";
    return { name, cells, kind, numbers: () => toNumbers(name, cells, lines, known(), delimiter) };
  });
  const found = columns.map(({ name }) => name);
  for (const name of found) asText.delete(name);
  expectKnown(asText, found, "column");
  return columns;
}

export function toTable(found: Column[]): Table {
  const columns = found.map((column) => (column.kind === "numbers" ? column.numbers() : column.cells));
  const numeric = columns.filter((column) => column instanceof Float64Array);
  const [rows, width] = [found[0].cells.length, numeric.length];
  const data = new Float64Array(rows * width).map((_, at) => numeric[at % width][Math.floor(at / width)]);
  return { names: found.map(({ name }) => name), columns, tensor: { dtype: "f64", shape: [rows, width], data } };
}

export function readCsv(file: string | Bytes, options: CsvOptions = {}): Table {
  return toTable(readColumns(file, options));
}
