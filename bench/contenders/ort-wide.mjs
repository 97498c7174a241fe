// How ONNX Runtime computes the wide workloads.
import { batched, reshape, tabulate, unsigned } from "../workloads/tensors.mjs";

/** @import { Sizes, Spellings, Tensor } from "../types.ts" */
/** @import { Compute } from "./onnx-model.mjs" */

/** @type {(inputs: Record<string, Tensor>) => Record<string, Tensor>} */
const asBatch = ({ x }) => ({ x: batched(x) });

/**
 * A number for each channel of an image, on the scale of bytes.
 * @param {number[]} fractions
 */
const byChannel = (fractions) => tabulate("f32", [3, 1, 1], (c) => 255 * fractions[c]);

const Q8_BLOCK = 128;

/** @type {Record<string, (sizes: Sizes) => Spellings<Compute>>} */
export const WIDE_SPELLINGS = {
  "matmul-i8": () => ({
    MatMulInteger: (op, { a, b }) => op("MatMulInteger", [a, b]),
    "MatMulInteger, a unsigned": {
      layout: ({ a }) => ({ a: unsigned(a) }),
      compute: (op, { a, b }) => op("MatMulInteger", [a, b, tabulate("u8", [], () => 128)]),
    },
  }),
  "q8-matvec": ({ N, K }) => {
    const blocks = K / Q8_BLOCK;
    return {
      MatMulNBits: {
        layout: ({ w, scale, x }) => ({
          w: reshape(unsigned(w), [N, blocks, Q8_BLOCK]),
          scale: tabulate("f32", [N, blocks], (i) => scale.data[Math.floor(i / blocks)]),
          x: batched(x),
        }),
        compute: (op, { w, scale, x }) => op("ms.MatMulNBits", [x, w, scale], { K, N, bits: 8, block_size: Q8_BLOCK }),
      },
    };
  },
  "q4-matvec": ({ N, G }) => ({
    MatMulNBits: {
      layout: ({ x }) => ({ x: reshape(x, [1, 32 * G]) }),
      compute: (op, { w, scale, x }) => op("ms.MatMulNBits", [x, w, scale], { K: 32 * G, N, bits: 4, block_size: 32 }),
    },
  }),
  // The cast of a weight is folded when the model is loaded.
  "f16-linear": () => ({
    Gemm: (op, { x, w, bias }) => op("Gemm", [x, op("Cast", [w], { to: "f32" }), bias], { transB: 1 }),
  }),
  "matmul-chain": () => ({ MatMul: (op, { a, b, c }) => op("MatMul", [op("MatMul", [a, b]), c]) }),
  einsum3: () => ({ Einsum: (op, { a, b, c }) => op("Einsum", [a, b, c], { equation: "ij,jk,kl->il" }) }),
  "conv3x3-nchw": () => ({
    Conv: {
      layout: asBatch,
      compute: (op, { x, w, bias }) => op("Relu", [op("Conv", [x, w, bias], { pads: [1, 1, 1, 1] })]),
    },
  }),
  "conv7x7-stride2": () => ({
    Conv: { layout: asBatch, compute: (op, { x, w }) => op("Conv", [x, w], { pads: [3, 3, 3, 3], strides: [2, 2] }) },
  }),
  depthwise3x3: ({ C }) => ({
    Conv: {
      layout: ({ x, w }) => ({ x: batched(x), w: reshape(w, [C, 1, 3, 3]) }),
      compute: (op, { x, w }) => op("Conv", [x, w], { pads: [1, 1, 1, 1], group: C }),
    },
  }),
  maxpool3x3: () => ({
    MaxPool: {
      layout: asBatch,
      compute: (op, { x }) => op("MaxPool", [x], { kernel_shape: [3, 3], strides: [2, 2], pads: [1, 1, 1, 1] }),
    },
  }),
  "attention-causal": ({ T, D }) => ({
    // Each head is a batch of its own, so no layout changes.
    MultiHeadAttention: (op, { q, k, v }) =>
      op("ms.MultiHeadAttention", [q, k, v], { num_heads: 1, unidirectional: 1 }),
    "FusedMatMul and a mask": (op, { q, k, v }) => {
      const mask = tabulate("f32", [T, T], (at) => (at % T <= Math.floor(at / T) ? 0 : -Infinity));
      const scores = op("ms.FusedMatMul", [q, k], { transB: 1, alpha: D ** -0.5 });
      return op("MatMul", [op("Softmax", [op("Add", [scores, mask])]), v]);
    },
  }),
  "attention-decode": ({ H, D }) => ({
    FusedMatMul: {
      layout: ({ q }) => ({ q: reshape(q, [H, 1, D]) }),
      compute: (op, { q, k, v }) =>
        op("MatMul", [op("Softmax", [op("ms.FusedMatMul", [q, k], { transB: 1, alpha: D ** -0.5 })]), v]),
    },
  }),
  "resize-down": ({ OH, OW }) => ({
    Resize: {
      layout: ({ img }) => ({ img: batched(img) }),
      compute: (op, { img }) => op("Resize", [img, "", "", [1, OH, OW, 4]], { mode: "linear" }),
    },
  }),
  "hwc-to-chw": () => ({
    ops: (op, { img }) => {
      const planes = op("Cast", [op("Slice", [op("Transpose", [img], { perm: [2, 0, 1] }), [0], [3]])], { to: "f32" });
      return op("Div", [op("Sub", [planes, byChannel([0.485, 0.456, 0.406])]), byChannel([0.229, 0.224, 0.225])]);
    },
  }),
  fir: ({ N, T }) => ({
    Conv: {
      layout: ({ x, h }) => ({ x: reshape(x, [1, 1, N]), h: reshape(h, [1, 1, T]) }),
      compute: (op, { x, h }) => op("Conv", [x, h]),
    },
  }),
  points3: () => ({ Gemm: (op, { p, r, t }) => op("Gemm", [p, r, t], { transB: 1 }) }),
  covariance: ({ N }) => ({
    Gemm: (op, { x }) => {
      const centred = op("Sub", [x, op("ReduceMean", [x, [0]])]);
      return op("Gemm", [centred, centred], { transA: 1, alpha: 1 / (N - 1) });
    },
  }),
  "tril-matmul": () => ({ "Trilu, MatMul": (op, { a, b }) => op("MatMul", [op("Trilu", [a], { upper: 0 }), b]) }),
  "cumsum-last": () => ({ CumSum: (op, { x }) => op("CumSum", [x, [1]]) }),
  "logsumexp-rows": () => ({
    ReduceLogSumExp: (op, { x }) => op("ReduceLogSumExp", [x, [1]]),
    ops: (op, { x }) => {
      const largest = op("ReduceMax", [x, [1]]);
      return op("Add", [largest, op("Log", [op("ReduceSum", [op("Exp", [op("Sub", [x, largest])]), [1]])])]);
    },
  }),
  "rms-norm": () => ({
    SimplifiedLayerNormalization: (op, { x, g }) =>
      op("SimplifiedLayerNormalization", [x, g], { epsilon: 1e-6, axis: -1 }),
  }),
  "group-sum": ({ G }) => ({
    ScatterElements: (op, { key, v }) =>
      op("ScatterElements", [tabulate("f32", [G], () => 0), key, v], { reduction: "add" }),
  }),
  "f64-cumsum-first": () => ({ CumSum: (op, { x }) => op("CumSum", [x, [0]]) }),
  "f64-syrk": () => ({ MatMul: (op, { a }) => op("MatMul", [a, op("Transpose", [a])]) }),
};
