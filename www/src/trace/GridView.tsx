import type { Access, Grid, TraceEvent } from "../engine/protocol.ts";
import { bytesText, countText, typeText } from "../ui/format.ts";
import { px } from "../ui/hooks.ts";
import { cellPath, Layers } from "../ui/paths.ts";
import { elementCount, range } from "../ui/shape.ts";
import type { Past } from "./replay.ts";
import { MARGIN, type Sheet } from "./sheet.ts";

/** In a smaller cell, a digit would not fit. */
const MIN_LABELLED = 13;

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
  size: number;
  isByThread: boolean;
}

const isWindow = (grid: Grid) => grid.kind === "stage" && elementCount(grid.storedShape) < elementCount(grid.shape);

function roleText(grid: Grid, sheet: Sheet): string {
  if (sheet.count < elementCount(grid.shape)) return `the first ${sheet.shape.map(countText).join(" × ")}`;
  if (grid.kind === "inlined") return "inlined, never stored";
  if (isWindow(grid)) return `only ${grid.storedShape.join(" × ") || "1"} stored`;
  if (grid.kind === "cache") return `${bytesText(grid.bytes)} buffer`;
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

export function GridView(props: Props) {
  const { grid, sheet, past, events, at, accesses, size, isByThread } = props;
  const side = size - (size >= 12 ? 2 : 1);
  const pathOf = (cell: number) => cellPath(sheet.place(cell)[0] * size, sheet.place(cell)[1] * size, side, side);

  const layers = new Layers();
  for (const cell of range(sheet.count)) layers.add(stateOf(props, cell), pathOf(cell));
  for (const cell of past.recomputed) layers.add("recomputed", pathOf(cell));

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
        <span class="caption">{roleText(grid, sheet)}</span>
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
        {[...digits].map(
          ([cell, text]) =>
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
