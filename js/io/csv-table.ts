// Finds the table among a CSV file's rows. Wherever two readings make sense, it throws an error that offers both.
import { show } from "../base/show.ts";
import { badFile } from "./bytes.ts";
import type { CsvOptions } from "./csv.ts";
import { isNumber, isWord } from "./csv-cells.ts";
import { countTitles, startsWithHeader } from "./csv-header.ts";
import { badCsv, hasNumber, type Row, readRows, SAMPLE_ROWS } from "./csv-rows.ts";

const TOTALS = /^(grand ?|sub)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|average|合計|合计|итого):?$/i;

/** One way to read an ambiguous row, and the value of the option that picks it. */
type Reading = [meaning: string, value: unknown];

function ambiguity(line: number, text: string, option: keyof CsvOptions, first: Reading, second: Reading) {
  const hint = `set the option ${option} to ${show(first[1])} for the first, or to ${show(second[1])} for the second`;
  return badCsv(line, `${text ? show(text) : "this blank row"} may be ${first[0]}, or ${second[0]}`, hint);
}

/** Another way to split the rows, where the delimiter may be part of a number, as in 1,5 and 100 200, or of a list. */
function otherSplit(lines: string[], delimiter: string, hasLoneCell: boolean): Reading | undefined {
  if ((delimiter === " " || (delimiter === "," && hasLoneCell)) && !lines.some(isWord)) return ["one number", ";"];
  const areLists = ";|".includes(delimiter) && lines.every((line) => /^[^,;|]+,[^ ,][^,]*$/.test(line));
  return areLists ? ['split at ","', ","] : undefined;
}

/** Whether the last rows may be a note, totals or a row that was cut short. The reading's value is their number. */
function doubtfulEnd(rows: Row[], width: number, isLineEnded: boolean): Reading | undefined {
  const isShort = ({ cells }: Row) => cells.length < width;
  const isNote = (row: Row) => row.cells.some(isWord) && (row.blanks.length > 0 || (isShort(row) && !hasNumber(row)));
  const tail = rows.slice(rows.findLastIndex((row) => hasNumber(row) && !isShort(row)) + 1 || rows.length);
  if (tail.some(isNote)) return ["a note under the table", tail.length - tail.findIndex(isNote)];
  const labels = rows.map(({ cells }) => cells.find(Boolean) ?? "");
  const last = rows.length - 1;
  if (last > 1 && TOTALS.test(labels[last]) && labels.indexOf(labels[last]) === last) return ["a row of totals", 1];
  return !isLineEnded && last >= 0 && rows.findIndex(isShort) === last ? ["cut short", 1] : undefined;
}

/** In a table with no text, a row is known only by its position, so a blank row may stand for missing values. */
function withBlankRows(rows: Row[], width: number, blank: CsvOptions["blank"]): Row[] {
  const blanksAbove = ({ line, blanks }: Row): Row[] =>
    blanks.flatMap((cells, i) => (cells < width ? [] : { line: line - blanks.length + i, cells: [], blanks: [] }));
  if (blank) return blank === "keep" ? rows.flatMap((row) => [...blanksAbove(row), row]) : rows;
  const [gap] = rows.flatMap(blanksAbove);
  if (!gap || rows.some(({ cells }) => cells.some(isWord))) return rows;
  throw ambiguity(gap.line, "", "blank", ["missing values", "keep"], ["only a gap", "skip"]);
}

/** numpy.savetxt writes its header and footer as comments. `comment` is the last one above the other rows. */
function withoutComments(all: Row[], delimiter: string, footer = 0) {
  const isContent = ({ isComment }: Row) => !isComment;
  const comment = all.splice(0, all.findIndex(isContent)).at(-1)?.cells.join(delimiter).slice(2);
  if (footer) all.splice(-footer);
  // A whole row such as "# 2,5" may just have a label.
  const last = all.findLast(isContent)?.cells ?? [""];
  const rows = all.filter((row) => isContent(row) || (!isNumber(last[0]) && row.cells.length >= last.length));
  return { comment, rows };
}

/**
 * No row is longer than the first, unless that is known to be data. Spaces do not show which cell a short row lacks.
 */
