// Checks a kernel's outputs against the reference interpreter.
//
// The interpreter is far slower than a kernel, so a large program is checked at smaller sizes. Where that is not
// possible, because its dimensions are fixed or it runs on the user's data, a spot check compares sampled elements.

import { bytesOf, DTYPES, openProgram, type Tensor, viewOf, zeros } from "../../../js/playground.ts";
import { range } from "../ui/shape.ts";
import { type Difference, difference } from "./agreement.ts";
import { areSame, inspect, loading, problemOf, sizesWithin, workBudget } from "./compiler.ts";
import { bytesByName, inputsFor, usesGiven } from "./inputs.ts";
import { withKernel } from "./kernels.ts";
import type { Request, Sizes, SpotCheck } from "./protocol.ts";

const INTERPRETABLE = workBudget(300_000);
/** Where fixed dimensions keep a program above this, only some of its elements are checked. */
const MAX_WHOLE_WORK = 4_000_000;
/** The first element may take many seconds, since there is no other way to check at all. Further ones must be quick. */
const MAX_SPOT_CHECK_WORK: SpotCheck["work"] = [40_000_000, 2_000_000];
const MAX_SAMPLED_ELEMENTS = 200;
/** The tolerance of `f32`, in millionths. */
const PERTURBATION = Math.round(1e6 * (DTYPES.f32.float?.tolerance.interpreter ?? 0));

export interface Agreement {
  /** The sizes at which it was checked, if the program's own were too slow to interpret. */
  sizes: Sizes | null;
  /** How many elements were checked, unless all were. */
  sampled: number | null;
  /** How many integers are off by one because their float lay within rounding of the step between the two. */
  edges: number;
  difference: Difference | null;
  obstacle: string | null;
}

const AGREED: Agreement = { sizes: null, sampled: null, edges: 0, difference: null, obstacle: null };

/** The interpreter's elements at as many of the positions as it has time for. */
async function interpretAt(request: Request, name: string, { dtype }: Tensor, positions: number[], perturbation = 0) {
  const inputs = bytesByName((await inputsFor(request)).tensors);
  const check: SpotCheck = { output: name, positions, work: MAX_SPOT_CHECK_WORK, perturbation };
  const bytes = (await loading).call((glue) => glue.spotValues(JSON.stringify(request), inputs, JSON.stringify(check)));
  return viewOf({ dtype, shape: [bytes.length / DTYPES[dtype].arrayClass.BYTES_PER_ELEMENT] }, bytes.buffer, 0);
}

/** Whether the interpreter gives the kernel's integers once its floats move by no more than their tolerance. */
async function areOnEdges(request: Request, name: string, output: Tensor, positions: number[]): Promise<boolean> {
  const below = await interpretAt(request, name, output, positions, -PERTURBATION);
  const above = await interpretAt(request, name, output, positions, PERTURBATION);
  return positions.every((position, at) => [below.data[at], above.data[at]].includes(output.data[position]));
}

/** The two ends, where tails and borders lie, and then positions that the golden ratio spreads evenly. */
function spread(count: number): number[] {
  const scattered = range(MAX_SAMPLED_ELEMENTS - 2, 1).map((at) => Math.floor(((at * 0.6180339887498949) % 1) * count));
  return count <= MAX_SAMPLED_ELEMENTS ? range(count) : [...new Set([count - 1, 0, ...scattered])];
}

function gathered({ dtype, data }: Tensor, positions: number[]): Tensor {
  const picked = zeros({ dtype, shape: [positions.length] });
  const width = data.BYTES_PER_ELEMENT;
  positions.forEach((position, at) => {
    bytesOf(picked.data).set(bytesOf(data).subarray(position * width, (position + 1) * width), at * width);
  });
  return picked;
}

/** Each output's difference counts, unless rounding explains it. */
async function verdict(request: Request, outputs: Record<string, Tensor>, differences: (Difference | null)[]) {
  let edges = 0;
  for (const found of differences.filter((found) => found !== null)) {
    const { name, offByOne } = found;
    if (!offByOne || !(await areOnEdges(request, name, outputs[name], offByOne)))
      return { ...AGREED, difference: found };
    edges += offByOne.length;
  }
  return { ...AGREED, edges };
}

async function checkWhole(request: Request): Promise<Agreement> {
  const program = openProgram(await loading, request.source);
  const inputs = Object.fromEntries((await inputsFor(request)).tensors);
  const wanted = await program.run(inputs, { sizes: request.sizes, engine: "interpreter" });
  program.dispose();
  return withKernel(request, (kernel) => {
    kernel.run();
    const differences = Object.entries(wanted).map(([name, tensor]) => difference(name, kernel.outputs[name], tensor));
    return verdict(request, kernel.outputs, differences);
  });
}

/** Null if even one element of some output is too much work. */
function spotCheck(request: Request): Promise<Agreement | null> {
  return withKernel(request, async (kernel) => {
    kernel.run();
    let [sampled, elements] = [0, 0];
    const differences: Difference[] = [];
    for (const [name, output] of Object.entries(kernel.outputs)) {
      const positions = spread(output.data.length);
      const wanted = await interpretAt(request, name, output, positions);
      if (wanted.data.length === 0 && positions.length > 0) return null;
      sampled += wanted.data.length;
      elements += output.data.length;
      const found = difference(name, gathered(output, positions.slice(0, wanted.data.length)), wanted);
      const offByOne = found?.offByOne?.map((at) => positions[at]) ?? null;
      if (found) differences.push({ ...found, shape: output.shape, position: positions[found.position], offByOne });
    }
    return { ...(await verdict(request, kernel.outputs, differences)), sampled: sampled < elements ? sampled : null };
  });
}

export async function agree(original: Request): Promise<Agreement> {
  const request = { ...original, sizes: await sizesWithin(original, INTERPRETABLE) };
  const sizes = areSame(request.sizes, original.sizes) ? null : request.sizes;
  try {
    // The user's data would not fit smaller sizes.
    const onUserData = sizes && usesGiven(await inputsFor(original)) ? await spotCheck(original) : null;
    if (onUserData) return onUserData;
    const work = await inspect<number>((glue) => glue.work(JSON.stringify(request)));
    const found = await (work > MAX_WHOLE_WORK ? spotCheck(request) : checkWhole(request));
    return { ...(found ?? { ...AGREED, obstacle: "even one element is too much for the interpreter" }), sizes };
  } catch (error) {
    const obstacle = `${sizes ? "at smaller sizes, " : ""}${problemOf(error, request.source).message}`;
    return { ...AGREED, sizes, obstacle };
  }
}
