// Values as people type or paste them: a number, nested lists, or rows.

import {
  type DType,
  isWord,
  NestlingError,
  parseLists,
  parseScalar,
  readArgument,
  readColumns,
  show,
  type Tensor,
  toTable,
  writeArgument,
  zeros,
} from "../../../js/playground.ts";

const MAX_CHARACTERS = 1_000_000;

const bad = (reason: string, hint?: string) => new NestlingError("input", reason, { hint });

function expectScalars(text: string) {
  text.split("\n").forEach((line, at) => {
    const word = line.match(/[^\s[\],]+/g)?.find((word) => parseScalar(word) === undefined);
    if (word)
      throw bad(`${show(word)} on line ${at + 1} is no number`, "write numbers as in -1.5, 2e-3, nan, inf or true");
  });
}

function lists(text: string): unknown {
  // NumPy prints lists without commas, and Python lets one follow the last item.
  const joined = text.replace(/(?<=[^\s[,])\s+(?=[^\s\],])/g, ",").replace(/,\s*\]/g, "]");
  try {
    return parseLists(joined);
  } catch {
    throw bad("this is no list: check its brackets and commas");
  }
}

function rows(text: string): unknown[][] {
  return text.split("\n").flatMap((line, at) => {
    const cells = line.trim().replace(/,$/, "").trimEnd();
    if (/,\s*,|^,/.test(line.trim())) throw bad(`a value is missing on line ${at + 1}`, "write nan for a blank");
    return cells ? [cells.split(/[\s,]+/).map(parseScalar)] : [];
  });
}

/** Where spaces part some values, a comma between digits may be a decimal mark or group thousands. */
function expectPlainCommas(text: string, isBracketed: boolean) {
  const word = /[^\s[\],]{0,40}\d,\d[^\s[\],]*/.exec(text)?.[0];
  if (word && (/\w[ ]+[-+.\w]/.test(text) || (!isBracketed && /\d,[ ]+\S/.test(text)))) {
    throw bad(
      `${show(word)} may be one number or two`,
      "use a point for decimals, and part all values in the same way",
    );
  }
}

function pastedCells(text: string): Tensor {
  try {
    const columns = readColumns(text, { header: false, skip: 0, footer: 0, blank: "keep" });
    const word = columns.flatMap(({ cells }) => cells).find(isWord);
    if (word) throw bad(`the cell ${show(word)} is no plain number`);
    return toTable(columns).tensor;
  } catch (error) {
    // The reader's hints name options, and typed values have none.
    const hint = "copy the numbers alone, without a header and without separators of thousands";
    throw error instanceof NestlingError ? bad(error.reason.replace(" of the CSV file", ""), hint) : error;
  }
}

/** `isTable` is true for rows, which always have two axes, even where they stand for a list or a number. */
export function readTyped(name: string, typed: string, dtype: DType): { tensor: Tensor; isTable: boolean } {
  if (typed.length > MAX_CHARACTERS) throw new NestlingError("limit", "this is over a million characters: use a file");
  const text = typed.replaceAll("−", "-").replaceAll("\u00a0", " ");
  if (text.trim() === "") throw bad("nothing is typed");
  const isBracketed = /[[\]]/.test(text);
  // What a spreadsheet copies has tabs, and its own decimal mark.
  if (!isBracketed && (text.trim().includes("\t") || (text.includes(";") && text.trim().includes("\n")))) {
    return { tensor: pastedCells(text), isTable: true };
  }
  if (text.includes(";")) throw bad("a semicolon may part rows or values", "put each row on a line of its own");
  expectScalars(text);
  expectPlainCommas(text, isBracketed);
  const argument = readArgument(name, isBracketed ? lists(text.trim()) : rows(text));
  // Both keep all that was typed, in case the input's dtype changes later.
  const tensor = zeros({ dtype: dtype === "i64" ? dtype : "f64", shape: argument.shape ?? [] });
  writeArgument(argument, tensor);
  return { tensor, isTable: !isBracketed };
}
