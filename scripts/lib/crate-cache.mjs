// Compiling the third-party crates takes longer than all the tests, so a fresh clone starts from a copy of them in the
// user's cache folder. Cargo checks whatever it finds, so a stale copy costs only time. Nestling itself is never
// cached.
import { cpSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fingerprint, root, run, say, toolCache } from "./system.mjs";

const target = join(root, "target");
const cache = join(toolCache, "crates");
/** Nestling's library and tests, and what else in target/ belongs to one checkout. */
const NOT_CACHED =
  /^((lib)?nestling|(lib)?(native|wasm)-[0-9a-f]{16}|(incremental|stamps|bindgen|fuzz|fuzz-faults|tmp|key)$)/;

/**
 * Cargo compares the times of files. The copy appears whole or not at all.
 * @param {string} from
 * @param {string} to
 * @param {(temporary: string) => void} finish
 */
function copy(from, to, finish = () => {}) {
  const temporary = `${to}-${process.pid}`;
  try {
    /** @param {string} path */
    const filter = (path) => path === from || !NOT_CACHED.test(basename(path));
    cpSync(from, temporary, { recursive: true, preserveTimestamps: true, filter });
    finish(temporary);
    renameSync(temporary, to);
  } catch (error) {
    say(`Going on without the cache of compiled crates: ${error}`);
    rmSync(temporary, { recursive: true, force: true });
  }
}

export function restoreCrates() {
  if (existsSync(cache) && !existsSync(target)) copy(cache, target);
}

/** Call it once everything has been built. It does nothing if the cache has the same crates and compiler. */
export async function saveCrates() {
  const key = fingerprint(["Cargo.toml", "Cargo.lock"]) + (await run("rustc", ["--version"], { capture: true }));
  const keyFile = join(cache, "key");
  if (existsSync(keyFile) && readFileSync(keyFile, "utf8") === key) return;
  say(`Keeping the compiled third-party crates in ${cache}`);
  copy(target, cache, (temporary) => {
    writeFileSync(join(temporary, "key"), key);
    rmSync(cache, { recursive: true, force: true });
  });
}
