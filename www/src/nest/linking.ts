// How loops and places in the source find each other.

import type { Compiled, LoopNode, Span } from "../engine/protocol.ts";
import { blockOf, wordsIn } from "../source/edits.ts";
import type { SourceMarks } from "../state/links.ts";
import { countText, plural } from "../ui/format.ts";

export const covers = (span: Span | null | undefined, offset: number) =>
  !!span && span[0] <= offset && offset <= span[1];

function describe(loop: LoopNode, indices: string[], reducer: string | null): string {
  const name = `\`${loop.name}\``;
  const whole = indices.length === 0 || indices.includes(loop.name);
  const over = loop.isReduction && reducer ? `that \`${reducer}\` runs over` : `of \`${loop.stage}\``;
  const origin = whole
    ? `${name} is an index ${over}.`
    : `${name} comes from \`${indices.join("` and `")}\`, an index ${over}.`;
  const pace = [
    loop.lanes !== null && `${countText(Math.min(loop.lanes, loop.extent))} at a time in SIMD lanes`,
    loop.unroll !== null && (loop.unroll === "full" ? "written out in full" : `written out ${loop.unroll} at a time`),
    loop.isParallel && "shared among threads",
  ].filter(Boolean);
  return `${origin} It takes ${plural(loop.extent, "value")}, ${pace.join(", ") || "one after another"}.`;
}

/** The words and lines of the source that a loop stands for. */
export function marksOfLoop(source: string, compiled: Compiled, loop: LoopNode): SourceMarks {
  if (loop.isWritten) {
    const passes = `${loop.condition || loop.range ? "up to " : ""}${countText(loop.extent)}`;
    const note = `\`${loop.name}\` counts the passes of a \`for\`: ${passes}, each after the one before.`;
    return { lines: loop.spans, words: loop.spans.flatMap((span) => wordsIn(source, span, [loop.name])), note };
  }
  const stage = compiled.stages.find(({ name }) => name === loop.stage);
  const texts = loop.spans.map(([from, to]) => source.slice(from, to));
  const indices = texts.flatMap((text) => /^(\p{XID_Continue}+)\s*(<.*)?$/u.exec(text)?.[1] ?? []);
  const block = blockOf(source, loop.stage);
  const words = [
    ...(stage?.span ? wordsIn(source, stage.span, indices) : []),
    ...(block ? wordsIn(source, [block.open, block.close], [loop.name]) : []),
  ];
  return {
    // The editor scrolls to the first, which is to be the latest directive and not the definition far above.
    lines: [...words.toReversed(), ...loop.spans],
    words,
    note: describe(loop, indices, stage?.reducer ?? null) + (block ? "" : " The compiler chose it."),
  };
}

/** The loops that a place in the source speaks of: those that its word names, else those that its directive shapes. */
export function loopsAt(source: string, compiled: Compiled, loops: LoopNode[], offset: number): LoopNode[] {
  const written = loops.filter((loop) => loop.isWritten && loop.spans.some((span) => covers(span, offset)));
  const stages = new Set(loops.map((loop) => loop.stage));
  for (const name of stages) {
    const span = compiled.stages.find((stage) => stage.name === name)?.span;
    const block = compiled.blocks.find((found) => found.stage === name);
    if (!covers(span, offset) && !block?.directives.some((directive) => covers(directive.span, offset)))
      stages.delete(name);
  }
  if (stages.size === 0) return written.slice(-1);
  const near = loops.filter((loop) => stages.has(loop.stage));
  const named = near.filter((loop) => marksOfLoop(source, compiled, loop).words.some((span) => covers(span, offset)));
  return named.length > 0 ? named : near.filter((loop) => loop.spans.some((span) => covers(span, offset)));
}
