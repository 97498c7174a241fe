// What the runner calls in a contender's tab. For each workload it calls `setUp` once, `sampleRound` in every round,
// and then `tearDown`. `Contender` in ../types.ts describes what a contender exports.
import { checker } from "../workloads/check.mjs";
import { findWorkload, inputsOf } from "../workloads/index.mjs";
import { mapValues } from "../workloads/tensors.mjs";
import { sample, samples } from "./timing.mjs";

/** @import { Contender, Data, Report, Runnable, Sizes, Spelling, Spellings, Tensor, Workload } from "../types.ts" */

/** Spellings this much slower than a contender's best are dropped before the rounds. */
const MAX_RATIO_TO_BEST = 1.5;
/** A warm-up ends early once a spelling is this much slower than the best rival. */
const MAX_RATIO_TO_RIVAL = 4;

/** @type {Contender} */
let contender;
/** @type {(result: Data) => void} */
let check;
/** @type {(Runnable & { form: string, trialMs: number })[]} */
let candidates = [];

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} name */
export async function load(name) {
  if (!crossOriginIsolated) throw new Error("the page is not cross-origin isolated");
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
 * @param {Workload} workload
 * @param {Sizes} sizes
 * @param {Record<string, Tensor>} inputs
 * @param {Spellings<() => unknown>[string]} spelling
 */
async function build(workload, sizes, inputs, spelling) {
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
 * Builds, checks and warms up every spelling, and keeps those that may be the fastest. Reports on all.
 * @param {{ name: string, sizes: Sizes, seed: number, warmUpMs: number, rivalMs: number }} request
 * @returns {Promise<Report[]>}
 */
export async function setUp({ name, sizes, seed, warmUpMs, rivalMs }) {
  const workload = findWorkload(name);
  const inputs = inputsOf(workload, sizes, seed);
  check = checker(workload, inputs, sizes);
  const reports = [];
  let bestMs = Infinity;
  for (const [form, spelling] of Object.entries(contender.spellings(workload, sizes))) {
    let built;
    try {
      built = await build(workload, sizes, inputs, spelling);
      const firstRunMs = await sample(built.run, 0);
      const first = (await built.read()).slice();
      // The machine's speed drifts, so a first run is compared with those right after it.
      const nextRunsMs = built.facts && (await samples(built.run, 0, 5));
      check(first);
      const trialMs = await warmUp(built.run, warmUpMs, Math.min(bestMs, rivalMs));
      bestMs = Math.min(bestMs, trialMs);
      candidates.push({ ...built, form, trialMs });
      reports.push({ form, firstRunMs, nextRunsMs, trialMs, ...built.facts });
    } catch (error) {
      await built?.dispose();
      reports.push({ form, failure: messageOf(error) });
    }
  }
  /** @param {{ trialMs: number }} candidate */
  const isTooSlow = ({ trialMs }) => trialMs > MAX_RATIO_TO_BEST * bestMs;
  for (const candidate of candidates.filter(isTooSlow)) await candidate.dispose();
  candidates = candidates.filter((candidate) => !isTooSlow(candidate));
  return reports;
}

/**
 * One round's samples of each remaining spelling.
 * @param {number} ms
 */
export async function sampleRound(ms) {
  /** @type {Record<string, number[]>} */
  const times = {};
  for (const { form, run, trialMs } of candidates) {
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
  for (const { form, read, dispose } of candidates.splice(0)) {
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
  const inputs = inputsOf(workload, workload.sizes, seed);
  const begin = performance.now();
  await contender.start(1);
  const built = await build(
    workload,
    workload.sizes,
    inputs,
    Object.values(contender.spellings(workload, workload.sizes))[0],
  );
  await built.run();
  const result = await built.read();
  const elapsed = performance.now() - begin;
  checker(workload, inputs, workload.sizes)(result);
  return elapsed;
}
