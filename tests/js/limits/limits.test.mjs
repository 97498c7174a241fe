// The language's limits, in the compiler as it ships. With NESTLING_LIMITS=full every program has its full size, which
// takes some minutes and 2 GB.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import newGlue from "../../../js/generated/core/glue.js";
import { inNode } from "../helpers.mjs";
import { assertRefused, assertWorks, withInput } from "./check.mjs";
import { DEEP, FAR_PAST, PAST, WITHIN } from "./programs.mjs";

const isFull = process.env.NESTLING_LIMITS === "full";
const wasm = readFileSync(new URL("../../../dist/compiler.wasm", import.meta.url));
const isUnoptimized = wasm.length > 4 << 20;

test("the deepest nesting fits the stack of a browser's worker", async () => {
  // Chromium gives a worker 500 kB. Frames are largest in the engine's baseline code.
  const flags = [`--stack-size=${isUnoptimized ? 4000 : 450}`, "--liftoff-only"];
  const code = `import { assertWorks } from ${JSON.stringify(new URL("check.mjs", import.meta.url))};
    for (const name of ${JSON.stringify(Object.keys(DEEP))}) await assertWorks(name);
    console.log("done");`;
  assert.equal(await inNode(code, { flags }), "done");
});

for (const [name, [limit]] of Object.entries(WITHIN).filter(([name]) => !(name in DEEP))) {
  const size = isFull || limit === 64 ? limit : Math.min(2 * Math.ceil(limit / 6), 300);
  test(`${size} ${name}`, () => assertWorks(name, size));
}

for (const name of isFull || isUnoptimized ? [] : ["terms", "comments", "inlined stages", "inlined gathers"]) {
  test(`${WITHIN[name][0]} ${name}`, () => assertWorks(name, undefined, ["wasm"]));
}

test("a scan and a scatter take the interpreter one pass", async () => {
  for (const name of ["scan", "scatter"]) await assertWorks(name, 100_000, ["interpreter"]);
});

for (const [name, write] of Object.entries({ ...PAST, ...(isFull && FAR_PAST) })) {
  test(`past the limit: ${name}`, () => assertRefused(write()));
}

test("code that grows too large inside a reduction is refused", { skip: isUnoptimized }, () =>
  assertRefused(FAR_PAST["a long sum in many lanes"]()),
);

test("ten times the stages take at most 15 times the memory and the code", () => {
  const module = new WebAssembly.Module(wasm);
  const cost = (source) => {
    const glue = newGlue();
    const { memory } = glue.initSync({ module });
    const before = memory.buffer.byteLength;
    const settings = { scheduled: true, threads: 1, strict: false, target: "simd", text: true };
    const code = glue.compile({ source, sizes: {}, shapes: {} }, settings).wasm.length;
    return [memory.buffer.byteLength - before, code];
  };
  for (const name of isFull ? ["stages", "stored stages", "stencils", "outputs"] : ["stored stages"]) {
    const [few, many] = [200, 2000].map((count) => cost(withInput(WITHIN[name][1](count)[0])));
    assert.ok(many[0] <= 15 * few[0] && many[1] <= 15 * few[1], `${name}: from ${few} to ${many}`);
  }
});
