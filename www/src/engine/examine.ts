// Holds a learner's program against a lesson's: by its outputs, or by the tracer's counts.
//
// Both use the lesson's own sizes and samples, and a fixed number of threads, so a verdict is the same on every device.

import { NestlingError, openProgram, sampleInputs, type Tensor } from "../../../js/playground.ts";
import type { Measure } from "../lessons/step.ts";
import { totalsOf } from "../trace/totals.ts";
import { sizesText } from "../ui/format.ts";
import { inspect, loading } from "./compiler.ts";
import { mismatchOf } from "./mismatch.ts";
import type { Analysis, Sizes, Trace } from "./protocol.ts";
import { type ShownTensor, summarize } from "./tensor.ts";

/** With one thread, a parallel reduction might be traced without its partial results. */
const TRACED_THREADS = 2;

export interface Case {
  inputs: ShownTensor[];
  outputs: ShownTensor[];
}

export type Counted = { counts: Record<Measure, number> } | { obstacle: string };

/** The sizes that can be set, with the values of `wanted` where it has them. */
async function sizesOf(source: string, wanted: Sizes = {}): Promise<Sizes> {
  const { sizes } = await inspect<Analysis>((glue) => glue.analyze(JSON.stringify({ source, sizes: {}, threads: 1 })));
  const settable = sizes.filter(({ isFormula }) => !isFormula);
  return Object.fromEntries(
    settable.map(({ name, value }) => [name, Object.hasOwn(wanted, name) ? wanted[name] : value]),
  );
}

const shown = (tensors: Record<string, Tensor>) => Object.entries(tensors).map(([name, data]) => summarize(name, data));

/** Runs a program on `given`, as far as it declares those inputs, or else on its samples. */
async function run(source: string, sizes: Sizes, seed = 0, given?: Record<string, Tensor>) {
  const program = openProgram(await loading, source);
  try {
    const declared = ([name]: [string, Tensor]) => program.declarations.some((input) => input.name === name);
    const inputs = given
      ? Object.fromEntries(Object.entries(given).filter(declared))
      : sampleInputs(program, { sizes, seed });
    return { inputs, outputs: shown(await program.run(inputs, { sizes, threads: 1 })) };
  } finally {
    program.dispose();
  }
}

function reasonOf(error: unknown): string {
  if (!(error instanceof NestlingError)) throw error;
  return error.reason;
}

/** A program's samples, and what it makes of them. */
export async function caseOf(source: string): Promise<Case> {
  const { inputs, outputs } = await run(source, await sizesOf(source));
  return { inputs: shown(inputs), outputs };
}

/** The outputs of `after`, unless `before` gives them too, or `after` is meant to fail. */
export async function changedOutputs(before: string, after: string): Promise<ShownTensor[] | null> {
  const outputsOf = (source: string) =>
    caseOf(source).then(
      ({ outputs }) => outputs,
      () => null,
    );
  const [old, next] = [await outputsOf(before), await outputsOf(after)];
  return old && next && mismatchOf(old, next) === null ? null : next;
}

/**
 * Why a program is not the solution's equal, or null if it is. After the case that the page shows come other values
 * and other sizes, so that writing out the wanted numbers solves nothing.
 */
export async function compare(source: string, solution: string): Promise<string | null> {
  const own = await sizesOf(solution);
  const changed = (change: (value: number, at: number) => number) =>
    Object.fromEntries(Object.entries(own).map(([name, value], at) => [name, change(value, at)]));
  for (const [seed, sizes] of [
    own,
    own,
    changed((value, at) => value + at + 1),
    changed((value) => 2 * value),
  ].entries()) {
    // A solution need not work at every size.
    const wanted = await run(solution, sizes, seed).catch((error) => (seed === 0 ? Promise.reject(error) : null));
    if (!wanted) continue;
    const miss = await run(source, await sizesOf(source, sizes), seed, wanted.inputs).then(
      ({ outputs }) => mismatchOf(outputs, wanted.outputs),
      (error) => `It does not run on the challenge’s inputs: ${reasonOf(error)}.`,
    );
    if (miss === null) continue;
    const where = sizes === own ? "other values" : `other sizes, such as ${sizesText(sizes)}`;
    return seed === 0 ? miss : `It is right for the values shown, but not for ${where}. ${miss}`;
  }
  return null;
}

/** The counts of a program's whole trace, at the sizes of the solution but for those in `traced`. */
export async function count(source: string, solution: string, traced: Sizes): Promise<Counted> {
  const sizes = await sizesOf(source, await sizesOf(solution, traced));
  try {
    const request = JSON.stringify({ source, sizes, threads: TRACED_THREADS });
    const trace = await inspect<Trace>((glue) => glue.trace(request, {}));
    const { compiled, stopped } = trace;
    const stage = compiled.blocks.find(({ isAutomatic, isView }) => isAutomatic && !isView)?.stage;
    if (stage !== undefined) {
      const advice = `Give it a block, even an empty one: \`schedule ${stage} {}\`.`;
      return { obstacle: `The compiler schedules \`${stage}\`, and its choice depends on the device. ${advice}` };
    }
    if (stopped) return { obstacle: `It cannot be counted. ${stopped}` };
    return { counts: totalsOf(trace) };
  } catch (error) {
    return { obstacle: `It cannot be counted: ${reasonOf(error)}.` };
  }
}
