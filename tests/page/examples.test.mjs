import assert from "node:assert/strict";
import { test } from "node:test";
import { agree, analyze, requestFor, withKernel } from "./engine.mjs";
import { examples } from "./support.mjs";

/** They open on Reduction, and give only a few numbers. */
const SHOWN_AS_REDUCTIONS = ["argmax.nest", "row-sum.nest"];
const MIN_LIKENESS = 0.2;

/** The correlation of neighbours in the first output: about 0 for noise, and NaN for a constant. */
const likeness = (request) =>
  withKernel(request, (kernel) => {
    kernel.run();
    const [{ dtype, shape, data }] = Object.values(kernel.outputs);
    const channels = shape.length === 3 && (dtype === "u8" || shape[2] === 3) ? shape[2] : 1;
    const values = Float64Array.from(data, Number);
    const mean = values.reduce((sum, value) => sum + value) / values.length;
    const moment = (lag) =>
      values.subarray(lag).reduce((sum, value, at) => sum + (value - mean) * (values[at] - mean), 0);
    return moment(channels) / moment(0);
  });

test("noise is no picture, and nor is a constant", async () => {
  for (const sample of ["uniform(0, 1)", "1"]) {
    const found = await likeness(await requestFor(`input X: f32[64, 64] ~ ${sample}\noutput Y = X`));
    assert.ok(!(found > MIN_LIKENESS));
  }
});

for (const { name, source } of examples) {
  test(`${name} has a title, fits the editor, draws a picture and agrees with the interpreter`, async () => {
    assert.match(source, /^# [^.\n]+\. /);
    assert.deepEqual(
      source.split("\n").filter((line) => line.length > 46),
      [],
    );
    assert.deepEqual((await analyze(source)).problems, []);
    const request = await requestFor(source);
    const { difference, obstacle } = await agree(request);
    assert.deepEqual({ difference, obstacle }, { difference: null, obstacle: null });
    if (SHOWN_AS_REDUCTIONS.includes(name)) return;
    const found = await likeness(request);
    assert.ok(found > MIN_LIKENESS, `neighbours correlate by only ${found}`);
  });
}
