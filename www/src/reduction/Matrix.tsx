import type { Operand } from "../engine/protocol.ts";
import { rounded, toNumber, typeText } from "../ui/format.ts";
import { px } from "../ui/hooks.ts";
import { cellPath, Layers } from "../ui/paths.ts";
import { clamp, range } from "../ui/shape.ts";

export const UNUSED = -2;
export const PICKED = -3;
const HEIGHT = 104;
const ROWS_OF_TEXT = 4;
const MAX_CELLS_DRAWN = 2048;

/** As many digits as fit. */
function fitted(value: string, maxLength: number): string {
  if (value === "true" || value === "false") return maxLength >= 5 ? value : value[0];
  const number = toNumber(value);
  const texts = [...range(8).map((fewer) => rounded(number, 8 - fewer)), number.toFixed(1), number.toFixed(0)];
  const short = texts.map((text) => (maxLength < 6 ? text.replace(/^(-?)0\./, "$1.") : text));
  return short.find((text) => text.length <= maxLength) ?? "…";
}

function classOf(mark: number): string {
  if (mark >= 0) return `fed lane-${mark}`;
  return mark === UNUSED ? "unused" : mark === PICKED ? "picked" : "fed";
}

interface Props {
  operand: Operand;
  width: number;
  /** The widest that one cell may be. */
  cellWidth: number;
  /** Given shares of the whole matrix's height and width. */
  onPick?(row: number, column: number): void;
}

/** A tensor with some cells lit. Where the lit ones lie in a few rows, it shows those rows with their values. */
export function Matrix({ operand, width, cellWidth, onPick }: Props) {
  const { rows, columns, marks, values } = operand;
  const rowOf = (cell: number) => Math.floor(Math.max(0, cell) / columns);
  const [top, bottom] = [
    rowOf(marks.findIndex((mark) => mark !== UNUSED)),
    rowOf(marks.findLastIndex((mark) => mark !== UNUSED)),
  ];
  const hasText = values !== null && width / columns >= 22 && bottom - top < ROWS_OF_TEXT;
  const shownRows = hasText ? Math.min(rows, ROWS_OF_TEXT) : rows;
  const firstRow = hasText ? clamp(Math.ceil((top + bottom - shownRows) / 2), 0, rows - shownRows) : 0;
  if (rows === 0) return null;

  const y = Math.min(hasText || rows === 1 ? 26 : Math.max(4, width / columns), 26, HEIGHT / shownRows);
  // The rows of a wrapped vector mean nothing, so it may as well fill the width.
  const aspect =
    operand.shape.length === 1 && columns > 1 ? Math.max(4, operand.aspect) : Math.max(0.3, operand.aspect);
  const x = Math.min(width, hasText ? cellWidth * columns : y * shownRows * aspect) / columns;
  const gap = Math.min(x, y) >= 12 ? 2 : Math.min(x, y) >= 5 ? 1 : 0;
  const isCellwise = gap > 0 && shownRows * columns <= MAX_CELLS_DRAWN;

  const cells = range(shownRows * columns, firstRow * columns);
  const corner = (cell: number) => [(cell % columns) * x, (rowOf(cell) - firstRow) * y];
  const layers = new Layers([["unused", isCellwise ? "" : cellPath(0, 0, x * columns, y * shownRows)]]);
  for (const cell of cells.filter((cell) => isCellwise || marks[cell] !== UNUSED)) {
    const minSide = marks[cell] === PICKED ? 5 : 1.5;
    const [left, above] = corner(cell);
    // Lanes too narrow to tell apart share one colour.
    layers.add(
      classOf(x < 3 ? Math.min(-1, marks[cell]) : marks[cell]),
      cellPath(left, above, Math.max(minSide, x - gap), Math.max(minSide, y - gap)),
    );
  }

  function pick(event: PointerEvent) {
    const box = (event.currentTarget as Element).getBoundingClientRect();
    onPick?.(
      (firstRow + (shownRows * (event.clientY - box.top)) / box.height) / rows,
      (event.clientX - box.left) / box.width,
    );
  }

  return (
    <figure class="matrix">
      <figcaption>
        <code>
          <b>{operand.name}</b> <span class="muted">{typeText(operand)}</span>
        </code>{" "}
        {shownRows < rows && (
          <span class="caption">
            rows {firstRow}…{firstRow + shownRows - 1}
          </span>
        )}
      </figcaption>
      <svg
        viewBox={`0 0 ${x * columns} ${y * shownRows}`}
        style={{ width: px(x * columns), height: px(y * shownRows) }}
        aria-hidden="true"
        onPointerUp={pick}
      >
        {[...layers].map(([name, path]) => (
          <path key={name} class={name} d={path} />
        ))}
        {hasText &&
          cells.map((cell) => (
            <text
              key={cell}
              class={marks[cell] === UNUSED ? "" : "lit"}
              x={corner(cell)[0] + x / 2 - 1}
              y={corner(cell)[1] + y / 2 - 1}
            >
              {values[cell] && fitted(values[cell], Math.floor((x - 7) / 7.2))}
            </text>
          ))}
      </svg>
    </figure>
  );
}
