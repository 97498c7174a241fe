// What only typing needs: the editing keys, indentation, matching brackets and completion.

import { defaultKeymap } from "virtual:editing-commands";
import { indentOnInput, indentService } from "@codemirror/language";
import { EditorState } from "@codemirror/state";
import { keymap } from "@codemirror/view";
import { matchingBrackets } from "./brackets.ts";
import { completion } from "./completion.ts";
import { scan } from "./language.ts";

const indentation = indentService.of((context, offset) => {
  const { blocks, isInBrackets } = scan(context.state.sliceDoc(0, offset));
  const isClosing = /^\s*\}/.test(context.textAfterPos(offset));
  return 2 * (Math.max(0, blocks.length - Number(isClosing)) + Number(isInBrackets));
});

export const typing = [
  EditorState.languageData.of(() => [{ commentTokens: { line: "#" }, indentOnInput: /^\s*\}$/ }]),
  indentation,
  indentOnInput(),
  matchingBrackets,
  completion,
  keymap.of(defaultKeymap),
];
