// The part of a tensor that is drawn: all of a small one, and the start of each axis of a large one.

import { cellAt, elementCount, positionOf } from "../ui/shape.ts";

export const MAX_CELLS = 4096;
const MAX_CORNER_CELLS = 1024;
const MAX_SIDE = 32;

export interface Corner {
  shape: readonly number[];
  count: number;
  /** A position in the tensor as one in the corner, or null if it lies outside. */
  find(position: number | null): number | null;
}

export function cornerOf(whole: readonly number[]): Corner {
  if (elementCount(whole) <= MAX_CELLS)
    return { shape: whole, count: elementCount(whole), find: (position) => position };
  const cut = (side: number) => whole.map((extent) => Math.min(extent, side));
  let side = whole.length > 1 ? MAX_SIDE : MAX_CORNER_CELLS;
  while (elementCount(cut(side)) > MAX_CORNER_CELLS) side--;
  const shape = cut(side);
  function find(position: number | null) {
    const cell = position === null ? null : cellAt(position, whole);
    return cell?.every((at) => at < side) ? positionOf(cell, shape) : null;
  }
  return { shape, count: elementCount(shape), find };
}
