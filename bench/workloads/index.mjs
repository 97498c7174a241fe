// A workload has:
//   name, kind   `kind`, if it differs from the name, is the key of the peers' spellings
//   sizes        the listed sizes; `derived` gives those that follow from them
//   inputs       each with `dims`, and perhaps `dtype` (f32), `range` ([-1, 1)) and `fixed`
//   program      the Nestling source after the inputs; it defines `y`
//   outputs      the number of elements of the result; `operations` counts those of a contraction
//   expected     gives the f64 value at a flat position of the result
//   tolerance    relative to that value plus `scale`, which by default is the result's root mean square
//   meaning      if given, what of a result's element is compared with `expected`
import { ADDED } from "./added.mjs";
import { CORE } from "./core.mjs";
import { mapValues, random, uniform } from "./tensors.mjs";

const withDefaults = (group) => (workload) => ({
  group,
  kind: workload.name,
  peers: ["ort", "tfjs", "jax"],
  tolerance: 1e-4,
  ...workload,
});

export const WORKLOADS = [...CORE.map(withDefaults("core")), ...ADDED.map(withDefaults("added"))];

export const findWorkload = (name) => WORKLOADS.find((workload) => workload.name === name);

function isPrime(n) {
  for (let divisor = 2; divisor * divisor <= n; divisor++) if (n % divisor === 0) return false;
  return true;
}

/** The listed sizes, or for the variant "odd" each moved by up to an eighth to an odd number, every other a prime. */
export function sizesOf(workload, variant, seed) {
  const next = random(`${seed} ${workload.name}`);
  let wantsPrime = false;
  const moved = (size) => {
    wantsPrime = !wantsPrime;
    let odd = Math.round(size * (0.875 + next() / 4)) | 1;
    while (wantsPrime && !isPrime(odd)) odd += 2;
    return odd;
  };
  const sizes = variant === "odd" ? mapValues(workload.sizes, moved) : workload.sizes;
  return { ...sizes, ...workload.derived?.(sizes) };
}

export function inputsOf(workload, sizes, seed) {
  return mapValues(workload.inputs, ({ dims, dtype = "f32", range = [-1, 1], fixed = false }, name) => {
    const shape = dims.split(" ").map((dim) => sizes[dim] ?? Number(dim));
    const bounds = Array.isArray(range) ? range : range(sizes);
    return { ...uniform(dtype, shape, bounds, random(`${seed} ${name}`)), fixed };
  });
}

export function sourceOf(workload) {
  const declarations = Object.entries(workload.inputs).map(
    ([name, { dims, dtype = "f32", fixed }]) =>
      `${fixed ? "fixed " : ""}input ${name}: ${dtype}[${dims.replaceAll(" ", ", ")}]\n`,
  );
  return `${declarations.join("")}${workload.program}\n`;
}
