// The module as text, linked to the loops and the source.

import { useEffect, useMemo, useRef } from "preact/hooks";
import type { LoopNode, Origin } from "../engine/protocol.ts";
import { loopsAt } from "../nest/linking.ts";
import { allOf, kindsOf, loopsIn, statementsIn } from "../nest/tree.ts";
import { codeLoop, pointedNode, sourceMarks, sourcePlace } from "../state/links.ts";
import { current, type Version } from "../state/program.ts";
import { shownVersion } from "../state/steps.ts";
import { plural } from "../ui/format.ts";
import { Listing } from "./Listing.tsx";
import type { Module } from "./module.worker.ts";
import { originsAt, originsOfNode } from "./origins.ts";

const MAX_EXCERPT_LENGTH = 48;
const CONTROL = /^(loop|block|if|else|end|br|br_if|br_table|call|call_indirect|return)$/;

export const isSimd = (word: string) => /^(v128|[if]\d+x\d+)\./.test(word);

function inkOf(word: string): string {
  if (word.startsWith("(") || CONTROL.test(word)) return "code-keyword";
  if (word.includes(".load")) return "read";
  if (word.includes(".store")) return "written";
  if (isSimd(word)) return "code-vector";
  return word.startsWith("local.") ? "muted" : "";
}

/** What is pointed at elsewhere on the page, in words, and its code. */
function pointedAt({ origins }: Module, { request, compiled }: Version): [what: string, found: Origin[]] | null {
  const [nest, place] = [allOf(compiled.nest), sourcePlace.value];
  // What was pointed at last may belong to the nest of another step.
  const pointed = [...loopsIn(nest), ...statementsIn(nest)].find((node) => node === pointedNode.value);
  const nodes = pointed ? [pointed] : loopsAt(request.source, compiled, loopsIn(nest), place?.offset ?? -1);
  const [node] = nodes;
  if (node) {
    const what = node.type === "loop" ? `the loop ${node.name}` : "this statement";
    return [what, nodes.flatMap((nestNode) => originsOfNode(origins, nestNode))];
  }
  const found = place ? originsAt(origins, place.offset) : [];
  return found.length > 0 ? ["this place in the source", found] : null;
}

/**
 * Where marked code is best read from: its first loop, or else its deepest line, since addresses are set up far ahead.
 */
function startOf(marked: readonly number[], lines: readonly string[]): number | undefined {
  const depth = (line: number) => lines[line].search(/\S/);
  const deepest = marked.reduce((maxDepth, line) => Math.max(maxDepth, depth(line)), 0);
  return marked.find((line) => /^\s*loop\b/.test(lines[line])) ?? marked.find((line) => depth(line) === deepest);
}

function explanation(what: string | undefined, count: number): string {
  if (!what)
    return "Point at a loop or at the source to see its instructions, or at an instruction to see where it comes from.";
  if (count > 0) return `${plural(count, "instruction")} for ${what}.`;
  return `There is no instruction for ${what}: its values stay in registers, or are part of other instructions.`;
}

export function ModuleView({ module, version }: { module: Module; version: Version }) {
  const { lines, offsets, origins, originOf } = module;
  const isCurrent = current.value !== null && shownVersion.value === version;
  const loops = useMemo(() => new Map(loopsIn(allOf(version.compiled.nest)).map((loop) => [loop.id, loop])), [version]);
  const loopAt = (line: number): LoopNode | undefined => loops.get(origins[originOf[line]]?.within ?? -1);

  const { what, marked } = useMemo(() => {
    const [what, found] = (isCurrent && pointedAt(module, version)) || [];
    const wanted = new Set(found);
    return { what, marked: [...lines.keys()].filter((line) => wanted.has(origins[originOf[line]])) };
  }, [module, isCurrent, pointedNode.value, sourcePlace.value]);

  // Before anything is pointed at, the arithmetic is more to the point than the module's head.
  const arithmeticLoop = useMemo(() => {
    const isArithmetic = (line: number) => /^\s*\w+x\d+\.(relaxed_madd|add|mul|p?max|p?min)/.test(lines[line]);
    const line = [...lines.keys()].find((line) => originOf[line] >= 0 && isArithmetic(line));
    const start = lines.findLastIndex((text, at) => at <= (line ?? -1) && /^\s*loop\b/.test(text));
    return start < 0 ? undefined : start;
  }, [module]);

  // The view stays where it is when the pointer moves off.
  const sought = useRef<number | undefined>(undefined);
  sought.current = startOf(marked, lines) ?? sought.current;

  function point(line: number | null) {
    const origin = line === null || !isCurrent ? undefined : origins[originOf[line]];
    const spans = origin?.span ? [origin.span] : [];
    codeLoop.value = origin?.within ?? null;
    sourceMarks.value = origin ? { lines: spans, words: spans, note: null } : null;
  }
  useEffect(() => () => point(null), []);

  function excerptAt(line: number): string {
    const [from = 0, to = 0] = origins[originOf[line]]?.span ?? [];
    const text = version.request.source.slice(from, Math.min(to, from + 4 * MAX_EXCERPT_LENGTH)).replace(/\s+/g, " ");
    // An operator alone does not say where it stands.
    if (/^[^\p{L}\d]+$/u.test(text))
      return `${text} on line ${version.request.source.slice(0, from).split("\n").length}`;
    return text.length > MAX_EXCERPT_LENGTH ? `${text.slice(0, MAX_EXCERPT_LENGTH)}…` : text;
  }

  const movesLocal = (line: number) => /^\s*local\./.test(lines[line] ?? "");

  function row(line: number) {
    const [, indent, word, rest, comment] = /^(\s*)(\S*)(.*?)(;; .*)?$/.exec(lines[line]) ?? [];
    const [loop, excerpt] = [loopAt(line), excerptAt(line)];
    // An expression stands beside the instruction that works it out, and not beside those that fetch its operands.
    let before = line - 1;
    while (movesLocal(before)) before--;
    return (
      <>
        <span class="gutter">{offsets[line] < 0 ? "" : offsets[line].toString(16).padStart(4, "0")} </span>
        <span class={`owner kind-${loop ? kindsOf(loop)[0] : "none"}`}>
          {loop && loop !== loopAt(line - 1) && `${loop.name} `}
        </span>
        <code>
          {indent}
          <span class={inkOf(word)}>{word}</span>
          {rest}
          <span class="muted">{comment}</span>
        </code>
        <span class="excerpt">{!movesLocal(line) && excerpt !== excerptAt(before) && excerpt}</span>
      </>
    );
  }

  return (
    <>
      <p class="caption explains" role="status">
        {explanation(what, marked.length)}
      </p>
      <Listing
        label="The module as text"
        count={lines.length}
        marked={marked}
        sought={sought.current ?? arithmeticLoop}
        row={row}
        onPoint={point}
      />
    </>
  );
}
