// Workloads of other dtypes, set against a JavaScript loop, and a whole layer, set against ONNX Runtime.
import { matmul } from "./core.mjs";
import { byCell, byRow, dot, EPSILON, gelu, layerNorm, list, softmax, sum } from "./reference.mjs";

/** @import { Data, InputDefinition, WorkloadDefinition } from "../types.ts" */

/** @type {(dims: string) => InputDefinition} */
const bytes = (dims) => ({ dims, dtype: "u8" });
/** @type {(dims: string) => InputDefinition} */
const weights = (dims) => ({ dims, fixed: true, range: [-0.1, 0.1] });

const frame = { sizes: { H: 1080, W: 1920 }, inputs: { x: bytes("H W 4") }, tolerance: 0 };
const GREY = "grey[i, j] = (77 * i32(x[i, j, 0]) + 150 * i32(x[i, j, 1]) + 29 * i32(x[i, j, 2])) >> 8";
/** @type {(x: Data, pixel: number) => number} */
const grey = (x, pixel) => Math.floor(dot(3, x, 4 * pixel, [77, 150, 29], 0) / 256);

/** @type {WorkloadDefinition[]} */
const AGAINST_LOOPS = [
  {
    ...frame,
    name: "rgba-grey",
    program: `${GREY}
output y[i, j, c] = u8(grey[i, j]) if c < 3 else x[i, j, c]`,
    outputs: ({ H, W }) => H * W * 4,
    expected: ({ x }) => byCell(4, (pixel, c) => (c < 3 ? grey(x, pixel) : x[4 * pixel + c])),
  },
  {
    ...frame,
    name: "rgba-blur",
    program: `across[i, j < W - 2, c] = i32(x[i, j, c]) + x[i, j + 1, c] + x[i, j + 2, c]
output y[i < H - 2, j, c] = u8((across[i, j, c] + across[i + 1, j, c] + across[i + 2, j, c]) // 9)`,
    outputs: ({ H, W }) => (H - 2) * (W - 2) * 4,
    expected: ({ x }, { W }) =>
      byCell((W - 2) * 4, (i, j) => Math.floor(sum(3, (r) => sum(3, (s) => x[(i + r) * W * 4 + j + 4 * s])) / 9)),
  },
  {
    ...frame,
    name: "rgba-sobel",
    program: `${GREY}
def down(i, j) = grey[i, j] + 2 * grey[i + 1, j] + grey[i + 2, j]
def along(i, j) = grey[i, j] + 2 * grey[i, j + 1] + grey[i, j + 2]
edge[i < H - 2, j < W - 2] = abs(down(i, j + 2) - down(i, j)) + abs(along(i + 2, j) - along(i, j))
output y[i, j, c < 4] = u8(minimum(edge[i, j], 255)) if c < 3 else 255`,
    outputs: ({ H, W }) => (H - 2) * (W - 2) * 4,
    expected: ({ x }, { W }) => {
      const edge = byCell(W - 2, (i, j) => {
        const window = list(9, (tap) => grey(x, (i + Math.floor(tap / 3)) * W + j + (tap % 3)));
        /** @param {number[]} taps */
        const response = (taps) => Math.abs(dot(9, window, 0, taps, 0));
        return response([-1, 0, 1, -2, 0, 2, -1, 0, 1]) + response([-1, -2, -1, 0, 0, 0, 1, 2, 1]);
      });
      return byCell(4, (pixel, c) => (c < 3 ? Math.min(edge(pixel), 255) : 255));
    },
  },
  {
    name: "dot-i8",
    sizes: { N: 50000, D: 384 },
    inputs: { rows: { dims: "N D", dtype: "i8" }, query: { dims: "D", dtype: "i8" } },
    program: "output y = i32(rows) @ i32(query)",
    outputs: ({ N }) => N,
    operations: ({ N, D }) => 2 * N * D,
    tolerance: 0,
    expected:
      ({ rows, query }, { D }) =>
      (i) =>
        dot(D, rows, i * D, query, 0),
  },
  {
    name: "histogram",
    sizes: { N: 2 ** 22 },
    inputs: { x: bytes("N") },
    program: "output y[b < 256] = sum[i](1, where=x[i] == b)",
    outputs: () => 256,
    tolerance: 0,
    expected: ({ x }) => {
      const sorted = x.toSorted();
      return (bin) => (sorted.includes(bin) ? sorted.lastIndexOf(bin) + 1 - sorted.indexOf(bin) : 0);
    },
  },
  {
    name: "life",
    sizes: { H: 2048, W: 2048 },
    inputs: { x: { dims: "H W", dtype: "u8", range: [0, 2] } },
    program: `block[i < H, j < W] = sum[r < 3, s < 3](x[(i + r - 1) % H, (j + s - 1) % W])
output y[i, j] = u8(block[i, j] == 3 or (block[i, j] == 4 and x[i, j] == 1))`,
    outputs: ({ H, W }) => H * W,
    tolerance: 0,
    expected: ({ x }, { H, W }) =>
      byCell(W, (i, j) => {
        const alive = x[i * W + j];
        const neighbours = sum(3, (r) => sum(3, (s) => x[((i + r + H - 1) % H) * W + ((j + s + W - 1) % W)])) - alive;
        return neighbours === 3 || (alive && neighbours === 2) ? 1 : 0;
      }),
  },
  {
    ...matmul("f64-matmul", { M: 512, K: 512, N: 512 }),
    inputs: { a: { dims: "M K", dtype: "f64" }, b: { dims: "K N", dtype: "f64" } },
    tolerance: 1e-13,
  },
];

