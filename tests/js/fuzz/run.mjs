// node tests/js/fuzz/run.mjs TARGET [--minutes N] [--seed N]: fuzzes a reader of the built package, for so many
// minutes of CPU time.
// A mutant that reaches new code, by V8's block coverage, is kept to be mutated further.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { Session } from "node:inspector";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { createContext, Script } from "node:vm";
import { Failure, main, root, say } from "../../../scripts/lib/system.mjs";
import { mutant, pumped, seededRandom } from "./mutate.mjs";

/** Reading the coverage costs as much as many runs, so it is read once for a batch of them. */
const BATCH = 40;
const PUMPED_BYTES = 200_000;
const MAX_KEPT_BYTES = 4096;
const MAX_CPU_MS = 4000;
const MAX_BUFFER_BYTES = 256 << 20;
const HANG_MS = 300_000;

/** Gives `entered()`: the blocks of the package, or of a bundled source, that have run since its last call. */
function watchCoverage() {
  const session = new Session();
  const packageUrl = pathToFileURL(join(root, "dist")).href;
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  return function entered() {
    let scripts;
    // A session on its own thread answers before `post` returns.
    session.post("Profiler.takePreciseCoverage", (_, { result }) => {
      scripts = result.filter(({ url }) => url.startsWith(packageUrl) || url.endsWith(".ts"));
    });
    return scripts.flatMap(({ scriptId, functions }) =>
      functions
        .flatMap(({ ranges }) => ranges)
        .filter(({ count }) => count > 0)
        .map(({ startOffset }) => `${scriptId} ${startOffset}`),
    );
  };
}

const cpuMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;

function checkWithinBounds(check, bytes) {
  const [started, buffers] = [cpuMs(), process.memoryUsage().arrayBuffers];
  check(bytes);
  assert.ok(cpuMs() - started < MAX_CPU_MS, "it took too long");
  assert.ok(process.memoryUsage().arrayBuffers - buffers < MAX_BUFFER_BYTES, "it took too much memory");
}

await main(async () => {
  const options = { minutes: { type: "string", default: "20" }, seed: { type: "string", default: "1" } };
  const { values, positionals } = parseArgs({ allowPositionals: true, options });
  const [name] = positionals;
  // Only code that is loaded afterwards has its blocks counted.
  const entered = watchCoverage();
  const { TARGETS } = await import("./targets.mjs");
  if (!Object.hasOwn(TARGETS, name)) throw new Failure(`name a target: ${Object.keys(TARGETS).join(", ")}`);
  const { check, seeds, words } = TARGETS[name];
  const below = seededRandom(Number(values.seed));
  const corpus = [...seeds];
  const blocks = new Set();
  const faults = new Set();
  let current;
  let runs = 0;

  function record(error) {
    const summary = String(error).split("\n")[0].replace(/\d+/g, "N").slice(0, 100);
    if (faults.has(summary)) return;
    const file = join(root, "target", "fuzz-faults", `${name}-${faults.add(summary).size}`);
    mkdirSync(join(file, ".."), { recursive: true });
    writeFileSync(file, current);
    say(`${file}: ${String(error).slice(0, 600)}`);
  }
  function tryFile(bytes) {
    current = bytes;
    runs++;
    try {
      checkWithinBounds(check, bytes);
    } catch (error) {
      record(error);
    }
  }
  function round() {
    const batch = Array.from({ length: BATCH }, () => mutant(corpus, words, below));
    batch.forEach(tryFile);
    const fresh = new Set(entered().filter((block) => !blocks.has(block)));
    for (const block of fresh) blocks.add(block);
    // Running the batch again, one by one, tells which of them found the new blocks.
    for (const bytes of batch) {
      if (fresh.size === 0) break;
      tryFile(bytes);
      const found = entered().filter((block) => fresh.delete(block));
      if (found.length > 0 && bytes.length < MAX_KEPT_BYTES) corpus.push(bytes);
    }
    if (below(50) === 0) tryFile(pumped(batch[0], PUMPED_BYTES, below));
  }

  // Only a script of `vm` can be stopped from outside an endless loop.
  const [script, context] = [new Script("round()"), createContext({ round })];
  try {
    while (cpuMs() < Number(values.minutes) * 60_000) script.runInContext(context, { timeout: HANG_MS });
  } catch (error) {
    record(error);
  }
  const minutes = (cpuMs() / 60_000).toFixed(1);
  say(`${name}: ${runs} files in ${minutes} minutes of CPU, ${blocks.size} blocks, ${corpus.length} files kept`);
  if (faults.size > 0) throw new Failure(`${faults.size} kinds of fault were found`);
});
