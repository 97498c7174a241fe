// What can be done to a loop, each as an edit of the source.

import type { LoopNode } from "../engine/protocol.ts";
import { addDirective, type Edit, moveLoop, removeDirective, splitNames } from "../source/edits.ts";
import type { Version } from "../state/program.ts";
import type { IconName } from "../ui/Icon.tsx";
import { allOf, loopOrder, loopsIn } from "./tree.ts";

export interface Factors {
  split: number;
  unroll: number;
}

export interface Action {
  icon: IconName;
  label: string;
  /** The other loop that it names. */
  target?: string;
  factor?: keyof Factors;
  /** As `aria-keyshortcuts` spells it. */
  shortcut: string;
  edit: Edit | null;
  /** The loop that should have the focus afterwards. */
  next: string;
}

const LONGEST_FULL_UNROLL = 8;

export function defaultFactors({ extent, lanes }: LoopNode): Factors {
  const steps = Math.ceil(extent / (lanes ?? 1));
  return {
    split: extent >= 256 ? 64 : extent >= 32 ? 8 : extent >= 8 ? 4 : 2,
    unroll: steps <= LONGEST_FULL_UNROLL ? Math.max(steps, 1) : 4,
  };
}

/** The names of the loops among which this one can move, outermost first. */
export const orderAround = ({ compiled }: Version, loop: LoopNode) =>
  loopOrder(allOf(compiled.nest), loop.stage, loop).map(({ name }) => name);

export const moveEdit = (version: Version, loop: LoopNode, target: string) =>
  moveLoop(version.request.source, version.compiled.blocks, loop.stage, orderAround(version, loop), loop.name, target);

export function actionsFor(version: Version, loop: LoopNode, factors: Factors): Action[] {
  const { blocks, nest, tensors, sizes } = version.compiled;
  const { source } = version.request;
  const { name, stage } = loop;
  const add = (directive: string) => addDirective(source, blocks, stage, directive);
  const remove = (directive: string) => removeDirective(source, blocks, stage, directive, name);

  const neighbours = loopsIn(allOf(nest)).filter((other) => other.stage === stage);
  const [outer, inner] = splitNames(name, new Set([...neighbours, ...tensors, ...sizes].map((named) => named.name)));
  const isFull = factors.unroll >= Math.ceil(loop.extent / (loop.lanes ?? 1)) && loop.range === null;
  const marks: Omit<Action, "next">[] = [
    loop.unroll === null
      ? {
          icon: "unrolled",
          label: "Unroll by",
          factor: "unroll",
          shortcut: "U",
          edit: add(isFull ? `unroll(${name})` : `unroll(${name}, ${factors.unroll})`),
        }
      : { icon: "unrolled", label: "Stop unrolling", shortcut: "U", edit: remove("unroll") },
    loop.lanes === null
      ? { icon: "vector", label: "Vectorize", shortcut: "V", edit: add(`vectorize(${name})`) }
      : { icon: "vector", label: "Stop vectorizing", shortcut: "V", edit: remove("vectorize") },
    loop.isParallel
      ? { icon: "parallel", label: "Run on one thread", shortcut: "P", edit: remove("parallel") }
      : { icon: "parallel", label: "Run in parallel", shortcut: "P", edit: add(`parallel(${name})`) },
  ];

  const order = orderAround(version, loop);
  for (const [by, icon, label, shortcut] of [
    [-1, "up", "Move outside", "Alt+ArrowUp"],
    [1, "down", "Move inside", "Alt+ArrowDown"],
  ] as const) {
    const target = order[order.indexOf(name) + by];
    if (target) marks.push({ icon, label, target, shortcut, edit: moveEdit(version, loop, target) });
  }

  const split = add(`split(${name}, ${outer}, ${inner}, ${factors.split})`);
  return [
    { icon: "split", label: "Split by", factor: "split", shortcut: "S", edit: split, next: inner },
    ...marks.map((action) => ({ ...action, next: name })),
  ];
}

export function actionForKey(actions: readonly Action[], event: KeyboardEvent): Action | undefined {
  if (event.ctrlKey || event.metaKey) return undefined;
  const pressed = event.altKey ? `Alt+${event.key}` : event.key.toUpperCase();
  return actions.find((action) => action.shortcut === pressed);
}
