// Holds a kernel against the interpreter: in full, at smaller sizes, or in sampled elements.

import { ARRAYS, bytesOf, openProgram, type Tensor, viewOf, zeros } from "../../../js/playground.ts";
import { range } from "../ui/shape.ts";
import { type Difference, difference } from "./agreement.ts";
import { areSame, inspect, loading, problemOf, sizesWithin, workBudget } from "./compiler.ts";
import { bytesByName, inputsFor, usesGiven } from "./inputs.ts";
import { withKernel } from "./kernels.ts";
import type { Request, Sizes, Spots } from "./protocol.ts";

const INTERPRETABLE = workBudget(300_000);
/** Where fixed dimensions keep a program above this, only some of its elements are checked. */
const MAX_WHOLE_WORK = 4_000_000;
/** One element may take many seconds, if there is no other way to check at all. */
const SPOT_WORK: Spots["work"] = [40_000_000, 2_000_000];
const SPOTS = 200;
/** The tolerance of `f32`, in millionths. */
const NUDGE = 200;

export interface Agreement {
  /** Those at which it was checked, if the program's own were too slow to interpret. */
  sizes: Sizes | null;
  /** How many elements were checked, unless all were. */
  spots: number | null;
  /** How many integers are off by one because their float lay within rounding of the step between the two. */
  edges: number;
  difference: Difference | null;
  obstacle: string | null;
}

const AGREED: Agreement = { sizes: null, spots: null, edges: 0, difference: null, obstacle: null };

/** The interpreter's elements at as many of the positions as it has time for. */
async function interpretAt(request: Request, name: string, { dtype }: Tensor, positions: number[], nudge = 0) {
  const inputs = bytesByName((await inputsFor(request)).tensors);
  const spots: Spots = { output: name, positions, work: SPOT_WORK, nudge };
  const bytes = (await loading).call((glue) => glue.spotValues(JSON.stringify(request), inputs, JSON.stringify(spots)));
  return viewOf({ dtype, shape: [bytes.length / ARRAYS[dtype].BYTES_PER_ELEMENT] }, bytes.buffer, 0);
}

/** Whether the interpreter gives the kernel's integers once its floats move by no more than their tolerance. */
async function areOnEdges(request: Request, name: string, output: Tensor, positions: number[]): Promise<boolean> {
  const below = await interpretAt(request, name, output, positions, -NUDGE);
  const above = await interpretAt(request, name, output, positions, NUDGE);
  return positions.every((position, at) => [below.data[at], above.data[at]].includes(output.data[position]));
}

/** The two ends, where tails and borders lie, and then positions that the golden ratio spreads evenly. */
function spread(count: number): number[] {
  const scattered = range(SPOTS - 2, 1).map((at) => Math.floor(((at * 0.6180339887498949) % 1) * count));
  return count <= SPOTS ? range(count) : [...new Set([count - 1, 0, ...scattered])];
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
    const { name, slight } = found;
    if (!slight || !(await areOnEdges(request, name, outputs[name], slight))) return { ...AGREED, difference: found };
    edges += slight.length;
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
function checkSpots(request: Request): Promise<Agreement | null> {
  return withKernel(request, async (kernel) => {
    kernel.run();
    let [spots, elements] = [0, 0];
    const differences: Difference[] = [];
    for (const [name, output] of Object.entries(kernel.outputs)) {
      const positions = spread(output.data.length);
      const wanted = await interpretAt(request, name, output, positions);
      if (wanted.data.length === 0 && positions.length > 0) return null;
      spots += wanted.data.length;
      elements += output.data.length;
      const found = difference(name, gathered(output, positions.slice(0, wanted.data.length)), wanted);
      const slight = found?.slight?.map((at) => positions[at]) ?? null;
      if (found) differences.push({ ...found, shape: output.shape, position: positions[found.position], slight });
    }
    return { ...(await verdict(request, kernel.outputs, differences)), spots: spots < elements ? spots : null };
  });
}

export async function agree(own: Request): Promise<Agreement> {
  const request = { ...own, sizes: await sizesWithin(own, INTERPRETABLE) };
  const sizes = areSame(request.sizes, own.sizes) ? null : request.sizes;
  try {
    // The user's data would not fit smaller sizes.
    const onOwnData = sizes && usesGiven(await inputsFor(own)) ? await checkSpots(own) : null;
    if (onOwnData) return onOwnData;
    const work = await inspect<number>((glue) => glue.work(JSON.stringify(request)));
    const found = await (work > MAX_WHOLE_WORK ? checkSpots(request) : checkWhole(request));
    return { ...(found ?? { ...AGREED, obstacle: "even one element is too much for the interpreter" }), sizes };
  } catch (error) {
    const obstacle = `${sizes ? "at smaller sizes, " : ""}${problemOf(error, request.source).message}`;
    return { ...AGREED, sizes, obstacle };
  }
}