function widthOf(rows: Row[], delimiter: string, header: boolean | undefined): number {
  const [first] = rows;
  const width = (header === false ? rows : [first]).reduce((max, { cells }) => Math.max(max, cells.length), 0);
  const misfit = rows.find(
    ({ cells }) => cells.findLastIndex(Boolean) >= width || (delimiter === " " && cells.length < width),
  );
  if (!misfit) return width;
  const counts = `${misfit.cells.length} cells, but line ${first.line} has ${first.cells.length} (split at ${show(delimiter)})`;
  const remedies = `the option skip to ${first.line} if that line is a title, or the option header to false if it is data`;
  throw badCsv(misfit.line, `this row has ${counts}`, `quote a cell that holds the delimiter; or set ${remedies}`);
}

/** Database clients draw a line under the header, and a dash there may stand for "no unit". */
function rowsUnderHeader([, ...rows]: Row[], header: boolean | undefined): Row[] {
  const cells = rows[0]?.cells ?? [];
  if (cells.some((cell) => cell.includes("---")) && !/[^-+:]/.test(cells.join(""))) return rows.slice(1);
  if (header || !/^[-–—]+$/.test(cells.join(""))) return rows;
  const hint = "remove it if it holds units, or set the option header to true to keep it";
  throw badCsv(rows[0].line, "this row of dashes may be missing values, or part of the header", hint);
}

/** The names in a comment above the table, if it has one for each column. */
function namesInComment(comment: string | undefined, delimiter: string, count: number): string[] | undefined {
  const splits = [delimiter, /[\s,;]+/].map((separator) => comment?.split(separator).map((name) => name.trim()));
  return splits.find((names) => names?.length === count);
}

/** Throws if a delimiter that was guessed could as well be part of the cells. */
function expectClearDelimiter(rows: Row[], delimiter: string, hasTitle: boolean, seemsHeaded: boolean | undefined) {
  const hasLoneCell = hasTitle || rows.some(({ cells }) => cells.length === 1);
  const skipsHeader = seemsHeaded && (delimiter === " " || rows[0].cells.length === 1);
  const sample = rows.slice(skipsHeader ? 1 : 0, SAMPLE_ROWS);
  const lines = sample.map(({ cells }) => cells.join(delimiter));
  const split = sample.findIndex(({ cells }) => cells.length > 1);
  const other = split >= 0 && otherSplit(lines, delimiter, hasLoneCell);
  if (!other) return;
  throw ambiguity(sample[split].line, lines[split], "delimiter", other, [`split at ${show(delimiter)}`, delimiter]);
}

/** The names of the columns, if the file has any, and the rows of data, which may be shorter than `width`. */
export function findTable(text: string, options: CsvOptions) {
  const { header, skip, footer } = options;
  const { rows: allRows, delimiter, isGuessed } = readRows(text, skip ?? 0, options.delimiter);
  const ambiguous = (row: Row, option: keyof CsvOptions, first: Reading, second: Reading) =>
    ambiguity(row.line, row.cells.join(delimiter), option, first, second);

  const { comment, rows } = withoutComments(allRows, delimiter, footer);
  if (rows.length === 0) throw badFile("the CSV file is empty");
  const title = rows.splice(0, skip === undefined ? countTitles(rows) : 0).at(-1);

  const [first] = rows;
  const seemsHeaded = startsWithHeader(rows);
  const commentNames = title || seemsHeaded ? undefined : namesInComment(comment, delimiter, first.cells.length);
  if (isGuessed && !commentNames) expectClearDelimiter(rows, delimiter, Boolean(title), seemsHeaded);
  const width = widthOf(rows, delimiter, header);
  const isHeaded = commentNames && (seemsHeaded === false || !header) ? false : (header ?? seemsHeaded);
  if (isHeaded === undefined) throw ambiguous(first, "header", ["a header", true], ["a row of data", false]);
  if (title && !isHeaded && first.blanks.length === 0 && isWord(first.cells[0]))
    throw ambiguous(title, "skip", ["a title", title.line], ["a row of data", title.line - 1]);

  const below = isHeaded ? rowsUnderHeader(rows, header) : rows.with(0, { ...first, blanks: [] });
  const body = below.filter(({ cells }) => width === 1 || cells.some(Boolean));
  const end = footer === undefined && doubtfulEnd(body, width, /[\r\n] *$/.test(text.slice(-9)));
  if (end) throw ambiguous(body[body.length - Number(end[1])], "footer", end, ["a row of data", 0]);
  const names = isHeaded ? first.cells : commentNames;
  return { names, rows: withBlankRows(body, width, options.blank), width, delimiter };
}
