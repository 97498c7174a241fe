// TensorFlow.js on its wasm backend. Every run sees the same tensors, so what it packs once stays packed.
import { importFile } from "../page/host.mjs";
import { LEARNING_RATE } from "../workloads/gradients.mjs";
import { EPSILON } from "../workloads/reference.mjs";
import { filled, joined, mapValues, reshape, transposed } from "../workloads/tensors.mjs";

/** @import { Problem, Runnable, Sizes, Spellings, Tensor, Workload } from "../types.ts" */

/** @typedef {any} TfTensor */
/** @typedef {(inputs: Record<string, TfTensor>) => TfTensor} Compute */

const PACKAGES = "/bench/node_modules/@tensorflow";
/** @type {any} */
let tf;

/** @param {string} src */
const loadScript = (src) =>
  new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror, async: false }));
  });

/** @param {number} threads */
export async function start(threads) {
  // It takes no more threads than half the cores, whatever it is asked for.
  Object.defineProperty(navigator, "hardwareConcurrency", { value: 2 * threads });
  const scripts = ["tfjs-core/dist/tf-core.min.js", "tfjs-backend-wasm/dist/tf-backend-wasm.min.js"];
  await Promise.all(scripts.map((path) => loadScript(`${PACKAGES}/${path}`)));
  tf = Reflect.get(globalThis, "tf");
  // The core's own bundle leaves the gradients out. All copies of the library share one registry.
  await importFile("bench/out/vendor/tfjs-gradients.js");
  tf.enableProdMode();
  tf.wasm.setWasmPaths(`${PACKAGES}/tfjs-backend-wasm/dist/`);
  if (threads === 1) tf.env().set("WASM_HAS_MULTITHREAD_SUPPORT", false);
  else tf.wasm.setThreadsCount(threads);
  if (!(await tf.setBackend("wasm"))) throw new Error("its wasm backend did not start");
  if (threads > 1 && tf.wasm.getThreadsCount() !== threads) throw new Error(`it did not start ${threads} threads`);
}

/**
 * The matrices of a batch as tensors of their own, since only an unbatched product reaches XNNPACK.
 * @param {Tensor} tensor
 */
function unbatched({ dtype, shape: [batch, ...shape], data }) {
  const length = data.length / batch;
  return Array.from({ length: batch }, (_, i) => ({ dtype, shape, data: data.subarray(i * length, (i + 1) * length) }));
}

/** @param {TfTensor} x */
const asImage = (x) => tf.reshape(x, [1, ...x.shape, 1]);

/** @type {Compute} */
function layerNorm({ x, scale, shift }) {
  const centred = tf.sub(x, tf.mean(x, 1, true));
  const inverse = tf.rsqrt(tf.add(tf.mean(tf.square(centred), 1, true), EPSILON));
  return tf.add(tf.mul(tf.mul(centred, inverse), scale), shift);
}

/**
 * One step of gradient descent on the cross-entropy, which gives a list of the new weights.
 * @param {(x: TfTensor, weights: TfTensor[]) => TfTensor} logits
 * @param {string[]} names Those of the weights.
 * @returns {Compute}
 */
const trainingStep = (logits, names) => (inputs) => {
  const weights = names.map((name) => inputs[name]);
  /** @param {TfTensor[]} weights */
  const loss = (...weights) => tf.losses.softmaxCrossEntropy(tf.oneHot(inputs.labels, 10), logits(inputs.x, weights));
  const gradients = tf.grads(loss)(weights);
  return weights.map((weight, i) => tf.sub(weight, tf.mul(gradients[i], LEARNING_RATE)));
};

