// Models with and without their gradients, which the row `gradients` sets against each other, and training steps.
import { dot, list, softmax, sum } from "./reference.mjs";
import { joined } from "./tensors.mjs";

/** @import { Arrays, Data, InputDefinition, Sizes, WorkloadDefinition } from "../types.ts" */

/** @typedef {Data | number[]} Numbers */

/**
 * A program whose `loss` is a mean of `terms` numbers. `backward` gives their sum, and its gradient for each of `wanted`.
 * @typedef {object} Model
 * @property {Sizes} sizes
 * @property {Record<string, InputDefinition>} inputs
 * @property {string} program
 * @property {string[]} wanted
 * @property {(sizes: Sizes) => number} terms
 * @property {(arrays: Arrays, sizes: Sizes) => { total: number, gradients: Numbers[] }} backward
 */

export const LEARNING_RATE = 0.5;

/** @type {(dims: string, bound: number) => InputDefinition} */
const weights = (dims, bound) => ({ dims, range: [-bound, bound] });

/** @type {(rows: number, columns: number, cell: (i: number, j: number) => number) => Float64Array} */
const matrix = (rows, columns, cell) =>
  new Float64Array(rows * columns).map((_, p) => cell(Math.floor(p / columns), p % columns));

/**
 * `x @ w + b` for `B` rows, and a function from its adjoint to those of `x`, `w` and `b`.
 * @param {Numbers} x
 * @param {Numbers} w
 * @param {Numbers} b
 */
function linear(x, w, b) {
  const [N, K] = [b.length, w.length / b.length];
  const B = x.length / K;
  return {
    y: matrix(B, N, (i, j) => dot(K, x, i * K, w, j, N) + b[j]),
    /** @param {Numbers} dy */
    backward: (dy) => [
      matrix(B, K, (i, k) => dot(N, dy, i * N, w, k * N)),
      matrix(K, N, (k, j) => sum(B, (i) => x[i * K + k] * dy[i * N + j])),
      matrix(1, N, (_, j) => sum(B, (i) => dy[i * N + j])),
    ],
  };
}

/** @type {(x: Float64Array) => Float64Array} */
const relu = (x) => x.map((value) => Math.max(value, 0));
/** @type {(x: Numbers, dy: Float64Array) => Float64Array} */
const throughRelu = (x, dy) => dy.map((value, p) => (x[p] > 0 ? value : 0));

/**
 * The sum of the rows' cross-entropies, and its gradient.
 * @param {Float64Array} logits
 * @param {Numbers} labels
 */
function crossEntropy(logits, labels) {
  const [B, N] = [labels.length, logits.length / labels.length];
  const rows = list(B, (i) => softmax(logits.subarray(i * N, (i + 1) * N)));
  return {
    total: -sum(B, (i) => Math.log(rows[i][labels[i]])),
    adjoint: matrix(B, N, (i, j) => rows[i][j] - Number(labels[i] === j)),
  };
}

/**
 * A 3 by 3 convolution with a border of zeros, with the channels last, and a function to the adjoints of `x` and `k`.
 * @param {Numbers} x
 * @param {Numbers} k
 * @param {Sizes} sizes
 * @param {number} stride
 */
function convolution(x, k, { B, H, C, F }, stride) {
  const side = Math.ceil(H / stride);
  /** @param {(y: number, x: number, k: number) => void} visit Gets the positions of each product. */
  const products = (visit) => {
    for (let pixel = 0; pixel < B * side * side; pixel++) {
      for (let tap = 0; tap < 9; tap++) {
        const row = (Math.floor(pixel / side) % side) * stride + Math.floor(tap / 3) - 1;
        const column = (pixel % side) * stride + (tap % 3) - 1;
        if (row < 0 || row >= H || column < 0 || column >= H) continue;
        const source = (Math.floor(pixel / side ** 2) * H + row) * H + column;
        for (let c = 0; c < C; c++) {
          for (let f = 0; f < F; f++) visit(pixel * F + f, source * C + c, (tap * C + c) * F + f);
        }
      }
    }
  };
  const y = new Float64Array(B * side * side * F);
  products((p, q, r) => {
    y[p] += x[q] * k[r];
  });
  /** @param {Numbers} dy */
  const backward = (dy) => {
    const [dx, dk] = [new Float64Array(x.length), new Float64Array(k.length)];
    products((p, q, r) => {
      dx[q] += dy[p] * k[r];
      dk[r] += dy[p] * x[q];
    });
    return [dx, dk];
  };
  return { y, backward };
}

