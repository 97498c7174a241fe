// Colours the part of the source that is in view.

import { Prec } from "@codemirror/state";
import { Decoration, type EditorView, ViewPlugin } from "@codemirror/view";
import { scan } from "./language.ts";

function coloursIn({ state, viewport }: EditorView) {
  const shown = scan(state.sliceDoc(0, viewport.to)).coloured.filter(({ to }) => to > viewport.from);
  return Decoration.set(shown.map(({ from, to, className }) => Decoration.mark({ class: className }).range(from, to)));
}

const plugin = ViewPlugin.define(
  (view) => ({
    colours: coloursIn(view),
    update({ docChanged, viewportChanged }) {
      if (docChanged || viewportChanged) this.colours = coloursIn(view);
    },
  }),
  { decorations: ({ colours }) => colours },
);

/** Colours go inside the other marks, which they would otherwise cut to pieces. */
export const highlighting = Prec.high(plugin);
