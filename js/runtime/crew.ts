// The one set of workers that all kernels share. They only ever help: a run is right with any number of them.

import { nodeModule } from "../base/platform.ts";
import { type Job, KERNEL, LETTERS, SIGNAL } from "./letters.ts";
import { type Origin, Thread } from "./thread.ts";

export const MAX_THREADS = 64;
/** A sleeping worker collects no garbage, so it is replaced once it may hold this much memory that no kernel uses. */
const MAX_STALE_BYTES = 256 << 20;
/** Or this many memories, however small: an engine allows few. */
const MAX_STALE_MEMORIES = 16;
/** Less will do when no kernel has wanted workers for a while. */
const MAX_IDLE_STALE_BYTES = 64 << 20;
const IDLE_MS = 2000;

/** Why there can be no workers here, if that is plain before trying. */
export function obstacleToThreads(): { reason: string; hint?: string } | undefined {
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

class Crew {
  readonly #control = new Int32Array(new SharedArrayBuffer(12));
  readonly #jobs = new Map<number, Job>();
  /** Thread `n` is at `n - 1`. */
  readonly #threads: Thread[] = [];
  #origin: Origin = "file";
  #lastId = 0;
  /** How far kernels have reached into each memory. The rest of a pool takes no room. */
  readonly #usedBytes = new WeakMap<WebAssembly.Memory, number>();
  #staleBytes = 0;
  #staleMemories = 0;
  #idle: ReturnType<typeof setTimeout> | undefined;
  /** Changes to the crew take turns, so that every worker has seen the same jobs. */
  #turn: Promise<unknown> = Promise.resolve();

  #inTurn<T>(change: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(change);
    this.#turn = result.catch(() => {});
    return result;
  }

  #signal(): void {
    Atomics.add(this.#control, SIGNAL, 1);
    Atomics.notify(this.#control, SIGNAL);
  }

  /** Starts a worker that knows every job. The file may be lost to a bundler, or be of another origin. */
  async #start(thread: number): Promise<Thread> {
    const control = this.#control;
    const letter = {
      number: Atomics.load(control, LETTERS),
      control,
      thread,
      add: [...this.#jobs.values()],
      remove: [],
    };
    const attempt = async (origin: Origin) => {
      const worker = new Thread(origin);
      await worker.send(letter).catch((error: Error) => {
        worker.stop(error.message);
        throw error;
      });
      this.#origin = origin;
      return worker;
    };
    return this.#origin === "file" ? attempt("file").catch(() => attempt("copy")) : attempt("copy");
  }

  /** Tells every worker, and waits until each has acted or stopped. */
  async #tell(add: Job[], remove: number[], isLast = false): Promise<void> {
    const control = this.#control;
    const latest = (Atomics.add(control, LETTERS, 1) + 1) | 0;
    const number = isLast ? undefined : latest;
    this.#signal();
    const answers = this.#threads.map((worker, index) =>
      worker.send({ number, control, thread: index + 1, add, remove }).catch((error) => worker.stop(error.message)),
    );
    await Promise.all(answers);
  }

  /** Makes sure that `count` workers live, and replaces any that have stopped. */
  async #staff(count: number): Promise<void> {
    const places = Array.from({ length: Math.max(count, this.#threads.length) }, (_, index) => index);
    const vacant = places.filter((index) => !this.#threads[index]?.alive);
    const starts = vacant.map(async (index) => {
      this.#threads[index] = await this.#start(index + 1);
    });
    const failure = (await Promise.allSettled(starts)).find(({ status }) => status === "rejected");
    // One that was given up on may yet read its letter, which must then be out of date.
    if (vacant.length > 0) await this.#tell([], []);
    if (failure) throw (failure as PromiseRejectedResult).reason;
  }

  /** Gives a kernel's id once its workers are ready. */
  enlist(kernel: Omit<Job, "id">): Promise<number> {
    return this.#inTurn(async () => {
      const job = { ...kernel, id: ++this.#lastId };
      this.#jobs.set(job.id, job);
      this.#usedBytes.set(job.memory, Math.max(this.#usedBytes.get(job.memory) ?? 0, job.base + job.bytes));
      // In this order, so that a worker which fails on the letter is replaced at once.
      await this.#tell([job], []);
      try {
        await this.#staff(kernel.threads - 1);
      } catch (error) {
        await this.#forget(job.id);
        throw error;
      }
      return job.id;
    });
  }

  /** Resolves once no worker will touch the kernel's memory again. */
  dismiss(id: number): Promise<void> {
    return this.#inTurn(() => this.#forget(id));
  }

  async #forget(id: number): Promise<void> {
    const memory = this.#jobs.get(id)?.memory;
    this.#jobs.delete(id);
    if (memory && ![...this.#jobs.values()].some((job) => job.memory === memory)) {
      this.#staleBytes += this.#usedBytes.get(memory) as number;
      this.#staleMemories++;
    }
    if (this.#staleBytes > MAX_STALE_BYTES || this.#staleMemories > MAX_STALE_MEMORIES) return this.#replace();
    await this.#tell([], [id]);
    clearTimeout(this.#idle);
    if (this.#staleBytes <= MAX_IDLE_STALE_BYTES) return;
    this.#idle = setTimeout(() => this.#inTurn(async () => this.#jobs.size > 0 || this.#replace()), IDLE_MS);
    this.#idle.unref?.();
  }

  async #replace(): Promise<void> {
    // `terminate` acts some time later: in Chromium, two seconds. A worker that served until then would share its
    // successor's scratch memory, and could be ended with a task in hand, for which the caller would wait forever.
    await this.#tell([], [], true);
    for (const worker of this.#threads) worker?.stop("it was replaced");
    this.#staleBytes = 0;
    this.#staleMemories = 0;
    // If none can start now, the kernels that remain still run, and the next one tries again.
    if (this.#jobs.size > 0) await this.#staff(0).catch(() => {});
  }

  wake(id: number): void {
    Atomics.store(this.#control, KERNEL, id);
    this.#signal();
  }
}

let crew: Crew | undefined;

export function theCrew(): Crew {
  crew ??= new Crew();
  return crew;
}
