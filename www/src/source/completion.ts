// Completion, and the keys that go to problems.

import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionContext,
  moveCompletionSelection,
} from "@codemirror/autocomplete";
import { lintKeymap } from "@codemirror/lint";
import { type EditorView, keymap } from "@codemirror/view";
import type { Builtin } from "../engine/protocol.ts";
import { loopsIn } from "../nest/tree.ts";
import { builtins, lastGood } from "../state/program.ts";
import { typeText } from "../ui/format.ts";
import { prose } from "./hover.ts";
import { scan, statementWords } from "./language.ts";

const builtinOption = ({ name, signature, help }: Builtin): Completion => ({
  label: name,
  detail: signature.slice(name.length),
  info: help ? () => prose(help) : undefined,
});

function options(before: string): Completion[] {
  const compiled = lastGood.value?.compiled;
  const stages = (compiled?.stages ?? []).map(({ name }) => ({ label: name, detail: "stage" }));
  // A variable is listed once for each value that it takes. The first has its whole shape.
  const named = new Map(compiled?.tensors.toReversed().map((tensor) => [tensor.name, tensor]));
  const tensors = [...named.values()]
    .filter(({ name, role }) => role !== "constant" && !name.includes("."))
    .map((tensor) => ({ label: tensor.name, detail: typeText(tensor), boost: 2 }));
  const sizes = (compiled?.sizes ?? []).map(({ name, value }) => ({ label: name, detail: `= ${value}`, boost: 1 }));
  const isDirective = (builtin: Builtin) => builtin.kind === "directive";

  if (/(^|[\n;])\s*schedule\s+$/.test(before)) return stages;
  const block = /\bschedule\s+([^\s{]+)\s*\{([^}]*)$/.exec(before);
  if (block) {
    if (!/\([^)]*$/.test(block[2] ?? "")) return builtins.value.filter(isDirective).map(builtinOption);
    const loops = loopsIn(compiled ? [...compiled.nest.prepare, ...compiled.nest.run] : []).map((loop) => ({
      label: loop.name,
      detail: `loop of ${loop.stage}`,
      boost: loop.stage === block[1] ? 3 : 0,
    }));
    return [...loops, ...tensors, ...sizes];
  }
  if (/(^|[\n;{])[ \t]*$/.test(before) && !/[([][^)\]]*$/.test(before)) {
    const variables = [...before.matchAll(/\b(?:var|state)[ \t]+(\p{XID_Continue}+)/gu)].map((match) => match[1]);
    return [
      ...statementWords(scan(before).blocks.at(-1)).map((label) => ({ label })),
      ...[...new Set(variables)].map((label) => ({ label, detail: "variable" })),
    ];
  }
  if (/(^|[\n;{])[ \t]*for\s[^\n{<]*<[^\n{]*[\p{XID_Continue})\]][ \t]+$/u.test(before) && !/\bwhile\b.*$/.test(before))
    return [{ label: "while" }];
  return [...tensors, ...sizes, ...builtins.value.filter((builtin) => !isDirective(builtin)).map(builtinOption)];
}

function complete(context: CompletionContext) {
  const word = context.matchBefore(/[\p{XID_Start}_]\p{XID_Continue}*/u);
  // One letter is nearly always an index, for which a list would only be in the way.
  if (context.matchBefore(/#.*/) || (!context.explicit && (word?.text.length ?? 0) < 2)) return null;
  const from = word?.from ?? context.pos;
  const before = context.state.sliceDoc(Math.max(0, from - 4000), from).replace(/#.*/g, "");
  return { from, options: options(before), validFor: /^\p{XID_Continue}{2,}$/u };
}

const acceptChosenOrFirst = (view: EditorView) =>
  acceptCompletion(view) || (moveCompletionSelection(true)(view) && acceptCompletion(view));

export const completion = [
  // Nothing is chosen at first, so Enter starts a new line unless an arrow key has picked a word.
  autocompletion({ override: [complete], icons: false, selectOnOpen: false }),
  keymap.of([{ key: "Tab", run: acceptChosenOrFirst }, ...lintKeymap]),
];
