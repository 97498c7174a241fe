// How LiteRT computes the workloads that a few of its operators state.
import { batched, permute, reshape, tabulate, transposed, widened } from "../workloads/tensors.mjs";
import {
  add,
  batchMatMul,
  conv,
  depthwise,
  fullyConnected,
  gelu,
  inPlanes,
  maxPool,
  pad,
} from "./litert-operators.mjs";

/** @import { Sizes, Spellings, Tensor } from "../types.ts" */
/** @import { Value } from "./litert-operators.mjs" */

/** @typedef {(inputs: Record<string, Tensor>) => Value} Compute */

/** @type {(inputs: Record<string, Tensor>) => Record<string, Tensor>} */
const convLayout = ({ x, w }) => ({ x: batched(x), w: permute(w, [0, 2, 3, 1]) });

/** @type {Record<string, (sizes: Sizes) => Spellings<Compute>>} */
export const SPELLINGS = {
  "matmul-chain": () => ({ BATCH_MATMUL: ({ a, b, c }) => batchMatMul(batchMatMul(a, b), c) }),
  "conv3x3-nchw": () => ({
    CONV_2D: {
      layout: convLayout,
      compute: ({ x, w, bias }) => inPlanes(x, (image) => conv(pad(image, 1, 1), w, { bias, activation: "relu" })),
    },
  }),
  "conv7x7-stride2": () => ({
    CONV_2D: {
      layout: convLayout,
      compute: ({ x, w }) => inPlanes(x, (image) => conv(pad(image, 3, 3), w, { stride: 2 })),
    },
  }),
  depthwise3x3: () => ({
    DEPTHWISE_CONV_2D: {
      layout: ({ x, w }) => ({ x: batched(x), w: batched(permute(w, [1, 2, 0])) }),
      compute: ({ x, w }) => inPlanes(x, (image) => depthwise(image, w)),
    },
  }),
  points3: () => ({ FULLY_CONNECTED: ({ p, r, t }) => fullyConnected(p, r, { bias: t }) }),

  "f16-batch": () => ({
    FULLY_CONNECTED: {
      layout: ({ W }) => ({ W: transposed(widened(W)) }),
      compute: ({ X, W }) => fullyConnected(X, W, { activation: "relu" }),
    },
  }),
  "single-row": () => ({
    FULLY_CONNECTED: { layout: ({ W }) => ({ W: transposed(W) }), compute: ({ x, W }) => fullyConnected(x, W) },
  }),
  "gelu-projection": () => ({ FULLY_CONNECTED: ({ X, W }) => fullyConnected(gelu(X), W) }),
  "low-rank": () => ({
    FULLY_CONNECTED: {
      layout: ({ up }) => ({ up: tabulate("f32", up.shape, (i) => 0.25 * up.data[i]) }),
      compute: ({ X, down, up }) => add(X, fullyConnected(fullyConnected(X, down), up)),
    },
  }),
  "conv5x5-nhwc": () => ({
    CONV_2D: {
      layout: ({ filters }) => ({ filters: permute(filters, [3, 0, 1, 2]) }),
      compute: ({ image, filters }) => conv(image, filters),
    },
  }),
  "conv1d-stride2": ({ C, L, F }) => ({
    CONV_2D: {
      layout: ({ signal, taps }) => ({
        signal: reshape(signal, [1, C, 1, L]),
        taps: reshape(transposed(taps), [F, 1, 3, C]),
      }),
      compute: ({ signal, taps, bias }) =>
        inPlanes(signal, (image) => conv(pad(image, 0, 1), taps, { bias, stride: 2 })),
    },
  }),
  "depthwise5x5-hwc": () => ({
    DEPTHWISE_CONV_2D: {
      layout: ({ X, K }) => ({ X: batched(X), K: batched(K) }),
      compute: ({ X, K }) => depthwise(X, K, "relu6"),
    },
  }),
  dilate5x5: ({ H, W }) => ({
    MAX_POOL_2D: {
      layout: ({ depth }) => ({ depth: reshape(depth, [1, H, W, 1]) }),
      compute: ({ depth }) => maxPool(depth, 5, 5),
    },
  }),
  "ragged-add": () => ({ ADD: ({ X, Z }) => add(X, Z) }),
};
