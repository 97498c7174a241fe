// Completion and hover.

import { autocompletion, type Completion, type CompletionContext } from "@codemirror/autocomplete";
import { hoverTooltip } from "@codemirror/view";
import { h, render } from "preact";
import type { Builtin, Note } from "../engine/protocol.ts";
import { loopsIn } from "../nest/tree.ts";
import { builtins, current, lastGood, source } from "../state/program.ts";
import { typeText } from "../ui/format.ts";
import { Prose } from "../ui/Prose.tsx";
import { BLOCK_WORDS, STATEMENT_WORDS } from "./language.ts";

function prose(text: string): HTMLElement {
  const element = document.createElement("div");
  element.className = "editor-note";
  render(h(Prose, { text }), element);
  return element;
}

const builtinOption = ({ name, signature, help }: Builtin): Completion => ({
  label: name,
  detail: signature.slice(name.length),
  info: help ? () => prose(help) : undefined,
});

function options(before: string): Completion[] {
  const compiled = lastGood.value?.compiled;
  const stages = (compiled?.stages ?? []).map(({ name }) => ({ label: name, detail: "stage" }));
  const tensors = (compiled?.tensors ?? [])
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
    return (/\{[^}]*$/.test(before) ? BLOCK_WORDS : STATEMENT_WORDS).map((label) => ({ label }));
  }
  return [...tensors, ...sizes, ...builtins.value.filter((builtin) => !isDirective(builtin)).map(builtinOption)];
}

function complete(context: CompletionContext) {
  const word = context.matchBefore(/[\p{XID_Start}_]\p{XID_Continue}*/u);
  // One letter is nearly always an index, and a list would only take the next Enter.
  if (context.matchBefore(/#.*/) || (!context.explicit && (word?.text.length ?? 0) < 2)) return null;
  const from = word?.from ?? context.pos;
  const before = context.state.sliceDoc(Math.max(0, from - 4000), from).replace(/#.*/g, "");
  return { from, options: options(before), validFor: /^\p{XID_Continue}{2,}$/u };
}

/** The help for the function or directive that is called at an offset. */
function builtinAt(offset: number): Note | null {
  const text = source.value;
  const start = offset - (/\w*$/.exec(text.slice(Math.max(0, offset - 40), offset))?.[0].length ?? 0);
  const name = /^\w+(?=(\[[^\]]*\])?\()/.exec(text.slice(start, start + 200))?.[0];
  const builtin = builtins.value.find((found) => found.name === name);
  if (!builtin || new RegExp(`\\b(def|reducer)\\s+${name}\\b`).test(text)) return null;
  const shown = builtin.kind === "reduction" ? `${name}[k](…)` : builtin.signature;
  return { span: [start, start + builtin.name.length], text: `\`${shown}\` ${builtin.help}` };
}

/** The narrowest note at an offset of the present text. */
export function noteAt(offset: number): Note | null {
  const width = ({ span }: Note) => span[1] - span[0];
  const found = current.value?.compiled.notes.filter(({ span }) => span[0] <= offset && offset <= span[1]);
  return found?.sort((a, b) => width(a) - width(b))[0] ?? builtinAt(offset);
}

export const assistance = [
  autocompletion({ override: [complete], icons: false }),
  hoverTooltip(
    (_view, offset) => {
      const note = noteAt(offset);
      return note && { pos: note.span[0], end: note.span[1], above: true, create: () => ({ dom: prose(note.text) }) };
    },
    { hideOnChange: true },
  ),
];
