// One worker of the pool. It hides the difference between Node's workers and a browser's, and turns each message
// into a promise of its acknowledgement.

import { nodeModule } from "../base/platform.ts";
import workerText from "../generated/worker-text.js";
import type { Message } from "./messages.ts";

/** A worker that a content security policy or a bundler has broken may never report an error. */
const TIMEOUT_MS = 15_000;

interface Port {
  postMessage(message: Message): void;
  terminate(): unknown;
}

/** Where the worker's code comes from: worker.js, or the copy of that file inside this module. */
export type ScriptSource = "file" | "inline";

function spawn(source: ScriptSource, onAcknowledge: () => void, onFailure: (reason: string) => void): Port {
  const node = nodeModule("worker_threads");
  if (node) {
    const code = source === "file" ? new URL("./worker.js", import.meta.url) : workerText;
    // The parent's flags, such as --input-type, may not suit a worker.
    const worker = new node.Worker(code, { eval: source === "inline", execArgv: [] });
    worker.on("message", onAcknowledge).on("error", (error) => onFailure(error.message));
    worker.on("exit", () => onFailure("it stopped")).unref();
    return worker;
  }
  const blob = source === "inline" && URL.createObjectURL(new Blob([workerText], { type: "text/javascript" }));
  // Bundlers look for exactly this form.
  const worker = blob ? new Worker(blob) : new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  if (blob) URL.revokeObjectURL(blob);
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

  constructor(source: ScriptSource) {
    this.#port = spawn(
      source,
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
