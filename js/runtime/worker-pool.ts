// The pool of worker threads that all kernels share.
//
// `kernel.run()` is synchronous, so it cannot wait for a message, and a browser's main thread may not block. Runs
// therefore go through shared memory, and messages only carry what cannot: modules and memories.
//
//   register(kernel)   sends every worker the kernel's module and memory, and waits for their acknowledgements
//   wake(id)           stores the job's id in the control words and wakes the workers, without waiting
//   unregister(id)     makes the workers drop the job, after which its memory may be reused
//
// The caller of `run` executes tasks too, and waits only for those that a worker has already claimed. A run is thus
// correct with any number of workers, including none, and a worker that is slow to start or has died only costs time.
//
// A worker that sleeps in `Atomics.wait` receives no messages. So the pool first increments `LATEST_MESSAGE` and wakes
// the workers, which makes each return to its event loop.

import { nodeModule } from "../base/platform.ts";
import type { Cause } from "./fewer-threads.ts";
import { CONTROL_WORDS, CURRENT_JOB, type Job, LATEST_MESSAGE, SIGNAL } from "./messages.ts";
import { type Launcher, launchFromFile, launchFromText, WorkerThread } from "./worker-thread.ts";

export const MAX_THREADS = 64;
/** A sleeping worker collects no garbage, so workers are replaced once they may hold this much unused memory. */
const MAX_STALE_BYTES = 256 << 20;
/** They are also replaced at this many unused memories, however small, because a JavaScript engine allows few. */
const MAX_STALE_MEMORIES = 16;
/** The lower limit that applies once no kernel has been registered for `IDLE_MS`. */
const MAX_IDLE_STALE_BYTES = 64 << 20;
const IDLE_MS = 2000;

/** The reason why workers cannot be used here, if that is known without starting one. */
export function obstacleToThreads(): Cause | undefined {
  if (globalThis.crossOriginIsolated === false) {
    const headers = "Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp";
    const hint = `serve it ${globalThis.isSecureContext ? "" : "over HTTPS or from localhost, "}with ${headers}`;
    return { reason: "the page is not cross-origin isolated", hint };
  }
  if (typeof SharedArrayBuffer === "undefined") {
    const place = globalThis.crossOriginIsolated ? "the page is isolated, but this browser" : "this engine";
    return { reason: `${place} has no SharedArrayBuffer` };
  }
  if (nodeModule("worker_threads") || typeof Worker !== "undefined") return undefined;
  return { reason: globalThis.process ? "threads need Node 20.16 or later" : "workers cannot be started here" };
}

