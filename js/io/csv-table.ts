// Finds the table among a CSV file's rows, and asks wherever two readings make sense.
import { show } from "../base/show.ts";
import { badFile } from "./bytes.ts";
import type { CsvOptions } from "./csv.ts";
import { isNumber, isWord } from "./csv-cells.ts";
import { countTitles, startsWithHeader } from "./csv-header.ts";
import { badCsv, hasNumber, type Row, readRows, SAMPLE_ROWS } from "./csv-rows.ts";

const TOTALS = /^(grand ?|sub)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|average|合計|合计|итого):?$/i;

type Reading = [meaning: string, value: unknown];

function question(line: number, text: string, option: keyof CsvOptions, first: Reading, second: Reading) {
  const hint = `set the option ${option} to ${show(first[1])} for the first, or to ${show(second[1])} for the second`;
  return badCsv(line, `${text ? show(text) : "this blank row"} may be ${first[0]}, or ${second[0]}`, hint);
}

/** Another way to split the rows, where the delimiter may be part of a number, as in 1,5 and 100 200, or of a list. */
function otherSplit(lines: string[], delimiter: string, hasLoneCell: boolean): Reading | undefined {
  if ((delimiter === " " || (delimiter === "," && hasLoneCell)) && !lines.some(isWord)) return ["one number", ";"];
  const areLists = ";|".includes(delimiter) && lines.every((line) => /^[^,;|]+,[^ ,][^,]*$/.test(line));
  return areLists ? ['split at ","', ","] : undefined;
}

/** How many last rows would add a note to the data, count everything twice or pass a cut row as whole, and which. */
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

/** Where no text labels the rows, only its place says which row is which, so a blank one may stand for values. */
function withBlankRows(rows: Row[], width: number, blank: CsvOptions["blank"]): Row[] {
  const blanksAbove = ({ line, blanks }: Row): Row[] =>
    blanks.flatMap((cells, i) => (cells < width ? [] : { line: line - blanks.length + i, cells: [], blanks: [] }));
  if (blank) return blank === "keep" ? rows.flatMap((row) => [...blanksAbove(row), row]) : rows;
  const [gap] = rows.flatMap(blanksAbove);
  if (!gap || rows.some(({ cells }) => cells.some(isWord))) return rows;
  throw question(gap.line, "", "blank", ["missing values", "keep"], ["only a gap", "skip"]);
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

/** No row is longer than the first, unless that is known to be data. Spaces do not show which cell a short row lacks. */
function widthOf(rows: Row[], delimiter: string, header: boolean | undefined): number {
  const [first] = rows;
  const width = (header === false ? rows : [first]).reduce((max, { cells }) => Math.max(max, cells.length), 0);
  const misfit = rows.find(
    ({ cells }) => cells.findLastIndex(Boolean) >= width || (delimiter === " " && cells.length < width),
  );
  if (!misfit) return width;
  const counts = `${misfit.cells.length} cells, but line ${first.line} has ${first.cells.length} (split at ${show(delimiter)})`;
  const cures = `the option skip to ${first.line} if that line is a title, or the option header to false if it is data`;
  throw badCsv(misfit.line, `this row has ${counts}`, `quote a cell that holds the delimiter; or set ${cures}`);
}

/** Database clients draw a line under the header, and a dash there may stand for "no unit". */
function rowsUnderHeader([, ...rows]: Row[], header: boolean | undefined): Row[] {
  const cells = rows[0]?.cells ?? [];
  if (cells.some((cell) => cell.includes("---")) && !/[^-+:]/.test(cells.join(""))) return rows.slice(1);
  if (header || !/^[-–—]+$/.test(cells.join(""))) return rows;
  const hint = "remove it if it holds units, or set the option header to true to keep it";
  throw badCsv(rows[0].line, "this row of dashes may be missing values, or part of the header", hint);
}

/** The names of the columns, if the file has any, and the rows of data, which may be shorter than `width`. */
export function findTable(text: string, options: CsvOptions) {
  const { header, skip, footer } = options;
  const { rows: all, delimiter, isGuessed } = readRows(text, skip ?? 0, options.delimiter);
  const spelled = ({ cells }: Row) => cells.join(delimiter);
  const ask = (row: Row, option: keyof CsvOptions, first: Reading, second: Reading) =>
    question(row.line, spelled(row), option, first, second);

  const { comment, rows } = withoutComments(all, delimiter, footer);
  if (rows.length === 0) throw badFile("the CSV file is empty");
  const title = rows.splice(0, skip === undefined ? countTitles(rows) : 0).at(-1);

  const [first] = rows;
  const seemsHeaded = startsWithHeader(rows);
  const named = [delimiter, /[\s,;]+/].map((between) => comment?.split(between).map((name) => name.trim()));
  const commented = title || seemsHeaded ? undefined : named.find((names) => names?.length === first.cells.length);
  const hasLoneCell = Boolean(title) || rows.some(({ cells }) => cells.length === 1);
  const judged = rows.slice(seemsHeaded && (delimiter === " " || first.cells.length === 1) ? 1 : 0, SAMPLE_ROWS);
  const split = judged.find(({ cells }) => cells.length > 1);
  const other = isGuessed && !commented && split && otherSplit(judged.map(spelled), delimiter, hasLoneCell);
  if (other) throw ask(split, "delimiter", other, [`split at ${show(delimiter)}`, delimiter]);
  const width = widthOf(rows, delimiter, header);
  const isHeaded = commented && (seemsHeaded === false || !header) ? false : (header ?? seemsHeaded);
  if (isHeaded === undefined) throw ask(first, "header", ["a header", true], ["a row of data", false]);
  if (title && !isHeaded && first.blanks.length === 0 && isWord(first.cells[0]))
    throw ask(title, "skip", ["a title", title.line], ["a row of data", title.line - 1]);

  const below = isHeaded ? rowsUnderHeader(rows, header) : rows.with(0, { ...first, blanks: [] });
  const body = below.filter(({ cells }) => width === 1 || cells.some(Boolean));
  const end = footer === undefined && doubtfulEnd(body, width, /[\r\n] *$/.test(text.slice(-9)));
  if (end) throw ask(body[body.length - Number(end[1])], "footer", end, ["a row of data", 0]);
  const names = isHeaded ? first.cells : commented;
  return { names, rows: withBlankRows(body, width, options.blank), width, delimiter };
}
