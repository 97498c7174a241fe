// Questions about a loop nest.

import type { BufferNode, Compiled, LoopNode, NestNode, NestView, StatementNode } from "../engine/protocol.ts";

export type Kind = "for" | "serial" | "reduction" | "unrolled" | "vector" | "parallel";

/** A loop's kinds, the one that colours it first. */
export function kindsOf(loop: LoopNode): [Kind, ...Kind[]] {
  if (loop.isWritten) return ["for"];
  const kinds: Kind[] = [];
  if (loop.isParallel) kinds.push("parallel");
  if (loop.lanes !== null) kinds.push("vector");
  if (loop.unroll !== null) kinds.push("unrolled");
  if (loop.isReduction) kinds.push("reduction");
  const [first = "serial", ...rest] = kinds;
  return [first, ...rest];
}

/** A loop's trip count as a formula, such as `W`, if it depends on open sizes and on nothing else. */
export function namedExtent({ range }: LoopNode, { sizes }: Compiled): string | null {
  const end = range?.startsWith("0..") ? range.slice(3) : "";
  const names = end.match(/[\p{XID_Start}_]\p{XID_Continue}*(?![\p{XID_Continue}(])/gu);
  return names?.every((name) => sizes.some((size) => size.name === name)) ? end : null;
}

export const allOf = (nest: NestView) => [...nest.prepare, ...nest.run];

export function nodesIn(nodes: readonly NestNode[], found: NestNode[] = []): NestNode[] {
  for (const node of nodes) {
    found.push(node);
    if ("body" in node) nodesIn(node.body, found);
  }
  return found;
}

export const loopsIn = (nodes: readonly NestNode[]) => nodesIn(nodes).filter((node) => node.type === "loop");

export const statementsIn = (nodes: readonly NestNode[]) => nodesIn(nodes).filter((node) => node.type === "statement");

export const isWork = ({ purpose }: StatementNode) => purpose === "step" || purpose === "compute";

/** The loops of a stage around its main statement, outermost first. */
export function loopOrder(nodes: readonly NestNode[], stage: string): LoopNode[] {
  let best: LoopNode[] = [];
  let isBestMain = false;
  function visit(node: NestNode, path: LoopNode[]) {
    if (node.type === "statement") {
      // A statement that does the stage's work beats any other. Among equals, the deepest wins.
      const isMain = isWork(node) && node.stage === stage;
      if (isMain === isBestMain ? path.length > best.length : isMain) [best, isBestMain] = [path, isMain];
    }
    const inner = node.type === "loop" && node.stage === stage ? [...path, node] : path;
    if ("body" in node) for (const child of node.body) visit(child, inner);
  }
  for (const node of nodes) visit(node, []);
  // A parallel reduction has a loop over its blocks and one within each, under one name.
  return best.filter((loop, at) => best.findIndex(({ name }) => name === loop.name) === at);
}

/** The names of a stage's loops that differ from those before a step, in place, kind or extent. */
export function changedLoops(before: readonly LoopNode[], after: readonly LoopNode[]): Set<string> {
  const alsoIn = (loops: readonly LoopNode[], others: readonly LoopNode[]) =>
    loops.filter((loop) => others.some((other) => other.name === loop.name));
  const [was, is] = [alsoIn(before, after), alsoIn(after, before)];
  const look = (loop?: LoopNode) => loop && [loop.name, loop.extent, loop.lanes, loop.unroll, loop.isParallel].join();
  return new Set(after.filter((loop) => look(was[is.indexOf(loop)]) !== look(loop)).map((loop) => loop.name));
}

/** The compiler's own record of whether a state has its first value. The page says that in words instead. */
export function stateBookkeeping({ tensors }: Compiled): Set<string> {
  const states = tensors.flatMap(({ name, role }) =>
    role === "state" ? (/^(.*)\.started$/.exec(name)?.[1] ?? []) : [],
  );
  return new Set(states.flatMap((name) => [`${name}.started`, `${name}.started.set`, `${name}.count`]));
}

type Row =
  Exclude<NestNode, BufferNode> | { type: "buffers"; buffers: BufferNode[] } | { type: "collapsed"; loops: LoopNode[] };

/**
 * A list of nodes as it is drawn. Neighbouring buffers share a row. Loops that only initialize or move data are
 * collapsed, with all the rounds of one merge in a single row. So is a tail that repeats a whole nest of loops.
 */
export function rowsOf(nodes: readonly NestNode[], mayCollapse: boolean): Row[] {
  const merges = (loop: LoopNode) => statementsIn([loop]).every(({ purpose }) => purpose === "merge");
  const collapses = mayCollapse && statementsIn(nodes).some(isWork);
  const seen = new Set<string>();
  const rows: Row[] = [];
  for (const node of nodes) {
    const last = rows.at(-1);
    if (node.type === "buffer") {
      if (last?.type === "buffers") last.buffers.push(node);
      else rows.push({ type: "buffers", buffers: [node] });
      continue;
    }
    if (node.type !== "loop" || node.isWritten || !collapses) {
      rows.push(node);
      continue;
    }
    const key = `${node.stage} ${node.name}`;
    if (statementsIn([node]).some(isWork) && !(seen.has(key) && loopsIn(node.body).length > 0)) {
      seen.add(key);
      rows.push(node);
    } else if (
      last?.type === "collapsed" &&
      last.loops[0].variable === node.variable &&
      [last.loops[0], node].every(merges)
    ) {
      last.loops.push(node);
    } else {
      rows.push({ type: "collapsed", loops: [node] });
    }
  }
  return rows;
}
