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

/**
 * @param {Pick<Kernel, "inputs">} kernel
 * @param {Record<string, Tensor>} checkpoint
 * @param {Names} names
 * @param {(matrix: Tensor, input: string) => { bytes: Tensor, steps: Tensor }} [quantize] For the inputs in 8 bits.
 */
export function fill({ inputs }, checkpoint, names, quantize) {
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
      const tensor = checkpoint[name];
      if (!tensor) throw new Error(`the checkpoint has no tensor ${name}`);
      const rounded = inputs[input].dtype === "i8" && quantize?.(tensor, input);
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
 * @param {string[]} [transposed] The inputs whose matrices the checkpoint stores with a column for each result.
 */
export function quantizer(kernel, transposed = []) {
  /** @type {(matrix: Tensor, input: string) => { bytes: Tensor, steps: Tensor }} */
  return ({ shape, data }, input) => {
    const isTransposed = transposed.includes(input);
    const [ROWS, COLUMNS] = isTransposed ? shape.toReversed() : shape;
    kernel.resize({ ROWS, COLUMNS });
    const W = kernel.inputs.W.data;
    if (!isTransposed) W.set(/** @type {never} */ (data));
    else for (let j = 0; j < COLUMNS; j++) for (let i = 0; i < ROWS; i++) W[i * COLUMNS + j] = data[j * ROWS + i];
    kernel.run();
    return { bytes: kernel.outputs.bytes, steps: kernel.outputs.steps };
  };
}
