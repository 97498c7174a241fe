// The search for a schedule.

import { signal } from "@preact/signals";
import { proxy } from "comlink";
import type { Progress, Tuned } from "../../../js/playground.ts";
import { runner, Stopped } from "../engine/workers.ts";
import { withoutSchedule } from "../source/edits.ts";
import { current, failure, type Version } from "../state/program.ts";
import { measureMore, phase, start } from "../state/run.ts";

/** The search can only stop between candidates, so after this long a slow one is terminated. */
const PATIENCE_MILLISECONDS = 2000;

export interface Search {
  version: Version;
  tries: Progress[];
  /** It waits while something else is being timed. */
  state: "waiting" | "searching" | "stopping" | "ended";
  best: Tuned | null;
  obstacle: string | null;
}

export const search = signal<Search | null>(null);
export const searchSeconds = signal(10);

/** Counts starts and early ends, so that a search that was given up stays so. */
let searches = 0;

function update(change: Partial<Search>) {
  const old = search.peek();
  if (old && old.state !== "ended") search.value = { ...old, ...change };
}

export async function startSearch() {
  const version = current.peek();
  if (!version || phase.peek() === "failed" || (search.peek()?.state ?? "ended") !== "ended") return;
  if (phase.peek() === "stopped") start(version);
  search.value = { version, tries: [], state: "waiting", best: null, obstacle: null };
  const tries: Progress[] = [];
  let soFar: Tuned | null = null;
  const end = (best: Tuned) => update({ state: "ended", best: { ...best, source: best.source.trimEnd() } });
  const searchId = ++searches;
  // The package would keep the written blocks, and so have nothing to try.
  const request = { ...version.request, source: withoutSchedule(version.request.source) };
  try {
    const best = await measureMore(async (signal) => {
      if (searchId !== searches) throw new Stopped();
      update({ state: "searching" });
      const onProgress = proxy((progress: Progress) => {
        if (signal.aborted) return;
        tries.push(progress);
        update({ tries: [...tries] });
      });
      const onBest = proxy((best: Tuned) => {
        soFar = best;
      });
      return runner.ask((worker) => worker.tune(request, searchSeconds.peek(), onProgress, onBest));
    });
    end(best);
  } catch (error) {
    if (searchId !== searches) return;
    // Whichever way its worker was ended, the best so far stands.
    if (error instanceof Stopped && soFar) return end(soFar);
    const obstacle =
      error instanceof Stopped ? "The search was stopped before it had a result." : failure(error).message;
    update({ state: "ended", obstacle });
  }
}

export function stopSearch() {
  if (search.peek()?.state === "waiting") {
    searches++;
    search.value = null;
    return;
  }
  update({ state: "stopping" });
  const searchId = searches;
  void runner.start().endTuning();
  setTimeout(
    () => searchId === searches && search.peek()?.state === "stopping" && runner.stop(),
    PATIENCE_MILLISECONDS,
  );
}
