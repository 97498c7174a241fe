// Nestling against itself. Each key is a row of the benchmark, and each pair names a workload and the one by whose
// time its own is divided.

import { GRADIENT_PAIRS } from "./gradients.mjs";
import { OPEN_TWINS } from "./open.mjs";

/** @type {Record<string, string[][]>} */
export const PAIRS = {
  topk: [["top-10-of-a-row", "argmax-of-a-row"]],
  open: OPEN_TWINS.map((twins) => twins.map(({ name }) => name)),
  narrow: [
    ["i8-product", "f32-product"],
    ["u8-product", "f32-product"],
    ["f16-batch-of-16", "f32-batch-of-16"],
    ["f16-batch-of-64", "f32-batch-of-64"],
  ],
  stacked: [3, 12].map((count) => [`${count}-layers-in-a-for`, `${count}-layers-written-out`]),
  state: [["row-of-4096", "row-of-2"]],
  gradients: GRADIENT_PAIRS,
};
