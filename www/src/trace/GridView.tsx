import type { Access, Grid, ScalarText, TraceEvent } from "../engine/protocol.ts";
import { bytesText, countText, toNumber, typeText } from "../ui/format.ts";
import { px } from "../ui/hooks.ts";
import { cellPath, Layers } from "../ui/paths.ts";
import { clamp, elementCount, range } from "../ui/shape.ts";
import type { Past } from "./replay.ts";
import { MARGIN, type Sheet } from "./sheet.ts";

/** In a smaller cell, a digit would not fit. */
const MIN_LABELLED = 13;
const MIN_WITH_VALUES = 11;

interface Props {
  grid: Grid;
  sheet: Sheet;
  past: Past;
  events: readonly TraceEvent[];
  at: number;
  /** The present event's accesses to this grid. */
  accesses: Access[];
  /** What was touched before this event belongs to an earlier iteration of the outermost loop. */
  since: number;
  /** The cells to mark as being in the model cache. */
  cached: number[];
  size: number;
  isByThread: boolean;
  /** The buffer with which it changed places just before this event. */
  swappedWith: string | null;
}

const isWindow = (grid: Grid) => grid.kind === "stage" && elementCount(grid.storedShape) < elementCount(grid.shape);

function roleText(grid: Grid, sheet: Sheet): string {
  if (sheet.count < elementCount(grid.shape)) return `the first ${sheet.shape.map(countText).join(" × ")}`;
  if (grid.kind === "inlined") return "inlined, never stored";
  if (isWindow(grid)) return `only ${grid.storedShape.join(" × ") || "1"} stored`;
  if (grid.kind === "cache") return `${bytesText(grid.bytes)} buffer`;
  if (grid.kind === "variable" && grid.role === "temporary") return "variable";
  return grid.role === "temporary" ? "stored whole" : grid.role;
}

function stateOf({ past, events, since, isByThread }: Props, cell: number): string {
  const [read, written] = [past.read[cell], past.written[cell]];
  const last = Math.max(read, written);
  if (last < 0) return "not-yet";
  const thread = events[written >= 0 ? written : read].thread;
  if (isByThread) return thread === null ? "earlier" : `by-thread lane-${thread % 4}`;
  if (last < since) return "earlier";
  return written >= since ? "was-written" : "was-read";
}

function LiveWindow({ grid, sheet, past, size }: Props) {
  const places = [...past.held.values()].map(sheet.place);
  if (!isWindow(grid) || places.length === 0) return null;
  const [xs, ys] = [places.map(([x]) => x * size), places.map(([, y]) => y * size)];
  const [x, y] = [Math.min(...xs) - 2.5, Math.min(...ys) - 2.5];
  const [width, height] = [Math.max(...xs) + size - x + 0.5, Math.max(...ys) + size - y + 0.5];
  const text = `live window · ${bytesText((grid.bytes / elementCount(grid.shape)) * elementCount(grid.storedShape))}`;
  const middle = Math.max(66, Math.min(x + width / 2, sheet.width * size - 66));
  return (
    <g class="live-window">
      <rect x={x} y={y} width={width} height={height} rx="5" />
      <rect class="tag" x={middle - 66} y={y + height} width="132" height="19" rx="5" />
      <text x={middle} y={y + height + 10}>
        {text}
      </text>
    </g>
  );
}

/** Null if the value does not fit in so many characters. */
function cellText(value: ScalarText, length: number): string | null {
  const number = toNumber(value);
  const texts = Number.isInteger(number) ? [String(number)] : [2, 1, 0].map((digits) => number.toFixed(digits));
  const shortened = texts.map((text) => text.replace(/^(-?)0\./, "$1."));
  return (Number.isFinite(number) && shortened.find((text) => text.length <= length)) || null;
}

