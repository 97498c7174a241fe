// What one cell of a CSV file holds.

export type Decimal = "." | ",";

const MISSING = /^(|na|n\/a|#n\/a|<na>|[-+]?nan|null|\\n|none|[-–—?])$/i;
const INFINITE = /^[-+]?(inf|infinity|∞)$/i;

/** Digits in groups, as in 1,234,567 and 12,34,567 and 1 234 567, or in none. */
const integerPart = (separator: string) =>
  `(?:\\d+|[1-9]\\d{0,2}(?:${separator}\\d{2})*(?:${separator}\\d{3})+|[1-9]\\d{0,2}(?:[ \u00a0\u202f'’]\\d{3})+)`;
const numberForm = (decimal: string, separator: string) =>
  new RegExp(`^[-+]?(?:${integerPart(separator)}(?:${decimal}\\d*)?|${decimal}\\d+)(?:[eE][-+]?\\d+)?$`);
const FORMS = { ".": numberForm("\\.", ","), ",": numberForm(",", "\\.") };
/** Nearly every number is one of these, which are quicker to read. */
const PLAIN = { ".": /^-?\d+(\.\d+)?$/, ",": /^-?\d+(,\d+)?$/ };
const WHOLE = /^-?\d+$/;

export const isMissing = (cell: string) => MISSING.test(cell);

/** The number that a cell spells with this decimal mark, if it does. */
export function parseNumber(cell: string, decimal: Decimal): number | undefined {
  if (PLAIN[decimal].test(cell)) return Number(cell.replace(",", "."));
  if (!/[\d０-９∞]|inf/i.test(cell)) return undefined;
  // Only the full-width forms: normalizing all of it would turn 10² into 102.
  const text = cell.replaceAll("−", "-").replace(/[\uff01-\uff5e]/g, (wide) => wide.normalize("NFKC"));
  if (INFINITE.test(text)) return text[0] === "-" ? -Infinity : Infinity;
  if (!FORMS[decimal].test(text)) return undefined;
  return Number(decimal === "." ? text.replace(/[^-+\d.eE]/g, "") : text.replace(/[^-+\d,eE]/g, "").replace(",", "."));
}

export const isNumber = (cell: string) => (parseNumber(cell, ".") ?? parseNumber(cell, ",")) !== undefined;

export const isWord = (cell: string) => !isMissing(cell) && !isNumber(cell);

export const isWhole = (cell: string) => WHOLE.test(cell);

/** A number as a spreadsheet formats it: 5%, $5, 5 €, (5) and 5-. Its value would be a guess. */
export const isFormatted = (cell: string) =>
  isNumber(cell.replace(/^\((.*)\)$|^(.*)-$/, "$1$2").replace(/\s?[\p{Sc}%]\s?/u, ""));

/** Whether a cell is an integer that an `f64` would round. */
export const losesDigits = (cell: string, value: number) =>
  cell.length > 15 && WHOLE.test(cell) && (!Number.isFinite(value) || BigInt(cell) !== BigInt(value));

/** Whether the cells are meant as numbers. A few words among them are more likely slips than text. */
export function isMostlyNumbers(cells: string[]): boolean {
  const present = cells.filter((cell) => !isMissing(cell));
  return 2 * present.filter((cell) => isNumber(cell) || isFormatted(cell)).length > present.length;
}
