// A table as the input of a program, for the command and the playground.
import { showNames } from "../base/show.ts";
import type { Tensor } from "../base/types.ts";
import { badFile } from "./bytes.ts";
import { type Column, toTable } from "./csv.ts";

const namesOf = (columns: Column[], kind: Column["kind"]) =>
  showNames(columns.filter((column) => column.kind === kind).map(({ name }) => name));

export function expectNumbers(columns: Column[]): void {
  if (columns.some(({ kind }) => kind === "numbers")) return;
  const hint = columns.length === 1 ? "if a row has several cells, set the option delimiter" : undefined;
  throw badFile(`no column holds numbers: ${namesOf(columns, "text")}`, hint);
}

export function numericTable(columns: Column[]): Tensor {
  expectNumbers(columns);
  return toTable(columns).tensor;
}

/** What a user should know of the columns that `numericTable` leaves out. */
export function describeLeftOut(columns: Column[]): string[] {
  const [index, texts] = [namesOf(columns, "index"), namesOf(columns, "text")];
  return [index && `the unnamed index is left out: ${index}`, texts && `columns of text are left out: ${texts}`].filter(
    Boolean,
  );
}
