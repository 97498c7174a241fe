// The search for a schedule, on a thread of its own. A kernel's run cannot be interrupted, but its thread can be ended.
import { parentPort, Worker, workerData } from "node:worker_threads";
import { NestlingError } from "../base/error.ts";
import type { Diagnostic, Progress, Tuned, TuneOptions } from "../base/types.ts";
import { toWarning } from "../compiler/report.ts";
import { openProgram } from "../program/program.ts";
import { tune } from "../tools/tune.ts";
import { loadCompiler } from "./session.ts";

/** How long a search that is told to stop may take to do so by itself. */
const GRACE_MS = 1000;

interface SearchRequest {
  source: string;
  options: Omit<TuneOptions, "onProgress" | "signal">;
}

type SearchMessage = { progress: Progress } | { soFar: Tuned } | { result: Tuned } | { failure: Diagnostic };

/** Runs in the search's thread. */
export async function serveSearch(): Promise<void> {
  const { source, options } = workerData as SearchRequest;
  const send = (message: SearchMessage) => parentPort?.postMessage(message);
  const stop = new AbortController();
  parentPort?.once("message", () => stop.abort());
  try {
    const program = openProgram(await loadCompiler(), source);
    const onProgress = (progress: Progress) => send({ progress });
    send({ result: await tune(program, { ...options, signal: stop.signal, onProgress }, (soFar) => send({ soFar })) });
  } catch (error) {
    if (!(error instanceof NestlingError)) throw error;
    send({ failure: toWarning(error) });
  }
}

/** After `signal`, it gives the best so far, or nothing if not even the automatic schedule has been timed. */
export function search(
  request: SearchRequest,
  onProgress: (progress: Progress) => void,
  signal: AbortSignal,
): Promise<Tuned | undefined> {
  // The command is one file, whose entry calls `serveSearch` on any thread but the main one.
  const worker = new Worker(new URL(import.meta.url), { workerData: request });
  let soFar: Tuned | undefined;
  return new Promise<Tuned | undefined>((resolve, reject) => {
    signal.addEventListener("abort", () => {
      worker.postMessage("stop");
      setTimeout(() => resolve(soFar), GRACE_MS).unref();
    });
    worker.on("error", reject).on("message", (message: SearchMessage) => {
      if ("progress" in message) onProgress(message.progress);
      else if ("soFar" in message) soFar = message.soFar;
      else if ("result" in message) resolve(message.result);
      else reject(new NestlingError(message.failure.kind, message.failure.reason, message.failure));
    });
  }).finally(() => worker.terminate());
}
