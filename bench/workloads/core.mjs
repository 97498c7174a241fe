// The 22 workloads that every peer runs.
import { byCell, byRow, dot, EPSILON, gelu, layerNorm, list, softmax, sum } from "./reference.mjs";

/** @import { Data, Sizes, WorkloadDefinition } from "../types.ts" */

/** @type {(name: string, sizes: Sizes) => WorkloadDefinition} */
export const matmul = (name, sizes) => ({
  name,
  kind: "matmul",
  sizes,
  inputs: { a: { dims: "M K" }, b: { dims: "K N" } },
  program: "output y = a @ b",
  outputs: ({ M, N }) => M * N,
  operations: ({ M, K, N }) => 2 * M * K * N,
  expected: ({ a, b }, { K, N }) => byCell(N, (i, j) => dot(K, a, i * K, b, j, N)),
});

/** @type {WorkloadDefinition[]} */
export const CORE = [
  matmul("matmul-s", { M: 128, K: 128, N: 128 }),
  matmul("matmul-m", { M: 512, K: 512, N: 512 }),
  matmul("matmul-l", { M: 1024, K: 1024, N: 1024 }),
  matmul("matmul-odd", { M: 257, K: 511, N: 383 }),
  {
    name: "linear",
    sizes: { M: 128, K: 384, N: 1536 },
    inputs: { x: { dims: "M K" }, w: { dims: "N K", fixed: true }, b: { dims: "N", fixed: true } },
    program: "output y = relu(x @ w.T + b)",
    outputs: ({ M, N }) => M * N,
    operations: ({ M, K, N }) => 2 * M * K * N,
    expected: ({ x, w, b }, { K, N }) => byCell(N, (i, j) => Math.max(0, dot(K, x, i * K, w, j * K) + b[j])),
  },
  {
    name: "matvec",
    sizes: { M: 2048, K: 2048 },
    inputs: { a: { dims: "M K" }, x: { dims: "K" } },
    program: "output y = a @ x",
    outputs: ({ M }) => M,
    operations: ({ M, K }) => 2 * M * K,
    expected:
      ({ a, x }, { K }) =>
      (i) =>
        dot(K, a, i * K, x, 0),
  },
  {
    name: "bmm",
    sizes: { B: 12, M: 128, K: 64, N: 128 },
    inputs: { a: { dims: "B M K" }, b: { dims: "B K N" } },
    program: "output y = a @ b",
    outputs: ({ B, M, N }) => B * M * N,
    operations: ({ B, M, K, N }) => 2 * B * M * K * N,
    expected: ({ a, b }, { M, K, N }) => byCell(N, (i, j) => dot(K, a, i * K, b, Math.floor(i / M) * K * N + j, N)),
  },
  {
    name: "attention",
    sizes: { H: 12, T: 256, D: 64 },
    inputs: { q: { dims: "H T D", range: [-3, 3] }, k: { dims: "H T D" }, v: { dims: "H T D" } },
    program: "output y = softmax(q @ transpose(k, 1, 2) / sqrt(D)) @ v",
    outputs: ({ H, T, D }) => H * T * D,
    operations: ({ H, T, D }) => 4 * H * T * T * D,
    expected: ({ q, k, v }, { T, D }) =>
      byRow(D, (i) => {
        const head = Math.floor(i / T) * T * D;
        const weights = softmax(list(T, (j) => dot(D, q, i * D, k, head + j * D) / Math.sqrt(D)));
        return list(D, (d) => dot(T, weights, 0, v, head + d, D));
      }),
  },
  {
    name: "conv",
    sizes: { H: 56, W: 56, C: 64, F: 64 },
    inputs: { x: { dims: "H W C" }, w: { dims: "3 3 C F", fixed: true } },
    program: `def padded(i, j, c) = x[i, j, c] if 0 <= i < H and 0 <= j < W else 0
output y[i < H, j < W, f] = sum[r, s, c < C](padded(i + r - 1, j + s - 1, c) * w[r, s, c, f])`,
    outputs: ({ H, W, F }) => H * W * F,
    operations: ({ H, W, C, F }) => 18 * H * W * C * F,
    expected: ({ x, w }, { H, W, C, F }) =>
      byCell(F, (pixel, f) =>
        sum(9, (tap) => {
          const [i, j] = [Math.floor(pixel / W) + Math.floor(tap / 3) - 1, (pixel % W) + (tap % 3) - 1];
          return i >= 0 && i < H && j >= 0 && j < W ? dot(C, x, (i * W + j) * C, w, tap * C * F + f, F) : 0;
        }),
      ),
  },
  {
    name: "blur",
    sizes: { H: 1080, W: 1920 },
    inputs: { x: { dims: "H W" } },
    program: `across[i, j < W - 2] = x[i, j] + x[i, j + 1] + x[i, j + 2]
output y[i < H - 2, j] = (across[i, j] + across[i + 1, j] + across[i + 2, j]) * (1 / 9)`,
    outputs: ({ H, W }) => (H - 2) * (W - 2),
    expected: ({ x }, { W }) => byCell(W - 2, (i, j) => sum(3, (r) => sum(3, (s) => x[(i + r) * W + j + s])) / 9),
  },
  {
    name: "softmax",
    sizes: { M: 1024, N: 1024 },
    inputs: { x: { dims: "M N", range: [-4, 4] } },
    program: "output y = softmax(x)",
    outputs: ({ M, N }) => M * N,
    expected: ({ x }, { N }) => byRow(N, (i) => softmax(x.subarray(i * N, (i + 1) * N))),
  },
  {
    name: "layernorm",
    sizes: { M: 1024, N: 768 },
    inputs: {
      x: { dims: "M N", range: [-1, 3] },
      scale: { dims: "N", fixed: true },
      shift: { dims: "N", fixed: true },
    },
    program: `centred = x - mean(x, axis=1, keepdims=true)
output y = centred * rsqrt(mean(square(centred), axis=1, keepdims=true) + ${EPSILON}) * scale + shift`,
    outputs: ({ M, N }) => M * N,
    expected: ({ x, scale, shift }, { N }) => byRow(N, (i) => layerNorm(x.subarray(i * N, (i + 1) * N), scale, shift)),
  },
  {
    name: "gelu",
    sizes: { N: 2 ** 20 },
    inputs: { x: { dims: "N", range: [-4, 4] } },
    program: "output y = gelu(x)",
    outputs: ({ N }) => N,
    expected:
      ({ x }) =>
      (i) =>
        gelu(x[i]),
  },
  {
    name: "chain",
    sizes: { M: 1024, N: 1024 },
    inputs: { a: { dims: "M N" }, b: { dims: "N" }, c: { dims: "M 1" }, d: { dims: "M N" } },
    program: "output y = tanh(a * b + c) * d",
    outputs: ({ M, N }) => M * N,
    expected: ({ a, b, c, d }, { N }) => byCell(N, (i, j) => Math.tanh(a[i * N + j] * b[j] + c[i]) * d[i * N + j]),
  },
  {
    name: "sum-all",
    sizes: { N: 2 ** 22 },
    inputs: { x: { dims: "N" } },
    program: "output y = sum(x)",
    outputs: () => 1,
    // The one result may happen to be small, so errors count against the size that such sums have.
    scale: ({ N }) => Math.sqrt(N),
    expected:
      ({ x }, { N }) =>
      () =>
        sum(N, (i) => x[i]),
  },
  {
    name: "sum-axis0",
    sizes: { M: 2048, N: 2048 },
    inputs: { x: { dims: "M N" } },
    program: "output y = sum(x, axis=0)",
    outputs: ({ N }) => N,
    expected:
      ({ x }, { M, N }) =>
      (j) =>
        sum(M, (i) => x[i * N + j]),
  },
  {
    name: "sum-axis1",
    sizes: { M: 2048, N: 2048 },
    inputs: { x: { dims: "M N" } },
    program: "output y = sum(x, axis=1)",
    outputs: ({ M }) => M,
    expected:
      ({ x }, { N }) =>
      (i) =>
        sum(N, (j) => x[i * N + j]),
  },
  {
    name: "sum-axes02",
    sizes: { A: 32, B: 64, C: 32, D: 64 },
    inputs: { x: { dims: "A B C D" } },
    program: "output y = sum(x, axis=[0, 2])",
    outputs: ({ B, D }) => B * D,
    expected: ({ x }, { A, B, C, D }) =>
      byCell(D, (b, d) => sum(A, (a) => sum(C, (c) => x[((a * B + b) * C + c) * D + d]))),
  },
  {
    name: "argmax",
    sizes: { M: 1024, N: 4096 },
    inputs: { x: { dims: "M N" } },
    program: "output y = argmax(x, axis=1)",
    outputs: ({ M }) => M,
    tolerance: 0,
    expected:
      ({ x }, { N }) =>
      (i) => {
        const row = x.subarray(i * N, (i + 1) * N);
        return row.indexOf(Float64Array.from(row).reduce((a, b) => Math.max(a, b)));
      },
  },
  {
    name: "transpose",
    sizes: { M: 2048, N: 2048 },
    inputs: { x: { dims: "M N" } },
    program: "output y = x.T",
    outputs: ({ M, N }) => M * N,
    tolerance: 0,
    expected: ({ x }, { M, N }) => byCell(M, (j, i) => x[i * N + j]),
  },
  {
    name: "embed",
    sizes: { V: 30000, D: 384, B: 256, L: 64 },
    inputs: { t: { dims: "V D", fixed: true }, ids: { dims: "B L", dtype: "i32", range: ({ V }) => [0, V] } },
    program: "output y = mean(embedding(t, ids), axis=1)",
    outputs: ({ B, D }) => B * D,
    expected: ({ t, ids }, { D, L }) => byCell(D, (b, d) => sum(L, (l) => t[ids[b * L + l] * D + d]) / L),
  },
  {
    name: "nearest",
    sizes: { N: 16384, Q: 64, P: 32 },
    inputs: { x: { dims: "N P" }, c: { dims: "Q P" } },
    program: "output y[i] = argmin[q](sum[p]((x[i, p] - c[q, p]) ** 2))",
    outputs: ({ N }) => N,
    operations: ({ N, Q, P }) => 3 * N * Q * P,
    tolerance: 1e-5,
    // Rounding may settle a near tie either way, so a choice is judged by its distance.
    meaning:
      ({ x, c }, { P }) =>
      (i, q) =>
        squaredDistance(P, x, i, c, q),
    expected:
      ({ x, c }, { Q, P }) =>
      (i) =>
        Math.min(...list(Q, (q) => squaredDistance(P, x, i, c, q))),
  },
];

/** @type {(P: number, x: Data, i: number, c: Data, q: number) => number} */
const squaredDistance = (P, x, i, c, q) => sum(P, (p) => (x[i * P + p] - c[q * P + p]) ** 2);
