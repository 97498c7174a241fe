export const elementCount = (shape: readonly number[]) => shape.reduce((count, extent) => count * extent, 1);

export const positionOf = (cell: readonly number[], shape: readonly number[]) =>
  shape.reduce((position, extent, axis) => position * extent + (cell[axis] ?? 0), 0);

export function cellAt(position: number, shape: readonly number[]): number[] {
  return shape.map((extent, axis) => Math.floor(position / elementCount(shape.slice(axis + 1))) % extent);
}

export const clamp = (value: number, min: number, max: number) => Math.max(min, Math.min(max, value));

/** The nearest cell that the shape has. */
export const cellWithin = (cell: readonly number[], shape: readonly number[]) =>
  shape.map((extent, axis) => clamp(cell[axis] ?? 0, 0, extent - 1));

export const range = (count: number, first = 0) => Array.from({ length: Math.max(0, count) }, (_, at) => first + at);

/** Where an arrow or paging key leads, among the given row and column axes. Null for any other key. */
export function cellAfterKey(
  event: KeyboardEvent,
  cell: readonly number[],
  shape: readonly number[],
  [rowAxis, columnAxis]: readonly [number, number],
): number[] | null {
  const moves: Record<string, [axis: number, by: number]> = {
    ArrowUp: [rowAxis, -1],
    ArrowDown: [rowAxis, 1],
    ArrowLeft: [columnAxis, -1],
    ArrowRight: [columnAxis, 1],
    PageUp: [rowAxis, -16],
    PageDown: [rowAxis, 16],
    Home: [columnAxis, -Infinity],
    End: [columnAxis, Infinity],
  };
  const move = moves[event.key];
  if (!move) return null;
  event.preventDefault();
  const by = move[1] * (event.shiftKey ? 10 : 1);
  return cellWithin(
    cell.map((at, axis) => (axis === move[0] ? at + by : at)),
    shape,
  );
}
