// The text, and what the compiler makes of it.

import { batch, computed, effect, signal } from "@preact/signals";
import type { Analysis, Builtin, Compiled, Problem, Request, Sizes } from "../engine/protocol.ts";
import { inspector } from "../engine/workers.ts";
import { sizesOfData, withinRanges } from "../source/open-sizes.ts";
import { given, revision } from "./data.ts";
import { threads } from "./threads.ts";

export interface Version {
  request: Request;
  compiled: Compiled;
  milliseconds: number;
  /** The `openKey` for which it was analysed. */
  openKey?: string;
}

/** A compilation that takes longer than this gives way to the next edit. */
const PATIENCE_MILLISECONDS = 3000;

export const source = signal("");
export const builtins = signal<Builtin[]>([]);
export const lastGood = signal<Version | null>(null);
export const analysis = signal<(Analysis & { source: string }) | null>(null);

/** The values that sliders have given to open sizes. The text holds their defaults, which decide the schedule. */
export const resized = signal<Sizes>({});

export function resize(name: string, value: number) {
  resized.value = { ...resized.peek(), [name]: value };
}

// New data decides the sizes again.
revision.subscribe(() => {
  resized.value = {};
});

/** The open sizes that are not at their defaults: as a slider says, or else as the user's data needs. */
export const openValues = computed(() => {
  const shapes = new Map([...given.value].map(([name, { tensor }]) => [name, tensor.shape]));
  return { ...sizesOfData(source.value, shapes), ...withinRanges(source.value, resized.value) };
});

/** As text, since equal values must not start another analysis. */
const openKey = computed(() => JSON.stringify(openValues.value));

/** A fault that only running the present text showed. */
export const runProblem = signal<Problem | null>(null);

/** The last good version, while it is that of the present text, threads and data. */
export const current = computed(() => {
  const request = lastGood.value?.request;
  const isCurrent =
    request?.source === source.value &&
    request.threads === threads.value &&
    request.data === revision.value &&
    lastGood.value?.openKey === openKey.value;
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

async function analyze(text: string, threads: number, data: number, key: string) {
  const isOutdated = () => text !== source.peek() || key !== openKey.peek();
  await inspector.settle(lastGood.peek() ? PATIENCE_MILLISECONDS : 2 ** 30);
  if (isOutdated()) return;
  const request = { source: text, sizes: openValues.peek(), threads, data };
  const found = await inspector
    .ask((worker) => worker.analyze(request))
    .catch((error) => ({ problems: [failure(error)], sizes: [], compiled: null, milliseconds: 0 }));
  if (isOutdated()) return;
  batch(() => {
    const { compiled, milliseconds } = found;
    analysis.value = { ...found, source: text };
    runProblem.value = null;
    if (!compiled) return;
    // A size that the text gives no number got one from the compiler, and the kernel needs the same.
    const settable = compiled.sizes.filter((size) => !size.isFormula).map(({ name, value }) => [name, value]);
    lastGood.value = {
      request: { ...request, sizes: Object.fromEntries(settable) },
      compiled,
      milliseconds,
      openKey: key,
    };
  });
}

/** Call it once the first program is in the editor. */
export const startAnalyzing = () =>
  effect(() => void analyze(source.value, threads.value, revision.value, openKey.value));

inspector
  .ask((worker) => worker.builtins())
  .then((found) => {
    builtins.value = found;
  })
  // The first analysis reports the same failure.
  .catch(() => {});
