// The actions that reshape a loop, or choose how it runs.

import type { Compiled, LoopNode } from "../../engine/protocol.ts";
import { type Change, stageMadeBy, type WrittenDirective, writtenBlocks } from "../../source/edits.ts";
import type { Version } from "../../state/program.ts";
import { type EditTarget, keyOf } from "../editing.ts";
import { allOf, loopOrder, loopsIn } from "../tree.ts";
import { Draft, directiveText } from "./draft.ts";
import type { Action, Factor } from "./judge.ts";

export type Factors = Record<Factor, number>;
export type LoopTarget = Required<EditTarget>;

const MAX_FULL_UNROLL = 8;

/** One loop of the schedule may stand in the nest several times: around a reduction's start, or for a remainder. */
export const copiesOf = ({ nest }: Compiled, { stage, loop }: EditTarget) =>
  loopsIn(allOf(nest)).filter((copy) => copy.stage === stage && copy.name === loop);

/** The names of a stage's loops, outermost first. */
export const orderOf = ({ nest }: Compiled, stage: string) => loopOrder(allOf(nest), stage).map(({ name }) => name);

export const cachesOf = ({ blocks }: Compiled, stage?: string) =>
  blocks
    .filter((block) => block.stage === (stage ?? block.stage))
    .flatMap(({ directives }) => directives.filter(({ name }) => name.startsWith("cache_")))
    .flatMap(({ text }) => stageMadeBy(text));

const stepsOf = ({ extent, lanes }: LoopNode) => Math.ceil(extent / (lanes ?? 1));

export function defaultFactors(copies: readonly LoopNode[]): Factors {
  const extent = Math.max(...copies.map((copy) => copy.extent));
  const steps = Math.max(1, ...copies.map(stepsOf));
  return {
    split: extent >= 256 ? 64 : extent >= 32 ? 8 : extent >= 8 ? 4 : 2,
    unroll: steps <= MAX_FULL_UNROLL ? steps : 4,
    // Eight vectors of f32, which leave registers for the operands.
    rows: 4,
    columns: 8,
  };
}

interface Halves {
  whole: string;
  outer: string;
  inner: string;
}

/** Names for the halves of a split loop that clash with nothing that the stage or its caches can see. */
function halvesOf(compiled: Compiled, stage: string, whole: string): Halves {
  const family = [stage, ...cachesOf(compiled, stage)];
  const loops = loopsIn(allOf(compiled.nest)).filter((loop) => family.includes(loop.stage));
  const taken = new Set([...loops, ...compiled.tensors, ...compiled.sizes].map(({ name }) => name));
  for (let count = 1; ; count++) {
    const [outer, inner] = ["o", "i"].map((half) => `${whole}${half}${count === 1 ? "" : count}`);
    if (!taken.has(outer) && !taken.has(inner)) return { whole, outer, inner };
  }
}

/** Makes the other blocks that name a split loop name its halves: stages placed in it, and the copies of caches. */
function followSplit(draft: Draft, compiled: Compiled, stage: string, { whole, outer, inner }: Halves): Draft {
  const caches = cachesOf(compiled, stage);
  function renamed(owner: string, { name, arguments: parts }: WrittenDirective): string[] {
    if (name === "compute_at" || name === "store_at") {
      return parts[0] === stage && parts[1] === whole ? [stage, inner] : parts;
    }
    if (!caches.includes(owner)) return parts;
    const halves = name === "reorder" || name === "layout" ? [outer, inner] : name === "parallel" ? outer : inner;
    return parts.flatMap((part) => (part === whole ? halves : part));
  }
  const changes = writtenBlocks(draft.text).flatMap((block) =>
    block.directives.flatMap((written): Change[] => {
      const parts = renamed(block.stage, written);
      if (parts.join() === written.arguments.join()) return [];
      return [{ from: written.from, to: written.to, insert: directiveText(written.name, parts) }];
    }),
  );
  return draft.change(...changes);
}

/** `split` for one loop, and `tile` for two. */
function splitting({ request, compiled }: Version, stage: string, loops: string[], factors: number[]) {
  const halves = loops.map((loop) => halvesOf(compiled, stage, loop));
  const parts = [...loops, ...halves.map(({ outer }) => outer), ...halves.map(({ inner }) => inner), ...factors];
  const draft = new Draft(request.source).append(stage, directiveText(loops.length > 1 ? "tile" : "split", parts));
  return {
    target: { stage, loop: halves[0].inner },
    drafts: () => [halves.reduce((followed, split) => followSplit(followed, compiled, stage, split), draft)],
  };
}

