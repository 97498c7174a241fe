// The two channels from the worker pool to its workers: shared control words for runs, and messages for all else.

// Indices into the control words, an `Int32Array` that all threads share.

/** The word that workers sleep on. It is incremented after either of the others has changed. */
export const SIGNAL = 0;
/** The id of the job that is running, or ran last. */
export const CURRENT_JOB = 1;
/** The sequence number of the latest message. A worker that has not read that one leaves its loop to receive it. */
export const LATEST_MESSAGE = 2;
export const CONTROL_WORDS = 3;

/** What a worker needs to run the tasks of one kernel. */
export interface Job {
  id: number;
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  /** The kernel's range of `memory`. */
  base: number;
  bytes: number;
  threads: number;
}

/** A change to a worker's jobs. The worker acknowledges each one with an empty message. */
export interface Message {
  /** A worker's final message has no number. It never equals `LATEST_MESSAGE`, so the worker takes no more tasks. */
  sequence: number | undefined;
  control: Int32Array;
  /** The worker's thread number, from 1. The caller of `run` is thread 0. */
  thread: number;
  add: Job[];
  /** Ids of jobs. */
  remove: number[];
}