/**
 * A post-norm transformer encoder layer: H heads of D, so a width of E, and a hidden width of F.
 * @type {WorkloadDefinition}
 */
const ENCODER = {
  name: "encoder",
  peers: ["ort"],
  sizes: { T: 128, H: 12, D: 32, F: 1536 },
  derived: ({ H, D }) => ({ E: H * D }),
  inputs: {
    x: { dims: "T E", range: [-2, 2] },
    ...Object.fromEntries(["wq", "wk", "wv", "wo"].map((name) => [name, weights("E E")])),
    ...Object.fromEntries(["bq", "bk", "bv", "bo", "b2", "shift1", "shift2"].map((name) => [name, weights("E")])),
    ...Object.fromEntries(["scale1", "scale2"].map((name) => [name, { ...weights("E"), range: [0.5, 1.5] }])),
    w1: weights("E F"),
    b1: weights("F"),
    w2: weights("F E"),
  },
  program: `def heads(t) = permute(reshape(t, [T, H, -1]), [1, 0, 2])
def norm(t, scale, shift) {
  centred = t - mean(t, axis=1, keepdims=true)
  result centred * rsqrt(mean(square(centred), axis=1, keepdims=true) + ${EPSILON}) * scale + shift
}
q = heads(x @ wq + bq)
k = heads(x @ wk + bk)
v = heads(x @ wv + bv)
mixed = softmax(q @ transpose(k, 1, 2) / sqrt(D)) @ v
attended = norm(x + reshape(permute(mixed, [1, 0, 2]), [T, E]) @ wo + bo, scale1, shift1)
output y = norm(attended + gelu(attended @ w1 + b1) @ w2 + b2, scale2, shift2)`,
  outputs: ({ T, E }) => T * E,
  operations: ({ T, E, F }) => 4 * T * E * (2 * E + T + F),
  expected: ({ x, ...p }, { T, H, D, E }) => {
    /** @type {(row: Data, w: Data, b: Data) => Float64Array} */
    const linear = (row, w, b) => Float64Array.from(b, (bias, j) => bias + dot(row.length, row, 0, w, j, b.length));
    /** @type {(a: Float64Array, b: Data) => Float64Array} */
    const plus = (a, b) => a.map((value, j) => value + b[j]);
    const tokens = list(T, (i) => x.subarray(i * E, (i + 1) * E));
    const keys = tokens.map((token) => linear(token, p.wk, p.bk));
    const values = tokens.map((token) => linear(token, p.wv, p.bv));
    return byRow(E, (i) => {
      const query = linear(tokens[i], p.wq, p.bq);
      const shares = list(H, (h) => softmax(keys.map((key) => dot(D, query, h * D, key, h * D) / Math.sqrt(D))));
      const mixed = query.map((_, e) => sum(T, (j) => shares[Math.floor(e / D)][j] * values[j][e]));
      const attended = layerNorm(plus(linear(mixed, p.wo, p.bo), tokens[i]), p.scale1, p.shift1);
      const fed = linear(linear(attended, p.w1, p.b1).map(gelu), p.w2, p.b2);
      return layerNorm(plus(fed, attended), p.scale2, p.shift2);
    });
  },
};

export const ADDED = [...AGAINST_LOOPS, ENCODER];