/** @type {Record<string, (sizes: Sizes) => Spellings<Compute, Tensor | Tensor[]>>} */
const SPELLINGS = {
  "train-dense": () => {
    const names = ["w1", "b1", "w2", "b2", "w3", "b3"];
    /** @type {(layer: (a: TfTensor, b: TfTensor, bias: TfTensor) => TfTensor) => Compute} */
    const step = (layer) =>
      trainingStep((x, [w1, b1, w2, b2, w3, b3]) => tf.add(tf.matMul(layer(layer(x, w1, b1), w2, b2), w3), b3), names);
    return {
      ops: step((a, b, bias) => tf.relu(tf.add(tf.matMul(a, b), bias))),
      fused: step((a, b, bias) => tf.fused.matMul({ a, b, bias, activation: "relu" })),
    };
  },
  // The wasm backend has no gradient for a convolution's filter, so a product of patches stands in for it.
  "train-convolutional": ({ B, H, C, F }) => {
    const step = trainingStep(
      (patches, [k, w, b]) => {
        const y = tf.matMul(patches, tf.reshape(k, [9 * C, F]));
        return tf.add(tf.matMul(tf.reshape(tf.relu(y), [B, -1]), w), b);
      },
      ["k", "w", "b"],
    );
    const picker = filled([3, 3, C, 9 * C], 0);
    for (let tap = 0; tap < 9 * C; tap++) picker.data[tap * (9 * C + 1)] = 1;
    return {
      "patches, matMul": {
        layout: () => ({ picker }),
        compute(inputs) {
          const patches = tf.conv2d(inputs.x, inputs.picker, 2, 1, "NHWC", 1, "floor");
          return step({ ...inputs, x: tf.reshape(patches, [B * Math.ceil(H / 2) ** 2, 9 * C]) });
        },
      },
    };
  },
  matmul: () => ({ matMul: ({ a, b }) => tf.matMul(a, b), fused: ({ a, b }) => tf.fused.matMul({ a, b }) }),
  linear: () => ({
    fused: {
      layout: ({ w }) => ({ w: transposed(w) }),
      compute: ({ x, w, b }) => tf.fused.matMul({ a: x, b: w, bias: b, activation: "relu" }),
    },
  }),
  matvec: ({ K }) => ({
    dot: ({ a, x }) => tf.dot(a, x),
    "row times transposed": {
      layout: ({ a, x }) => ({ a: transposed(a), x: reshape(x, [1, K]) }),
      compute: ({ a, x }) => tf.matMul(x, a),
    },
  }),
  bmm: () => ({
    "matMul each": {
      layout: ({ a, b }) => ({ a: unbatched(a), b: unbatched(b) }),
      compute: ({ a, b }) => /** @type {TfTensor[]} */ (a).map((matrix, i) => tf.matMul(matrix, b[i])),
    },
    matMul: ({ a, b }) => tf.matMul(a, b),
  }),
  attention: ({ D }) => ({
    "head by head": {
      layout: ({ q, k, v }) => ({ q: unbatched(q), k: unbatched(transposed(k)), v: unbatched(v) }),
      compute: ({ q, k, v }) =>
        /** @type {TfTensor[]} */ (q).map((head, h) =>
          tf.matMul(tf.softmax(tf.matMul(tf.mul(head, D ** -0.5), k[h])), v[h]),
        ),
    },
  }),
  conv: () => ({
    conv2d: ({ x, w }) => tf.conv2d(x, w, 1, "same"),
    fused: ({ x, w }) => tf.fused.conv2d({ x, filter: w, strides: 1, pad: "same" }),
  }),
  blur: () => {
    const layout = () => ({ w: filled([3, 3, 1, 1], 1 / 9) });
    return {
      depthwiseConv2d: { layout, compute: ({ x, w }) => tf.depthwiseConv2d(asImage(x), w, 1, "valid") },
      avgPool: ({ x }) => tf.avgPool(asImage(x), 3, 1, "valid"),
    };
  },
  softmax: () => ({ softmax: ({ x }) => tf.softmax(x) }),
  layernorm: ({ N }) => ({
    ops: layerNorm,
    "means by matMul": {
      layout: () => ({ share: filled([N, 1], 1 / N) }),
      compute: ({ x, scale, shift, share }) => {
        const centred = tf.sub(x, tf.matMul(x, share));
        const inverse = tf.rsqrt(tf.add(tf.matMul(tf.mul(centred, centred), share), EPSILON));
        return tf.add(tf.mul(tf.mul(centred, inverse), scale), shift);
      },
    },
  }),
  gelu: () => ({ erf: ({ x }) => tf.mul(tf.mul(x, 0.5), tf.add(tf.erf(tf.mul(x, Math.SQRT1_2)), 1)) }),
  chain: () => ({
    "tanh by sigmoid": ({ a, b, c, d }) =>
      tf.mul(tf.sub(tf.mul(tf.sigmoid(tf.add(tf.mul(a, tf.mul(b, 2)), tf.mul(c, 2))), 2), 1), d),
    ops: ({ a, b, c, d }) => tf.mul(tf.tanh(tf.add(tf.mul(a, b), c)), d),
  }),
  "sum-all": () => ({ sum: ({ x }) => tf.sum(x) }),
  "sum-axis0": ({ M }) => ({
    matMul: { layout: () => ({ ones: filled([1, M], 1) }), compute: ({ x, ones }) => tf.matMul(ones, x) },
    sum: ({ x }) => tf.sum(x, 0),
  }),
  "sum-axis1": ({ N }) => ({
    sum: ({ x }) => tf.sum(x, 1),
    matMul: { layout: () => ({ ones: filled([N, 1], 1) }), compute: ({ x, ones }) => tf.matMul(x, ones) },
  }),
  "sum-axes02": () => ({ sum: ({ x }) => tf.sum(x, [0, 2]), "axis by axis": ({ x }) => tf.sum(tf.sum(x, 0), 1) }),
  argmax: () => ({ argMax: ({ x }) => tf.argMax(x, 1) }),
  transpose: () => ({ transpose: ({ x }) => tf.transpose(x) }),
  embed: ({ B, L }) => ({
    "gatherND, avgPool": ({ t, ids }) => tf.avgPool(tf.gatherND(t, tf.reshape(ids, [B, L, 1, 1])), [L, 1], 1, "valid"),
    "gatherND, mean": ({ t, ids }) => tf.mean(tf.gatherND(t, tf.reshape(ids, [B, L, 1])), 1),
  }),
  nearest: () => ({
    "by matMul": {
      layout: ({ c }) => ({ columns: transposed(c) }),
      compute: ({ x, c, columns }) =>
        tf.argMax(tf.fused.matMul({ a: x, b: columns, bias: tf.mul(tf.sum(tf.square(c), 1), -0.5) }), 1),
    },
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
  /** @type {(input: Tensor | Tensor[]) => TfTensor} */
  const upload = (input) =>
    Array.isArray(input)
      ? input.map(upload)
      : tf.tensor(input.data, input.shape, input.dtype === "i32" ? "int32" : "float32");
  const tensors = mapValues(inputs, upload);
  /** @type {TfTensor} */
  let result;
  return {
    run() {
      tf.dispose(result);
      result = tf.tidy(() => compute(tensors));
    },
    read: () => joined([result].flat().map((tensor) => tensor.dataSync())),
    dispose: () => tf.dispose([result, tensors]),
  };
}
