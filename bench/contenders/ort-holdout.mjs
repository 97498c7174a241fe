// How ONNX Runtime computes the holdout workloads.
import { batched, filled, permute, reshape, tabulate, transposed, unsigned, widened } from "../workloads/tensors.mjs";

/** @import { Sizes, Spellings } from "../types.ts" */
/** @import { Compute, Op } from "./onnx-model.mjs" */

/**
 * Applies an operator that takes planes to a batch of images whose channels come last.
 * @type {(op: Op, image: string, onPlanes: (planes: string) => string) => string}
 */
const channelsLast = (op, image, onPlanes) =>
  op("Transpose", [onPlanes(op("Transpose", [image], { perm: [0, 3, 1, 2] }))], { perm: [0, 2, 3, 1] });

/** @type {Record<string, (sizes: Sizes) => Spellings<Compute>>} */
export const HOLDOUT_SPELLINGS = {
  "u8-i8-linear": () => ({
    MatMulInteger: {
      layout: ({ W }) => ({ W: transposed(W) }),
      compute: (op, { A, W, bias }) => op("Add", [op("MatMulInteger", [A, W]), bias]),
    },
  }),
  "q8-groups": ({ K, N, G }) => ({
    MatMulNBits: {
      layout: ({ x, Q, S }) => ({ x: batched(x), Q: reshape(unsigned(transposed(Q)), [N, G, 64]), S: transposed(S) }),
      compute: (op, { x, Q, S }) => op("ms.MatMulNBits", [x, Q, S], { K, N, bits: 8, block_size: 64 }),
    },
  }),
  "q4-halves": ({ ROWS, BLOCKS }) => ({
    MatMulNBits: {
      // It wants the two halves of a byte to be neighbours.
      layout: ({ packed, delta, x }) => ({
        packed: tabulate("u8", packed.shape, (at) => {
          const [first, shift] = [at - (at % 16) + ((2 * at) % 16), at % 16 < 8 ? 0 : 4];
          return ((packed.data[first] >> shift) & 15) | (((packed.data[first + 1] >> shift) & 15) << 4);
        }),
        delta: widened(delta),
        x: reshape(x, [1, 32 * BLOCKS]),
      }),
      compute: (op, { packed, delta, x }) =>
        op("ms.MatMulNBits", [x, packed, delta], { K: 32 * BLOCKS, N: ROWS, bits: 4, block_size: 32 }),
    },
  }),
  "f16-batch": () => ({ MatMul: (op, { X, W }) => op("Relu", [op("MatMul", [X, op("Cast", [W], { to: "f32" })])]) }),
  "single-row": () => ({ MatMul: (op, { x, W }) => op("MatMul", [x, W]) }),
  "gelu-projection": () => ({ Gemm: (op, { X, W }) => op("Gemm", [op("Gelu", [X]), W], { transB: 1 }) }),
  "low-rank": () => ({
    Gemm: (op, { X, down, up }) =>
      op("Gemm", [op("Gemm", [X, down], { transB: 1 }), up, X], { transB: 1, alpha: 0.25 }),
  }),
  "bilinear-form": ({ B, P, Q, F }) => ({
    Einsum: (op, { u, W, v }) => op("Einsum", [u, W, v], { equation: "bp,fpq,bq->bf" }),
    MatMul: {
      layout: ({ W, v }) => ({ W: reshape(permute(W, [1, 2, 0]), [P, Q * F]), v: reshape(v, [B, 1, Q]) }),
      compute: (op, { u, W, v }) => op("MatMul", [v, op("Reshape", [op("MatMul", [u, W]), [B, Q, F]])]),
    },
  }),
  "live-rows": ({ T }) => ({
    "Slice, MatMul, Pad": {
      layout: ({ n }) => ({ n: batched(n) }),
      compute: (op, { X, W, n }) => {
        const live = op("Cast", [n], { to: "i64" });
        const pads = op("Concat", [[0, 0], op("Sub", [[T], live]), [0]], { axis: 0 });
        return op("Pad", [op("MatMul", [op("Slice", [X, [0], live]), W]), pads]);
      },
    },
  }),
  "f64-upper-gram": () => ({ "MatMul, Trilu": (op, { X }) => op("Trilu", [op("MatMul", [op("Transpose", [X]), X])]) }),
  "conv5x5-nhwc": () => ({
    Conv: {
      layout: ({ filters }) => ({ filters: permute(filters, [3, 2, 0, 1]) }),
      compute: (op, { image, filters }) => channelsLast(op, image, (planes) => op("Conv", [planes, filters])),
    },
  }),
  "conv1d-stride2": () => ({
    Conv: {
      layout: ({ signal }) => ({ signal: batched(signal) }),
      compute: (op, { signal, taps, bias }) => op("Conv", [signal, taps, bias], { pads: [1, 1], strides: [2] }),
    },
  }),
  "depthwise5x5-hwc": ({ C }) => ({
    Conv: {
      layout: ({ X, K }) => ({ X: batched(X), K: reshape(permute(K, [2, 0, 1]), [C, 1, 5, 5]) }),
      compute: (op, { X, K }) =>
        channelsLast(op, X, (planes) => op("Clip", [op("Conv", [planes, K], { pads: [2, 2, 2, 2], group: C }), 0, 6])),
    },
  }),
  dilate5x5: ({ H, W }) => ({
    MaxPool: {
      layout: ({ depth }) => ({ depth: reshape(depth, [1, 1, H, W]) }),
      compute: (op, { depth }) => op("MaxPool", [depth], { kernel_shape: [5, 5], pads: [2, 2, 2, 2] }),
    },
  }),
  "windowed-attention": ({ T, D, SPAN }) => ({
    "FusedMatMul and a mask": (op, { Q, K, V }) => {
      const mask = tabulate("f32", [T, T], (at) => {
        const back = Math.floor(at / T) - (at % T);
        return back >= 0 && back < SPAN ? 0 : -Infinity;
      });
      const scores = op("ms.FusedMatMul", [Q, K], { transB: 1, alpha: D ** -0.5 });
      return op("MatMul", [op("Softmax", [op("Add", [scores, mask])]), V]);
    },
  }),
  "grouped-query": ({ KV, D }) => ({
    FusedMatMul: {
      layout: ({ q }) => ({ q: reshape(q, [KV, 4, D]) }),
      compute: (op, { q, keys, values }) => {
        /** @param {string} cache */
        const byHead = (cache) => op("Transpose", [cache], { perm: [1, 0, 2] });
        const scores = op("ms.FusedMatMul", [q, byHead(keys)], { transB: 1, alpha: D ** -0.5 });
        return op("MatMul", [op("Softmax", [scores]), byHead(values)]);
      },
    },
  }),
  "upsample-planes": ({ C, OH, OW }) => ({
    Resize: {
      layout: ({ X }) => ({ X: batched(X) }),
      compute: (op, { X }) =>
        op("Resize", [X, "", "", [1, C, OH, OW]], { mode: "linear", coordinate_transformation_mode: "align_corners" }),
    },
  }),
  "planes-to-pixels": () => ({
    ops: (op, { planes }) => {
      const levels = op("Clip", [op("Add", [op("Mul", [planes, 127.5]), 128]), 0, 255]);
      return op("Transpose", [op("Cast", [levels], { to: "u8" })], { perm: [1, 2, 0] });
    },
  }),
  "ragged-add": () => ({ Add: (op, { X, Z }) => op("Add", [X, Z]) }),
  decimate: ({ CHANNELS, N, TAPS }) => ({
    Conv: {
      layout: ({ audio, lowpass }) => ({
        audio: reshape(audio, [CHANNELS, 1, N]),
        lowpass: tabulate("f32", [1, 1, TAPS], (k) => lowpass.data[TAPS - 1 - k]),
      }),
      compute: (op, { audio, lowpass }) => op("Conv", [audio, lowpass], { strides: [3] }),
    },
  }),
  "summed-area": () => ({
    CumSum: (op, { grey }) => op("CumSum", [op("CumSum", [op("Cast", [grey], { to: "i32" }), [0]]), [1]]),
  }),
  "cross-entropy": ({ B }) => ({
    LogSoftmax: {
      layout: ({ label }) => ({ label: reshape(label, [B, 1]) }),
      compute: (op, { logits, label }) =>
        op("Neg", [op("GatherElements", [op("LogSoftmax", [logits]), label], { axis: 1 })]),
    },
  }),
  standardize: () => ({
    ops: (op, { X }) => {
      const centred = op("Sub", [X, op("ReduceMean", [X, [0]])]);
      const variance = op("ReduceMean", [op("Mul", [centred, centred]), [0]]);
      return op("Mul", [centred, op("Reciprocal", [op("Sqrt", [variance])])]);
    },
  }),
  centroids: ({ N, D, K }) => ({
    ScatterND: {
      layout: ({ cluster }) => ({ cluster: reshape(cluster, [N, 1]) }),
      compute: (op, { points, cluster }) => {
        const rows = op("Cast", [cluster], { to: "i64" });
        const sums = op("ScatterND", [filled([K, D], 0), rows, points], { reduction: "add" });
        const members = op("ScatterElements", [filled([K, 1], 0), cluster, filled([N, 1], 1)], { reduction: "add" });
        return op("Div", [sums, op("Max", [members, 1])]);
      },
    },
  }),
};