const MARKS = {
  unroll: {
    icon: "unrolled",
    shortcut: "U",
    labels: ["Unroll by", "Stop unrolling"],
    isOn: (loop: LoopNode) => loop.unroll !== null,
  },
  vectorize: {
    icon: "vector",
    shortcut: "V",
    labels: ["Vectorize", "Stop vectorizing"],
    isOn: (loop: LoopNode) => loop.lanes !== null,
  },
  parallel: {
    icon: "parallel",
    shortcut: "P",
    labels: ["Run in parallel", "Run on one thread"],
    isOn: (loop: LoopNode) => loop.isParallel,
  },
} as const;

export const isMark = (directive: string) => Object.hasOwn(MARKS, directive);

/** The written directives that shaped a loop, or a loop that it was made from. */
export function directivesBehind({ request, compiled }: Version, target: LoopTarget): WrittenDirective[] {
  const spans = copiesOf(compiled, target).flatMap((copy) => copy.spans);
  return writtenBlocks(request.source)
    .flatMap((block) => block.directives)
    .filter(({ from, to }) => spans.some(([start]) => from <= start && start < to));
}

function marking(version: Version, target: LoopTarget, mark: keyof typeof MARKS, factor: number): Action {
  const { icon, shortcut, labels, isOn } = MARKS[mark];
  const draft = new Draft(version.request.source);
  const copies = copiesOf(version.compiled, target);
  if (copies.some(isOn)) {
    // The mark may have been put on a loop that was split since, and more than once. The latest go until it is gone.
    const written = directivesBehind(version, target).filter(({ name }) => name === mark);
    return {
      icon,
      shortcut,
      target,
      label: labels[1],
      drafts: () => written.map((_, count) => draft.remove(written.slice(-1 - count))),
      isAchieved: (compiled) => !copiesOf(compiled, target).some(isOn),
    };
  }
  const hasFactor = mark === "unroll" && copies.some((copy) => factor < stepsOf(copy) || copy.range !== null);
  return {
    icon,
    shortcut,
    target,
    label: labels[0],
    factors: mark === "unroll" ? { unroll: "Unroll by how many" } : {},
    drafts: () => [draft.append(target.stage, directiveText(mark, [target.loop, ...(hasFactor ? [factor] : [])]))],
  };
}

/** Moves a loop to the place of `destination`, another loop of its stage. */
export function moving({ request, compiled }: Version, target: LoopTarget, destination: string): Action {
  const { stage, loop } = target;
  const order = orderOf(compiled, stage);
  const isOutward = order.indexOf(destination) < order.indexOf(loop);
  const next = order.filter((name) => name !== loop).toSpliced(order.indexOf(destination), 0, loop);
  const moved = next.filter((name, at) => name !== order[at]);
  const draft = new Draft(request.source);
  const last = draft.directivesOf(stage).at(-1);
  // A run of moves makes one line, not a pile of them.
  const merged = last?.name === "reorder" && last.arguments.every((name) => order.includes(name)) ? last : null;
  const listed = next.filter((name) => moved.includes(name) || merged?.arguments.includes(name));
  const directive = directiveText("reorder", listed);
  return {
    icon: isOutward ? "up" : "down",
    label: `Move ${isOutward ? "outside" : "inside"} \`${destination}\``,
    shortcut: isOutward ? "Alt+ArrowUp" : "Alt+ArrowDown",
    drop: keyOf({ stage, loop: destination }),
    target,
    drafts: () => [merged ? draft.replace(merged, directive) : draft.append(stage, directive)],
  };
}

export function loopActions(version: Version, target: LoopTarget, factors: Factors): Action[] {
  const { stage, loop } = target;
  const order = orderOf(version.compiled, stage);
  const at = order.indexOf(loop);
  const [outer, inner] = at < 0 ? [] : [order[at - 1], order[at + 1]];
  const split: Action = {
    icon: "split",
    label: "Split by",
    factors: { split: "Split by how many" },
    shortcut: "S",
    ...splitting(version, stage, [loop], [factors.split]),
  };
  const tile = (other: string): Action => ({
    icon: "tile",
    label: `Tile with \`${other}\` by`,
    factors: { rows: `Tile ${loop} by how many`, columns: `Tile ${other} by how many` },
    shortcut: "T",
    ...splitting(version, stage, [loop, other], [factors.rows, factors.columns]),
  });
  return [
    split,
    ...(inner ? [tile(inner)] : []),
    ...(["unroll", "vectorize", "parallel"] as const).map((mark) => marking(version, target, mark, factors.unroll)),
    ...[outer, inner].flatMap((destination) => (destination ? moving(version, target, destination) : [])),
  ];
}
