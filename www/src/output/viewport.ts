// Zooming and panning: which rows and columns of a plot are in view.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isEmbedded } from "../state/embedding.ts";
import { layout } from "../state/view.ts";
import { clamp } from "../ui/shape.ts";

/** Zooming ends where a cell is this many design pixels wide. */
const MAX_CELL = 48;
/** A pointer that moves less than this between down and up has clicked. */
const CLICK_PIXELS = 4;

/** Across, then down. */
export type Pair = [x: number, y: number];

export interface Viewport {
  /** The first column and row in view, and how many are. */
  first: Pair;
  counts: Pair;
  canZoomIn: boolean;
  isZoomed: boolean;
  /** What is at `place` stays there. Places and distances are shares of the plot's width and height. */
  zoomBy(factor: number, place?: Pair): void;
  panBy(distance: Pair): void;
  placeOf(cell: Pair): Pair;
  cellAt(place: Pair): Pair;
}

const both = (of: (axis: number) => number): Pair => [of(0), of(1)];

export const isInView = (place: Pair) => place.every((share) => share >= 0 && share <= 1);

/** For a plot of `extents` cells on `lengths` design pixels. It follows the picked cell, and zooms toward it. */
export function useViewport(extents: Pair, lengths: Pair, picked: Pair | null): Viewport {
  const [view, setView] = useState({ zoom: 1, corner: [0, 0] as Pair });
  // The axis whose cells are narrower zooms alone, until they are square.
  const cellLength = Math.min(...both((axis) => Math.max(1, lengths[axis]) / extents[axis]));
  const maxZoom = Math.max(1, MAX_CELL / cellLength);
  const countsAt = (zoom: number) =>
    both((axis) =>
      clamp(Math.round(Math.max(1, lengths[axis]) / (cellLength * Math.min(zoom, maxZoom))), 1, extents[axis]),
    );
  const within = (corner: Pair, zoom: number) =>
    both((axis) => clamp(corner[axis], 0, extents[axis] - countsAt(zoom)[axis]));
  const move = (factor: number, shift: (axis: number, before: number, after: number) => number) =>
    setView((old) => {
      const zoom = clamp(old.zoom * factor, 1, maxZoom);
      const [before, after] = [countsAt(old.zoom), countsAt(zoom)];
      return {
        zoom,
        corner: within(
          both((axis) => old.corner[axis] + shift(axis, before[axis], after[axis])),
          zoom,
        ),
      };
    });

  const counts = countsAt(view.zoom);
  const first = within(
    both((axis) => Math.round(view.corner[axis])),
    view.zoom,
  );
  const placeOf = (cell: Pair) => both((axis) => (cell[axis] - first[axis] + 0.5) / counts[axis]);
  useLayoutEffect(() => {
    if (!picked || isInView(placeOf(picked))) return;
    setView({ ...view, corner: both((axis) => clamp(first[axis], picked[axis] - counts[axis] + 1, picked[axis])) });
  }, [picked?.join()]);

  const focus: Pair = picked && isInView(placeOf(picked)) ? placeOf(picked) : [0.5, 0.5];
  return {
    first,
    counts,
    canZoomIn: view.zoom < maxZoom,
    isZoomed: counts.some((count, axis) => count < extents[axis]),
    zoomBy: (factor, place = focus) => move(factor, (axis, before, after) => place[axis] * (before - after)),
    panBy: (distance) => move(1, (axis, count) => -distance[axis] * count),
    placeOf,
    cellAt: (place) => both((axis) => first[axis] + clamp(Math.floor(place[axis] * counts[axis]), 0, counts[axis] - 1)),
  };
}

export function placeUnder(event: MouseEvent, [x, y]: Pair = [event.clientX, event.clientY]): Pair {
  const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
  return [(x - box.left) / box.width, (y - box.top) / box.height];
}

/** Dragging pans, and the wheel and two fingers zoom. */
export function useGestures({ zoomBy, panBy, isZoomed }: Viewport) {
  const { current: pointers } = useRef(new Map<number, Pair>());
  const travelled = useRef(0);
  const distance = (a: Pair, b: Pair) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  const lift = (event: PointerEvent) => pointers.delete(event.pointerId);
  return {
    hasDragged: () => travelled.current > CLICK_PIXELS,
    /** Says whether the move is part of a gesture. */
    follow(event: PointerEvent): boolean {
      const [from, to]: [Pair | undefined, Pair] = [pointers.get(event.pointerId), [event.clientX, event.clientY]];
      const [, other] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
      if (!from) return false;
      pointers.set(event.pointerId, to);
      if (!other && !isZoomed) return false;
      travelled.current += distance(from, to);
      if (other) zoomBy(distance(to, other) / (distance(from, other) || 1), placeUnder(event, other));
      else panBy(both((axis) => placeUnder(event)[axis] - placeUnder(event, from)[axis]));
      return true;
    },
    handlers: {
      onPointerDown(event: PointerEvent) {
        if (event.button !== 0) return;
        if (pointers.size === 0) travelled.current = 0;
        pointers.set(event.pointerId, [event.clientX, event.clientY]);
        (event.currentTarget as Element).setPointerCapture(event.pointerId);
      },
      onPointerUp: lift,
      onPointerCancel: lift,
      onWheel(event: WheelEvent) {
        // Where the page is one long column, the wheel scrolls it. A touchpad's pinch comes with Ctrl.
        if ((layout.value === "phone" || isEmbedded) && !event.ctrlKey) return;
        event.preventDefault();
        zoomBy(2 ** -clamp(event.deltaY / (event.ctrlKey ? 60 : 200), -1, 1), placeUnder(event));
      },
    },
  };
}
