// Kernels with open sizes, and their exact twins: at the default sizes, and at smaller and larger ones.
import { ADDED } from "./added.mjs";
import { CORE } from "./core.mjs";
import { byCell } from "./reference.mjs";
import { mapValues } from "./tensors.mjs";
import { WIDE } from "./wide.mjs";

/** @import { Sizes, WorkloadDefinition } from "../types.ts" */

/** @param {string} name */
const named = (name) => [...CORE, ...ADDED, ...WIDE].filter((workload) => workload.name === name)[0];

/**
 * Its C has only the listed sizes, so it needs another reference here.
 * @type {WorkloadDefinition}
 */
const RESIZE = {
  ...named("resize-down"),
  expected: ({ img }, { H, W, OH, OW }) => {
    /** @type {(at: number, extent: number, value: (whole: number) => number) => number} */
    const between = (at, extent, value) => {
      const [whole, share] = [Math.trunc(at), at - Math.floor(at)];
      return (1 - share) * value(whole) + share * value(Math.min(whole + 1, extent - 1));
    };
    return byCell(4 * OW, (y, p) =>
      between(((y + 0.5) * H) / OH - 0.5, H, (row) =>
        between((((p >> 2) + 0.5) * W) / OW - 0.5, W, (column) => img[4 * (row * W + column) + (p & 3)]),
      ),
    );
  },
};

/**
 * The sizes that `others` gives are open, and their listed values are the defaults.
 * @param {string} label
 * @param {WorkloadDefinition} workload
 * @param {Sizes[]} others
 * @returns {WorkloadDefinition[][]}
 */
function twins(label, workload, ...others) {
  const defaults = mapValues(others[0], (_, name) => workload.sizes[name]);
  return [defaults, ...others].map((values) => {
    const suffix = `${label}-${Object.values(values).join("x")}`;
    const exact = { ...workload, name: `exact-${suffix}`, peers: [], sizes: { ...workload.sizes, ...values } };
    return [{ ...exact, name: `open-${suffix}`, open: defaults }, exact];
  });
}

export const OPEN_TWINS = [
  ...twins("matmul", named("matmul-m"), { M: 97, K: 120, N: 75 }, { M: 601, K: 389, N: 770 }),
  ...twins("softmax", named("softmax"), { M: 300, N: 77 }, { M: 200, N: 5003 }),
  ...twins("blur", named("blur"), { H: 240, W: 321 }, { H: 2001, W: 1500 }),
  ...twins("resize", RESIZE, { H: 301, W: 400, OH: 150, OW: 199 }, { H: 1500, W: 2001, OH: 600, OW: 801 }),
  ...twins("encoder", named("encoder"), { T: 19 }, { T: 201 }),
];
