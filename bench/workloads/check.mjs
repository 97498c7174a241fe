// Checks a result against its workload's reference: a sample of it in f64, or all of what its C gives.
import { dot } from "./reference.mjs";
import { mapValues } from "./tensors.mjs";

/** @import { Data, Problem } from "../types.ts" */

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
 * @param {Problem} problem
 * @param {Data} [wholeResult] The reference of a workload that has no `expected`.
 * @returns {(result: Data) => void}
 */
export function checker({ workload, inputs, sizes }, wholeResult) {
  const { name, tolerance, slack } = workload;
  const arrays = mapValues(inputs, ({ data }) => data);
  const total = workload.outputs(sizes);
  const reference = workload.expected?.(arrays, sizes);
  const positions = reference && samplePositions(total, workload.operations?.(sizes) ?? 1);
  const expected = positions ? Float64Array.from(positions).map(reference) : wholeResult;
  if (!expected) throw new Error(`${name} has no reference`);
  const scale = workload.scale?.(sizes) ?? Math.sqrt(dot(expected.length, expected, 0, expected, 0) / expected.length);
  // An infinite scale would pass anything, and zeros are what a kernel leaves if it does nothing.
  if (!(scale > 0 && scale < Infinity)) throw new Error(`the reference of ${name} has a magnitude of ${scale}`);
  const meaning = workload.meaning?.(arrays, sizes);
  return (result) => {
    if (result.length !== total) throw new Error(`wrong result: ${result.length} elements, not ${total}`);
    for (let i = 0; i < expected.length; i++) {
      const position = positions ? positions[i] : i;
      const got = meaning ? meaning(position, Number(result[position])) : Number(result[position]);
      const close = Math.abs(got - expected[i]) <= slack + tolerance * (Math.abs(expected[i]) + scale);
      if (!close) throw new Error(`wrong result: element ${position} is ${got}, not ${expected[i]}`);
    }
  };
}
