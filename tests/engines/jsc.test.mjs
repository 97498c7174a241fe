// The package in JavaScriptCore's shell, where each of the engine's compilers can be tried alone.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { compile } from "nestling";
import { at, filesUnder, run } from "../../scripts/lib/system.mjs";
import { temporaryFolder, writeFiles } from "../js/helpers.mjs";
import { strictScenario } from "../js/scenarios/strict.mjs";

const literal = JSON.stringify;
const folder = temporaryFolder();

/** The value of an expression that has `compile` and `strictScenario`, or its error's message. */
async function inShell(expression, flags) {
  writeFiles(folder, {
    "main.mjs": `import ${literal(at("tests/engines/shell.mjs"))};
      import * as nestling from ${literal(at("dist/index.js"))};
      import { strictScenario } from ${literal(at("tests/js/scenarios/strict.mjs"))};
      const compiler = readFile(${literal(at("dist/compiler.wasm"))}, "binary");
      const compile = (source) => nestling.compile(source, { compiler });
      print(JSON.stringify(await ${expression}.catch((error) => error.message)));`,
  });
  return JSON.parse(await run("jsc", [...flags, "-m", join(folder, "main.mjs")], { capture: true }));
}

const programsIn = (path) =>
  filesUnder(path)
    .filter((file) => file.endsWith(".nest"))
    .map((file) => [basename(file), readFileSync(file, "utf8")]);

// The scenario's noise is no valid subscript, so these are the examples that read none from their data.
const examples = {};
for (const [name, source] of programsIn("examples")) {
  if (!/^(fixed )?input \w+: i(32|64)\[/m.test(source)) examples[name] = source;
}
const inWasmi = readFileSync(at("tests/strict/hashes.txt"), "utf8");
const inNode = await strictScenario(compile, examples);

const TIERS = {
  "as it comes": [],
  "with only its baseline compiler": ["--useOMGJIT=false"],
  "with its optimizing compiler at once": [
    "--useConcurrentJIT=false",
    "--thresholdForOMGOptimizeAfterWarmUp=0",
    "--thresholdForOMGOptimizeSoon=0",
  ],
};
for (const [title, flags] of Object.entries(TIERS)) {
  test(`JavaScriptCore ${title} gives the bits of wasmi and of Node`, async () => {
    const hashesOf = (programs) => inShell(`strictScenario(compile, ${literal(programs)})`, flags);
    assert.deepEqual(await hashesOf(Object.fromEntries(programsIn("tests/strict"))), [inWasmi, inWasmi]);
    assert.ok(Object.keys(examples).length > 15);
    assert.deepEqual(await hashesOf(examples), inNode);
  });
}

test("JavaScriptCore without SIMD says so", async () => {
  const attempt = `compile("input X: f32[64]\\noutput Y = X * 2").then((program) => program.kernel())`;
  assert.match(await inShell(attempt, ["--useWasmSIMD=false"]), /^this engine has no WebAssembly SIMD/);
});
