// The same scenarios in Node and in each browser.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { filesUnder, root } from "../../scripts/lib/system.mjs";
import { assertThreadsWork } from "../js/helpers.mjs";
import { RECOVERY } from "../js/scenarios/recovery.mjs";
import { IMPORT, testEverywhere } from "./everywhere.mjs";
import { testInBrowsers } from "./support.mjs";

const sources = filesUnder("tests/strict").filter((file) => file.endsWith(".nest"));
const programs = Object.fromEntries(sources.map((file) => [basename(file), readFileSync(file, "utf8")]));
const inWasmi = readFileSync(join(root, "tests/strict/hashes.txt"), "utf8");
testEverywhere(
  "strict results hash as they do in wasmi",
  "strict",
  (texts) => assert.deepEqual(texts, [inWasmi, inWasmi]),
  {
    more: JSON.stringify(programs),
  },
);

let firstBits;
function assertSameBits(reports) {
  const bits = assertThreadsWork(reports);
  firstBits ??= bits;
  assert.equal(bits, firstBits);
}
testEverywhere("threads survive faults, and give the same bits", "threads", assertSameBits, { inWorker: true });

testEverywhere(
  "all works again after a trap, a failed worker and refused memory",
  "recovery",
  (steps) => assert.deepEqual(steps, RECOVERY),
  { more: "Worker" },
);

const halves = `${IMPORT}
  const program = await compile("input X: f16[N]\\noutput y = f32(X[1])");
  globalThis.result = (await program.run({ X: Float16Array.of(0, 1.5) })).y.data[0];`;
testInBrowsers("a page takes a Float16Array", { "main.js": halves }, async ({ open }) => {
  assert.equal(await open("main.js"), 1.5);
});
