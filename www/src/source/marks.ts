// What the rest of the page draws into the editor: lit lines and words, and the preview of a directive.

import { StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";
import type { SourceMarks } from "../state/links.ts";
import type { Edit } from "./edits.ts";

class Preview extends WidgetType {
  readonly edit: Edit;

  constructor(edit: Edit) {
    super();
    this.edit = edit;
  }

  override eq({ edit }: Preview) {
    return edit.directive === this.edit.directive && edit.verb === this.edit.verb;
  }

  toDOM() {
    const line = document.createElement("div");
    const code = document.createElement("code");
    line.className = `preview preview-${this.edit.verb}`;
    code.textContent = this.edit.directive;
    line.append(code, `Enter ${this.edit.verb} this line`);
    return line;
  }
}

const litLine = Decoration.line({ class: "lit-line" });
const litWord = Decoration.mark({ class: "lit-word" });

export function decorations(doc: Text, marks: SourceMarks | null, edit: Edit | null): DecorationSet {
  const lines = new Set<number>();
  for (const [from, to] of marks?.lines ?? []) {
    if (to > doc.length) continue;
    for (let line = doc.lineAt(from).number; line <= doc.lineAt(to).number; line++) lines.add(line);
  }
  const ranges = [...lines].map((line) => litLine.range(doc.line(line).from));
  for (const [from, to] of marks?.words ?? []) {
    if (from < to && to <= doc.length) ranges.push(litWord.range(from, to));
  }
  if (edit && edit.at <= doc.length) {
    ranges.push(Decoration.widget({ widget: new Preview(edit), block: true, side: 1 }).range(doc.lineAt(edit.at).to));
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
