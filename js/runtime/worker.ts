// The script of a worker thread. It sleeps until a kernel runs, and then executes tasks of that kernel. The loop that
// claims tasks is part of the kernel's module, as its export `work`. See worker-pool.ts for the protocol.

import { nodeModule } from "../base/platform.ts";
import type { KernelExports } from "./abi.ts";
import { CURRENT_JOB, type Job, LATEST_MESSAGE, type Message, SIGNAL } from "./messages.ts";

/** A worker spins for about 100 µs before it sleeps. Runs often come back to back, and waking takes that long. */
const SPINS = 20_000;

const jobs = new Map<number, Job & { exports: KernelExports }>();

/** Blocks the thread, and returns only once there is a newer message to receive. */
function serve({ sequence, control, thread }: Message): void {
  for (;;) {
    const signal = Atomics.load(control, SIGNAL);
    if (Atomics.load(control, LATEST_MESSAGE) !== sequence) return;
    const job = jobs.get(Atomics.load(control, CURRENT_JOB));
    if (job && thread < job.threads) {
      try {
        job.exports.work(job.base, thread);
      } catch {
        // The task trapped. This marks the run as failed, so that its caller does not wait for the task.
        job.exports.abandon(job.base, thread);
      }
      for (let spins = SPINS; spins > 0 && Atomics.load(control, SIGNAL) === signal; spins--);
    }
    Atomics.wait(control, SIGNAL, signal);
  }
}

const port = (nodeModule("worker_threads")?.parentPort ?? globalThis) as unknown as MessagePort;

port.onmessage = ({ data: message }: MessageEvent<Message>) => {
  for (const id of message.remove) jobs.delete(id);
  for (const job of message.add) {
    const { exports } = new WebAssembly.Instance(job.module, { env: { memory: job.memory } });
    jobs.set(job.id, { ...job, exports: exports as unknown as KernelExports });
  }
  port.postMessage(0);
  serve(message);
};
