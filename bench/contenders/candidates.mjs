// Nestling under each of the schedules that its search thinks best, for the survey `model`. The package does not tell
// them, so a second copy of the compiler is asked directly.
import { importFile, readFile } from "../page/host.mjs";
import { sourceOf } from "../workloads/index.mjs";
import * as nestling from "./nestling.mjs";

/** @import { Candidate, Problem, Sizes, Workload } from "../types.ts" */

const COUNT = 8;
const MAX_TRIED = 24;

/** @type {{ schedule(request: object, settings: object, picks: Uint32Array): Candidate & { alternatives: number[] } }} */
let glue;
/** @type {number} */
let threads;

export const timesAllSpellings = true;

/** @param {number} threadCount */
export async function start(threadCount) {
  await nestling.start(threadCount);
  const loading = (await importFile("js/generated/full/glue.js")).default();
  await loading.default({ module_or_path: await readFile("js/generated/full/compiler_bg.wasm") });
  [glue, threads] = [loading, threadCount];
}

/**
 * The automatic schedule comes first.
 * @param {Workload} workload
 * @param {Sizes} sizes
 */
export function spellings(workload, sizes) {
  const request = { source: sourceOf(workload), sizes, shapes: {} };
  const settings = { scheduled: true, threads, strict: false, target: "host", text: true };
  const { alternatives, ...automatic } = glue.schedule(request, settings, Uint32Array.of());
  const candidates = [automatic];
  // The most promising alternatives come first. Several may lead to one schedule.
  for (const pick of alternatives.slice(0, MAX_TRIED)) {
    const { schedule, cost } = glue.schedule(request, settings, Uint32Array.of(pick));
    if (candidates.every((other) => other.schedule !== schedule)) candidates.push({ schedule, cost });
    if (candidates.length === COUNT) break;
  }
  return Object.fromEntries(candidates.map((candidate, i) => [`candidate ${i + 1}`, { candidate }]));
}

/** @param {Problem & { candidate: Candidate }} spelling */
export async function build({ candidate, ...problem }) {
  const { runnable } = await nestling.buildSource(problem, `${sourceOf(problem.workload)}\n${candidate.schedule}`);
  return { ...runnable, candidate };
}
