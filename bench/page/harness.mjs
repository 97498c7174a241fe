// What the runner calls in a contender's tab. For each workload it calls `prepare` and `setUp` once, `sampleRound`
// in every round, and then `tearDown`.
// `Contender` in ../types.ts describes what a contender exports.
import * as c from "../contenders/c.mjs";
import { checker } from "../workloads/check.mjs";
import { findWorkload, inputsOf } from "../workloads/index.mjs";
import { mapValues } from "../workloads/tensors.mjs";
import { inNode } from "./host.mjs";
import { sample, samples } from "./timing.mjs";

/** @import { Contender, Data, Problem, Report, Runnable, Sizes, Spelling, Spellings } from "../types.ts" */

/** Spellings this much slower than a contender's best are dropped before the rounds. */
const MAX_RATIO_TO_BEST = 1.5;
/** A warm-up ends early once a spelling is this much slower than the best rival. */
const MAX_RATIO_TO_RIVAL = 4;

/** @type {Contender} */
let contender;
/** @type {Problem} */
let problem;
/** @type {(result: Data) => void} */
let check;
/** @type {(Runnable & { form: string, trialMs: number })[]} */
let runners = [];

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} name */
export async function load(name) {
  if (!inNode && !crossOriginIsolated) throw new Error("the page is not cross-origin isolated");
  contender = await import(`../contenders/${name}.mjs`);
}

/** @param {number} threads */
export const start = (threads) => contender.start(threads);

/**
 * @param {string} source
 * @param {Sizes} sizes
 * @param {number} repeats
 */
export function timeCompiles(source, sizes, repeats) {
  if (!contender.timeCompiles) throw new Error("only Nestling's compiles are timed");
  return contender.timeCompiles(source, sizes, repeats);
}

/**
 * @param {Problem} problem
 * @param {Spellings<() => unknown>[string]} spelling
 */
async function build({ workload, sizes, inputs }, spelling) {
  /** @type {Spelling<unknown>} */
  const {
    layout,
    restore = (data) => data,
    ...rest
  } = typeof spelling === "function" ? { compute: spelling } : spelling;
  // What a layout adds is a constant, or made from fixed inputs.
  const changed = mapValues(layout?.(inputs) ?? {}, (tensor, name) =>
    Object.assign(tensor, { fixed: inputs[name]?.fixed ?? true }),
  );
  const built = await contender.build({ ...rest, workload, sizes, inputs: { ...inputs, ...changed } });
  return { ...built, read: async () => restore(await built.read()) };
}

/** @param {Problem} problem */
async function checkerOf(problem) {
  if (problem.workload.expected) return checker(problem);
  const { run, read } = await c.build(problem);
  run();
  return checker(problem, await read());
}

/**
 * Runs until the engine has had time to optimize, and gives the best time seen.
 * @param {() => unknown} run
 * @param {number} ms
 * @param {number} rivalMs
 */
async function warmUp(run, ms, rivalMs) {
  const early = Math.min(...(await samples(run, ms / 2)));
  if (early > MAX_RATIO_TO_RIVAL * rivalMs && early > ms / 2) return early;
  return Math.min(early, ...(await samples(run, ms / 2, 2)));
}

/**
 * Makes the inputs and the reference. Nothing is timed here, so all tabs may do it at once.
 * @param {string} name
 * @param {Sizes} sizes
 * @param {number} seed
 */
export async function prepare(name, sizes, seed) {
  const workload = findWorkload(name);
  problem = { workload, sizes, inputs: inputsOf(workload, sizes, seed) };
  check = await checkerOf(problem);
}

/**
 * Builds, checks and warms up every spelling, and keeps those that may be the fastest. Reports on all.
 * @param {{ warmUpMs: number, rivalMs: number }} request
 * @returns {Promise<Report[]>}
 */
export async function setUp({ warmUpMs, rivalMs }) {
  const reports = [];
  let bestMs = Infinity;
  for (const [form, spelling] of Object.entries(contender.spellings(problem.workload, problem.sizes))) {
    let built;
    try {
      built = await build(problem, spelling);
      const firstRunMs = await sample(built.run, 0);
      const first = (await built.read()).slice();
      // The machine's speed drifts, so a first run is compared with those right after it.
      const nextRunsMs = built.facts && (await samples(built.run, 0, 5));
      check(first);
      const trialMs = await warmUp(built.run, warmUpMs, Math.min(bestMs, rivalMs));
      bestMs = Math.min(bestMs, trialMs);
      runners.push({ ...built, form, trialMs });
      reports.push({ form, firstRunMs, nextRunsMs, trialMs, candidate: built.candidate, ...built.facts });
    } catch (error) {
      await built?.dispose();
      reports.push({ form, failure: messageOf(error) });
    }
  }
  /** @param {{ trialMs: number }} runner */
  const isTooSlow = ({ trialMs }) => !contender.timesAllSpellings && trialMs > MAX_RATIO_TO_BEST * bestMs;
  for (const runner of runners.filter(isTooSlow)) await runner.dispose();
  runners = runners.filter((runner) => !isTooSlow(runner));
  return reports;
}

/**
 * One round's samples of each remaining spelling.
 * @param {number} ms
 */
export async function sampleRound(ms) {
  /** @type {Record<string, number[]>} */
  const times = {};
  for (const { form, run, trialMs } of runners) {
    // Another tab has just run, so the caches are cold.
    if (trialMs < ms) await run();
    times[form] = await samples(run, ms);
  }
  return times;
}

/** Checks the results again, now that they come from optimized code, and frees everything. Gives the failures. */
export async function tearDown() {
  /** @type {Record<string, string>} */
  const failures = {};
  for (const { form, read, dispose } of runners.splice(0)) {
    try {
      check(await read());
    } catch (error) {
      failures[form] = messageOf(error);
    }
    await dispose();
  }
  return failures;
}

/**
 * The time from importing the library, which must not have started, to holding a first result.
 * @param {string} name
 * @param {number} seed
 */
export async function firstResult(name, seed) {
  const workload = findWorkload(name);
  problem = { workload, sizes: workload.sizes, inputs: inputsOf(workload, workload.sizes, seed) };
  const begin = performance.now();
  await contender.start(1);
  const built = await build(problem, Object.values(contender.spellings(workload, workload.sizes))[0]);
  await built.run();
  const result = await built.read();
  const elapsed = performance.now() - begin;
  checker(problem)(result);
  return elapsed;
}
