// What the rest of the page draws into the editor: lit lines and words, and the preview of an edit.

import { StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";
import type { SourceMarks } from "../state/links.ts";
import type { Change } from "./edits.ts";

class Preview extends WidgetType {
  readonly text: string;

  constructor(text: string) {
    super();
    this.text = text;
  }

  override eq({ text }: Preview) {
    return text === this.text;
  }

  toDOM() {
    const lines = document.createElement("div");
    lines.className = "preview";
    lines.append(Object.assign(document.createElement("code"), { textContent: this.text }));
    return lines;
  }
}

const removed = Decoration.mark({ class: "preview-removed" });
const litLine = Decoration.line({ class: "lit-line" });
const litWord = Decoration.mark({ class: "lit-word" });

export function decorations(doc: Text, marks: SourceMarks | null, edit: readonly Change[] | null): DecorationSet {
  const lines = new Set<number>();
  for (const [from, to] of marks?.lines ?? []) {
    if (to > doc.length) continue;
    for (let line = doc.lineAt(from).number; line <= doc.lineAt(to).number; line++) lines.add(line);
  }
  const ranges = [...lines].map((line) => litLine.range(doc.line(line).from));
  for (const [from, to] of marks?.words ?? []) {
    if (from < to && to <= doc.length) ranges.push(litWord.range(from, to));
  }
  for (const { from, to, insert } of edit ?? []) {
    if (to > doc.length) continue;
    if (doc.sliceString(from, to).trim()) ranges.push(removed.range(from, to));
    const text = insert.replace(/^[\s;]+|\s+$/g, "");
    if (!text) continue;
    ranges.push(Decoration.widget({ widget: new Preview(text), block: true, side: 1 }).range(doc.lineAt(to).to));
  }
  return Decoration.set(ranges, true);
}

export const setMarks = StateEffect.define<DecorationSet>();

export const marksField = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marks, transaction) {
    const replaced = transaction.effects.findLast((effect) => effect.is(setMarks));
    return replaced?.value ?? (transaction.docChanged ? Decoration.none : marks);
  },
  provide: (field) => EditorView.decorations.from(field),
});
