// Kernels whose memory no user sees share a few large memories, and a range that is released is given out again.
import { newMemory, type Range, zeroBytes } from "./memory.ts";

const MIN_POOL_BYTES = 32 << 20;
const MAX_POOL_BYTES = 1 << 30;
/** Small pools empty often. Beyond this many, each is twice the last, so that they stay few however many kernels live. */
const SMALL_POOLS = 12;

interface Gap {
  start: number;
  end: number;
}

interface Pool {
  memory: WebAssembly.Memory;
  /** In ascending order, and never adjacent. */
  gaps: Gap[];
  ranges: number;
}

function addGap(gaps: Gap[], gap: Gap): void {
  let place = gaps.findIndex(({ start }) => start >= gap.end);
  if (place < 0) place = gaps.length;
  if (gaps[place]?.start === gap.end) gap.end = gaps.splice(place, 1)[0].end;
  if (gaps[place - 1]?.end === gap.start) gaps[place - 1].end = gap.end;
  else gaps.splice(place, 0, gap);
}

class Allocator {
  readonly #shared: boolean;
  /**
   * The newest pool, and those that have had a range back since it was made. Only their ranges keep the others alive, so
   * they go with kernels that are dropped. A `WeakRef` would not do: it keeps its target until the task ends, which a loop
   * of `await`s never lets it.
   */
  readonly #open = new Set<Pool>();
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
    this.#open.delete(pool);
  }

  #newPoolFor(bytes: number): Pool {
    const size = Math.min(MIN_POOL_BYTES * 2 ** Math.max(0, this.#poolCount - SMALL_POOLS), MAX_POOL_BYTES);
    if (bytes > size / 2) return this.#newPool(bytes);
    try {
      const pool = this.#newPool(size);
      this.#open.clear();
      this.#open.add(pool);
      return pool;
    } catch {
      return this.#newPool(bytes);
    }
  }

  allocate(bytes: number): Range {
    const fits = ({ start, end }: Gap) => end - start >= bytes;
    const pool = [...this.#open].find(({ gaps }) => gaps.some(fits)) ?? this.#newPoolFor(bytes);
    const place = pool.gaps.findIndex(fits);
    const base = pool.gaps[place].start;
    pool.gaps[place].start += bytes;
    if (pool.gaps[place].start === pool.gaps[place].end) pool.gaps.splice(place, 1);
    pool.ranges++;

    const release = () => {
      zeroBytes(pool.memory.buffer, base, bytes);
      addGap(pool.gaps, { start: base, end: base + bytes });
      if (--pool.ranges === 0) this.#drop(pool);
      else this.#open.add(pool);
    };
    return { memory: pool.memory, base, release };
  }
}

const allocators = new Map<boolean, Allocator>();

/** Throws if the engine refuses. */
export function allocatePooled(bytes: number, shared: boolean): Range {
  const allocator = allocators.get(shared) ?? new Allocator(shared);
  allocators.set(shared, allocator);
  return allocator.allocate(bytes);
}
