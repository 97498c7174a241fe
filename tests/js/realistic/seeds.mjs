import assert from "node:assert/strict";

/** Runs `check` on each of the `usual` seeds, or of those in `NESTLING_SEEDS`, and reports all that fail. */
export async function forEachSeed(usual, check) {
  const [first, end] = (process.env.NESTLING_SEEDS ?? usual).split("..").map(Number);
  const failures = [];
  for (let seed = first; seed < end; seed++) {
    try {
      await check(seed);
    } catch (error) {
      failures.push(`seed ${seed}: ${error.message}`);
    }
  }
  assert.ok(
    failures.length === 0,
    `${failures.length} of ${end - first} fail:\n\n${failures.slice(0, 20).join("\n\n")}`,
  );
}
