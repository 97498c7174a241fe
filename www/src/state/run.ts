// Runs the last good program, and measures it.
//
// Each version goes through these phases in order: one run for its result, a timing, the check against the interpreter,
// and a timing of each step of its schedule. An edit aborts whatever is left, and starts again.

import { batch, computed, effect, signal } from "@preact/signals";
import type { Timing } from "../../../js/playground.ts";
import type { Agreement } from "../engine/checking.ts";
import type { Outcome } from "../engine/runner.worker.ts";
import { follower, runner, Stopped } from "../engine/workers.ts";
import { chosenStep } from "./links.ts";
import { isPlaying } from "./live.ts";
import { current, failure, runProblem, type Version } from "./program.ts";
import { outlineSteps, steps, updateStep } from "./steps.ts";

/** A kernel takes every core, so it starts only once typing has paused for this long. */
const PAUSE_MILLISECONDS = 300;
const HEADLINE_MILLISECONDS = 250;
/** A median this many times the best batch shows that something else had the processor. */
const DISTURBED = 1.5;
const STEP_MILLISECONDS = 40;
const STEP_LIMIT_SECONDS = 5;

export const result = signal<(Outcome & { version: Version }) | null>(null);
/** The last version whose kernel failed when it ran. */
export const failedRun = signal<{ version: Version; message: string } | null>(null);
export const timing = signal<Timing | null>(null);
export const agreement = signal<Agreement | null>(null);
export const phase = signal<"running" | "measuring" | "done" | "stopped" | "failed">("running");

/** Whether what is shown comes from an earlier text. */
export const isStale = computed(() => result.value?.version !== current.value);
export const plainMilliseconds = computed(() => steps.value[0]?.milliseconds ?? null);

let controller = new AbortController();
/** Measurements run one at a time, since each needs every core. */
let waiting: (() => Promise<void>)[] = [];

/** Resolves once no live program is playing. */
async function quiet(signal: AbortSignal) {
  await new Promise<void>((resolve) => {
    effect(function () {
      if (isPlaying.value) return;
      resolve();
      this.dispose();
    });
  });
  signal.throwIfAborted();
}

async function measureWaiting(signal: AbortSignal) {
  for (let next = waiting.shift(); next; next = waiting.shift()) {
    await next();
    signal.throwIfAborted();
  }
}

async function finish(signal: AbortSignal) {
  while (waiting.length > 0) await measureWaiting(signal);
  phase.value = "done";
}

async function timeSteps(signal: AbortSignal) {
  for (const [at, { request, milliseconds }] of steps.peek().entries()) {
    if (!request || milliseconds !== null) continue;
    // The plain loops come first, since the headline waits for them.
    if (at > 0) await measureWaiting(signal);
    await quiet(signal);
    const limit = setTimeout(() => signal.aborted || runner.stop(), STEP_LIMIT_SECONDS * 1000);
    const change = await runner
      .ask((worker) => worker.time(request, STEP_MILLISECONDS))
      .then(({ milliseconds }) => ({ milliseconds }))
      .catch((error) => ({ remark: error instanceof Stopped ? `over ${STEP_LIMIT_SECONDS} s` : "could not run" }));
    clearTimeout(limit);
    signal.throwIfAborted();
    updateStep(at, change);
  }
}

/** The first timing competes with the page's own drawing and loading, which only ever slow a kernel. */
async function timeAgainIfDisturbed({ request }: Version, isFirstRun: boolean, signal: AbortSignal) {
  const before = timing.peek();
  if (!before || before.milliseconds >= HEADLINE_MILLISECONDS) return;
  if (!isFirstRun && before.milliseconds < DISTURBED * Math.min(...before.batches)) return;
  const again = await runner.ask((worker) => worker.time(request, HEADLINE_MILLISECONDS));
  signal.throwIfAborted();
  if (again.milliseconds >= before.milliseconds) return;
  batch(() => {
    timing.value = again;
    updateStep(steps.peek().length - 1, { milliseconds: again.milliseconds });
  });
}

async function run(version: Version, signal: AbortSignal) {
  const { request } = version;
  const unlessAborted = <T>(answer: Promise<T>) => answer.finally(() => signal.throwIfAborted());
  const isFirstRun = !result.peek();
  const pause = new Promise((resolve) => setTimeout(resolve, isFirstRun ? 0 : PAUSE_MILLISECONDS));
  await unlessAborted(Promise.all([runner.settle(), pause]));

  let isOutlined = false;
  // An outline fails only when its worker is ended for a newer text.
  const outline = outlineSteps(version, signal)
    .catch(() => null)
    .then((outlined) => {
      isOutlined = outlined !== null;
      if (outlined) steps.value = outlined;
    });
  const outcome = await unlessAborted(runner.ask(async (worker) => await worker.run(request)));
  if ("problem" in outcome) {
    runProblem.value = outcome.problem;
    failedRun.value = { version, message: outcome.problem.message };
    phase.value = "failed";
    return;
  }
  batch(() => {
    result.value = { ...outcome, version };
    timing.value = outcome.first;
    agreement.value = null;
    if (!isOutlined) steps.value = [];
    phase.value = "measuring";
  });

  await quiet(signal);
  if ((outcome.first?.milliseconds ?? 0) < 4 * HEADLINE_MILLISECONDS) {
    timing.value = await unlessAborted(runner.ask((worker) => worker.time(request, HEADLINE_MILLISECONDS)));
  }
  agreement.value = await unlessAborted(runner.ask((worker) => worker.agree(request)));
  await unlessAborted(outline);
  updateStep(steps.peek().length - 1, { milliseconds: timing.peek()?.milliseconds ?? null });
  await timeSteps(signal);
  await quiet(signal);
  await timeAgainIfDisturbed(version, isFirstRun, signal);
  await finish(signal);
}

export function start(version: Version | null) {
  controller.abort();
  controller = new AbortController();
  const { signal } = controller;
  waiting = [];
  chosenStep.value = null;
  phase.value = version ? "running" : "done";
  if (!version) {
    void runner.settle();
    return;
  }
  run(version, signal).catch((error) => {
    if (signal.aborted) return;
    runProblem.value = failure(error);
    phase.value = "failed";
  });
}

/** Measures more of the present program, as soon as nothing else is being timed. Stop, or the next edit, rejects it. */
export function measureMore<T>(task: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { signal } = controller;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(new Stopped("stopped")));
    waiting.push(() => task(signal).then(resolve, reject));
    if (phase.peek() !== "done") return;
    phase.value = "measuring";
    finish(signal).catch(reject);
  });
}

export function stop() {
  controller.abort();
  runner.stop();
  follower.stop();
  phase.value = "stopped";
}

runner.start();
current.subscribe(start);

effect(() => {
  document.documentElement.dataset.phase = current.value ? phase.value : "waiting";
});
