// Checks a result against its workload's f64 reference.
import { mapValues } from "./tensors.mjs";

/** @import { Data, Sizes, Tensor, Workload } from "../types.ts" */

/** How much of a reference is computed: at most so many elements, and about so many operations. */
const MAX_ELEMENTS = 2 ** 17;
const MAX_OPERATIONS = 2e7;
/** Tail loops write the end of a result, so that is always checked. */
const LAST_ELEMENTS = 256;
/** A prime above every extent: its multiples visit each position once, spread over rows and columns. */
const STRIDE = 1_000_000_007;

/**
 * @param {number} total
 * @param {number} operations
 */
function samplePositions(total, operations) {
  const wanted = Math.min(MAX_ELEMENTS, Math.ceil((total * MAX_OPERATIONS) / operations));
  if (wanted + LAST_ELEMENTS >= total) return Int32Array.from({ length: total }, (_, i) => i);
  /** @type {(_: unknown, i: number) => number} */
  const position = (_, i) => (i < LAST_ELEMENTS ? total - 1 - i : ((i - LAST_ELEMENTS) * STRIDE) % total);
  return Int32Array.from({ length: wanted + LAST_ELEMENTS }, position).sort();
}

/**
 * Gives a function that throws unless its argument, a flat array, is the workload's result.
 * @param {Workload} workload
 * @param {Record<string, Tensor>} inputs
 * @param {Sizes} sizes
 * @returns {(result: Data) => void}
 */
export function checker(workload, inputs, sizes) {
  const arrays = mapValues(inputs, ({ data }) => data);
  const total = workload.outputs(sizes);
  const positions = samplePositions(total, workload.operations?.(sizes) ?? 1);
  const expected = Float64Array.from(positions).map(workload.expected(arrays, sizes));
  const scale = workload.scale?.(sizes) ?? Math.sqrt(expected.reduce((sum, x) => sum + x * x, 0) / expected.length);
  const meaning = workload.meaning?.(arrays, sizes) ?? ((_, value) => value);
  return (result) => {
    if (result.length !== total) throw new Error(`wrong result: ${result.length} elements, not ${total}`);
    positions.forEach((position, i) => {
      const got = meaning(position, Number(result[position]));
      const close = Math.abs(got - expected[i]) <= workload.tolerance * (Math.abs(expected[i]) + scale);
      if (!close) throw new Error(`wrong result: element ${position} is ${got}, not ${expected[i]}`);
    });
  };
}
