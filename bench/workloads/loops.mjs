// Programs with loops and state. The recurrences are set against JavaScript, and the others against each other.
import { dot, EPSILON, gelu, layerNorm, list, softmax, sum } from "./reference.mjs";

/** @import { Data, InputDefinition, WorkloadDefinition } from "../types.ts" */

/** @type {(dims: string) => InputDefinition} */
const letters = (dims) => ({ dims, dtype: "u8", range: [0, 4] });

/** @type {WorkloadDefinition} */
const EDIT_DISTANCE = {
  name: "edit-distance",
  sizes: { M: 800, N: 1000 },
  inputs: { a: letters("M"), b: letters("N") },
  program: `var D[i < M + 1, j < N + 1] = i + j
for i < M {
  for j < N { D[i + 1, j + 1] := min(D[i, j] + i32(a[i] != b[j]), min(D[i, j + 1], D[i + 1, j]) + 1) }
}
output distance = D[M, N]`,
  dtype: "i32",
  outputs: () => 1,
  expected:
    ({ a, b }, { M, N }) =>
    () => {
      let row = list(N + 1, (j) => j);
      for (let i = 0; i < M; i++) {
        const next = [i + 1];
        for (let j = 0; j < N; j++) next.push(Math.min(row[j] + Number(a[i] !== b[j]), row[j + 1] + 1, next[j] + 1));
        row = next;
      }
      return row[N];
    },
};

/**
 * A second-order filter over interleaved channels. `c` holds b0, b1, b2, a1 and a2, whose range keeps it stable.
 * @param {number} channels
 * @returns {WorkloadDefinition}
 */
const biquad = (channels) => ({
  name: `biquad-${channels}`,
  kind: "biquad",
  sizes: { N: 48000 },
  inputs: { x: { dims: channels > 1 ? `N ${channels}` : "N" }, c: { dims: "5", range: [0.2, 0.8], fixed: true } },
  program: `var z1 = ${channels > 1 ? `zeros([${channels}])` : "f32(0)"}
var z2 = z1
var y = zeros([N${channels > 1 ? `, ${channels}` : ""}])
for n < N {
  out = c[0] * x[n] + z1
  z1 := c[1] * x[n] - c[3] * out + z2
  z2 := c[2] * x[n] - c[4] * out
  y[n] := out
}
output filtered = y`,
  outputs: ({ N }) => N * channels,
  expected: ({ x, c }) => {
    const y = new Float64Array(x.length);
    /** @type {(signal: Data, p: number, delay: number) => number} */
    const past = (signal, p, delay) => signal[p - delay * channels] ?? 0;
    for (const p of y.keys()) y[p] = sum(3, (d) => c[d] * past(x, p, d)) - c[3] * past(y, p, 1) - c[4] * past(y, p, 2);
    return (p) => y[p];
  },
});

export const RECURRENCES = [EDIT_DISTANCE, biquad(1), biquad(8)];

/**
 * Pre-norm transformer layers with one head.
 * @param {string} name
 * @param {number} count
 * @param {string} layers
 * @returns {WorkloadDefinition}
 */
const transformer = (name, count, layers) => ({
  name,
  sizes: { T: 32, E: 128, F: 512 },
  derived: ({ E }) => ({ L: count, QKV: 3 * E }),
  inputs: {
    x: { dims: "T E" },
    qkv: { dims: "L E QKV", range: [-0.1, 0.1], fixed: true },
    up: { dims: "L E F", range: [-0.1, 0.1], fixed: true },
    down: { dims: "L F E", range: [-0.1, 0.1], fixed: true },
  },
  program: `def norm(h) = (h - mean(h, axis=1, keepdims=true)) * rsqrt(var(h, axis=1, keepdims=true) + ${EPSILON})
def attention(p) = softmax(p[:, :E] @ p[:, E:2 * E].T / sqrt(E)) @ p[:, 2 * E:]
def feed(h, l) = h + gelu(norm(h) @ up[l]) @ down[l]
def layer(h, l) = feed(h + attention(norm(h) @ qkv[l]), l)
${layers}`,
  outputs: ({ T, E }) => T * E,
  expected: ({ x, qkv, up, down }, { T, E }) => {
    /** @param {Data} row */
    const norm = (row) => layerNorm(row, new Float64Array(E).fill(1), new Float64Array(E));
    /** @type {(row: Data, stack: Data, l: number) => Float64Array} */
    const times = (row, stack, l) => {
      const width = stack.length / count / row.length;
      return new Float64Array(width).map((_, j) => dot(row.length, row, 0, stack, l * row.length * width + j, width));
    };
    let rows = list(T, (t) => Float64Array.from(x.subarray(t * E, (t + 1) * E)));
    for (let l = 0; l < count; l++) {
      const projected = rows.map((row) => times(norm(row), qkv, l));
      rows = rows.map((row, t) => {
        const shares = softmax(projected.map((other) => dot(E, projected[t], 0, other, E) / Math.sqrt(E)));
        const attended = row.map((value, e) => value + sum(T, (s) => shares[s] * projected[s][2 * E + e]));
        const fed = times(times(norm(attended), up, l).map(gelu), down, l);
        return attended.map((value, e) => value + fed[e]);
      });
    }
    return (p) => rows[Math.floor(p / E)][p % E];
  },
});

/** @param {number} count */
const layersBothWays = (count) => [
  transformer(`${count}-layers-in-a-for`, count, "var h0 = x\nfor l < L { h0 := layer(h0, l) }\noutput y = h0"),
  transformer(
    `${count}-layers-written-out`,
    count,
    ["h0 = x", ...list(count, (l) => `h${l + 1} = layer(h${l}, ${l})`), `output y = h${count}`].join("\n"),
  ),
];

/**
 * @param {number} rows
 * @returns {WorkloadDefinition}
 */
const cache = (rows) => ({
  name: `row-of-${rows}`,
  sizes: { ROWS: rows, D: 4096 },
  inputs: { row: { dims: "D" }, at: { dims: "", dtype: "i32", range: ({ ROWS }) => [0, ROWS] } },
  program: `state rows = zeros([ROWS, D])
rows[at] := row
output y = rows[at, :4]`,
  outputs: () => 4,
  expected:
    ({ row }) =>
    (d) =>
      row[d],
});

export const LOOP_PAIRS = [...layersBothWays(3), ...layersBothWays(12), cache(2), cache(4096)];
