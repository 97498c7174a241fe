// The package's search for a schedule, which the page can end early.

import { loadTuner, openProgram, type Progress, type Tuned } from "../../../js/playground.ts";
import { loading } from "./compiler.ts";
import type { Request } from "./protocol.ts";

let controller = new AbortController();

export async function tuneProgram(
  { source, sizes, threads }: Request,
  seconds: number,
  onProgress: (progress: Progress) => void,
  onBest: (soFar: Tuned) => void,
): Promise<Tuned> {
  controller = new AbortController();
  const { signal } = controller;
  // Most visits never tune, so the first download leaves the search out.
  const { tune } = await loadTuner();
  return tune(openProgram(await loading, source), { sizes, threads, seconds, signal, onProgress }, onBest);
}

/** The search then gives the best so far. */
export const endTuning = () => controller.abort();
