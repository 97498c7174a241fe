// The page's one editor. It owns the text and the undo history; `source` only mirrors it.

import {
  history,
  historyKeymap,
  isolateHistory,
  redo,
  redoDepth,
  selectAll,
  undo,
  undoDepth,
} from "@codemirror/commands";
import { Compartment } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, tooltips } from "@codemirror/view";
import { effect, signal } from "@preact/signals";
import { previewedEdit, sourceMarks, sourcePlace } from "../state/links.ts";
import { problems, resized, source } from "../state/program.ts";
import { layout } from "../state/view.ts";
import type { Change } from "./edits.ts";
import { highlighting } from "./highlighting.ts";
import { hover } from "./hover.ts";
import { decorations, marksField, setMarks } from "./marks.ts";

function pointAt(view: EditorView, offset: number | null) {
  if (offset === null) {
    sourcePlace.value = null;
  } else if (offset !== sourcePlace.peek()?.offset) {
    const word = view.state.wordAt(offset);
    sourcePlace.value = { offset, word: word ? view.state.sliceDoc(word.from, word.to) : "" };
  }
}

const pointAtCaret = (view: EditorView) => pointAt(view, view.hasFocus ? view.state.selection.main.head : null);

const undoing = new Compartment();
export const canUndo = signal(false);
export const canRedo = signal(false);

const late = new Compartment();

/** The first result does not wait for what only typing needs. Until it is here, keys do what the browser has them do. */
export async function prepareForTyping() {
  // Without a connection the editor does without, until the next focus.
  const { typing } = (await import("./typing.ts").catch(() => null)) ?? {};
  if (typing && late.get(editor.state) !== typing) editor.dispatch({ effects: late.reconfigure(typing) });
}

export const editor = new EditorView({
  doc: source.peek(),
  extensions: [
    lineNumbers(),
    undoing.of(history()),
    highlighting,
    hover,
    late.of([]),
    marksField,
    // On a phone the bar of jumps lies over the top of the page.
    EditorView.scrollMargins.of(() => (layout.peek() === "phone" ? { top: 64 } : null)),
    tooltips({ parent: document.body }),
    // Undo scrolls to what it changed, which on a phone would take the page away from the nest.
    EditorView.scrollHandler.of((view) => layout.peek() === "phone" && !view.hasFocus),
    keymap.of([{ key: "Mod-a", run: selectAll }, ...historyKeymap]),
    EditorView.contentAttributes.of({ "aria-label": "Program", tabindex: "0" }),
    EditorView.updateListener.of((update) => {
      if (update.docChanged) source.value = update.state.doc.toString();
      if (update.selectionSet || update.focusChanged) pointAtCaret(update.view);
      canUndo.value = undoDepth(update.state) > 0;
      canRedo.value = redoDepth(update.state) > 0;
    }),
    // The window takes dropped files. Left to itself, the editor would paste their text.
    EditorView.domEventHandlers({ drop: (event) => event.dataTransfer?.types.includes("Files") }),
    EditorView.domEventObservers({
      focus: () => void prepareForTyping(),
      mousemove: (event, view) => pointAt(view, view.posAtCoords({ x: event.clientX, y: event.clientY })),
      mouseleave: (_event, view) => pointAtCaret(view),
    }),
  ],
});

/** Scrolls the editor, but never the page: on a phone the editor has no scrollbar of its own. */
const scrollTo = (offset: number | undefined, yMargin = 44, y: "nearest" | "start" = "nearest") =>
  offset === undefined || layout.peek() === "phone"
    ? []
    : [EditorView.scrollIntoView(Math.min(offset, editor.state.doc.length), { y, yMargin })];

/** Changes the text as one step of the undo history. */
export function changeSource(changes: readonly Change[]) {
  editor.dispatch({ changes, annotations: isolateHistory.of("full") });
  const last = changes.at(-1);
  editor.dispatch({ effects: scrollTo(last && last.from + last.insert.length) });
}

/** Starts on another program. Undo must not reach back into the one before, or that would be saved over this. */
export function replaceSource(text: string) {
  resized.value = {};
  const changes = { from: 0, to: editor.state.doc.length, insert: text };
  editor.dispatch({ changes, selection: { anchor: 0 }, effects: [undoing.reconfigure([]), ...scrollTo(0)] });
  editor.dispatch({ effects: undoing.reconfigure(history()) });
}

export function goTo(offset: number) {
  editor.focus();
  editor.dispatch({ selection: { anchor: Math.min(offset, editor.state.doc.length) }, scrollIntoView: true });
}

// The box of problems takes its room from the editor, whose last visible line is often the one being typed.
new ResizeObserver(() => {
  if (editor.hasFocus) editor.dispatch({ effects: scrollTo(editor.state.selection.main.head, 4) });
}).observe(editor.scrollDOM);

let hasUnderlined = false;

effect(() => {
  if (problems.value.length === 0 && !hasUnderlined) return;
  hasUnderlined = true;
  // If it cannot be fetched, the problems still stand below the editor.
  import("./underlines.ts").then(
    ({ underline }) => underline(editor, problems.peek()),
    () => {},
  );
});

// An effect may fire inside one of the editor's own updates, where it may not dispatch.
effect(() => {
  const [marks, edit] = [sourceMarks.value, previewedEdit.value];
  queueMicrotask(() => {
    const long = edit?.find(({ insert }) => insert.trim().includes("\n"));
    const shown = long
      ? scrollTo(long.to, 4, "start")
      : scrollTo(edit?.[0]?.from ?? (editor.hasFocus ? undefined : marks?.lines[0]?.[0]));
    editor.dispatch({ effects: [setMarks.of(decorations(editor.state.doc, marks, edit)), ...shown] });
  });
});

// Undo works wherever the focus is, since a loop's menu and the sizes write to the text too.
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.defaultPrevented || (event.target as Element).closest?.("dialog")) return;
  if (!(event.ctrlKey || event.metaKey) || (key !== "z" && key !== "y")) return;
  event.preventDefault();
  (key === "y" || event.shiftKey ? redo : undo)(editor);
});
