// What only typing needs: the editing keys, indentation, matching brackets and completion.

import { defaultKeymap } from "virtual:editing-commands";
import { indentOnInput, indentService } from "@codemirror/language";
import { EditorState } from "@codemirror/state";
import { keymap } from "@codemirror/view";
import { matchingBrackets } from "./brackets.ts";
import { completion } from "./completion.ts";
import { scan } from "./language.ts";

const indentation = indentService.of((context, offset) => {
  const { block, brackets } = scan(context.state.sliceDoc(0, offset)).indent;
  return (/^\s*\}/.test(context.textAfterPos(offset)) ? 0 : block) + brackets;
});

export const typing = [
  EditorState.languageData.of(() => [{ commentTokens: { line: "#" }, indentOnInput: /^\s*\}$/ }]),
  indentation,
  indentOnInput(),
  matchingBrackets,
  completion,
  keymap.of(defaultKeymap),
];
