// Tells a CSV file's title and header from its data, by how they differ from the rows below them.
import { isMostlyNumbers, isNumber, isWhole, isWord } from "./csv-cells.ts";
import { hasNumber, type Row, SAMPLE_ROWS } from "./csv-rows.ts";

/** How many rows stand above a row of names, or else have only a first cell. */
export function countTitles(all: Row[]): number {
  const rows = all.slice(0, SAMPLE_ROWS);
  const counts = rows.map(({ cells }) => cells.filter(isNumber).length);
  const data = rows[counts.indexOf(Math.max(...counts))];
  const end = rows.findIndex((row) => row === data || (hasNumber(row) && !row.cells.some(isWord)));
  const namesData = ({ cells }: Row) =>
    data.cells.every((cell, column) => column === 0 || cell === "" || cells[column]) &&
    data.cells.some((cell, column) => isNumber(cell) && isWord(cells[column] ?? ""));
  const headers = rows.slice(0, end).filter(namesData);
  if (headers.length > 0) return rows.indexOf(headers.findLast(({ blanks }) => blanks.length > 0) ?? headers[0]);
  // Of two cells, one may be enough for a header.
  const start = rows.findIndex(
    ({ cells: [first, ...rest] }) => !isWord(first) || rest.some(Boolean) || rest.length === 1,
  );
  return rows[start]?.cells.length > 1 ? start : 0;
}

const areYears = (cells: string[]) => cells.every((cell) => /^(19|20)\d\d$/.test(cell));
const steps = (cells: string[]) => cells.slice(1).map((cell, i) => Number(cell) - Number(cells[i]));
const areEvenlySpaced = (cells: string[]) => steps(cells).every((step, _, [one]) => Math.abs(step / one - 1) < 1e-6);

/** Whether the numbers of a first row stand out from those below as labels do. */
function areLabels(first: string[], below: string[][], hasText: boolean): boolean {
  if (areYears(first)) return !below.some(areYears);
  // pandas numbers its columns from 0, but so do the values of a table that only counts.
  const isCount = first.every((cell, i) => cell === String(i));
  if (isCount && first.length > 1) return !below[0].every((cell, i) => cell === String(first.length + i));
  const areOnlyIntegers = first.every(isWhole) && (hasText || below.length > 1) && !below.flat().some(isWhole);
  if (areOnlyIntegers && (isCount || first.length > 1)) return steps(first).every((step) => step > 0);
  const isSeries = first.length > 2 ? areEvenlySpaced(first) : steps(first)[0] === 1;
  return hasText && isSeries && steps(first).join() !== steps(below[0]).join();
}

/** Whether the first row is a header, or undefined where it could as well be data. */
export function startsWithHeader([{ cells }, ...rows]: Row[]): boolean | undefined {
  const below = rows.slice(0, SAMPLE_ROWS).map((row) => cells.map((_, column) => row.cells[column] ?? ""));
  const numeric = [...cells.keys()].filter((column) => isMostlyNumbers(below.map((row) => row[column])));
  const hasText = cells.some(isWord);
  const hasWordOverNumbers = numeric.some((column) => isWord(cells[column]));
  const hasIndex = cells[0] === "" && rows.length > 0 && below.every(([label]) => label !== "");
  const hasNumberOverWords = cells.some(
    (cell, column) => isNumber(cell) && below[0] && below.every((row) => isWord(row[column])),
  );
  const numbered = numeric.filter((column) => isNumber(cells[column]));
  const recurs = below.some((row) => row.some((cell, column) => isWord(cell) && cell === cells[column]));
  if (!cells.some(isNumber) && (!hasText || numeric.length === 0)) return recurs ? undefined : hasText;
  if (numbered.length === 0) {
    if (hasWordOverNumbers || (hasIndex && /^[01]$/.test(below[0][0]))) return true;
    return hasNumberOverWords || (hasText && rows.length > 0) ? undefined : false;
  }
  const [first, ...others] = [cells, ...below].map((row) => numbered.map((column) => row[column]));
  if (!areLabels(first, others, hasText || hasIndex))
    return hasWordOverNumbers || hasNumberOverWords || (hasIndex && !recurs) ? undefined : false;
  return hasWordOverNumbers || hasIndex || (hasText && first.length > 1 && areYears(first)) ? true : undefined;
}
