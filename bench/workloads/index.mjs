// The list of workloads, and their sizes, inputs and source. `WorkloadDefinition` in ../types.ts describes the fields.
import { ADDED } from "./added.mjs";
import { CORE } from "./core.mjs";
import { mapValues, random, uniform } from "./tensors.mjs";

/** @import { Sizes, Workload, WorkloadDefinition } from "../types.ts" */

/** @type {(group: string) => (workload: WorkloadDefinition) => Workload} */
const withDefaults = (group) => (workload) => ({
  group,
  kind: workload.name,
  peers: ["ort", "tfjs", "jax"],
  tolerance: 1e-4,
  ...workload,
});

export const WORKLOADS = [...CORE.map(withDefaults("core")), ...ADDED.map(withDefaults("added"))];

/** @param {string} name */
export function findWorkload(name) {
  const found = WORKLOADS.find((workload) => workload.name === name);
  if (!found) throw new Error(`there is no workload ${name}`);
  return found;
}

/** @param {number} n */
function isPrime(n) {
  for (let divisor = 2; divisor * divisor <= n; divisor++) if (n % divisor === 0) return false;
  return true;
}

/**
 * The listed sizes, or for the variant "odd" each moved by up to an eighth to an odd number, every other a prime.
 * @param {Workload} workload
 * @param {string} variant
 * @param {number} seed
 */
export function sizesOf(workload, variant, seed) {
  const next = random(`${seed} ${workload.name}`);
  let wantsPrime = false;
  /** @param {number} size */
  const moved = (size) => {
    wantsPrime = !wantsPrime;
    let odd = Math.round(size * (0.875 + next() / 4)) | 1;
    while (wantsPrime && !isPrime(odd)) odd += 2;
    return odd;
  };
  const sizes = variant === "odd" ? mapValues(workload.sizes, moved) : workload.sizes;
  return { ...sizes, ...workload.derived?.(sizes) };
}

/**
 * @param {Workload} workload
 * @param {Sizes} sizes
 * @param {number} seed
 */
export function inputsOf(workload, sizes, seed) {
  return mapValues(workload.inputs, ({ dims, dtype = "f32", range = [-1, 1], fixed = false }, name) => {
    const shape = dims.split(" ").map((dim) => sizes[dim] ?? Number(dim));
    const bounds = Array.isArray(range) ? range : range(sizes);
    return { ...uniform(dtype, shape, bounds, random(`${seed} ${name}`)), fixed };
  });
}

/** @param {Workload} workload */
export function sourceOf(workload) {
  const declarations = Object.entries(workload.inputs).map(
    ([name, { dims, dtype = "f32", fixed }]) =>
      `${fixed ? "fixed " : ""}input ${name}: ${dtype}[${dims.replaceAll(" ", ", ")}]\n`,
  );
  return `${declarations.join("")}${workload.program}\n`;
}
