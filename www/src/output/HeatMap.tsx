import { useLayoutEffect, useRef } from "preact/hooks";
import { isPicture } from "../engine/tensor.ts";
import { zoom } from "../state/view.ts";
import { px, useBox } from "../ui/hooks.ts";
import { cellAt, cellWithin, clamp } from "../ui/shape.ts";
import { Legend, OddMark } from "./Legend.tsx";
import { Probe, type ViewProps } from "./Probe.tsx";
import { paintPlane, planeAxes, planeStart } from "./paint.ts";

/** A matrix more lopsided than this gets cells that are not square, rather than a sliver. */
const MOST_ASPECT = 3;

/** A matrix as colours, or an image as itself. */
export function HeatMap(props: ViewProps) {
  const { tensor, axes, cell } = props;
  const [rowAxis, columnAxis] = planeAxes(tensor);
  const [rows = 1, columns = 1] = [tensor.shape[rowAxis], tensor.shape[columnAxis]];
  const hasLegend = !isPicture(tensor);
  const margin = { left: 10 + 7.5 * Math.max(2, String(rows - 1).length), top: 20, bottom: hasLegend ? 40 : 0 };

  const box = useBox();
  const aspect = hasLegend ? clamp(columns / rows, 1 / MOST_ASPECT, MOST_ASPECT) : columns / rows;
  const width = Math.floor(
    Math.max(0, Math.min(box.width - margin.left, (box.height - margin.top - margin.bottom) * aspect)),
  );
  const height = Math.max(1, Math.floor(width / aspect));

  const canvas = useRef<HTMLCanvasElement>(null);
  const start = planeStart(tensor, cell);
  const density = zoom.value * devicePixelRatio;
  useLayoutEffect(() => {
    if (canvas.current) paintPlane(canvas.current, tensor, start, width * density, height * density);
  }, [tensor, start, width, height, density]);

  const placeOf = (at: readonly number[]): [number, number] => [
    ((at[columnAxis] ?? 0) + 0.5) / columns,
    ((at[rowAxis] ?? 0) + 0.5) / rows,
  ];
  const cellUnder = (x: number, y: number) =>
    cellWithin(cell.with(rowAxis, Math.floor(y * rows)).with(columnAxis, Math.floor(x * columns)), tensor.shape);
  // Where they are too many to list, they are many enough to be seen by their colour.
  const isListed = tensor.oddities.length === tensor.nans + tensor.infinities;
  const oddities = tensor.oddities.filter(
    (position) => isListed && start <= position && position < start + rows * columns,
  );

  return (
    <div class="plot-room" ref={box.ref}>
      <div
        class="plot"
        style={{
          gridTemplateColumns: `${px(margin.left)} ${px(width)}`,
          gridTemplateRows: `${px(margin.top)} ${px(height)}`,
        }}
      >
        <div class="ticks across">
          <span>0</span>
          <code>{axes[columnAxis]} →</code>
          <span>{columns - 1}</span>
        </div>
        <div class="ticks down">
          <span>0</span>
          <code>
            {axes[rowAxis]}
            <br />↓
          </code>
          <span>{rows - 1}</span>
        </div>
        <Probe {...props} cellAt={cellUnder} placeOf={placeOf}>
          <canvas ref={canvas} class={columns * 2 <= width * density || rows * 2 <= height * density ? "crisp" : ""} />
          {oddities.map((position) => {
            const [x, y] = placeOf(cellAt(position, tensor.shape));
            return <OddMark key={position} value={Number(tensor.data[position])} x={x} y={y} />;
          })}
        </Probe>
        {hasLegend && <Legend tensor={tensor} />}
      </div>
    </div>
  );
}
