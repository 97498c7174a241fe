// Matrix products that differ only in their dtypes, and a product of one row. The rows `narrow` and `scaling` time
// them.
import { byCell, dot } from "./reference.mjs";
import { fromHalf } from "./tensors.mjs";

/** @import { DType, Sizes, WorkloadDefinition } from "../types.ts" */

/** @type {(name: string, sizes: Sizes, xType: DType, wType: DType, expression: string) => WorkloadDefinition} */
const product = (name, sizes, xType, wType, expression) => ({
  name,
  sizes,
  inputs: { x: { dims: "M K", dtype: xType }, w: { dims: "K N", dtype: wType, fixed: true } },
  program: `output y = ${expression}`,
  dtype: xType === "f32" ? "f32" : "i32",
  outputs: ({ M, N }) => M * N,
  operations: ({ M, K, N }) => 2 * M * K * N,
  expected: ({ x, w }, { K, N }) => {
    const weights = wType === "f16" ? new Float32Array(w).map(fromHalf) : w;
    return byCell(N, (i, j) => dot(K, x, i * K, weights, j, N));
  },
});

const SIZES = { M: 256, K: 512, N: 512 };

export const PRODUCTS = [
  product("f32-product", SIZES, "f32", "f32", "x @ w"),
  product("i8-product", SIZES, "i8", "i8", "i32(x) @ i32(w)"),
  product("u8-product", SIZES, "u8", "i8", "i32(x) @ i32(w)"),
  ...[16, 64].flatMap((M) => [
    product(`f32-batch-of-${M}`, { M, K: 1024, N: 1024 }, "f32", "f32", "x @ w"),
    product(`f16-batch-of-${M}`, { M, K: 1024, N: 1024 }, "f32", "f16", "x @ f32(w)"),
  ]),
  product("f32-row", { M: 1, K: 2048, N: 2048 }, "f32", "f32", "x @ w"),
];
