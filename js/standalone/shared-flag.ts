// One exported module serves every count of threads.
//
// A module that was compiled for threads runs alone too, since its caller claims tasks like any worker. But it imports
// a shared memory, which a page may not be allowed to have. Whether the import is shared is one bit, and the atomic
// instructions that the caller uses work on any memory. So the module is exported with that bit cleared, and the
// loader sets it when workers will help.

/** The name `memory` as the binary format spells it, and the kind of import. The flags of its limits follow. */
const MEMORY_IMPORT = [6, 109, 101, 109, 111, 114, 121, 2];
const HAS_MAXIMUM = 1;
const IS_SHARED = 2;

/** A copy of `wasm` with that bit set or cleared, or undefined if it was not compiled for threads. */
export function withSharedMemory(wasm: Uint8Array, isShared: boolean): Uint8Array<ArrayBuffer> | undefined {
  const start = wasm.findIndex((_, at) => MEMORY_IMPORT.every((byte, i) => wasm[at + i] === byte));
  const flags = start + MEMORY_IMPORT.length;
  // Only a module for threads gives its memory a maximum.
  if (start < 0 || !(wasm[flags] & HAS_MAXIMUM)) return undefined;
  const copy = new Uint8Array(wasm);
  copy[flags] = HAS_MAXIMUM | (isShared ? IS_SHARED : 0);
  return copy;
}
