// What a lesson compares two programs by: their loops, whatever those are called and however they were asked for.

import type { Analysis, LoopNode, NestNode } from "../engine/protocol.ts";

const WORD = /[\p{XID_Continue}.]+/gu;

const REFUSALS = ["schedule", "type"];

/** Unrolling by a loop's whole extent writes all of it out too. */
function kindOf({ isReduction, isParallel, lanes, unroll, extent }: LoopNode): string {
  const isWhole = unroll === "full" || (unroll !== null && unroll >= extent);
  return [isReduction, isParallel, lanes, isWhole ? "full" : unroll].join();
}

/**
 * Equal for programs whose buffers and statements stand in the same kinds of loops, with the same subscripts.
 * Only a statement's first copy counts, since the others are the tails of loops that were cut.
 * A refused schedule or dtype is known by its refusal, and any other fault gives null.
 */
export function outlineOf({ compiled, problems }: Analysis): string | null {
  if (!compiled)
    return problems.find(({ severity, kind }) => severity === "error" && REFUSALS.includes(kind))?.message ?? null;
  const lines = new Map<string, string>();
  const buffers: string[] = [];

  function add(node: NestNode, loops: LoopNode[]) {
    const anonymous = (word: string) => {
      const depth = loops.findLastIndex(({ variable }) => variable === word);
      return depth >= 0 ? `loop ${depth}` : buffers.includes(word) ? `buffer ${buffers.indexOf(word)}` : word;
    };
    const note = (key: string, text: string) => {
      if (!lines.has(key)) lines.set(key, `${loops.map(kindOf).join(" ")}: ${text.replace(WORD, anonymous)}`);
    };
    if (node.type === "buffer") {
      if (!buffers.includes(node.name)) buffers.push(node.name);
      note(node.name, `${node.name} ${node.shape.join(" ")}`);
    } else if (node.type === "statement") {
      note(`${node.purpose} ${node.pieces[0].text}`, node.pieces.map(({ text }) => text).join(""));
    } else if (node.type !== "swap") {
      for (const inner of node.body) add(inner, node.type === "loop" ? [...loops, node] : loops);
    }
  }

  for (const node of compiled.nest.run) add(node, []);
  return [...lines.values()].join("\n");
}
