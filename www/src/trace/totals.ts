// The counts of a whole trace, which Compare shows and the budgets of challenges limit.

import type { Grid, Trace } from "../engine/protocol.ts";
import { elementCount } from "../ui/shape.ts";
import { cacheReplayer, DEFAULT_CACHE } from "./cache.ts";

const storedBytes = ({ kind, role, bytes, shape, storedShape }: Grid) =>
  kind === "input" || kind === "inlined" || role === "output" || bytes === 0
    ? 0
    : (bytes / elementCount(shape)) * elementCount(storedShape);

/** `bytes` is the memory between the inputs and the outputs. */
export function totalsOf(trace: Trace, cache = DEFAULT_CACHE) {
  const { loads = 0, stores = 0, recomputed = 0 } = trace.events.at(-1)?.counts ?? {};
  const { misses } = cacheReplayer(trace, cache)(trace.events.length - 1);
  return { loads, stores, misses, recomputed, bytes: trace.grids.reduce((sum, grid) => sum + storedBytes(grid), 0) };
}