/** @type {(stride: number) => string} */
const convolutionText = (stride) => `size side = (H + ${stride - 1}) // ${stride}
padded = pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
y[n, i < side, j < side, f] = sum[r, s, c](padded[n, ${stride} * i + r, ${stride} * j + s, c] * k[r, s, c, f])`;

/** @type {InputDefinition} */
const LABELS = { dims: "B", dtype: "i32", range: [0, 10] };
const CROSS_ENTROPY = "scores = log_softmax(logits)\nloss = -mean[n](scores[n, labels[n]])";

/** @type {(sizes: Sizes) => Model} */
const dense = (sizes) => ({
  sizes,
  inputs: {
    ...{ x: { dims: "B K" }, labels: LABELS, w1: weights("K N", 0.1), b1: weights("N", 0.1) },
    ...{ w2: weights("N N", 0.1), b2: weights("N", 0.1), w3: weights("N 10", 0.1), b3: weights("10", 0.1) },
  },
  program: `h1 = relu(x @ w1 + b1)\nh2 = relu(h1 @ w2 + b2)\nlogits = h2 @ w3 + b3\n${CROSS_ENTROPY}`,
  wanted: ["w1", "b1", "w2", "b2", "w3", "b3"],
  terms: ({ B }) => B,
  backward({ x, labels, w1, b1, w2, b2, w3, b3 }) {
    const first = linear(x, w1, b1);
    const second = linear(relu(first.y), w2, b2);
    const third = linear(relu(second.y), w3, b3);
    const { total, adjoint } = crossEntropy(third.y, labels);
    const [dh2, ...ofThird] = third.backward(adjoint);
    const [dh1, ...ofSecond] = second.backward(throughRelu(second.y, dh2));
    return { total, gradients: [...first.backward(throughRelu(first.y, dh1)).slice(1), ...ofSecond, ...ofThird] };
  },
});

/** @type {Model} */
const ATTENTION = {
  sizes: { H: 4, T: 256, D: 64 },
  inputs: { q: { dims: "H T D" }, k: { dims: "H T D" }, v: { dims: "H T D" } },
  program: "y = softmax(q @ transpose(k, 1, 2) / sqrt(D)) @ v\nloss = mean(square(y))",
  wanted: ["q", "k", "v"],
  terms: ({ H, T, D }) => H * T * D,
  backward({ q, k, v }, { H, T, D }) {
    const [dq, dk, dv] = list(3, () => new Float64Array(q.length));
    let total = 0;
    for (let row = 0; row < H * T; row++) {
      const head = Math.floor(row / T) * T * D;
      const p = softmax(list(T, (j) => dot(D, q, row * D, k, head + j * D) / Math.sqrt(D)));
      const y = list(D, (d) => dot(T, p, 0, v, head + d, D));
      const dp = list(T, (j) => 2 * dot(D, y, 0, v, head + j * D));
      const centre = dot(T, p, 0, dp, 0);
      total += dot(D, y, 0, y, 0);
      for (let j = 0; j < T; j++) {
        const ds = (p[j] * (dp[j] - centre)) / Math.sqrt(D);
        for (let d = 0; d < D; d++) {
          dq[row * D + d] += ds * k[head + j * D + d];
          dk[head + j * D + d] += ds * q[row * D + d];
          dv[head + j * D + d] += 2 * p[j] * y[d];
        }
      }
    }
    return { total, gradients: [dq, dk, dv] };
  },
};

/** @type {(stride: number) => Model} */
const convolutionLayer = (stride) => ({
  sizes: { B: 4, H: 32, C: 32, F: 32 },
  inputs: { x: { dims: "B H H C" }, k: weights("3 3 C F", 0.1) },
  program: `${convolutionText(stride)}\nloss = mean(square(y))`,
  wanted: ["x", "k"],
  terms: ({ B, H, F }) => B * Math.ceil(H / stride) ** 2 * F,
  backward({ x, k }, sizes) {
    const { y, backward } = convolution(x, k, sizes, stride);
    return { total: dot(y.length, y, 0, y, 0), gradients: backward(y.map((value) => 2 * value)) };
  },
});

/** @type {Model} */
const EMBEDDING = {
  sizes: { V: 2000, D: 128, T: 8192 },
  inputs: { table: { dims: "V D" }, ids: { dims: "T", dtype: "i32", range: ({ V }) => [0, V] } },
  program: "loss = mean(square(embedding(table, ids)))",
  wanted: ["table"],
  terms: ({ T, D }) => T * D,
  backward({ table, ids }, { V, D, T }) {
    const uses = new Float64Array(V);
    for (const id of ids) uses[id]++;
    const total = sum(T, (t) => dot(D, table, ids[t] * D, table, ids[t] * D));
    return { total, gradients: [matrix(V, D, (i, d) => 2 * uses[i] * table[i * D + d])] };
  },
};

