// One worker, in a browser or in Node, behind one interface.

import { nodeModule } from "../base/platform.ts";
import workerText from "../generated/worker-text.js";
import type { Letter } from "./letters.ts";

/** A worker that a policy or a bundler has broken may never say so. */
const PATIENCE_MS = 15_000;

interface Port {
  postMessage(letter: Letter): void;
  terminate(): unknown;
}

/** Where the worker's code comes from: its file, or the copy of that file that this module carries. */
export type Origin = "file" | "copy";

function spawn(origin: Origin, onAnswer: () => void, onFailure: (reason: string) => void): Port {
  const node = nodeModule("worker_threads");
  if (node) {
    const code = origin === "file" ? new URL("./worker.js", import.meta.url) : workerText;
    // The parent's flags, such as --input-type, may not suit a worker.
    const worker = new node.Worker(code, { eval: origin === "copy", execArgv: [] });
    worker.on("message", onAnswer).on("error", (error) => onFailure(error.message));
    worker.on("exit", () => onFailure("it stopped")).unref();
    return worker;
  }
  const blob = origin === "copy" && URL.createObjectURL(new Blob([workerText], { type: "text/javascript" }));
  // Bundlers look for exactly this form.
  const worker = blob ? new Worker(blob) : new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  if (blob) URL.revokeObjectURL(blob);
  worker.onmessage = onAnswer;
  worker.onmessageerror = () => onFailure("it could not be sent a kernel");
  worker.onerror = (event) => {
    event.preventDefault();
    onFailure(event.message || "its script did not load, which a content security policy can cause");
  };
  return worker;
}

export class Thread {
  readonly #port: Port;
  readonly #waiting: { answer(): void; fail(error: Error): void }[] = [];
  #failure: Error | undefined;

  constructor(origin: Origin) {
    this.#port = spawn(
      origin,
      () => this.#waiting.shift()?.answer(),
      (reason) => this.stop(reason),
    );
  }

  get alive(): boolean {
    return this.#failure === undefined;
  }

  /** Resolves once the worker has acted on the letter. Until then its timer keeps Node alive, as the worker does not. */
  send(letter: Letter): Promise<void> {
    // Two halves, so that an answer which a long run kept waiting is read before the time is up.
    const wait = (then: () => void) => setTimeout(then, PATIENCE_MS / 2);
    let timer = wait(() => {
      timer = wait(() => this.stop("it did not answer"));
    });
    return new Promise<void>((answer, fail) => {
      if (this.#failure) throw this.#failure;
      this.#port.postMessage(letter);
      this.#waiting.push({ answer, fail });
    }).finally(() => clearTimeout(timer));
  }

  stop(reason: string): void {
    if (this.#failure) return;
    this.#failure = new Error(reason);
    this.#port.terminate();
    for (const { fail } of this.#waiting.splice(0)) fail(this.#failure);
  }
}