/** What a variable holds, so that one can follow how each pass works on the last. */
function Values({ sheet, past, size, side, covered }: Props & { side: number; covered: Set<number | null> }) {
  return (
    <g class="cell-values" style={{ fontSize: clamp(0.5 * size, 8, 12) }}>
      {[...past.values].map(([cell, value]) => (
        <text
          key={cell}
          class={covered.has(cell) ? "present" : ""}
          x={sheet.place(cell)[0] * size + side / 2}
          y={sheet.place(cell)[1] * size + side / 2}
        >
          {cellText(value, size >= 16 ? 3 : 2)}
        </text>
      ))}
    </g>
  );
}

export function GridView(props: Props) {
  const { grid, sheet, past, events, at, accesses, size, isByThread, swappedWith } = props;
  const side = size - (size >= 12 ? 2 : 1);
  const pathOf = (cell: number) => cellPath(sheet.place(cell)[0] * size, sheet.place(cell)[1] * size, side, side);

  const layers = new Layers();
  for (const cell of range(sheet.count)) layers.add(stateOf(props, cell), pathOf(cell));
  for (const cell of past.recomputed) layers.add("recomputed", pathOf(cell));
  for (const cell of props.cached) layers.add("cached", pathOf(cell));

  const digits = new Map<number, string>();
  for (const { cells, lanes, isWrite } of accesses.toSorted((a, b) => Number(a.isWrite) - Number(b.isWrite))) {
    const isShared = cells.length > 1 && cells.every((cell) => cell === cells[0]);
    // Where loads overlap, only the first one numbers its lanes.
    const drawn = cells.map(sheet.find);
    const isNumbered = isWrite || isByThread || !drawn.some((cell) => digits.has(cell ?? -1));
    drawn.forEach((cell, entry) => {
      if (cell === null) return;
      layers.add(isWrite ? "writing" : "reading", pathOf(cell));
      const label = isByThread ? events[at].thread : !events[at].isVector ? null : isShared ? "*" : lanes[entry];
      if (isNumbered) digits.set(cell, String(label ?? ""));
    });
  }

  const [width, height] = [sheet.width * size, sheet.height * size];
  const showsValues = grid.kind === "variable" && size >= MIN_WITH_VALUES && !isByThread;
  const rowStep = Math.ceil(14 / size);
  return (
    <figure
      class={`grid ${accesses.some(({ isWrite }) => isWrite) ? "is-written" : ""}`}
      style={{ width: px(MARGIN.left + Math.max(sheet.minWidth, width)) }}
    >
      <figcaption>
        <code>
          <b>{grid.name}</b> {grid.kind !== "cache" && typeText(grid)}
        </code>
        <span class={`caption ${swappedWith ? "swapped" : ""}`}>
          {swappedWith ? `swapped with ${swappedWith}` : roleText(grid, sheet)}
        </span>
      </figcaption>
      <svg
        viewBox={`${-MARGIN.left} 0 ${width + MARGIN.left} ${height}`}
        style={{ width: px(width + MARGIN.left), height: px(height) }}
        aria-hidden="true"
      >
        {sheet.isMatrix &&
          range(Math.ceil(sheet.height / rowStep)).map((row) => (
            <text key={row} class="row-number" x="-6" y={row * rowStep * size + side / 2}>
              {row * rowStep}
            </text>
          ))}
        {[...layers].map(([name, path]) => (
          <path key={name} class={name} d={path} />
        ))}
        {showsValues && (
          <Values {...props} side={side} covered={new Set(accesses.flatMap(({ cells }) => cells.map(sheet.find)))} />
        )}
        {[...digits].map(
          ([cell, text]) =>
            !showsValues &&
            size >= MIN_LABELLED + 3 * (text.length - 1) && (
              <text
                key={cell}
                class="digit"
                x={sheet.place(cell)[0] * size + side / 2}
                y={sheet.place(cell)[1] * size + side / 2}
              >
                {text}
              </text>
            ),
        )}
        <LiveWindow {...props} />
      </svg>
    </figure>
  );
}
