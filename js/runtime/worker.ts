// A worker thread: it sleeps until a kernel runs, then claims that kernel's tasks.

import { nodeModule } from "../base/platform.ts";
import type { KernelExports } from "./abi.ts";
import { type Job, KERNEL, LETTERS, type Letter, SIGNAL } from "./letters.ts";

/** About 100 µs. Runs often come back to back, and waking a sleeper takes that long. */
const SPINS = 20_000;

const jobs = new Map<number, Job & { exports: KernelExports }>();

function serve({ number, control, thread }: Letter): void {
  for (;;) {
    const signal = Atomics.load(control, SIGNAL);
    if (Atomics.load(control, LETTERS) !== number) return;
    const job = jobs.get(Atomics.load(control, KERNEL));
    if (job && thread < job.threads) {
      try {
        job.exports.work(job.base, thread);
      } catch {
        job.exports.abandon(job.base, thread);
      }
      for (let spins = SPINS; spins > 0 && Atomics.load(control, SIGNAL) === signal; spins--);
    }
    Atomics.wait(control, SIGNAL, signal);
  }
}

const port = (nodeModule("worker_threads")?.parentPort ?? globalThis) as unknown as MessagePort;

port.onmessage = ({ data: letter }: MessageEvent<Letter>) => {
  for (const id of letter.remove) jobs.delete(id);
  for (const job of letter.add) {
    const { exports } = new WebAssembly.Instance(job.module, { env: { memory: job.memory } });
    jobs.set(job.id, { ...job, exports: exports as unknown as KernelExports });
  }
  port.postMessage(0);
  serve(letter);
};
