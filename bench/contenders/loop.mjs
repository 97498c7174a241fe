// Plain loops over typed arrays, as a careful JavaScript programmer writes them: no allocation in a run.
import { ARRAYS, mapValues } from "../workloads/tensors.mjs";

/** @import { Arrays, DType, Data, Problem, Runnable, Sizes, Workload } from "../types.ts" */

/** @typedef {(y: Data, inputs: Arrays, sizes: Sizes, scratch: Data) => void} Compute */
/** @typedef {{ dtype: DType, compute: Compute, scratch?: Data }} LoopSpelling */

/** @type {(x: Data, p: number) => number} */
const greyAt = (x, p) => (77 * x[p] + 150 * x[p + 1] + 29 * x[p + 2]) >> 8;

/** @type {Compute} */
function grey(y, { x }) {
  for (let p = 0; p < x.length; p += 4) {
    const value = greyAt(x, p);
    y[p] = value;
    y[p + 1] = value;
    y[p + 2] = value;
    y[p + 3] = x[p + 3];
  }
}

/** @type {Compute} */
function blur(y, { x }, { H, W }, across) {
  const [width, narrower] = [4 * W, 4 * (W - 2)];
  for (let i = 0, q = 0; i < H; i++) {
    for (let p = i * width, end = p + narrower; p < end; p++) across[q++] = x[p] + x[p + 4] + x[p + 8];
  }
  for (let p = 0; p < y.length; p++) y[p] = ((across[p] + across[p + narrower] + across[p + 2 * narrower]) / 9) | 0;
}

/** @type {Compute} */
function sobel(y, { x }, { H, W }, g) {
  for (let p = 0; p < H * W; p++) g[p] = greyAt(x, 4 * p);
  for (let i = 1, q = 0; i < H - 1; i++) {
    for (let p = i * W + 1, end = p + W - 2; p < end; p++, q += 4) {
      const falling = g[p + W + 1] - g[p - W - 1];
      const rising = g[p - W + 1] - g[p + W - 1];
      const gx = falling + rising + 2 * (g[p + 1] - g[p - 1]);
      const gy = falling - rising + 2 * (g[p + W] - g[p - W]);
      const value = Math.min(Math.abs(gx) + Math.abs(gy), 255);
      y[q] = value;
      y[q + 1] = value;
      y[q + 2] = value;
      y[q + 3] = 255;
    }
  }
}

/** @type {Compute} */
function dots(y, { rows, query }, { N, D }) {
  for (let i = 0, p = 0; i < N; i++) {
    let total = 0;
    for (let d = 0; d < D; d++) total = (total + Math.imul(rows[p++], query[d])) | 0;
    y[i] = total;
  }
}

/** @type {Compute} */
function histogram(y, { x }) {
  y.fill(0);
  for (let i = 0; i < x.length; i++) y[x[i]]++;
}

/** @type {Compute} */
function life(y, { x }, { H, W }) {
  for (let i = 0; i < H; i++) {
    const [above, here, below] = [((i + H - 1) % H) * W, i * W, ((i + 1) % H) * W];
    let left = x[above + W - 1] + x[here + W - 1] + x[below + W - 1];
    let middle = x[above] + x[here] + x[below];
    for (let j = 0; j < W; j++) {
      const next = j + 1 < W ? j + 1 : 0;
      const right = x[above + next] + x[here + next] + x[below + next];
      // A cell lives on if its neighbours, or-ed with itself, make 3. This needs no branch.
      // @ts-expect-error: `| 0` turns the boolean into an integer.
      y[here + j] = (((left + middle + right - x[here + j]) | x[here + j]) === 3) | 0;
      left = middle;
      middle = right;
    }
  }
}

/** @type {Compute} */
function matmulByRows(y, { a, b }, { M, K, N }) {
  y.fill(0);
  for (let i = 0; i < M; i++) {
    for (let k = 0; k < K; k++) {
      const factor = a[i * K + k];
      for (let p = i * N, q = k * N, end = p + N; p < end; p++, q++) y[p] += factor * b[q];
    }
  }
}

