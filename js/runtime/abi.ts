// How a kernel's module is called. src/wasm/abi.rs has the whole convention.

export interface KernelExports {
  init(base: number): void;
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
/** The table with the address of each buffer. */
export const ADDRESSES = 128;

export const PAGE_BYTES = 1 << 16;
