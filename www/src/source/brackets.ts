// Highlights the bracket beside the caret and its partner. Without a syntax tree, the editor's own search for the
// partner would count the brackets in comments too.

import { bracketMatching, type MatchResult } from "@codemirror/language";
import type { EditorState } from "@codemirror/state";
import { Decoration } from "@codemirror/view";
import { withoutComments } from "./edits.ts";

const OPENING = "([{";
const CLOSING = ")]}";

const matching = Decoration.mark({ class: "cm-matchingBracket" });
const nonmatching = Decoration.mark({ class: "cm-nonmatchingBracket" });

/** The offset of the bracket that balances the one at `from`, which may be of another kind. Null if there is none. */
function partnerOf(code: string, from: number): number | null {
  const direction = OPENING.includes(code[from]) ? 1 : -1;
  let depth = 0;
  for (let at = from; at >= 0 && at < code.length; at += direction) {
    depth += Number(OPENING.includes(code[at])) - Number(CLOSING.includes(code[at]));
    if (depth === 0) return at;
  }
  return null;
}

function renderMatch({ start: { from } }: MatchResult, state: EditorState) {
  const code = withoutComments(state.doc.toString());
  const isInComment = code[from] === " ";
  if (isInComment) return [];
  const partner = partnerOf(code, from);
  if (partner === null) return [nonmatching.range(from, from + 1)];
  const [open, close] = [Math.min(from, partner), Math.max(from, partner)];
  const mark = OPENING.indexOf(code[open]) === CLOSING.indexOf(code[close]) ? matching : nonmatching;
  return [mark.range(open, open + 1), mark.range(close, close + 1)];
}

export const matchingBrackets = bracketMatching({ renderMatch });
