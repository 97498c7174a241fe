// The handlers with which loops and stages are dragged to their places.

import { signal } from "@preact/signals";
import type { TargetedDragEvent } from "preact";
import { previewedEdit } from "../state/links.ts";
import type { Version } from "../state/program.ts";
import { type EditTarget, openMenu, remark, withCommands } from "./editing.ts";

/** The keys of the two places that are not loops. No stage can have such a name. */
export const AT_ROOT = "(root)";
export const INLINE = "(inline)";

export const dragged = signal<EditTarget | null>(null);

/** The keys of the places that the compiler has accepted so far. */
export const legalDrops = signal<ReadonlySet<string>>(new Set());

/** The key of the place that the pointer was over last. */
export const hoveredDrop = signal<string | null>(null);

export const targetClass = (key: string) =>
  legalDrops.value.has(key) ? `target ${hoveredDrop.value === key ? "hovered" : ""}` : "";

function endDrag() {
  dragged.value = null;
  hoveredDrop.value = null;
  legalDrops.value = new Set();
  previewedEdit.value = null;
}

export function dragSource(version: Version | null, target: EditTarget) {
  return {
    draggable: version !== null,
    onDragStart(event: TargetedDragEvent<HTMLElement>) {
      if (!version) return;
      event.dataTransfer?.setData("application/x-nestling-stage", target.stage);
      openMenu.value = null;
      remark.value = null;
      dragged.value = target;
      void withCommands(({ findDrops }) => findDrops(version, target));
    },
    onDragEnd: endDrag,
  };
}

/** The innermost place takes the drop even if it is refused, so that it can say why. */
export function dropTarget(version: Version | null, key: string) {
  return {
    onDragOver(event: DragEvent) {
      const target = dragged.peek();
      if (!version || !target) return;
      event.preventDefault();
      event.stopPropagation();
      if (hoveredDrop.peek() === key) return;
      hoveredDrop.value = key;
      void withCommands(({ previewDrop }) => previewDrop(version, target, key));
    },
    onDrop(event: DragEvent) {
      const target = dragged.peek();
      if (!version || !target) return;
      event.preventDefault();
      event.stopPropagation();
      endDrag();
      void withCommands(({ drop }) => drop(version, target, key));
    },
  };
}
