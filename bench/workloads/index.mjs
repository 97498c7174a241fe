// The list of workloads, and their sizes, inputs and source. `WorkloadDefinition` in ../types.ts describes the fields.
import { ADDED } from "./added.mjs";
import { CORE } from "./core.mjs";
import { GRADIENTS, TRAINING } from "./gradients.mjs";
import { HOLDOUT } from "./holdout.mjs";
import { LOOP_PAIRS, RECURRENCES } from "./loops.mjs";
import { OPEN_TWINS } from "./open.mjs";
import { PHOTO_RESIZE } from "./photo.mjs";
import { POLYBENCH } from "./polybench.mjs";
import { PRODUCTS } from "./products.mjs";
import { SEARCHES, SORTS } from "./sorting.mjs";
import { mapValues, random, uniform } from "./tensors.mjs";
import { WIDE } from "./wide.mjs";

/** @import { DType, InputDefinition, Sizes, Workload, WorkloadDefinition } from "../types.ts" */

/** @type {Partial<Record<DType, number>>} */
const TOLERANCES = { f32: 1e-4, f64: 1e-11 };
/** @type {Partial<Record<DType, number[]>>} */
const BYTE_RANGES = { u8: [0, 256], i8: [-128, 128] };

/** @type {(group: string, peers: string[], workloads: WorkloadDefinition[]) => Workload[]} */
const inGroup = (group, peers, workloads) =>
  workloads.map(({ dtype = "f32", ...workload }) => ({
    group,
    kind: workload.name,
    peers,
    dtype,
    tolerance: TOLERANCES[dtype] ?? 0,
    slack: 0,
    ...workload,
  }));

export const WORKLOADS = [
  ...inGroup("core", ["ort", "tfjs", "jax"], CORE),
  ...inGroup("added", ["loop"], [...ADDED, PHOTO_RESIZE, ...SORTS]),
  ...inGroup("wide", ["c"], WIDE),
  ...inGroup("holdout", ["c"], HOLDOUT),
  ...inGroup("polybench", ["c"], POLYBENCH),
  ...inGroup("recurrences", ["loop"], RECURRENCES),
  ...inGroup("training", ["tfjs", "jax"], TRAINING),
];

export const GROUPS = [...new Set(WORKLOADS.map(({ group }) => group))];

/** The core workloads with enough arithmetic in them for threads to pay. */
export const HEAVY = CORE.flatMap(({ name }) =>
  /^(matmul-.*|linear|bmm|attention|conv|softmax|gelu|chain|nearest)$/.test(name) ? name : [],
);

/** These have no peers. The pairs and the extras compare them with each other. */
export const UNLISTED = inGroup(
  "unlisted",
  [],
  [...SEARCHES, ...PRODUCTS, ...LOOP_PAIRS, ...GRADIENTS, ...OPEN_TWINS.flat()],
);

/** @param {string} name */
export function findWorkload(name) {
  const found = [...WORKLOADS, ...UNLISTED].find((workload) => workload.name === name);
  if (!found) throw new Error(`there is no workload ${name}`);
  return found;
}

/**
 * Whether a workload is measured at these sizes and on so many threads. C has one thread, and is written for the
 * listed sizes.
 * @param {Workload} workload
 * @param {string} variant
 * @param {number} threads
 * @param {{ threadsEverywhere: boolean }} settings
 */
export function isMeasured({ name, peers }, variant, threads, { threadsEverywhere }) {
  if (peers.includes("c")) return variant === "listed" && threads === 1;
  return threads === 1 || threadsEverywhere || (variant === "listed" && HEAVY.includes(name));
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

/** @param {InputDefinition} input */
const dimsOf = ({ dims }) => (dims ? dims.split(" ") : []);

/**
 * @param {Workload} workload
 * @param {Sizes} sizes
 * @param {number} seed
 */
export function inputsOf(workload, sizes, seed) {
  return mapValues(workload.inputs, (input, name) => {
    const { dtype = "f32", range = BYTE_RANGES[dtype] ?? [-1, 1], fixed = false } = input;
    const shape = dimsOf(input).map((dim) => sizes[dim] ?? Number(dim));
    const bounds = Array.isArray(range) ? range : range(sizes);
    const tensor = uniform(dtype, shape, bounds, random(`${seed} ${name}`));
    if (input.diagonal) for (let i = 0; i < shape[0]; i++) tensor.data[i * shape[1] + i] += input.diagonal(sizes);
    const { data } = tensor;
    if (input.plus) for (let i = 0; i < data.length; i++) data[i] = Math.min(255, data[i] + input.plus(i, sizes));
    return { ...tensor, fixed };
  });
}

/** @param {Workload} workload */
export function sourceOf({ sizes, open = {}, inputs, program, declaresInputs }) {
  if (declaresInputs) return program;
  const dims = Object.values(inputs).flatMap(dimsOf);
  const otherSizes = Object.entries(sizes).filter(([name]) => !dims.includes(name) && !(name in open));
  return [
    ...Object.entries(open).map(([name, value]) => `size ${name} = ${value} from 3 to 8192`),
    ...otherSizes.map(([name, value]) => `size ${name} = ${value}`),
    ...Object.entries(inputs).map(
      ([name, input]) =>
        `${input.fixed ? "fixed " : ""}input ${name}: ${input.dtype ?? "f32"}[${dimsOf(input).join(", ")}]`,
    ),
    `${program}\n`,
  ].join("\n");
}
