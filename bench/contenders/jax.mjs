// jax-js on its wasm backend, under `jit`.
import { importFile } from "../page/host.mjs";
import { LEARNING_RATE } from "../workloads/gradients.mjs";
import { EPSILON, list } from "../workloads/reference.mjs";
import { filled, joined, mapValues, permute, reshape, transposed } from "../workloads/tensors.mjs";

/** @import { Problem, Runnable, Sizes, Spellings, Workload } from "../types.ts" */

/** @typedef {any} JaxArray */
/** @typedef {(inputs: Record<string, JaxArray>) => JaxArray} Compute */

/** @type {any} */
let jax;
/** @type {any} */
let np;

/** @param {number} threads */
export async function start(threads) {
  // It has no setting for threads: it takes one a core wherever memory can be shared.
  if (threads === 1) Reflect.deleteProperty(globalThis, "SharedArrayBuffer");
  Object.defineProperty(navigator, "hardwareConcurrency", { value: threads });
  jax = await importFile("bench/out/vendor/jax.js");
  np = jax.numpy;
  await jax.init("wasm");
  jax.defaultDevice("wasm");
}

const KEEP = { keepdims: true };

/**
 * The sum of an array's three windows along one axis.
 * @param {JaxArray} x
 * @param {number} axis
 */
function threeWide(x, axis) {
  /** @param {number} from */
  const window = (from) => [...Array(axis).fill([]), [from, x.shape[axis] - 2 + from]];
  return np.add(np.add(x.ref.slice(...window(0)), x.ref.slice(...window(1))), x.slice(...window(2)));
}

/** @type {() => Spellings<Compute>} */
const products = () => ({
  matmul: ({ a, b }) => np.matmul(a, b),
  "matmul, b transposed": {
    layout: ({ b }) => ({ b: transposed(b) }),
    compute: ({ a, b }) => np.matmul(a, np.matrixTranspose(b)),
  },
});

/**
 * One step of gradient descent on the cross-entropy, which gives a list of the new weights.
 * @param {(x: JaxArray, weights: JaxArray[]) => JaxArray} logits
 * @param {string[]} names Those of the weights.
 * @returns {Compute}
 */
const trainingStep = (logits, names) => (inputs) => {
  const weights = names.map((name) => inputs[name]);
  /** @type {(weights: JaxArray[], x: JaxArray, labels: JaxArray) => JaxArray} */
  const loss = (weights, x, labels) =>
    jax.nn.logSoftmax(logits(x, weights), -1).mul(jax.nn.oneHot(labels, 10)).sum(1).mean().neg();
  const gradients = jax.grad(loss)(jax.tree.ref(weights), inputs.x, inputs.labels);
  return weights.map((weight, i) => weight.sub(gradients[i].mul(LEARNING_RATE)));
};