/** @type {Model} */
const CONVOLUTIONAL_NETWORK = {
  sizes: { B: 32, H: 28, C: 3, F: 16 },
  inputs: {
    ...{ x: { dims: "B H H C" }, labels: LABELS },
    ...{ k: weights("3 3 C F", 0.3), w: weights("features 10", 0.05), b: weights("10", 0.1) },
  },
  program: `${convolutionText(2)}\nlogits = flatten(relu(y), 1) @ w + b\n${CROSS_ENTROPY}`,
  wanted: ["k", "w", "b"],
  terms: ({ B }) => B,
  backward({ x, labels, k, w, b }, sizes) {
    const first = convolution(x, k, sizes, 2);
    const second = linear(relu(first.y), w, b);
    const { total, adjoint } = crossEntropy(second.y, labels);
    const [dh, dw, db] = second.backward(adjoint);
    return { total, gradients: [first.backward(throughRelu(first.y, dh))[1], dw, db] };
  },
};

/** @type {(model: Model) => string} */
const gradientsText = ({ wanted }) =>
  `${wanted.map((name) => `d${name}`).join(", ")} = grad(loss, ${wanted.join(", ")})`;

/** @type {(model: Model, sizes: Sizes) => number} */
const parameterCount = ({ wanted, inputs }, sizes) =>
  sum(wanted.length, (i) => inputs[wanted[i]].dims.split(" ").reduce((n, dim) => n * (sizes[dim] ?? Number(dim)), 1));

/**
 * The loss of a model, and the loss with its gradients. Those are checked as the gradients of the sum, since those of
 * the mean are so small beside the loss that any value would pass.
 * @param {string} name
 * @param {Model} model
 * @returns {WorkloadDefinition[]}
 */
function withAndWithoutGradients(name, model) {
  const { sizes, inputs, terms } = model;
  const program = model.program.replace("loss =", "output loss =");
  /** @type {NonNullable<WorkloadDefinition["expected"]>} */
  const expected = (arrays, sizes) => {
    const { total, gradients } = model.backward(arrays, sizes);
    const all = joined([[total / terms(sizes)], ...gradients].map((part) => Float64Array.from(part)));
    return (position) => all[position];
  };
  return [
    { name: `${name}-loss`, sizes, inputs, program, outputs: () => 1, expected },
    {
      ...{ name: `${name}-gradients`, sizes, inputs, expected },
      program: `${program}\noutput ${gradientsText(model)}`,
      outputs: (sizes) => 1 + parameterCount(model, sizes),
      meaning: (_, sizes) => (position, value) => (position === 0 ? value : value * terms(sizes)),
    },
  ];
}

/**
 * One step of gradient descent, whose result is the new weights. The check works the gradients out of them again.
 * @param {string} name
 * @param {Model} model
 * @returns {WorkloadDefinition}
 */
function trainingStep(name, model) {
  const updates = model.wanted.map((weight) => `output new_${weight} = ${weight} - ${LEARNING_RATE} * d${weight}`);
  return {
    ...{ name, sizes: model.sizes, inputs: model.inputs },
    program: [model.program, gradientsText(model), ...updates].join("\n"),
    outputs: (sizes) => parameterCount(model, sizes),
    expected(arrays, sizes) {
      const all = joined(model.backward(arrays, sizes).gradients.map((part) => Float64Array.from(part)));
      return (position) => all[position] / model.terms(sizes);
    },
    meaning(arrays) {
      const old = joined(model.wanted.map((weight) => arrays[weight]));
      return (position, value) => (old[position] - value) / LEARNING_RATE;
    },
  };
}

const MODELS = {
  dense: dense({ B: 128, K: 784, N: 256 }),
  attention: ATTENTION,
  convolution: convolutionLayer(1),
  "strided-convolution": convolutionLayer(2),
  embedding: EMBEDDING,
};

export const GRADIENT_PAIRS = Object.keys(MODELS).map((name) => [`${name}-gradients`, `${name}-loss`]);
export const GRADIENTS = Object.entries(MODELS).flatMap(([name, model]) => withAndWithoutGradients(name, model));

/** @type {WorkloadDefinition[]} */
export const TRAINING = [
  trainingStep("train-dense", dense({ B: 64, K: 196, N: 128 })),
  {
    ...trainingStep("train-convolutional", CONVOLUTIONAL_NETWORK),
    derived: ({ H, F }) => ({ features: Math.ceil(H / 2) ** 2 * F }),
  },
];