/** @type {Compute} */
function matmulByDots(y, { a, b }, { M, K, N }, column) {
  for (let j = 0; j < N; j++) {
    for (let k = 0; k < K; k++) column[k] = b[k * N + j];
    for (let i = 0, p = 0; i < M; i++) {
      let total = 0;
      for (let k = 0; k < K; k++) total += a[p++] * column[k];
      y[i * N + j] = total;
    }
  }
}

/** @type {Compute} */
function sort(y, { x }, { N }) {
  y.set(x);
  for (let start = 0; start < y.length; start += N) y.subarray(start, start + N).sort();
}

/** @type {Compute} */
function editTable(y, { a, b }, { M, N }, table) {
  for (let j = 0; j <= N; j++) table[j] = j;
  for (let i = 0, p = N + 1; i < M; i++) {
    table[p++] = i + 1;
    for (let j = 0; j < N; j++, p++) {
      table[p] = Math.min(table[p - N - 2] + Number(a[i] !== b[j]), table[p - N - 1] + 1, table[p - 1] + 1);
    }
  }
  y[0] = table[table.length - 1];
}

/** @type {Compute} */
function editRow(y, { a, b }, { M, N }, row) {
  for (let j = 0; j < N; j++) row[j] = j + 1;
  for (let i = 0; i < M; i++) {
    const letter = a[i];
    for (let j = 0, diagonal = i, left = i + 1; j < N; j++) {
      const above = row[j];
      left = Math.min(diagonal + Number(letter !== b[j]), above + 1, left + 1);
      row[j] = left;
      diagonal = above;
    }
  }
  y[0] = row[N - 1];
}

/** @type {Compute} */
function biquad(y, { x, c }, { N }) {
  const channels = x.length / N;
  const [b0, b1, b2, a1, a2] = [c[0], c[1], c[2], c[3], c[4]];
  for (let channel = 0; channel < channels; channel++) {
    for (let p = channel, z1 = 0, z2 = 0; p < x.length; p += channels) {
      const sample = x[p];
      const out = b0 * sample + z1;
      z1 = b1 * sample - a1 * out + z2;
      z2 = b2 * sample - a2 * out;
      y[p] = out;
    }
  }
}

/** @type {Record<string, (sizes: Sizes) => Record<string, LoopSpelling>>} */
const SPELLINGS = {
  "rgba-grey": () => ({ loop: { dtype: "u8", compute: grey } }),
  "rgba-blur": ({ H, W }) => ({ "two passes": { dtype: "u8", compute: blur, scratch: new Uint16Array(4 * H * W) } }),
  "rgba-sobel": ({ H, W }) => ({ "two passes": { dtype: "u8", compute: sobel, scratch: new Uint8Array(H * W) } }),
  "dot-i8": () => ({ loop: { dtype: "i32", compute: dots } }),
  histogram: () => ({ loop: { dtype: "i32", compute: histogram } }),
  life: () => ({ loop: { dtype: "u8", compute: life } }),
  sort: () => ({ "Float32Array.sort": { dtype: "f32", compute: sort } }),
  "edit-distance": ({ M, N }) => ({
    "whole table": { dtype: "i32", compute: editTable, scratch: new Int32Array((M + 1) * (N + 1)) },
    "one row": { dtype: "i32", compute: editRow, scratch: new Int32Array(N) },
  }),
  biquad: () => ({ loop: { dtype: "f32", compute: biquad } }),
  matmul: ({ K }) => ({
    "by dots": { dtype: "f64", compute: matmulByDots, scratch: new Float64Array(K) },
    "by rows": { dtype: "f64", compute: matmulByRows },
  }),
};

export function start() {}

/**
 * @param {Workload} workload
 * @param {Sizes} sizes
 */
export const spellings = (workload, sizes) => SPELLINGS[workload.kind](sizes);

/**
 * @param {Problem & LoopSpelling} spelling
 * @returns {Runnable}
 */
export function build({ workload, inputs, sizes, dtype, compute, scratch = new Uint8Array() }) {
  const arrays = mapValues(inputs, ({ data }) => data);
  const result = new ARRAYS[dtype](workload.outputs(sizes));
  return { run: () => compute(result, arrays, sizes, scratch), read: () => result, dispose() {} };
}
