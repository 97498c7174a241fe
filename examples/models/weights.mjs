// Copies a checkpoint's tensors into a kernel's fixed inputs. It needs no compiler, and works in a page too.

/** @import { Kernel, Tensor } from "nestling" */

/**
 * For each fixed input, the names of the tensors that lie in it one after another.
 * @typedef {Record<string, string[]>} Names
 */

/**
 * The names that a pattern stands for, as in a shell: "h.{0,1}.{weight,bias}" gives four.
 * @param {string} pattern
 * @returns {string[]}
 */
export function expand(pattern) {
  const [braces, choices] = pattern.match(/\{(.*?)\}/) ?? [];
  return braces ? choices.split(",").flatMap((choice) => expand(pattern.replace(braces, choice))) : [pattern];
}

/** @typedef {(matrix: Tensor) => { bytes: Tensor, steps: Tensor }} Quantize */

/** @type {(matrix: Tensor) => Tensor} */
function transpose({ dtype, shape: [rows, columns], data }) {
  const turned = data.slice();
  // A band of rows at a time, so that both sides stay in the cache.
  for (let first = 0; first < rows; first += 16) {
    const end = Math.min(first + 16, rows);
    for (let j = 0; j < columns; j++) for (let i = first; i < end; i++) turned[j * rows + i] = data[i * columns + j];
  }
  return /** @type {Tensor} */ ({ dtype, shape: [columns, rows], data: turned });
}

/**
 * @param {Pick<Kernel, "inputs">} kernel
 * @param {Record<string, Tensor>} checkpoint
 * @param {Names} names
 * @param {object} [options]
 * @param {string[]} [options.transposed] The inputs that take the transposes of their matrices.
 * @param {Quantize} [options.quantize] For each input `W` in 8 bits, it also gives `W_steps`.
 */
export function fill({ inputs }, checkpoint, names, { transposed = [], quantize } = {}) {
  /** @type {Record<string, number>} */
  const filled = {};
  /** @type {(input: string, tensor: Tensor) => void} */
  const append = (input, { dtype, data }) => {
    const [target, start] = [inputs[input], filled[input] ?? 0];
    if (dtype !== target.dtype) throw new Error(`${input} is ${target.dtype}, but the checkpoint has ${dtype}`);
    filled[input] = start + data.length;
    if (filled[input] <= target.data.length) target.data.set(/** @type {never} */ (data), start);
  };
  for (const [input, parts] of Object.entries(names)) {
    for (const name of parts) {
      if (!checkpoint[name]) throw new Error(`the checkpoint has no tensor ${name}`);
      const tensor = transposed.includes(input) ? transpose(checkpoint[name]) : checkpoint[name];
      const rounded = inputs[input].dtype === "i8" && quantize?.(tensor);
      append(input, rounded ? rounded.bytes : tensor);
      if (rounded) append(`${input}_steps`, rounded.steps);
    }
  }
  for (const [input, count] of Object.entries(filled)) {
    const { length } = inputs[input].data;
    if (count !== length) throw new Error(`${input} has ${length} elements, but the checkpoint has ${count} for it`);
  }
}

/**
 * A `quantize` for `fill`. Its results last until its next call.
 * @param {Kernel} kernel Of quantize.nest.
 * @returns {Quantize}
 */
export const quantizer =
  (kernel) =>
  ({ shape: [ROWS, COLUMNS], data }) => {
    kernel.resize({ ROWS, COLUMNS });
    kernel.inputs.W.data.set(/** @type {never} */ (data));
    kernel.run();
    return { bytes: kernel.outputs.bytes, steps: kernel.outputs.steps };
  };
