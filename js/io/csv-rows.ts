// From the text of a CSV file to rows of cells.
import Papa from "papaparse";
import { show } from "../base/show.ts";
import { badFile } from "./bytes.ts";
import { isNumber, isWord } from "./csv-cells.ts";

export interface Row {
  line: number;
  cells: string[];
  /** How many cells each of the blank rows just above this one has. */
  blanks: number[];
  /** It starts with `#` and a space, outside quotes. "# of items" is a column's name. */
  isComment?: boolean;
}

/** How many rows decide the delimiter, the title and the header. */
export const SAMPLE_ROWS = 200;

export const badCsv = (line: number, reason: string, hint?: string) =>
  badFile(`line ${line} of the CSV file: ${reason}`, hint);

export const hasNumber = (row: Row | undefined) => row?.cells.some(isNumber);

function split(text: string, delimiter: string, line = 1) {
  if (delimiter === " ") text = text.replace(/^ +| +$| +(?= )/gm, "");
  const rows: Row[] = [];
  const blanks: number[] = [];
  let badQuote: number | undefined;
  let cursor = 0;
  const step = ({ data, errors, meta }: Papa.ParseStepResult<string[]>) => {
    // A quote after a space opens no field, so it is still there.
    const cells = data.map((cell) => cell.replace(/^ +"([^"]*)" *$/, "$1").trim());
    if (errors.length > 0) badQuote ??= line;
    // pandas writes "" for a missing value in a table of one column.
    const isMissingValue = cells.length === 1 && text.startsWith('""', cursor);
    const isComment = /^#( (?!of )|\n|$)/.test(text.slice(cursor, cursor + 5));
    if (!cells.some(Boolean) && !isMissingValue) blanks.push(cells.length);
    else rows.push({ line, cells, blanks: blanks.splice(0), isComment });
    for (; cursor < meta.cursor; cursor++) if (text[cursor] === "\n") line++;
  };
  Papa.parse(text, { delimiter, newline: "\n", step });
  return { rows, badQuote };
}

const mayHaveNumber = ({ cells }: Row) => cells.flatMap((cell) => cell.split(/[\t;|,]/)).some(isNumber);

/** The delimiter that gives the numbers a header, or else the most numbers. In a tie the earlier in the list wins. */
function findDelimiter(sample: string): string {
  const candidates = ["\t", ";", "|", ",", " "].flatMap((delimiter) => {
    const { rows } = split(sample, delimiter);
    // Spaces also stand between words, so they only split rows of numbers, or cells in quotes.
    const splitsWords = delimiter !== " " || /^"[^"]*" ["\d]/m.test(sample);
    const isSplit = ({ cells }: Row) => cells.length > 1 && (splitsWords || !cells.some(isWord));
    const couldHead = (row: Row, next: Row) => isSplit(next) && row.cells.length >= next.cells.length && isSplit(row);
    const hasHeader = rows
      .slice(1)
      .some((next, i) => couldHead(rows[i], next) && !mayHaveNumber(rows[i]) && mayHaveNumber(next));
    const cells = rows.filter(isSplit).flatMap((row) => row.cells);
    const numberShare = cells.filter(isNumber).length / rows.flatMap((row) => row.cells).length;
    return cells.length > 0
      ? { delimiter, rank: Number(hasHeader) + numberShare, count: rows.filter(isSplit).length }
      : [];
  });
  return candidates.sort((a, b) => b.rank - a.rank || b.count - a.count)[0]?.delimiter ?? ",";
}

/** The rows that are not blank. `isGuessed` says that neither the caller nor the file named the delimiter. */
export function readRows(file: string, skip: number, chosen: string | undefined) {
  const text = file.replace(/^\ufeff+/, "").replace(/\r+\n?/g, (ends) => (ends.endsWith("\n") ? "\n" : ends));
  const lines = text.split(/[\r\n]/).slice(skip);
  // Excel's own way to name the delimiter.
  const declared = lines[0]?.match(/^"?sep=(.)"?$/i)?.[1];
  if (declared) lines[0] = "";
  const delimiter = chosen ?? declared ?? findDelimiter(lines.slice(0, SAMPLE_ROWS).join("\n"));
  const { rows, badQuote } = split(lines.join("\n"), delimiter, skip + 1);
  const hint = 'the file may be cut short; inside quotes, a quote is written ""';
  if (badQuote) throw badCsv(badQuote, `a quoted cell is not closed by a ${show(delimiter)} or a line end`, hint);
  // R's write.table quotes its row names, and gives them no cell in the header.
  const hasRowNames = lines[0]?.[0] === '"' && lines[1]?.[0] === '"' && hasNumber(rows[1]) && !hasNumber(rows[0]);
  if (hasRowNames && rows[0].cells.length + 1 === rows[1].cells.length) rows[0].cells.unshift("");
  return { rows, delimiter, isGuessed: !(chosen ?? declared) };
}
