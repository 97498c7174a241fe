// The engines that `program.run` has made. One bound covers all programs, however many are never disposed of.
import type { Engine } from "./engine.ts";

const MAX_BYTES = 256 << 20;
const MAX_ENGINES = 256;

/** The least recently used comes first. */
const entries = new Map<string, { owner: number; engine: Engine }>();
let bytes = 0;

/** Takes an engine out of the cache, for its user to `keep` again. */
export function take(owner: number, key: string): Engine | undefined {
  return remove(`${owner} ${key}`);
}

function remove(fullKey: string): Engine | undefined {
  const engine = entries.get(fullKey)?.engine;
  entries.delete(fullKey);
  bytes -= engine?.bytes ?? 0;
  return engine;
}

export function keep(owner: number, key: string, engine: Engine): void {
  if (engine.bytes > MAX_BYTES) {
    engine.release();
    return;
  }
  // Two runs that wait for workers at the same time each make an engine.
  take(owner, key)?.release();
  entries.set(`${owner} ${key}`, { owner, engine });
  bytes += engine.bytes;
  for (const oldest of entries.keys()) {
    if (bytes <= MAX_BYTES && entries.size <= MAX_ENGINES) break;
    remove(oldest)?.release();
  }
}

export function evict(owner: number): void {
  for (const [fullKey, entry] of entries) if (entry.owner === owner) remove(fullKey)?.release();
}
