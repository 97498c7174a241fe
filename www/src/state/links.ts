// What one part of the page points at in another.

import { signal } from "@preact/signals";
import type { Compiled, NestNode, Sizes, Span } from "../engine/protocol.ts";
import type { Change } from "../source/edits.ts";

export interface SourceMarks {
  /** Their lines are lit. */
  lines: Span[];
  words: Span[];
  note: string | null;
}

/** What the loop, statement or step under the pointer stands for in the source. */
export const sourceMarks = signal<SourceMarks | null>(null);

/** The place in the source that the pointer or the caret is on. */
export const sourcePlace = signal<{ offset: number; word: string } | null>(null);

/** The loop or statement that was pointed at last. It stays, so that its code can be scrolled through. */
export const pointedNode = signal<NestNode | null>(null);

/** The id of the loop around the instruction that is pointed at. */
export const codeLoop = signal<number | null>(null);

/** Set where the search for a schedule is asked for, until Speed has started it. */
export const isTuneWanted = signal(false);

/** The edit that the chosen item of a menu in the nest, or the drop under the pointer, would make. */
export const previewedEdit = signal<readonly Change[] | null>(null);

/** A nest that Trace or Reduction shows in place of the program's own, and where in it they are. */
export interface Visit {
  compiled: Compiled;
  caption: string;
  statement: number | null;
  /** The values of loops, by their ids. */
  values: Map<number, string>;
  /** The buffers that changed places just before the statement. */
  swapped?: string[];
}

export const visit = signal<Visit | null>(null);

/** The step whose nest is shown, or null for the last. */
export const chosenStep = signal<number | null>(null);

/** The element picked in Output or Reduction. */
export const picked = signal<{ tensor: string; cell: number[] } | null>(null);

/** The sizes at which a lesson wants the program traced. */
export const tracedSizes = signal<Sizes | null>(null);

/** The handlers of an element that stands for places in the source. */
export function pointingAt(marks: () => SourceMarks | null) {
  const show = () => {
    sourceMarks.value = marks();
  };
  const hide = () => {
    sourceMarks.value = null;
  };
  return { onPointerEnter: show, onFocus: show, onPointerLeave: hide, onBlur: hide };
}
