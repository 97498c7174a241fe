// A first-fit allocator for kernels whose memory no user sees. A JavaScript engine allows few `WebAssembly.Memory`
// objects, so these kernels are allocated inside a few large ones, the pools, which never grow.
//
// Each pool has a sorted list of its gaps. A released range is zeroed and merged with its neighbours: releasing
// [64, 128) turns the gaps [0, 64) and [128, 512) into [0, 512). A pool with no ranges left is dropped.
import { type MemoryRange, newMemory, zeroBytes } from "./memory.ts";

const MIN_POOL_BYTES = 32 << 20;
const MAX_POOL_BYTES = 1 << 30;
/** Small pools become empty, and are freed, sooner. Beyond this many, each doubles in size, so that they stay few. */
const SMALL_POOLS = 12;

interface Gap {
  start: number;
  end: number;
}

interface Pool {
  memory: WebAssembly.Memory;
  /** In ascending order, and never adjacent. */
  gaps: Gap[];
  /** How many ranges are in use. */
  ranges: number;
}

function addGap(gaps: Gap[], gap: Gap): void {
  let index = gaps.findIndex(({ start }) => start >= gap.end);
  if (index < 0) index = gaps.length;
  if (gaps[index]?.start === gap.end) gap.end = gaps.splice(index, 1)[0].end;
  if (gaps[index - 1]?.end === gap.start) gaps[index - 1].end = gap.end;
  else gaps.splice(index, 0, gap);
}

class Allocator {
  readonly #shared: boolean;
  /**
   * The pools to allocate from: the newest, and those in which a range was released since it was made. The others are
   * referenced only by their ranges, so they are collected with kernels that are dropped. A `WeakRef` would not do: it
   * keeps its target alive until the task ends, and a loop of `await`s is all one task.
   */
  readonly #available = new Set<Pool>();
  #poolCount = 0;
  readonly #collected = new FinalizationRegistry<undefined>(() => this.#poolCount--);

  constructor(shared: boolean) {
    this.#shared = shared;
  }

  #newPool(bytes: number): Pool {
    const pool = { memory: newMemory(bytes, this.#shared), gaps: [{ start: 0, end: bytes }], ranges: 0 };
    this.#poolCount++;
    this.#collected.register(pool, undefined, pool);
    return pool;
  }

  #drop(pool: Pool): void {
    this.#poolCount--;
    this.#collected.unregister(pool);
    this.#available.delete(pool);
  }

  #newPoolFor(bytes: number): Pool {
    const size = Math.min(MIN_POOL_BYTES * 2 ** Math.max(0, this.#poolCount - SMALL_POOLS), MAX_POOL_BYTES);
    if (bytes > size / 2) return this.#newPool(bytes);
    try {
      const pool = this.#newPool(size);
      this.#available.clear();
      this.#available.add(pool);
      return pool;
    } catch {
      return this.#newPool(bytes);
    }
  }

  allocate(bytes: number): MemoryRange {
    const fits = ({ start, end }: Gap) => end - start >= bytes;
    const pool = [...this.#available].find(({ gaps }) => gaps.some(fits)) ?? this.#newPoolFor(bytes);
    const index = pool.gaps.findIndex(fits);
    const base = pool.gaps[index].start;
    pool.gaps[index].start += bytes;
    if (pool.gaps[index].start === pool.gaps[index].end) pool.gaps.splice(index, 1);
    pool.ranges++;

    const release = () => {
      zeroBytes(pool.memory.buffer, base, bytes);
      addGap(pool.gaps, { start: base, end: base + bytes });
      if (--pool.ranges === 0) this.#drop(pool);
      else this.#available.add(pool);
    };
    return { memory: pool.memory, base, release };
  }
}

const allocators = new Map<boolean, Allocator>();

/** Throws if the engine refuses. */
export function allocatePooled(bytes: number, shared: boolean): MemoryRange {
  const allocator = allocators.get(shared) ?? new Allocator(shared);
  allocators.set(shared, allocator);
  return allocator.allocate(bytes);
}
