// A least-recently-used cache of the engines that `program.run` has built, so that a second call with the same shapes
// does not compile again. All programs share one limit, so those that are never disposed of cannot exhaust memory.
import type { Engine } from "./engine.ts";

const MAX_BYTES = 256 << 20;
const MAX_ENGINES = 256;

/** The least recently used comes first. */
const entries = new Map<string, { programId: number; engine: Engine }>();
let bytes = 0;

/** Removes an engine, so that it cannot be evicted while it is in use. The caller returns it with `putEngine`. */
export function takeEngine(programId: number, key: string): Engine | undefined {
  return remove(`${programId} ${key}`);
}

function remove(fullKey: string): Engine | undefined {
  const engine = entries.get(fullKey)?.engine;
  entries.delete(fullKey);
  bytes -= engine?.bytes ?? 0;
  return engine;
}

export function putEngine(programId: number, key: string, engine: Engine): void {
  if (engine.bytes > MAX_BYTES) {
    engine.release();
    return;
  }
  // Two runs that wait for workers at the same time each make an engine.
  takeEngine(programId, key)?.release();
  entries.set(`${programId} ${key}`, { programId, engine });
  bytes += engine.bytes;
  for (const oldest of entries.keys()) {
    if (bytes <= MAX_BYTES && entries.size <= MAX_ENGINES) break;
    remove(oldest)?.release();
  }
}

/** Releases all the engines of one program. */
export function evictEngines(programId: number): void {
  for (const [fullKey, entry] of entries) if (entry.programId === programId) remove(fullKey)?.release();
}