export class WorkerPool {
  readonly #control = new Int32Array(new SharedArrayBuffer(CONTROL_WORDS * Int32Array.BYTES_PER_ELEMENT));
  readonly #jobs = new Map<number, Job>();
  /** Thread `n` is at `n - 1`. */
  readonly #threads: WorkerThread[] = [];
  /** The one that worked last. */
  #launch: Launcher;
  #lastId = 0;
  /** The highest address that a kernel has used in each memory. Pages above it take no physical memory. */
  readonly #usedBytes = new WeakMap<WebAssembly.Memory, number>();
  #staleBytes = 0;
  #staleMemories = 0;
  #idleTimer: ReturnType<typeof setTimeout> | undefined;
  /** Changes to the pool run one after another, so that all workers have the same jobs. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(launch: Launcher) {
    this.#launch = launch;
  }

  #enqueue<T>(change: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(change);
    this.#queue = result.catch(() => {});
    return result;
  }

  #signal(): void {
    Atomics.add(this.#control, SIGNAL, 1);
    Atomics.notify(this.#control, SIGNAL);
  }

  /** Starts a worker that knows every job. If worker.js is missing or cross-origin, it uses the inline copy. */
  async #start(thread: number): Promise<WorkerThread> {
    const control = this.#control;
    const message = {
      sequence: Atomics.load(control, LATEST_MESSAGE),
      control,
      thread,
      add: [...this.#jobs.values()],
      remove: [],
    };
    const attempt = async (launch: Launcher) => {
      const worker = new WorkerThread(launch);
      await worker.send(message).catch((error: Error) => {
        worker.stop(error.message);
        throw error;
      });
      this.#launch = launch;
      return worker;
    };
    const first = attempt(this.#launch);
    return this.#launch === launchFromText ? first : first.catch(() => attempt(launchFromText));
  }

  /** Sends a message to every worker, and waits until each has acknowledged it or failed. */
  async #broadcast(add: Job[], remove: number[], isFinal = false): Promise<void> {
    const control = this.#control;
    const latest = (Atomics.add(control, LATEST_MESSAGE, 1) + 1) | 0;
    const sequence = isFinal ? undefined : latest;
    this.#signal();
    const acknowledgements = this.#threads.map((worker, index) =>
      worker.send({ sequence, control, thread: index + 1, add, remove }).catch((error) => worker.stop(error.message)),
    );
    await Promise.all(acknowledgements);
  }

  /** Makes sure that at least `count` workers are running, and replaces any that have stopped. */
  async #ensureWorkers(count: number): Promise<void> {
    const indices = Array.from({ length: Math.max(count, this.#threads.length) }, (_, index) => index);
    const vacant = indices.filter((index) => !this.#threads[index]?.alive);
    const starts = vacant.map(async (index) => {
      this.#threads[index] = await this.#start(index + 1);
    });
    const failure = (await Promise.allSettled(starts)).find(({ status }) => status === "rejected");
    // A worker that timed out may still read its message. A newer one keeps it from taking tasks.
    if (vacant.length > 0) await this.#broadcast([], []);
    if (failure) throw (failure as PromiseRejectedResult).reason;
  }

  /** Resolves to the id of the kernel's job once its workers are ready. */
  register(kernel: Omit<Job, "id">): Promise<number> {
    return this.#enqueue(async () => {
      const job = { ...kernel, id: ++this.#lastId };
      this.#jobs.set(job.id, job);
      this.#usedBytes.set(job.memory, Math.max(this.#usedBytes.get(job.memory) ?? 0, job.base + job.bytes));
      // The message goes first, so that a worker which fails on it is replaced in the next step.
      await this.#broadcast([job], []);
      try {
        await this.#ensureWorkers(kernel.threads - 1);
      } catch (error) {
        await this.#removeJob(job.id);
        throw error;
      }
      return job.id;
    });
  }

  /** Resolves once no worker will touch the kernel's memory again. */
  unregister(id: number): Promise<void> {
    return this.#enqueue(() => this.#removeJob(id));
  }

  async #removeJob(id: number): Promise<void> {
    const memory = this.#jobs.get(id)?.memory;
    this.#jobs.delete(id);
    if (memory && ![...this.#jobs.values()].some((job) => job.memory === memory)) {
      this.#staleBytes += this.#usedBytes.get(memory) as number;
      this.#staleMemories++;
    }
    if (this.#staleBytes > MAX_STALE_BYTES || this.#staleMemories > MAX_STALE_MEMORIES) return this.#replaceWorkers();
    await this.#broadcast([], [id]);
    clearTimeout(this.#idleTimer);
    if (this.#staleBytes <= MAX_IDLE_STALE_BYTES) return;
    this.#idleTimer = setTimeout(
      () => this.#enqueue(async () => this.#jobs.size > 0 || this.#replaceWorkers()),
      IDLE_MS,
    );
    this.#idleTimer.unref?.();
  }

  async #replaceWorkers(): Promise<void> {
    // A worker is terminated only after it has acknowledged its final message, because `terminate` acts late (in
    // Chromium, by two seconds). Until then the worker would share its successor's scratch memory, and it could be
    // killed in the middle of a task, for which the caller would wait forever.
    await this.#broadcast([], [], true);
    for (const worker of this.#threads) worker?.stop("it was replaced");
    this.#staleBytes = 0;
    this.#staleMemories = 0;
    // If none can start now, the remaining kernels still run, and the next `register` tries again.
    if (this.#jobs.size > 0) await this.#ensureWorkers(0).catch(() => {});
  }

  /** Asks the workers to help with a run that is about to start. */
  wake(id: number): void {
    Atomics.store(this.#control, CURRENT_JOB, id);
    this.#signal();
  }
}

let pool: WorkerPool | undefined;

export function workerPool(): WorkerPool {
  pool ??= new WorkerPool(launchFromFile);
  return pool;
}
