// Plain C, as an able programmer writes it without intrinsics, which ../lib/clang.mjs has compiled.
import { hasRelaxedSimd, readFile } from "../page/host.mjs";
import { ARRAYS } from "../workloads/tensors.mjs";

/** @import { Problem, Runnable, Workload } from "../types.ts" */

const PAGE_BYTES = 2 ** 16;
/** Each tensor starts nine cache lines further into its page than the one before, so that they use different sets. */
const STAGGER_BYTES = 9 * 64;

/** @param {Workload} workload */
export const sourcePath = ({ group, name }) => `bench/contenders/c/${group}/${name}.c`;

/** @type {(workload: Workload, relaxedSimd: boolean) => string} */
export const modulePath = ({ name }, relaxedSimd) => `bench/out/vendor/${relaxedSimd ? "c-relaxed" : "c"}/${name}.wasm`;

export function start() {}

export const spellings = () => ({ clang: {} });

/**
 * @param {Problem} problem
 * @returns {Promise<Runnable>}
 */
export async function build({ workload, inputs, sizes }) {
  const { instance } = await WebAssembly.instantiate(await readFile(modulePath(workload, hasRelaxedSimd())));
  const memory = /** @type {WebAssembly.Memory} */ (instance.exports.memory);
  const kernel = /** @type {(...addresses: number[]) => void} */ (instance.exports.kernel);
  const [Result, length] = [ARRAYS[workload.dtype], workload.outputs(sizes)];
  const tensors = Object.values(inputs);
  const addresses = [...tensors.map(({ data }) => data.byteLength), length * Result.BYTES_PER_ELEMENT].map(
    (bytes, i) => memory.grow(Math.ceil((bytes + i * STAGGER_BYTES) / PAGE_BYTES)) * PAGE_BYTES + i * STAGGER_BYTES,
  );
  for (const [i, { dtype, data }] of tensors.entries()) new ARRAYS[dtype](memory.buffer, addresses[i]).set(data);
  const result = new Result(memory.buffer, addresses[tensors.length], length);
  return { run: () => kernel(...addresses), read: () => result, dispose() {} };
}
