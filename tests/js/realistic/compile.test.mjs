// Only compiles, so it gets through many programs. It calls the compiler itself, which can then be told of any
// engine's features.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import newGlue from "../../../js/generated/core/glue.js";
import { realisticProgram } from "./programs.mjs";
import { forEachSeed } from "./seeds.mjs";

const module = new WebAssembly.Module(readFileSync(new URL("../../../dist/compiler.wasm", import.meta.url)));

test("the automatic schedule's first choice is legal for realistic programs", async () => {
  const compiler = newGlue();
  compiler.initSync({ module });
  compiler.reportPanics();
  await forEachSeed("0..400", (seed) => {
    const source = realisticProgram(seed, seed % 3 === 0 ? 1000 : undefined).source(seed % 5 === 0 ? "f64" : "f32");
    const relaxed = seed % 2 === 0;
    const target = relaxed ? "relaxed-simd" : "simd";
    const settings = { scheduled: true, threads: [1, 2, 1, 8, 1, 2, 3][seed % 7], strict: seed % 11 === 0, target };
    try {
      const { schedule, wasm } = compiler.compile({ source, sizes: {}, shapes: {} }, { ...settings, text: true });
      assert.doesNotMatch(schedule, /was dropped/);
      assert.ok(relaxed || WebAssembly.validate(wasm));
    } catch (error) {
      throw new Error(`${error.message}\n${JSON.stringify(settings)}\n${source}`);
    }
  });
});
