// Sorts, set against the sort of typed arrays, and the two kernels of the row `topk`.
import { byRow, list } from "./reference.mjs";

/** @import { Data, Sizes, WorkloadDefinition } from "../types.ts" */

/** @type {(name: string, sizes: Sizes) => WorkloadDefinition} */
const sort = (name, sizes) => ({
  name,
  kind: "sort",
  sizes,
  inputs: { x: { dims: "M" in sizes ? "M N" : "N" } },
  program: "output y = sort(x)",
  tolerance: 0,
  outputs: ({ M = 1, N }) => M * N,
  expected: ({ x }, { N }) => byRow(N, (i) => list(N, (j) => x[i * N + j]).sort((a, b) => a - b)),
});

export const SORTS = [sort("sort", { N: 300000 }), sort("sort-rows", { M: 10000, N: 30 })];

/** @type {(x: Data) => number[]} */
const largestFirst = (x) => list(x.length, (i) => i).sort((a, b) => x[b] - x[a]);

/** @type {(name: string, sizes: Sizes, program: string) => WorkloadDefinition} */
const search = (name, sizes, program) => ({
  name,
  sizes,
  inputs: { x: { dims: "N" } },
  program,
  dtype: "i32",
  outputs: ({ K = 1 }) => K,
  scale: () => 1,
  expected: ({ x }) => {
    const positions = largestFirst(x);
    return (rank) => positions[rank];
  },
});

export const SEARCHES = [
  search("top-10-of-a-row", { N: 500000, K: 10 }, "values, positions = topk(x, K)\noutput y = positions"),
  search("argmax-of-a-row", { N: 500000 }, "output y = argmax(x)"),
];
