// Times `kernel.resize`, in a tab.
import { findWorkload, sizesOf, sourceOf } from "../workloads/index.mjs";
import { mapValues } from "../workloads/tensors.mjs";
import { importFile } from "./host.mjs";
import { samples } from "./timing.mjs";

/**
 * The samples of a resize that moves every open size by one, down and up in turn, and those of clearing the inputs
 * whose shapes it changes.
 * @param {string} name
 * @param {number} ms
 */
export async function timeResizes(name, ms) {
  /** @type {typeof import("/dist/index.js")} */
  const { compile } = await importFile("dist/index.js");
  const workload = findWorkload(name);
  const sizes = sizesOf(workload, "listed", 0);
  const program = await compile(sourceOf(workload));
  const kernel = await program.kernel({ sizes, threads: 1 });
  const turns = [1, 0].map((less) => mapValues(workload.open ?? {}, (_, size) => sizes[size] - less));
  let turn = 0;
  const resizes = await samples(() => kernel.resize(turns[turn++ % 2]), ms);
  const reshaped = Object.entries(workload.inputs)
    .filter(([, { dims }]) => dims.split(" ").some((dim) => dim in turns[0]))
    .map(([input]) => /** @type {Float32Array} */ (kernel.inputs[input].data));
  const clears = await samples(() => reshaped.map((data) => data.fill(0)), ms);
  kernel.dispose();
  program.dispose();
  return { resizes, clears };
}
