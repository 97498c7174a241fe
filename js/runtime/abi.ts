// How a kernel's module is called. src/wasm/abi.rs has the whole convention.

export interface KernelExports {
  init(base: number): void;
  /** Only with open sizes. */
  resize?(base: number, ...sizes: number[]): number;
  prepare(base: number): number;
  run(base: number): number;
  work(base: number, thread: number): void;
  abandon(base: number, thread: number): void;
}

// Byte offsets in a kernel's header.

/** The caller sets this word before it wakes the workers. While it is set, they look for tasks. */
export const OPEN = 4;
/** The value that failed a run-time check, such as a subscript that is out of range. */
export const FAULT_VALUE = 8;
/** A bit for each thing that has not changed since the last `prepare`. */
export const UNCHANGED = 20;
/** From `resize`: the bytes that the kernel needs, the count of its buffers, and the offset of its formulas' values. */
export const BYTES = 24;
export const BUFFERS = 28;
export const FORMULAS = 32;
/** The table with the address of each buffer. `resize` adds their lengths. */
export const ADDRESSES = 128;

export const bitOfSize = (position: number) => 2 << (position % 30);

export const PAGE_BYTES = 1 << 16;
