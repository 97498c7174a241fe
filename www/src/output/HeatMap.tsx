import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { gridsOf } from "../engine/tensor.ts";
import { zoom } from "../state/view.ts";
import { countText } from "../ui/format.ts";
import { px, useBox } from "../ui/hooks.ts";
import { cellAt, clamp } from "../ui/shape.ts";
import { Legend, NonFiniteMark } from "./Legend.tsx";
import { PlotArea } from "./PlotArea.tsx";
import { Probe, type ViewProps } from "./Probe.tsx";
import { paint, partOf, showImage } from "./paint.ts";
import { isInView, type Pair, useViewport } from "./viewport.ts";

/** A matrix more lopsided than this gets cells that are not square, rather than a sliver. */
const MAX_ASPECT = 3;
/** Sharp cells of fewer pixels than this differ enough in width to form bands, which show most in a picture. */
const MIN_CRISP_CELL = { heat: 2, grey: 2.5, picture: 4 };
/** The room that a legend takes beside a plot or under it, and the least length of its ramp there. */
const LEGEND = { width: 76, height: 40, minWidth: 240, minHeight: 120 };

/** A matrix as colours, or a picture as itself. */
export function HeatMap(props: ViewProps) {
  const { tensor, axes, cell, isPicked, look, plane, lookControl } = props;
  const grids = gridsOf(tensor.shape, plane, cell);
  const { rows, columns, start } = grids[0];
  const isColour = grids.length > 1;
  const hasLegend = !isColour || tensor.dtype !== "u8";
  const margin = { left: 10 + 7.5 * Math.max(2, String(rows - 1).length), top: 20 };

  const box = useBox();
  const aspect = look === "heat" ? clamp(columns / rows, 1 / MAX_ASPECT, MAX_ASPECT) : columns / rows;
  const [roomWidth, roomHeight] = [Math.max(0, box.width - margin.left), Math.max(0, box.height - margin.top)];
  const widthWithout = (right: number, bottom: number) => Math.min(roomWidth - right, (roomHeight - bottom) * aspect);
  const isUpright = hasLegend && widthWithout(LEGEND.width, 0) > widthWithout(0, LEGEND.height);
  const width = Math.max(
    1,
    Math.floor(isUpright ? widthWithout(LEGEND.width, 0) : widthWithout(0, hasLegend ? LEGEND.height : 0)),
  );
  const height = Math.max(1, Math.floor(width / aspect));
  const pairOf = (at: readonly number[]): Pair => [at[plane.column], at[plane.row]];
  const viewport = useViewport([columns, rows], [width, height], isPicked ? pairOf(cell) : null);
  const { first, counts } = viewport;

  const density = zoom.value * devicePixelRatio;
  const pixels: Pair = [Math.round(width * density), Math.round(height * density)];
  const painted = useMemo(
    () =>
      box.width === 0
        ? null
        : paint(
            tensor,
            look,
            grids.map((grid) => partOf(grid, first, counts)),
            pixels,
          ),
    [tensor, look, start, ...first, ...counts, ...pixels],
  );
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    if (painted) showImage(canvas.current, painted.image);
  }, [painted]);
  const [across, down] = counts.map((count, axis) => count / pixels[axis]);
  const cellsPerPixel = Math.round(Math.max(1, across) * Math.max(1, down));

  const placeOf = (at: readonly number[]) => viewport.placeOf(pairOf(at));
  const cellUnder = (place: Pair) => {
    const [column, row] = viewport.cellAt(place);
    return cell.with(plane.row, row).with(plane.column, column);
  };
  // Where they are too many to list, they are many enough to be seen by their colour.
  const isListed = tensor.nonFinitePositions.length === tensor.nans + tensor.infinities;
  const nonFinitePositions = (isListed ? tensor.nonFinitePositions : [])
    .map((position) => ({ position, at: cellAt(position, tensor.shape) }))
    .filter(({ at }) => gridsOf(tensor.shape, plane, at)[0].start === start && isInView(placeOf(at)));

  return (
    <>
      <PlotArea roomRef={box.ref} viewport={viewport} lookControl={lookControl}>
        <div
          class="plot"
          style={{
            gridTemplateColumns: `${px(margin.left)} ${px(width)} ${px(isUpright ? LEGEND.width : 0)}`,
            gridTemplateRows: `${px(margin.top)} ${px(height)}`,
          }}
        >
          <div class="ticks across">
            <span>{first[0]}</span>
            <code>{axes[plane.column]} →</code>
            <span>{first[0] + counts[0] - 1}</span>
          </div>
          <div class="ticks down">
            <span>{first[1]}</span>
            <code>
              {axes[plane.row]}
              <br />↓
            </code>
            <span>{first[1] + counts[1] - 1}</span>
          </div>
          <Probe {...props} viewport={viewport} cellAt={cellUnder} placeOf={placeOf}>
            <canvas ref={canvas} class={Math.min(across, down) <= 1 / MIN_CRISP_CELL[look] ? "crisp" : ""} />
            {nonFinitePositions.map(({ position, at }) => (
              <NonFiniteMark key={position} value={Number(tensor.data[position])} place={placeOf(at)} />
            ))}
          </Probe>
          {hasLegend && painted && (
            <Legend
              dtype={tensor.dtype}
              scale={painted.scale}
              isUpright={isUpright}
              length={
                isUpright
                  ? Math.max(height, Math.min(roomHeight, LEGEND.minHeight))
                  : Math.max(width, Math.min(roomWidth, LEGEND.minWidth))
              }
            />
          )}
        </div>
      </PlotArea>
      {painted?.scale.isNarrowed && (
        <p class="caption plot-note">Colours show means of about {countText(cellsPerPixel)} cells each.</p>
      )}
    </>
  );
}
