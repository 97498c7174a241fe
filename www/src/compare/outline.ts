// A loop nest as a list of lines, and two such lists aligned, with their differences marked.
//
// Depth is no difference: a `split` adds one loop, and must not mark all that it pushes inwards.

import { diffArrays } from "diff";
import type { LoopNode, NestNode, NestView, Piece } from "../engine/protocol.ts";
import { type Kind, kindsOf } from "../nest/tree.ts";
import { countText, typeText } from "../ui/format.ts";

/** Aligning takes quadratic time, and more lines than these cannot be taken in anyway. */
export const MAX_LINES = 400;

export interface Line {
  depth: number;
  text: string;
  /** A loop's first kind. */
  kind: Kind | null;
  /** The id of a statement or a condition. */
  id: number | null;
  /** Its text in runs, where it differs from the other nest. */
  runs?: { text: string; isMarked: boolean }[];
}

const textOf = (pieces: Piece[]) => pieces.map(({ text }) => text).join("");

function loopText(loop: LoopNode): string {
  const factors = { vector: loop.lanes, unrolled: typeof loop.unroll === "number" ? loop.unroll : null };
  const kinds = kindsOf(loop).map((kind) => {
    const factor = kind === "vector" || kind === "unrolled" ? factors[kind] : null;
    return factor === null ? kind : `${kind}(${factor})`;
  });
  const condition = loop.condition ? ` while ${textOf(loop.condition)}` : "";
  return `${kinds.join(" ")} ${loop.name} ×${countText(loop.extent)}${condition}`;
}

function linesIn(nodes: readonly NestNode[], depth: number): Line[] {
  const line = (text: string, id: number | null = null, kind: Kind | null = null) => ({ depth, text, id, kind });
  return nodes.flatMap((node) => {
    switch (node.type) {
      case "buffer":
        return node.role === "output" ? [] : line(`buffer ${node.name} ${typeText(node)}`);
      case "loop":
        return [line(loopText(node), null, kindsOf(node)[0]), ...linesIn(node.body, depth + 1)];
      case "if":
        return [line(`if ${textOf(node.condition)}`, node.id), ...linesIn(node.body, depth + 1)];
      case "swap":
        return line(`swap ${node.buffers.join(", ")}`, node.id);
      default:
        return line(textOf(node.pieces), node.id);
    }
  });
}

export function outlineOf({ prepare, run }: NestView): Line[] {
  const once: Line[] =
    prepare.length > 0 ? [{ depth: 0, text: "once, before the first run", kind: null, id: null }] : [];
  return [...once, ...linesIn(prepare, 1), ...linesIn(run, 0)];
}

const whollyMarked = (line: Line): Line => ({ ...line, runs: [{ text: line.text, isMarked: true }] });

/** What a line is about: a loop, a buffer, or the tensor that a statement writes, with its `=` or `+=`. */
function subjectOf({ kind, text }: Line): string {
  if (kind) return `loop ${/\S+(?= ×)/.exec(text)}`;
  return text.startsWith("buffer ") ? text.split(" ", 2).join(" ") : `${/^[^\s[]+/.exec(text)}${/ \S?= /.exec(text)}`;
}

/** Marks the words in which two lines with one subject differ. */
function wordsMarked(left: Line, right: Line): Line[] {
  if (left.text === right.text) return [left, right];
  const words = ({ text }: Line) => text.match(/×[\d,]+|[\p{XID_Continue}.]+|./gu) ?? [];
  const changes = diffArrays(words(left), words(right), { maxEditLength: 200 });
  if (!changes) return [left, right].map(whollyMarked);
  const runsWithout = (other: "added" | "removed") =>
    changes
      .filter((change) => !change[other])
      .map(({ value, added, removed }) => ({ text: value.join(""), isMarked: added || removed }));
  return [
    { ...left, runs: runsWithout("added") },
    { ...right, runs: runsWithout("removed") },
  ];
}

/** The two outlines at one length. Where one has more lines of its own than the other, they stand opposite nulls. */
export function aligned(left: Line[], right: Line[]): (Line | null)[][] {
  const queues = [left, right].map((lines) => lines.slice(0, MAX_LINES));
  const sides: (Line | null)[][] = [[], []];
  function level() {
    const length = Math.max(sides[0].length, sides[1].length);
    for (const side of sides) while (side.length < length) side.push(null);
  }
  for (const { count, added, removed } of diffArrays(queues[0].map(subjectOf), queues[1].map(subjectOf))) {
    if (added || removed) {
      sides[Number(added)].push(...queues[Number(added)].splice(0, count).map(whollyMarked));
      continue;
    }
    level();
    const [ours, theirs] = queues.map((queue) => queue.splice(0, count));
    for (const [at, line] of ours.entries()) {
      for (const [side, marked] of wordsMarked(line, theirs[at]).entries()) sides[side].push(marked);
    }
  }
  level();
  return sides;
}
