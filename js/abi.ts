// How a kernel's module is called (src/wasm/abi.rs), and how its caller and the workers talk.

export interface KernelExports {
  init(base: number): void;
  prepare(base: number): number;
  run(base: number): number;
  work(base: number, thread: number): void;
  abandon(base: number, thread: number): void;
}

/** Byte offsets in a kernel's header. */
export const OPEN = 4;
export const FAULT_VALUE = 8;

/** Words of the buffer that all workers watch. This one changes whenever another does. */
export const SIGNAL = 0;
/** The kernel that wants help. */
export const KERNEL = 1;
/** How many letters each worker has been sent. One that is behind leaves its loop to read them. */
export const LETTERS = 2;

/** A kernel as a worker knows it. */
export interface Job {
  id: number;
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  base: number;
  threads: number;
}

/** A worker answers each with an empty message. */
export interface Letter {
  /** From 1. */
  number: number;
  control: Int32Array;
  thread: number;
  add: Job[];
  remove: number[];
}
