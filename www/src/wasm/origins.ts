// How instructions, loops and places in the source find each other.

import type { NestNode, Origin } from "../engine/protocol.ts";
import { covers } from "../nest/linking.ts";
import { loopsIn, statementsIn } from "../nest/tree.ts";

/** The code of a statement, or that of a loop: its own control, and its statements wherever they were moved. */
export function originsOfNode(origins: readonly Origin[], node: NestNode): Origin[] {
  const idsOf = (nodes: { id: number }[]) => new Set<number | null>(nodes.map(({ id }) => id));
  const [loops, statements] = [idsOf(loopsIn([node])), idsOf(statementsIn([node]))];
  return origins.filter(({ within, statement }) => loops.has(within) || statements.has(statement));
}

/** The code of the smallest expression at a place in the source. */
export function originsAt(origins: readonly Origin[], offset: number): Origin[] {
  const width = ({ span }: Origin) => (span ? span[1] - span[0] : Infinity);
  const found = origins.filter(({ span }) => covers(span, offset));
  const minWidth = found.reduce((minWidth, origin) => Math.min(minWidth, width(origin)), Infinity);
  return found.filter((origin) => width(origin) === minWidth);
}
