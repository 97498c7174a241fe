// Where the cells of a tensor of any rank lie on a flat sheet. Lengths count cells.

import type { Grid } from "../engine/protocol.ts";
import { typeText } from "../ui/format.ts";
import { clamp } from "../ui/shape.ts";
import { type Corner, cornerOf } from "./corner.ts";

const MAX_ROW_LENGTH = 16;
const PLANE_GAP = 0.6;

export interface Sheet extends Corner {
  width: number;
  height: number;
  /** What its caption needs, in design pixels. */
  minWidth: number;
  /** Whether a row of the sheet is a row of the tensor. */
  isMatrix: boolean;
  place(cell: number): [x: number, y: number];
}

/** A long vector wraps, and the planes of a higher rank stand side by side. */
export function sheetOf(grid: Grid): Sheet {
  const corner = cornerOf(grid.shape);
  const { shape, count } = corner;
  const last = shape.at(-1) ?? 1;
  const isWrapped = shape.length < 2 || last > 8 * MAX_ROW_LENGTH;
  const columns = Math.max(1, isWrapped ? Math.min(count, count > 256 ? 4 * MAX_ROW_LENGTH : MAX_ROW_LENGTH) : last);
  const rows = Math.max(1, Math.min(Math.ceil(count / columns), isWrapped ? Infinity : (shape.at(-2) ?? 1)));
  const planes = Math.max(1, Math.ceil(count / (rows * columns)));
  const perRow = clamp(2 ** Math.ceil(Math.log2((planes * rows) / columns) / 2), 1, planes);
  return {
    ...corner,
    width: perRow * (columns + PLANE_GAP) - PLANE_GAP,
    height: Math.ceil(planes / perRow) * (rows + PLANE_GAP) - PLANE_GAP,
    minWidth:
      grid.kind === "cache" && shape === grid.shape
        ? Math.max(80, 9 * grid.name.length)
        : clamp(9 * grid.name.length + 7.3 * (typeText(grid).length + 1), 124, 260),
    isMatrix: shape.length === 2 && !isWrapped,
    place(cell) {
      const plane = Math.floor(cell / (rows * columns));
      const [x, y] = [cell % columns, Math.floor(cell / columns) % rows];
      return [(plane % perRow) * (columns + PLANE_GAP) + x, Math.floor(plane / perRow) * (rows + PLANE_GAP) + y];
    },
  };
}

/** The room that a grid takes beside its cells, in design pixels. */
export const MARGIN = { left: 20, top: 42, bottom: 14, gap: 14 };

/** The largest cell at which the sheets, set in rows, fit the box; or a small one, if they must scroll. */
export function cellSizeFor(sheets: readonly Sheet[], width: number, height: number): number {
  function fits(size: number) {
    let [x, y, rowHeight] = [0, 0, 0];
    for (const sheet of sheets) {
      const wide = MARGIN.left + Math.max(sheet.minWidth, sheet.width * size);
      if (wide > width) return false;
      if (x + wide > width) [x, y, rowHeight] = [0, y + rowHeight, 0];
      x += wide + MARGIN.gap;
      rowHeight = Math.max(rowHeight, MARGIN.top + sheet.height * size + MARGIN.bottom);
    }
    return y + rowHeight <= height;
  }
  const widest = Math.max(1, ...sheets.map((sheet) => sheet.width));
  const tallest = Math.max(1, ...sheets.map((sheet) => sheet.height));
  return (
    [28, 26, 24, 22, 20, 18, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4].find(fits) ??
    clamp(Math.floor(Math.min((width - MARGIN.left) / widest, (height - MARGIN.top) / tallest)), 3, 10)
  );
}
