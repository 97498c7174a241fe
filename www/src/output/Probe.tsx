// Pointing at one element of a plot, by pointer or by keys.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Plane, ShownTensor } from "../engine/tensor.ts";
import { tab } from "../state/view.ts";
import { elementText, exact, typeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { cellAfterKey, positionOf, range } from "../ui/shape.ts";
import type { Look } from "./look.ts";
import { isInView, type Pair, placeUnder, useGestures, type Viewport } from "./viewport.ts";

export interface ViewProps {
  tensor: ShownTensor;
  axes: string[];
  look: Look;
  plane: Plane;
  /** The control that changes the look. */
  lookControl: ComponentChildren;
  /** The picked cell, or the first one if none is. It also says which plane is shown. */
  cell: number[];
  isPicked: boolean;
  /** What the link to Reduction says, if the tensor comes from one. */
  invitation: string | null;
  onPick(cell: number[]): void;
}

/** The value of a cell, or those of its pixel's channels. */
export function valuesText({ data, shape, dtype }: ShownTensor, { channel }: Plane, cell: readonly number[]): string {
  const cells = channel < 0 ? [cell] : range(shape[channel]).map((at) => cell.with(channel, at));
  return cells.map((at) => exact(data[positionOf(at, shape)] ?? 0, dtype)).join(", ");
}

export function readout(tensor: ShownTensor, plane: Plane, cell: readonly number[]): string {
  const isLast = plane.channel === cell.length - 1;
  const subscripts = isLast ? cell.slice(0, -1) : cell.map((at, axis) => (axis === plane.channel ? ":" : at));
  return `${elementText(tensor.name, subscripts)} = ${valuesText(tensor, plane, cell)}`;
}

export function openReduction() {
  tab.value = "Reduction";
  document.getElementById("tab-Reduction")?.focus();
}

export function Invitation({ text }: { text: string }) {
  return (
    <button type="button" class="link invitation" onClick={openReduction}>
      {text} <Icon name="arrow" />
    </button>
  );
}

interface Props extends ViewProps {
  viewport: Viewport;
  /** Between cells and shares of the width and height. */
  cellAt(place: Pair): number[];
  placeOf(cell: readonly number[]): Pair;
  children: ComponentChildren;
}

const ZOOM_KEYS: Record<string, number> = { "+": 2, "=": 2, "-": 1 / 2, "0": 0 };

export function Probe(props: Props) {
  const { tensor, plane, cell, invitation, onPick, viewport, cellAt, placeOf, children } = props;
  const gestures = useGestures(viewport);
  /** The pointer's place, and not its cell, which zooming changes. */
  const [hovered, setHovered] = useState<Pair | null>(null);
  const isPicked = props.isPicked && isInView(placeOf(cell));
  const shown = hovered ? cellAt(hovered) : isPicked ? cell : null;
  const [x, y] = placeOf(shown ?? cell);

  function onKeyDown(event: KeyboardEvent) {
    const next = cellAfterKey(event, cell, tensor.shape, [plane.row, plane.column]);
    setHovered(null);
    if (event.key in ZOOM_KEYS && !event.ctrlKey && !event.metaKey) viewport.zoomBy(ZOOM_KEYS[event.key]);
    if (next) onPick(next);
    if (event.key === "Enter" && invitation) openReduction();
  }

  const positionStyle = ([left, top]: Pair) => ({ left: `${100 * left}%`, top: `${100 * top}%` });
  const isOnPick = isPicked && shown?.join() === cell.join();
  return (
    <div class="probe">
      <div
        class={`surface ${viewport.isZoomed ? "zoomed" : ""}`}
        role="application"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: an application takes keys
        tabIndex={0}
        aria-label={`${tensor.name}, ${typeText(tensor)}. The arrow keys pick an element, and + and - zoom.`}
        {...gestures.handlers}
        onPointerMove={(event) => {
          if (gestures.follow(event)) return setHovered(null);
          // Just around the picked cell the tip holds still, so that the pointer can reach its link.
          const box = event.currentTarget.getBoundingClientRect();
          const [left, top] = placeOf(cell);
          const distance = Math.hypot(
            box.left + left * box.width - event.clientX,
            box.top + top * box.height - event.clientY,
          );
          setHovered(isOnPick && invitation && distance < 28 ? null : placeUnder(event));
        }}
        onPointerLeave={() => setHovered(null)}
        onClick={(event) => {
          setHovered(null);
          if (!gestures.hasDragged()) onPick(cellAt(placeUnder(event)));
        }}
        onKeyDown={onKeyDown}
      >
        {children}
      </div>
      {isPicked && <i class="pin" style={positionStyle(placeOf(cell))} />}
      <div role="status">
        {shown && (
          <div
            class={`readout ${y < 0.25 ? "below" : ""} ${isOnPick ? "held" : ""}`}
            style={{ ...positionStyle([x, y]), "--x": x }}
          >
            <code>{readout(tensor, plane, shown)}</code>
            {isOnPick && invitation && <Invitation text={invitation} />}
          </div>
        )}
      </div>
    </div>
  );
}
