// One worker of the pool. It hides the difference between Node's workers and a browser's, and turns each message
// into a promise of its acknowledgement.

import type { Worker as NodeWorker } from "node:worker_threads";
import { nodeModule } from "../base/platform.ts";
import workerText from "../generated/worker-text.js";
import type { Message } from "./messages.ts";

/** A worker that a content security policy or a bundler has broken may never report an error. */
const TIMEOUT_MS = 15_000;

interface Port {
  postMessage(message: Message): void;
  terminate(): unknown;
}

/** Starts a worker on the code of worker.ts. */
export type Launcher = () => Worker | NodeWorker;

/** The parent's flags, such as --input-type, may not suit a worker. */
const NODE_OPTIONS = { execArgv: [] };

export const launchFromFile: Launcher = () => {
  const node = nodeModule("worker_threads");
  if (node) return new node.Worker(new URL("./worker.js", import.meta.url), NODE_OPTIONS);
  // Bundlers look for exactly this form.
  return new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
};

/** Uses the copy of worker.js that is inside this module. */
export const launchFromText: Launcher = () => {
  const node = nodeModule("worker_threads");
  if (node) return new node.Worker(workerText, { ...NODE_OPTIONS, eval: true });
  const blob = URL.createObjectURL(new Blob([workerText], { type: "text/javascript" }));
  const worker = new Worker(blob);
  URL.revokeObjectURL(blob);
  return worker;
};

function listenTo(worker: Worker | NodeWorker, onAcknowledge: () => void, onFailure: (reason: string) => void): Port {
  if ("unref" in worker) {
    worker.on("message", onAcknowledge).on("error", (error) => onFailure(error.message));
    worker.on("exit", () => onFailure("it stopped")).unref();
    return worker;
  }
  worker.onmessage = onAcknowledge;
  worker.onmessageerror = () => onFailure("it could not be sent a kernel");
  worker.onerror = (event) => {
    event.preventDefault();
    onFailure(event.message || "its script did not load, which a content security policy can cause");
  };
  return worker;
}

export class WorkerThread {
  readonly #port: Port;
  readonly #pending: { resolve(): void; reject(error: Error): void }[] = [];
  #failure: Error | undefined;

  constructor(launch: Launcher) {
    this.#port = listenTo(
      launch(),
      () => this.#pending.shift()?.resolve(),
      (reason) => this.stop(reason),
    );
  }

  get alive(): boolean {
    return this.#failure === undefined;
  }

  /**
   * Resolves once the worker has acknowledged the message. Until then the timer keeps Node alive, as the worker does
   * not.
   */
  send(message: Message): Promise<void> {
    // A long run may block this thread past the timeout. With two timers, an acknowledgement that waited is read first.
    const wait = (then: () => void) => setTimeout(then, TIMEOUT_MS / 2);
    let timer = wait(() => {
      timer = wait(() => this.stop("it did not answer"));
    });
    return new Promise<void>((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#port.postMessage(message);
      this.#pending.push({ resolve, reject });
    }).finally(() => clearTimeout(timer));
  }

  stop(reason: string): void {
    if (this.#failure) return;
    this.#failure = new Error(reason);
    this.#port.terminate();
    for (const { reject } of this.#pending.splice(0)) reject(this.#failure);
  }
}
