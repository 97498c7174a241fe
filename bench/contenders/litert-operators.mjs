// LiteRT's operators on f32 tensors, as a tree that litert-model.mjs writes out. Images are [batch, rows, columns,
// channels]. The numbers of operators and of options, and the order of the options' fields, are those of its schema.fbs.
import { filled, tabulate } from "../workloads/tensors.mjs";

/** @import { Tensor } from "../types.ts" */

/**
 * @typedef {object} Operation
 * @property {number} code
 * @property {number[]} shape
 * @property {Value[]} operands
 * @property {{ type: number, fields: (number | { byte: number })[] }} [options]
 */
/** @typedef {Tensor | Operation} Value */

const PADDING = { same: { byte: 0 }, valid: { byte: 1 } };
const ACTIVATION = { none: { byte: 0 }, relu: { byte: 1 }, relu6: { byte: 3 } };

/** @typedef {keyof typeof ACTIVATION} Activation */

/** @type {(shape: number[], values: number[]) => Tensor} */
const integers = (shape, values) => ({ ...tabulate("i32", shape, (i) => values[i]), fixed: true });
/** @type {(length: number) => Tensor} */
const noBias = (length) => ({ ...filled([length], 0), fixed: true });

/** @type {(a: Value, b: Value) => Operation} */
export const add = (a, b) => ({ code: 0, shape: a.shape, operands: [a, b], options: { type: 11, fields: [] } });

/** @type {(x: Value) => Operation} */
export const gelu = (x) => ({ code: 150, shape: x.shape, operands: [x], options: { type: 116, fields: [] } });

/** @type {(x: Value, axes: number[]) => Operation} */
export const transpose = (x, axes) => ({
  code: 39,
  shape: axes.map((axis) => x.shape[axis]),
  operands: [x, integers([axes.length], axes)],
});

/**
 * Applies operators to an image that is given, and wanted, as [batch, channels, rows, columns].
 * @type {(planes: Value, onImage: (image: Value) => Value) => Operation}
 */
export const inPlanes = (planes, onImage) => transpose(onImage(transpose(planes, [0, 2, 3, 1])), [0, 3, 1, 2]);

/** @type {(image: Value, rows: number, columns: number) => Operation} */
export function pad(image, rows, columns) {
  const margins = [0, rows, columns, 0];
  const onBothSides = margins.flatMap((margin) => [margin, margin]);
  const shape = image.shape.map((extent, axis) => extent + 2 * margins[axis]);
  return { code: 34, shape, operands: [image, integers([4, 2], onBothSides)] };
}

/** @type {(a: Value, b: Value) => Operation} */
export const batchMatMul = (a, b) => ({
  code: 126,
  shape: [a.shape[0], b.shape[1]],
  operands: [a, b],
  options: { type: 101, fields: [] },
});

/**
 * The weights are [outputs, inputs].
 * @type {(x: Value, weights: Value, options?: { bias?: Value, activation?: Activation }) => Operation}
 */
export const fullyConnected = (x, weights, { bias = noBias(weights.shape[0]), activation = "none" } = {}) => ({
  code: 9,
  shape: [x.shape[0], weights.shape[0]],
  operands: [x, weights, bias],
  options: { type: 8, fields: [ACTIVATION[activation]] },
});

/**
 * Without padding. The weights are [filters, rows, columns, channels].
 * @param {Value} image
 * @param {Value} weights
 * @param {{ bias?: Value, stride?: number, activation?: Activation }} options
 * @returns {Operation}
 */
export function conv(image, weights, { bias = noBias(weights.shape[0]), stride = 1, activation = "none" } = {}) {
  /** @param {number} axis */
  const windows = (axis) => Math.floor((image.shape[axis] - weights.shape[axis]) / stride) + 1;
  return {
    code: 3,
    shape: [image.shape[0], windows(1), windows(2), weights.shape[0]],
    operands: [image, weights, bias],
    options: { type: 1, fields: [PADDING.valid, stride, stride, ACTIVATION[activation]] },
  };
}

/**
 * Keeps the image's shape. The weights are [1, rows, columns, channels].
 * @type {(image: Value, weights: Value, activation?: Activation) => Operation}
 */
export const depthwise = (image, weights, activation = "none") => ({
  code: 4,
  shape: image.shape,
  operands: [image, weights, noBias(image.shape[3])],
  options: { type: 2, fields: [PADDING.same, 1, 1, 1, ACTIVATION[activation]] },
});

/**
 * Keeps the image's shape.
 * @type {(image: Value, rows: number, columns: number) => Operation}
 */
export const maxPool = (image, rows, columns) => ({
  code: 17,
  shape: image.shape,
  operands: [image],
  options: { type: 5, fields: [PADDING.same, 1, 1, columns, rows] },
});
