// How a kernel's caller and the workers talk.

/** Words of the buffer that all workers watch. This one changes whenever another does. */
export const SIGNAL = 0;
/** The kernel that wants help. */
export const KERNEL = 1;
/** The number of the latest letter. A worker that has read another leaves its loop, and waits for the next. */
export const LETTERS = 2;

/** A kernel as a worker knows it. */
export interface Job {
  id: number;
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  base: number;
  bytes: number;
  threads: number;
}

/** A worker answers each with an empty message. */
export interface Letter {
  /** A worker's last letter has none, so that it never serves again. */
  number: number | undefined;
  control: Int32Array;
  thread: number;
  add: Job[];
  remove: number[];
}
