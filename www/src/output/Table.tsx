// Exact values. Only the cells in view exist, whatever the size of the tensor.

import { DTYPES } from "../../../js/playground.ts";
import "./table.css";
import { useLayoutEffect, useState } from "preact/hooks";
import { zoom } from "../state/view.ts";
import { px, useBox } from "../ui/hooks.ts";
import { Scroller } from "../ui/Scroller.tsx";
import { cellAfterKey, clamp, range } from "../ui/shape.ts";
import { Invitation, openReduction, readout, type ViewProps, valuesText } from "./Probe.tsx";

const ROW_HEIGHT = 24;
/** Browsers refuse elements much taller than this, so past it a pixel of scrolling stands for several rows. */
const MAX_SCROLL = 4_000_000;

export function Table({ tensor, axes, plane, cell, isPicked, invitation, onPick }: ViewProps) {
  const { shape, dtype } = tensor;
  const [rowAxis, columnAxis] = shape.length === 1 ? [0, -1] : [plane.row, plane.column];
  const [rows = 1, columns = 1] = [shape[rowAxis], shape[columnAxis]];
  const cellOf = (row: number, column: number) =>
    cell.map((at, axis) => (axis === rowAxis ? row : axis === columnAxis ? column : at));

  const box = useBox();
  const digits = dtype.startsWith("i")
    ? Math.max(String(tensor.min).length, String(tensor.max).length)
    : DTYPES[dtype].textWidth;
  const columnWidth = 14 + 7.3 * Math.max((digits + 2) * (shape[plane.channel] ?? 1) - 2, String(columns).length);
  const headWidth = 18 + 7.3 * Math.max(5, String(rows).length);
  const shownRows = clamp(Math.floor(box.height / ROW_HEIGHT) - 1, 1, rows);
  const shownColumns = clamp(Math.floor((box.width - headWidth) / columnWidth), 1, columns);
  const [hiddenRows, hiddenColumns] = [rows - shownRows, columns - shownColumns];
  const reach = {
    top: Math.min(hiddenRows * ROW_HEIGHT, MAX_SCROLL),
    left: Math.min(hiddenColumns * columnWidth, MAX_SCROLL),
  };

  const [first, setFirst] = useState({ row: 0, column: 0 });
  const [row = 0, column = 0] = [cell[rowAxis], cell[columnAxis]];
  const [firstRow, firstColumn] = [Math.min(first.row, hiddenRows), Math.min(first.column, hiddenColumns)];
  const offsetOf = (at: number, hidden: number, length: number) => (hidden ? (at / hidden) * length * zoom.value : 0);

  useLayoutEffect(() => {
    const next = {
      row: clamp(firstRow, row - shownRows + 1, row),
      column: clamp(firstColumn, column - shownColumns + 1, column),
    };
    setFirst(next);
    box.ref.current?.scrollTo(
      offsetOf(next.column, hiddenColumns, reach.left),
      offsetOf(next.row, hiddenRows, reach.top),
    );
  }, [row, column, shownRows, shownColumns]);

  function onScroll({ currentTarget }: Event) {
    const { scrollTop, scrollLeft } = currentTarget as HTMLElement;
    const follow = (at: number, offset: number, hidden: number, length: number) =>
      Math.abs(offsetOf(at, hidden, length) - offset) <= 1
        ? at
        : clamp(Math.round((offset / zoom.value / (length || 1)) * hidden), 0, hidden);
    setFirst({
      row: follow(firstRow, scrollTop, hiddenRows, reach.top),
      column: follow(firstColumn, scrollLeft, hiddenColumns, reach.left),
    });
  }

  function onKeyDown(event: KeyboardEvent) {
    const next = cellAfterKey(event, cell, shape, [rowAxis, columnAxis]);
    if (next) onPick(next);
    if (event.key === "Enter" && invitation) openReduction();
  }

  return (
    <>
      <Scroller
        class="table-room"
        ref={box.ref}
        label={`Exact values of ${tensor.name}`}
        onScroll={onScroll}
        onKeyDown={onKeyDown}
      >
        <div style={{ width: `calc(100% + ${px(reach.left)})`, height: `calc(100% + ${px(reach.top)})` }}>
          <table style={{ width: px(Math.min(box.width, headWidth + shownColumns * columnWidth * 1.5)) }}>
            <thead>
              <tr>
                <th style={{ width: px(headWidth) }}>
                  {[axes[rowAxis], axes[columnAxis]].filter(Boolean).join(" \\ ")}
                </th>
                {range(shownColumns, firstColumn).map((at) => (
                  <th key={at} scope="col">
                    {columnAxis < 0 ? tensor.name : at}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {range(shownRows, firstRow).map((y) => (
                <tr key={y}>
                  <th scope="row">{y}</th>
                  {range(shownColumns, firstColumn).map((x) => {
                    const text = valuesText(tensor, plane, cellOf(y, x));
                    const classes = [isPicked && y === row && x === column && "picked", /nan|inf/.test(text) && "odd"];
                    return (
                      // biome-ignore lint/a11y/useKeyWithClickEvents: the keys go to the table as a whole
                      <td key={x} class={classes.filter(Boolean).join(" ")} onClick={() => onPick(cellOf(y, x))}>
                        {text}
                      </td>
                    );
                  })}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      </Scroller>
      <p class="table-foot" role="status">
        {isPicked ? (
          <code>{readout(tensor, plane, cell)}</code>
        ) : (
          <span class="caption">Click a value, or use the arrow keys.</span>
        )}
        {isPicked && invitation && <Invitation text={invitation} />}
      </p>
    </>
  );
}
