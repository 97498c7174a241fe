// Pointing at one element of a plot, by pointer or by keys.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { isPicture, type Shown } from "../engine/tensor.ts";
import { tab } from "../state/view.ts";
import { elementText, exact, typeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { cellAfterKey, positionOf, range } from "../ui/shape.ts";
import { planeAxes } from "./paint.ts";

export interface ViewProps {
  tensor: Shown;
  axes: string[];
  /** The picked cell, or the first one if none is. It also says which plane is shown. */
  cell: number[];
  isPicked: boolean;
  /** What the link to Reduction says, if the tensor comes from one. */
  invitation: string | null;
  onPick(cell: number[]): void;
}

export function readout(tensor: Shown, cell: readonly number[]): string {
  const valueAt = (at: readonly number[]) => exact(tensor.data[positionOf(at, tensor.shape)] ?? 0, tensor.dtype);
  if (!isPicture(tensor)) return `${elementText(tensor.name, cell)} = ${valueAt(cell)}`;
  const pixel = cell.slice(0, 2);
  const channels = range(tensor.shape[2] ?? 0).map((channel) => valueAt([...pixel, channel]));
  return `${elementText(tensor.name, pixel)} = ${channels.join(", ")}`;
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
  /** Between cells and shares of the width and height. */
  cellAt(x: number, y: number): number[];
  placeOf(cell: readonly number[]): [x: number, y: number];
  children: ComponentChildren;
}

export function Probe({ tensor, cell, isPicked, invitation, onPick, cellAt, placeOf, children }: Props) {
  const [hovered, setHovered] = useState<number[] | null>(null);
  const shown = hovered ?? (isPicked ? cell : null);
  const [x, y] = placeOf(shown ?? cell);

  function under(event: MouseEvent) {
    const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
    return cellAt((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  }

  function onKeyDown(event: KeyboardEvent) {
    const next = cellAfterKey(event, cell, tensor.shape, planeAxes(tensor));
    setHovered(null);
    if (next) onPick(next);
    if (event.key === "Enter" && invitation) openReduction();
  }

  const spot = ([left, top]: [number, number]) => ({ left: `${100 * left}%`, top: `${100 * top}%` });
  const isOnPick = isPicked && shown?.join() === cell.join();
  return (
    <div class="probe">
      <div
        class="surface"
        role="application"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: an application takes keys
        tabIndex={0}
        aria-label={`${tensor.name}, ${typeText(tensor)}. The arrow keys pick an element.`}
        onPointerMove={(event) => {
          // Just around the picked cell the tip holds still, so that the pointer can reach its link.
          const box = event.currentTarget.getBoundingClientRect();
          const [left, top] = placeOf(cell);
          const distance = Math.hypot(
            box.left + left * box.width - event.clientX,
            box.top + top * box.height - event.clientY,
          );
          setHovered(isOnPick && invitation && distance < 28 ? null : under(event));
        }}
        onPointerLeave={() => setHovered(null)}
        onClick={(event) => {
          setHovered(null);
          onPick(under(event));
        }}
        onKeyDown={onKeyDown}
      >
        {children}
      </div>
      {isPicked && <i class="pin" style={spot(placeOf(cell))} />}
      <div role="status">
        {shown && (
          <div
            class={`readout ${y < 0.25 ? "below" : ""} ${isOnPick ? "held" : ""}`}
            style={{ ...spot([x, y]), "--x": x }}
          >
            <code>{readout(tensor, shown)}</code>
            {isOnPick && invitation && <Invitation text={invitation} />}
          </div>
        )}
      </div>
    </div>
  );
}
