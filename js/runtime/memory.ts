// Creates the `WebAssembly.Memory` objects that kernels run on. Growing one detaches its views, so only
// the dedicated memory of a kernel with open sizes ever grows.
//
// A view gives access to the whole of its memory, through `buffer`, `structuredClone` or `postMessage`. So a kernel
// whose views a user sees gets a dedicated memory, which is never reused. But only the garbage collector frees a
// memory, and a JavaScript engine allows few of them: Chromium 124 in a process, Firefox 1,000 and Node 13,000.
// `allocateDedicated` therefore stops while there are still some left, and buffers.ts then falls back on a memory pool.
import { PAGE_BYTES } from "./abi.ts";

/** Memories that are left for the pools, and for whatever else in the process uses wasm. */
const SPARE_MEMORIES = 32;
/** How many dedicated memories are made between two calls of `hasRoomFor`. */
const MAX_ALLOWANCE = 32;

/** Zeroed bytes of a memory, from `base` on. */
export interface MemoryRange {
  readonly memory: WebAssembly.Memory;
  readonly base: number;
  /** Call it once no thread will touch the range again. */
  release(): void;
}

/**
 * V8 does not count shared memory when it decides to collect garbage, so dead ones would pile up. It does count an
 * ordinary buffer of the same size and lifetime, which takes no room as long as nothing writes to it.
 */
const ballast = new WeakMap<WebAssembly.Memory, ArrayBuffer>();
/** Enough to start a collection. */
const MAX_BALLAST_BYTES = 256 << 20;

/** The most that a kernel can use. */
export const MAX_BYTES = 2 ** 31;

/** Throws if the engine refuses. One that is short of addresses gives less room to grow than `maxBytes`. */
export function newMemory(bytes: number, shared: boolean, maxBytes = bytes): WebAssembly.Memory {
  const [initial, maximum] = [bytes, maxBytes].map((count) => Math.ceil(count / PAGE_BYTES));
  let memory: WebAssembly.Memory;
  try {
    memory = new WebAssembly.Memory({ initial, maximum, shared });
  } catch (error) {
    if (maxBytes / 4 < Math.max(bytes, MAX_BYTES / 16)) throw error;
    return newMemory(bytes, shared, maxBytes / 4);
  }
  if (shared) ballast.set(memory, new ArrayBuffer(Math.min(bytes, MAX_BALLAST_BYTES)));
  return memory;
}

/** Skips the pages that are zero already: writing to a page would make the system allocate it. */
export function zeroBytes(buffer: ArrayBufferLike, start = 0, length = buffer.byteLength): void {
  const words = new Int32Array(buffer, start, length >>> 2);
  for (let i = 0; i < words.length; i++) {
    if (words[i] === 0) continue;
    words.fill(0, i, i + PAGE_BYTES / 4);
    i += PAGE_BYTES / 4 - 1;
  }
  new Uint8Array(buffer, start + words.byteLength, length - words.byteLength).fill(0);
}

/**
 * Finds out by trying, since the engine collects garbage before it refuses. A count would miss the memories of other
 * code, and would include kernels that were dropped in a loop during which no finalizer could run.
 */
function hasRoomFor(count: number): boolean {
  try {
    Array.from({ length: count }, () => newMemory(0, false));
    return true;
  } catch {
    return false;
  }
}

/** How many more dedicated memories may be made before the next call of `hasRoomFor`. */
let allowance = MAX_ALLOWANCE / 2;
/** A refusal costs several collections, so the engine is not asked again until a kernel is released or collected. */
let wasRefused = false;
let collected: FinalizationRegistry<undefined> | undefined;

/** A memory for one kernel alone, unless the engine has too few left or refuses it. */
export function allocateDedicated(bytes: number, shared: boolean, maxBytes = bytes): MemoryRange | undefined {
  if (allowance === 0) {
    wasRefused ||= !hasRoomFor(MAX_ALLOWANCE + SPARE_MEMORIES);
    if (wasRefused) return undefined;
    allowance = MAX_ALLOWANCE;
  }
  let memory: WebAssembly.Memory;
  try {
    memory = newMemory(bytes, shared, maxBytes);
  } catch {
    return undefined;
  }
  allowance--;
  collected ??= new FinalizationRegistry(() => {
    allowance = Math.min(allowance + 1, MAX_ALLOWANCE);
    wasRefused = false;
  });
  collected.register(memory.buffer, undefined);
  return {
    memory,
    base: 0,
    release() {
      wasRefused = false;
    },
  };
}
