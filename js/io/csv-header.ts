// Tells a CSV file's title and header from its data, by how they differ from the rows below them.
//
//   Sales by region     a title, because it stands above a row of names
//   region,2023,2024    a header, because it has a word, and years above numbers that are not years
//   north,1.5,2.5
import { isMostlyNumbers, isNumber, isWhole, isWord } from "./csv-cells.ts";
import { hasNumber, type Row, SAMPLE_ROWS } from "./csv-rows.ts";

/** Whether `cells` fill every column that `data` fills, except perhaps the first, and put a word above some number. */
function couldName(cells: string[], data: string[]): boolean {
  const coversData = data.every((cell, column) => column === 0 || cell === "" || cells[column]);
  return coversData && data.some((cell, column) => isNumber(cell) && isWord(cells[column] ?? ""));
}

/** A word in the first cell and nothing after it. A row of two cells does not count, since one may do for a header. */
const looksLikeTitle = ({ cells: [first, ...rest] }: Row) => isWord(first) && !rest.some(Boolean) && rest.length !== 1;

/** The number of rows above the table. */
export function countTitles(allRows: Row[]): number {
  const rows = allRows.slice(0, SAMPLE_ROWS);
  const numberCounts = rows.map(({ cells }) => cells.filter(isNumber).length);
  const mostNumeric = rows[numberCounts.indexOf(Math.max(...numberCounts))];
  const dataStart = rows.findIndex((row) => row === mostNumeric || (hasNumber(row) && !row.cells.some(isWord)));
  const headers = rows.slice(0, dataStart).filter(({ cells }) => couldName(cells, mostNumeric.cells));
  // Of several possible headers, the last one that follows a blank row starts the table.
  if (headers.length > 0) return rows.indexOf(headers.findLast(({ blanks }) => blanks.length > 0) ?? headers[0]);
  const start = rows.findIndex((row) => !looksLikeTitle(row));
  return rows[start]?.cells.length > 1 ? start : 0;
}

const areYears = (cells: string[]) => cells.every((cell) => /^(19|20)\d\d$/.test(cell));
const countsFrom = (start: number, cells: string[]) => cells.every((cell, i) => cell === String(start + i));
const differences = (cells: string[]) => cells.slice(1).map((cell, i) => Number(cell) - Number(cells[i]));

/** Whether the numbers of a first row are labels of columns: years, positions or a series, unlike the rows below. */
function areLabels(first: string[], below: string[][], hasText: boolean): boolean {
  if (areYears(first)) return !below.some(areYears);

  // pandas numbers its columns from 0. But in a table that simply counts, the next row goes on counting.
  const arePositions = countsFrom(0, first);
  if (arePositions && first.length > 1) return !countsFrom(first.length, below[0]);

  // Rising integers above rows that have none.
  const steps = differences(first);
  const areOnlyIntegers = first.every(isWhole) && (hasText || below.length > 1) && !below.flat().some(isWhole);
  if (areOnlyIntegers && (arePositions || first.length > 1)) return steps.every((step) => step > 0);

  // An evenly spaced series, such as 10, 20, 30, whose spacing the next row does not share.
  const isSeries = first.length > 2 ? steps.every((step) => Math.abs(step / steps[0] - 1) < 1e-6) : steps[0] === 1;
  return hasText && isSeries && steps.join() !== differences(below[0]).join();
}

/** Whether the first row is a header, or undefined if it could as well be data. */
export function startsWithHeader([{ cells: first }, ...rows]: Row[]): boolean | undefined {
  const below = rows.slice(0, SAMPLE_ROWS).map((row) => first.map((_, column) => row.cells[column] ?? ""));
  const cellsUnder = (column: number) => below.map((row) => row[column]);
  const numericColumns = [...first.keys()].filter((column) => isMostlyNumbers(cellsUnder(column)));
  const hasRows = rows.length > 0;

  // The evidence. An index is a first column with no name and a label in every row, as pandas writes it.
  const hasText = first.some(isWord);
  const hasIndex = hasRows && first[0] === "" && cellsUnder(0).every(Boolean);
  const hasWordOverNumbers = numericColumns.some((column) => isWord(first[column]));
  const hasNumberOverWords =
    hasRows && first.some((cell, column) => isNumber(cell) && cellsUnder(column).every(isWord));
  const hasRepeatedWord = first.some((cell, column) => isWord(cell) && cellsUnder(column).includes(cell));

  // Numbers settle nothing here. Words are then names, unless one comes again in its column.
  if (!first.some(isNumber) && (!hasText || numericColumns.length === 0)) return hasRepeatedWord ? undefined : hasText;

  const columnsUnderNumbers = numericColumns.filter((column) => isNumber(first[column]));
  if (columnsUnderNumbers.length === 0) {
    if (hasWordOverNumbers || (hasIndex && /^[01]$/.test(below[0][0]))) return true;
    return hasNumberOverWords || (hasText && hasRows) ? undefined : false;
  }

  // Numbers stand above numbers, so the row is a header only if they are labels and something else agrees.
  const [numbers, ...numbersBelow] = [first, ...below].map((row) => columnsUnderNumbers.map((column) => row[column]));
  if (areLabels(numbers, numbersBelow, hasText || hasIndex)) {
    const isConfirmed = hasWordOverNumbers || hasIndex || (hasText && numbers.length > 1 && areYears(numbers));
    return isConfirmed ? true : undefined;
  }
  const isDoubtful = hasWordOverNumbers || hasNumberOverWords || (hasIndex && !hasRepeatedWord);
  return isDoubtful ? undefined : false;
}
