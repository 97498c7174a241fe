// ONNX Runtime Web on its wasm provider. Inputs are resident, and a timed run fetches one element.
import { importFile, inNode } from "../page/host.mjs";
import { EPSILON } from "../workloads/reference.mjs";
import { filled, permute, reshape, transposed } from "../workloads/tensors.mjs";
import { encodeModel } from "./onnx-model.mjs";
import { HOLDOUT_SPELLINGS } from "./ort-holdout.mjs";
import { WIDE_SPELLINGS } from "./ort-wide.mjs";

/** @import { Problem, Runnable, Sizes, Spellings, Tensor, Workload } from "../types.ts" */
/** @import { Compute, Op } from "./onnx-model.mjs" */

/** @type {any} */
let ort;

/** @param {number} threads */
export async function start(threads) {
  ort = await importFile(`bench/node_modules/onnxruntime-web/dist/ort.${inNode ? "node" : "wasm"}.min.mjs`);
  ort.env.wasm.numThreads = threads;
  ort.env.logLevel = "error";
}

const DROP = { keepdims: 0 };
const NORM = { epsilon: EPSILON };
/** @type {Compute} */
const product = (op, { a, b }) => op("MatMul", [a, b]);

/**
 * Matrices or vectors side by side, as the one weight of a fused operator.
 * @param {Tensor[]} parts
 */
function sideBySide(parts) {
  const rows = parts.map((part) => (part.shape.length === 2 ? transposed(part) : part));
  const [first, ...rest] = rows[0].shape;
  const data = new Float32Array(rows.length * rows[0].data.length);
  for (const [i, row] of rows.entries()) data.set(row.data, i * row.data.length);
  /** @type {Tensor} */
  const joined = { dtype: "f32", shape: [first * rows.length, ...rest], data };
  return rest.length ? transposed(joined) : joined;
}

/**
 * @param {Sizes} sizes
 * @returns {Spellings<Compute>}
 */
function encoder({ T, H, D, E }) {
  /** @param {Record<string, Tensor>} inputs */
  const batched = ({ x }) => ({ x: reshape(x, [1, T, E]) });
  /** @type {(op: Op, x: string, w: string, b: string) => string} */
  const linear = (op, x, w, b) => op("Add", [op("MatMul", [x, w]), b]);
  /** @type {(op: Op, mixed: string, p: Record<string, string>) => string} */
  const fusedRest = (op, mixed, p) => {
    /** @param {...string} operands */
    const norm = (...operands) => op("ms.SkipLayerNormalization", operands, NORM);
    const attended = norm(op("MatMul", [mixed, p.wo]), p.x, p.scale1, p.shift1, p.bo);
    const hidden = op("ms.BiasGelu", [op("MatMul", [attended, p.w1]), p.b1]);
    return norm(op("MatMul", [hidden, p.w2]), attended, p.scale2, p.shift2, p.b2);
  };
  return {
    "fused operators": {
      layout: (p) => ({ ...batched(p), w: sideBySide([p.wq, p.wk, p.wv]), b: sideBySide([p.bq, p.bk, p.bv]) }),
      compute: (op, p) => fusedRest(op, op("ms.Attention", [p.x, p.w, p.b], { num_heads: H }), p),
    },
    ops: (op, p) => {
      /** @type {(w: string, b: string, perm: number[]) => string} */
      const heads = (w, b, perm) => op("Transpose", [op("Reshape", [linear(op, p.x, w, b), [T, H, D]])], { perm });
      const scores = op("MatMul", [heads(p.wq, p.bq, [1, 0, 2]), heads(p.wk, p.bk, [1, 2, 0])]);
      const mixed = op("MatMul", [op("Softmax", [op("Mul", [scores, D ** -0.5])]), heads(p.wv, p.bv, [1, 0, 2])]);
      const merged = op("Reshape", [op("Transpose", [mixed], { perm: [1, 0, 2] }), [T, E]]);
      /** @type {(a: string, b: string, scale: string, shift: string) => string} */
      const norm = (a, b, scale, shift) => op("LayerNormalization", [op("Add", [a, b]), scale, shift], NORM);
      const attended = norm(linear(op, merged, p.wo, p.bo), p.x, p.scale1, p.shift1);
      const hidden = op("Gelu", [linear(op, attended, p.w1, p.b1)]);
      return norm(linear(op, hidden, p.w2, p.b2), attended, p.scale2, p.shift2);
    },
  };
}

