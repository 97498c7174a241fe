// The text, and what the compiler makes of it.

import { batch, computed, effect, signal } from "@preact/signals";
import type { Analysis, Builtin, Compiled, Problem, Request } from "../engine/protocol.ts";
import { inspector } from "../engine/workers.ts";
import { revision } from "./data.ts";
import { threads } from "./threads.ts";

export interface Version {
  request: Request;
  compiled: Compiled;
  milliseconds: number;
}

/** A compilation that takes longer than this gives way to the next edit. */
const PATIENCE_MILLISECONDS = 3000;

export const source = signal("");
export const builtins = signal<Builtin[]>([]);
export const lastGood = signal<Version | null>(null);
export const analysis = signal<(Analysis & { source: string }) | null>(null);

/** A fault that only running the present text showed. */
export const runProblem = signal<Problem | null>(null);

/** The last good version, while it is that of the present text, threads and data. */
export const current = computed(() => {
  const request = lastGood.value?.request;
  const isCurrent =
    request?.source === source.value && request.threads === threads.value && request.data === revision.value;
  return isCurrent ? lastGood.value : null;
});
export const isBroken = computed(() => analysis.value?.compiled === null);
export const problems = computed(() => [
  ...(runProblem.value ? [runProblem.value] : []),
  ...(analysis.value?.problems ?? []),
]);
export const sizes = computed(() => {
  const found = analysis.value?.sizes ?? [];
  return found.length > 0 || !isBroken.value ? found : (lastGood.value?.compiled.sizes ?? []);
});

export function failure(error: unknown): Problem {
  const message = error instanceof Error ? error.message : String(error);
  return { severity: "error", kind: "environment", message, hint: null, span: null };
}

async function analyze(text: string, threads: number, data: number) {
  await inspector.settle(lastGood.peek() ? PATIENCE_MILLISECONDS : 2 ** 30);
  if (text !== source.peek()) return;
  const request = { source: text, sizes: {}, threads, data };
  const found = await inspector
    .ask((worker) => worker.analyze(request))
    .catch((error) => ({ problems: [failure(error)], sizes: [], compiled: null, milliseconds: 0 }));
  if (text !== source.peek()) return;
  batch(() => {
    const { compiled, milliseconds } = found;
    analysis.value = { ...found, source: text };
    runProblem.value = null;
    if (!compiled) return;
    // A size that the text gives no number got one from the compiler, and the kernel needs the same.
    const given = compiled.sizes.filter((size) => !size.isFormula).map(({ name, value }) => [name, value]);
    lastGood.value = { request: { ...request, sizes: Object.fromEntries(given) }, compiled, milliseconds };
  });
}

/** Call it once the first program is in the editor. */
export const startAnalyzing = () => effect(() => void analyze(source.value, threads.value, revision.value));

inspector
  .ask((worker) => worker.builtins())
  .then((found) => {
    builtins.value = found;
  })
  // The first analysis reports the same failure.
  .catch(() => {});
