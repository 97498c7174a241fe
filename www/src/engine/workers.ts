// The page's side of its workers. Nothing that can take long runs on the page's own thread.

import { type Remote, wrap } from "comlink";
import type { Tensor } from "../../../js/playground.ts";
import type { Inspector } from "./inspector.worker.ts";
import { compilerModule } from "./module.ts";
import type { Runner } from "./runner.worker.ts";

/** Long enough for a measurement to end by itself. A new worker costs time, and some memory that never comes back. */
const GRACE_MILLISECONDS = 500;

let given = new Map<string, Tensor>();

/** Sets the data that inputs take. A worker gets its copy before its next call. */
export function share(tensors: Map<string, Tensor>) {
  given = tensors;
}

export class Stopped extends Error {}

/** A worker that starts when it is first needed, and that can be ended in the middle of a call. */
export class Stoppable<T> {
  readonly #start: () => Worker;
  readonly #takesData: boolean;
  #running: { worker: Worker; remote: Remote<T>; given?: typeof given } | null = null;
  readonly #calls = new Map<Promise<unknown>, (reason: Error) => void>();

  constructor(start: () => Worker, { takesData = false } = {}) {
    this.#start = start;
    this.#takesData = takesData;
  }

  start(): Remote<T> {
    if (!this.#running) {
      const worker = this.#start();
      worker.addEventListener("error", (event) =>
        this.stop(new Error(event.message ?? "a worker could not be loaded")),
      );
      const remote = wrap<T>(worker);
      this.#running = { worker, remote };
      compilerModule.then(
        (module) => (remote as Remote<T> & Remote<Pick<Runner, "load">>).load(module),
        (error: Error) => this.stop(error),
      );
    }
    if (this.#takesData && this.#running.given !== given) {
      this.#running.given = given;
      void (this.#running.remote as Remote<T> & Remote<Pick<Runner, "provide">>).provide(given);
    }
    return this.#running.remote;
  }

  ask<R>(call: (remote: Remote<T>) => Promise<R>): Promise<R> {
    // A stopped worker never answers, so `settle` waits on this promise, which `stop` rejects.
    const { promise, resolve, reject } = Promise.withResolvers<R>();
    const answer = call(this.start());
    this.#calls.set(promise, reject);
    answer.finally(() => this.#calls.delete(promise)).then(resolve, reject);
    return promise;
  }

  stop(reason: Error = new Stopped("stopped")) {
    this.#running?.worker.terminate();
    this.#running = null;
    for (const reject of this.#calls.values()) reject(reason);
    this.#calls.clear();
  }

  /** Ends the worker if it is idle. The next call starts another. */
  rest() {
    if (this.#calls.size === 0) this.stop();
  }

  /** Resolves once the calls made so far have ended, by themselves or by force. */
  async settle(milliseconds = GRACE_MILLISECONDS) {
    const calls = [...this.#calls.keys()];
    await Promise.race([Promise.allSettled(calls), new Promise((resolve) => setTimeout(resolve, milliseconds))]);
    if (calls.some((call) => this.#calls.has(call))) this.stop();
  }
}

const startRunner = () => new Worker(new URL("./runner.worker.ts", import.meta.url), { type: "module" });

/** Compiles. It never runs a kernel, so it is always ready for the next keystroke. */
export const inspector = new Stoppable<Inspector>(
  () => new Worker(new URL("./inspector.worker.ts", import.meta.url), { type: "module" }),
);

/** Runs and times kernels. */
export const runner = new Stoppable<Runner>(startRunner, { takesData: true });

/** Traces, and follows reductions, so that they need not wait for a slow step to be timed. */
export const follower = new Stoppable<Runner>(startRunner, { takesData: true });

/** Holds a learner's program against a lesson's. It never sees the user's data. */
export const examiner = new Stoppable<Runner>(startRunner);