/** @type {Record<string, (sizes: Sizes) => Spellings<Compute>>} */
const SPELLINGS = {
  matmul: () => ({ MatMul: product, Gemm: (op, { a, b }) => op("Gemm", [a, b]) }),
  linear: () => ({
    Gemm: (op, { x, w, b }) => op("Relu", [op("Gemm", [x, w, b], { transB: 1 })]),
    MatMul: {
      layout: ({ w }) => ({ w: transposed(w) }),
      compute: (op, { x, w, b }) => op("Relu", [op("Add", [op("MatMul", [x, w]), b])]),
    },
  }),
  matvec: ({ K }) => ({
    MatMul: (op, { a, x }) => op("MatMul", [a, x]),
    "row times transposed": {
      layout: ({ a, x }) => ({ a: transposed(a), x: reshape(x, [1, K]) }),
      compute: (op, { a, x }) => op("MatMul", [x, a]),
    },
  }),
  bmm: () => ({ MatMul: product }),
  attention: ({ H, T, D }) => {
    /** @type {(transB: number) => Compute} */
    const attend =
      (transB) =>
      (op, { q, k, v }) =>
        op("MatMul", [op("Softmax", [op("ms.FusedMatMul", [q, k], { transB, alpha: D ** -0.5 })]), v]);
    /** @param {Tensor} tensor */
    const byToken = (tensor) => reshape(permute(tensor, [1, 0, 2]), [1, T, H * D]);
    return {
      FusedMatMul: attend(1),
      "FusedMatMul, k transposed": { layout: ({ k }) => ({ k: transposed(k) }), compute: attend(0) },
      MultiHeadAttention: {
        layout: ({ q, k, v }) => ({ q: byToken(q), k: byToken(k), v: byToken(v) }),
        compute: (op, { q, k, v }) => op("ms.MultiHeadAttention", [q, k, v], { num_heads: H }),
        restore: (data) => permute({ dtype: "f32", shape: [T, H, D], data }, [1, 0, 2]).data,
      },
    };
  },
  conv: ({ H, W, C, F }) => ({
    Conv: {
      layout: ({ x, w }) => ({ x: reshape(permute(x, [2, 0, 1]), [1, C, H, W]), w: permute(w, [3, 2, 0, 1]) }),
      compute: (op, { x, w }) => op("Conv", [x, w], { pads: [1, 1, 1, 1] }),
      restore: (data) => transposed({ dtype: "f32", shape: [F, H * W], data }).data,
    },
  }),
  blur: ({ H, W }) => {
    /** @param {Record<string, Tensor>} inputs */
    const layout = ({ x }) => ({ x: reshape(x, [1, 1, H, W]) });
    /** @type {(op: Op, x: string, rows: number, columns: number) => string} */
    const box = (op, x, rows, columns) => op("Conv", [x, filled([1, 1, rows, columns], 1 / (rows * columns))]);
    return {
      Conv: { layout, compute: (op, { x }) => box(op, x, 3, 3) },
      "two Convs": { layout, compute: (op, { x }) => box(op, box(op, x, 1, 3), 3, 1) },
      AveragePool: { layout, compute: (op, { x }) => op("AveragePool", [x], { kernel_shape: [3, 3] }) },
    };
  },
  softmax: () => ({ Softmax: (op, { x }) => op("Softmax", [x]) }),
  layernorm: () => ({
    LayerNormalization: (op, { x, scale, shift }) => op("LayerNormalization", [x, scale, shift], NORM),
    ops: (op, { x, scale, shift }) => {
      const centred = op("Sub", [x, op("ReduceMean", [x, [1]])]);
      const variance = op("ReduceMean", [op("Mul", [centred, centred]), [1]]);
      const inverse = op("Reciprocal", [op("Sqrt", [op("Add", [variance, EPSILON])])]);
      return op("Add", [op("Mul", [op("Mul", [centred, inverse]), scale]), shift]);
    },
  }),
  gelu: () => ({ Gelu: (op, { x }) => op("Gelu", [x]), "contributed Gelu": (op, { x }) => op("ms.Gelu", [x]) }),
  chain: () => ({ ops: (op, { a, b, c, d }) => op("Mul", [op("Tanh", [op("Add", [op("Mul", [a, b]), c])]), d]) }),
  "sum-all": ({ N }) => {
    /** @type {(op: Op, x: string) => string} */
    const total = (op, x) => op("ReduceSum", [x]);
    /** @type {Compute} */
    const byColumns = (op, { x }) => total(op, op("ReduceSum", [op("Reshape", [x, [-1, 2048]]), [0]], DROP));
    return { ReduceSum: (op, { x }) => total(op, x), ...(N % 2048 === 0 && { "columns first": byColumns }) };
  },
  "sum-axis0": ({ M }) => ({
    ReduceSum: (op, { x }) => op("ReduceSum", [x, [0]], DROP),
    MatMul: (op, { x }) => op("MatMul", [filled([1, M], 1), x]),
  }),
  "sum-axis1": () => ({ ReduceSum: (op, { x }) => op("ReduceSum", [x, [1]], DROP) }),
  "sum-axes02": () => ({
    "axis by axis": (op, { x }) => op("ReduceSum", [op("ReduceSum", [x, [0]], DROP), [1]], DROP),
    ReduceSum: (op, { x }) => op("ReduceSum", [x, [0, 2]], DROP),
  }),
  argmax: () => ({ ArgMax: (op, { x }) => op("ArgMax", [x], { axis: 1, ...DROP }) }),
  transpose: () => ({ Transpose: (op, { x }) => op("Transpose", [x]) }),
  embed: ({ L }) => ({
    "Gather, ReduceMean": (op, { t, ids }) => op("ReduceMean", [op("Gather", [t, ids]), [1]], DROP),
    "Gather, MatMul": (op, { t, ids }) => op("MatMul", [filled([1, L], 1 / L), op("Gather", [t, ids])]),
  }),
  nearest: () => ({
    "by Gemm": (op, { x, c }) => {
      const offsets = op("Mul", [op("ReduceSumSquare", [c, [1]], DROP), -0.5]);
      return op("ArgMax", [op("Gemm", [x, c, offsets], { transB: 1 })], { axis: 1, ...DROP });
    },
  }),
  encoder,
  ...WIDE_SPELLINGS,
  ...HOLDOUT_SPELLINGS,
};

/**
 * @param {Workload} workload
 * @param {Sizes} sizes
 */
export const spellings = (workload, sizes) => SPELLINGS[workload.kind](sizes);

/**
 * @param {Problem & { compute: Compute }} spelling
 * @returns {Promise<Runnable>}
 */
export async function build({ inputs, compute }) {
  const session = await ort.InferenceSession.create(encodeModel(inputs, compute), {
    executionProviders: ["wasm"],
    graphOptimizationLevel: "all",
    enableCpuMemArena: true,
    enableMemPattern: true,
    logSeverityLevel: 3,
  });
  return {
    run: () => session.run({}, ["probe"]),
    read: async () => (await session.run({}, ["y"])).y.data,
    dispose: () => session.release(),
  };
}
