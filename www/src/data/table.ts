// A CSV file as an input's tensor, and its first rows as they were read.

import {
  type Column,
  expectNumbers,
  NestlingError,
  readColumns,
  showNames,
  tableAs,
  toTable,
} from "../../../js/playground.ts";
import type { Choice, FileOffer, Reading } from "./files.ts";

const PREVIEW = { rows: 5, columns: 200, characters: 200 };

export interface TablePreview {
  /** With a copy of the file, which can be read again even if the original has changed. */
  offer: FileOffer;
  /** The first lines as they stand in the file. */
  lines: string[];
  /** Null if no table was found. */
  found: {
    height: number;
    width: number;
    /** Whether the input takes one column, and not any number of them. */
    takesOne: boolean;
    chosen: number[];
    columns: Pick<Column, "name" | "kind" | "cells">[];
  } | null;
}

const cut = (text: string) => text.slice(0, PREVIEW.characters);

export function readTable(
  bytes: ArrayBuffer,
  offer: FileOffer,
  name: string,
  rank: number,
  onPreview: (preview: TablePreview) => void,
): Reading[] | Choice {
  const start = new TextDecoder(offer.csv?.encoding).decode(bytes.slice(0, 1 << 16));
  const lines = start
    .trimEnd()
    .split(/\r\n?|\n/, PREVIEW.rows + 3)
    .map(cut);
  const preview = { offer: { ...offer, file: new File([bytes], offer.file.name) }, lines, found: null };
  onPreview(preview);

  const columns = readColumns(bytes, offer.csv);
  const height = columns[0].cells.length;
  const numeric = [...columns.keys()].filter((at) => columns[at].kind === "numbers");
  const takesOne = rank === 1 && height > 1;
  const isUndecided = takesOne && numeric.length > 1 && !offer.columns;
  const chosen = offer.columns?.filter((at) => at < columns.length) ?? (isUndecided ? [] : numeric);
  const shown = columns
    .slice(0, PREVIEW.columns)
    .map(({ name, kind, cells }) => ({ name: cut(name), kind, cells: cells.slice(0, PREVIEW.rows).map(cut) }));
  onPreview({ ...preview, found: { height, width: columns.length, takesOne, chosen, columns: shown } });

  if (!offer.columns) expectNumbers(columns);
  if (height === 0) throw new NestlingError("input", "it has a header, but no row of numbers");
  if (isUndecided) return { noun: "column", names: numeric.map((at) => columns[at].name) };
  if (chosen.length === 0) throw new NestlingError("input", "no column is ticked");
  const { names, columns: values, tensor } = toTable(chosen.map((at) => ({ ...columns[at], kind: "numbers" })));
  chosen.forEach((at, i) => {
    if (at < shown.length) shown[at].cells = [...values[i].slice(0, PREVIEW.rows)].map(String);
  });
  const leftOut = takesOne ? 0 : columns.length - chosen.length;
  const remark = `column${names.length > 1 ? "s" : ""} ${showNames(names)}${leftOut > 0 ? `; ${leftOut} left out` : ""}`;
  return [{ name, tensor: tableAs(tensor, rank), remark }];
}