/** @type {Record<string, (sizes: Sizes) => Spellings<Compute>>} */
const SPELLINGS = {
  "train-dense": () => ({
    grad: trainingStep(
      (x, [w1, b1, w2, b2, w3, b3]) => {
        const h1 = jax.nn.relu(np.matmul(x, w1).add(b1));
        return np.matmul(jax.nn.relu(np.matmul(h1, w2).add(b2)), w3).add(b3);
      },
      ["w1", "b1", "w2", "b2", "w3", "b3"],
    ),
  }),
  "train-convolutional": ({ B }) => ({
    grad: trainingStep(
      (x, [k, w, b]) => {
        const border = list(2, () => [1, 1]);
        const y = jax.lax.convGeneralDilated(x.transpose([0, 3, 1, 2]), k.transpose([3, 2, 0, 1]), [2, 2], border);
        return np.matmul(jax.nn.relu(y).transpose([0, 2, 3, 1]).reshape([B, -1]), w).add(b);
      },
      ["k", "w", "b"],
    ),
  }),
  matmul: products,
  bmm: products,
  linear: () => ({
    matmul: {
      layout: ({ w }) => ({ w: transposed(w) }),
      compute: ({ x, w, b }) => jax.nn.relu(np.matmul(x, w).add(b)),
    },
    "matmul, as given": ({ x, w, b }) => jax.nn.relu(np.matmul(x, w.transpose()).add(b)),
  }),
  matvec: () => ({ dot: ({ a, x }) => np.dot(a, x), sum: ({ a, x }) => a.mul(x).sum(1) }),
  attention: ({ D }) => {
    /** @type {(q: JaxArray, keys: JaxArray, v: JaxArray) => JaxArray} */
    const attend = (q, keys, v) => np.matmul(jax.nn.softmax(np.matmul(q, keys).mul(D ** -0.5), -1), v);
    return {
      ops: ({ q, k, v }) => attend(q, np.matrixTranspose(k), v),
      "ops, k transposed": { layout: ({ k }) => ({ k: transposed(k) }), compute: ({ q, k, v }) => attend(q, k, v) },
    };
  },
  conv: ({ H, W, C, F }) => ({
    "patches, matmul": ({ x, w }) => {
      const padded = np.pad(x, { 0: [1, 1], 1: [1, 1] });
      const taps = [0, 1, 2].flatMap((r) => [0, 1, 2].map((s) => padded.ref.slice([r, r + H], [s, s + W])));
      padded.dispose();
      return np.matmul(np.concatenate(taps, 2).reshape([H * W, 9 * C]), w.reshape([9 * C, F]));
    },
    conv: {
      layout: ({ x, w }) => ({ x: reshape(permute(x, [2, 0, 1]), [1, C, H, W]), w: permute(w, [3, 2, 0, 1]) }),
      compute: ({ x, w }) => jax.lax.conv(x, w, [1, 1], "SAME"),
      restore: (data) => transposed({ dtype: "f32", shape: [F, H * W], data }).data,
    },
  }),
  blur: ({ H, W }) => ({
    slices: ({ x }) => threeWide(threeWide(x, 1), 0).mul(1 / 9),
    conv: {
      layout: () => ({ w: filled([1, 1, 3, 3], 1 / 9) }),
      compute: ({ x, w }) => jax.lax.conv(x.reshape([1, 1, H, W]), w, [1, 1], "VALID"),
    },
  }),
  softmax: () => ({ softmax: ({ x }) => jax.nn.softmax(x, -1) }),
  layernorm: () => ({
    standardize: ({ x, scale, shift }) => jax.nn.standardize(x, -1, { epsilon: EPSILON }).mul(scale).add(shift),
    ops: ({ x, scale, shift }) => {
      const centred = x.ref.sub(x.mean(1, KEEP));
      const inverse = np.reciprocal(np.sqrt(np.square(centred.ref).mean(1, KEEP).add(EPSILON)));
      return centred.mul(inverse).mul(scale).add(shift);
    },
  }),
  gelu: () => ({ gelu: ({ x }) => jax.nn.gelu(x, { approximate: false }) }),
  chain: () => ({ ops: ({ a, b, c, d }) => np.tanh(a.mul(b).add(c)).mul(d) }),
  "sum-all": () => ({ sum: ({ x }) => x.sum() }),
  "sum-axis0": () => ({ sum: ({ x }) => x.sum(0) }),
  "sum-axis1": () => ({ sum: ({ x }) => x.sum(1) }),
  "sum-axes02": () => ({ sum: ({ x }) => x.sum([0, 2]), "axis by axis": ({ x }) => x.sum(0).sum(1) }),
  argmax: () => ({ argmax: ({ x }) => np.argmax(x, 1) }),
  transpose: () => ({ transpose: ({ x }) => x.transpose() }),
  embed: () => ({ take: ({ t, ids }) => np.take(t, ids, 0).mean(1) }),
  nearest: () => ({
    "by matmul": ({ x, c }) => np.argmax(np.matmul(x, c.ref.transpose()).sub(np.square(c).sum(1).mul(0.5)), 1),
    ops: ({ x, c }) => np.argmin(np.square(np.expandDims(x, 1).sub(c)).sum(2), 1),
  }),
};

/**
 * @param {Workload} workload
 * @param {Sizes} sizes
 */
export const spellings = (workload, sizes) => SPELLINGS[workload.kind](sizes);

/**
 * @param {Problem & { compute: Compute }} spelling
 * @returns {Runnable}
 */
export function build({ inputs, compute }) {
  const arrays = mapValues(inputs, ({ data, shape, dtype }) =>
    np.array(data, { shape, dtype: dtype === "i32" ? np.int32 : np.float32 }),
  );
  const compiled = jax.jit(compute);
  /** @type {JaxArray[]} */
  let results = [];
  return {
    run() {
      jax.tree.dispose(results);
      results = [compiled(jax.tree.ref(arrays))].flat();
      return results.length === 1 ? results[0].blockUntilReady() : jax.blockUntilReady(results);
    },
    read: async () => joined(await Promise.all(results.map((result) => result.ref.data()))),
    dispose() {
      jax.tree.dispose([results, arrays]);
      compiled.dispose();
    },
  };
}
