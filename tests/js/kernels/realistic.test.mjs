// Realistic programs with default options, on one thread and two. The reference is the same program in `f64` with plain
// loops, which the small random programs check against the interpreter.
import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";
import { realisticProgram, seeded } from "../realistic/programs.mjs";
import { forEachSeed } from "../realistic/seeds.mjs";

/** As a share of an output's largest value, or of 1. */
const TOLERANCE = 1e-4;

/** Values that `f32` holds exactly. */
function data(inputs, seed) {
  const random = seeded(seed);
  const values = ({ shape, bound }) => {
    const all = new Float32Array(shape.reduce((count, extent) => count * extent, 1));
    for (let at = 0; at < all.length; at++) all[at] = bound ? Math.floor(random() * bound) : 2 * random() - 0.75;
    return all;
  };
  return Object.entries(inputs).map(([name, input]) => [name, values(input)]);
}

async function run(source, inputs, options) {
  const kernel = await (await compile(source)).kernel(options);
  for (const [name, values] of inputs) kernel.inputs[name].data.set(values);
  kernel.run();
  const outputs = Object.keys(kernel.outputs).map((name) => [name, kernel.read(name)]);
  kernel.dispose();
  return new Map(outputs);
}

function assertClose(found, expected, where) {
  for (const [name, values] of expected) {
    const allowed = TOLERANCE * values.reduce((largest, value) => Math.max(largest, Math.abs(value)), 1);
    const got = found.get(name);
    const at = values.findIndex((value, at) => !(Math.abs(got[at] - value) <= allowed));
    assert.ok(at === -1, `element ${at} of ${name} is ${got[at]}, not ${values[at]}, ${where}`);
  }
}

test("realistic programs give the right result with default options", () =>
  forEachSeed("0..24", async (seed) => {
    const { inputs, source } = realisticProgram(seed);
    const values = data(inputs, seed);
    const expected = await run(source("f64"), values, { schedule: "none" });
    for (const threads of [1, 2]) {
      assertClose(await run(source("f32"), values, { threads }), expected, `on ${threads} threads\n${source("f32")}`);
    }
  }));

test("under strict they give the same bits for every count of threads", () =>
  forEachSeed("100..115", async (seed) => {
    const { inputs, source } = realisticProgram(seed);
    const [text, values] = [source(seed % 2 ? "f32" : "f64"), data(inputs, seed)];
    const alone = await run(text, values, { strict: true });
    for (const [name, bits] of await run(text, values, { strict: true, threads: 2 + (seed % 2) })) {
      assert.ok(Buffer.from(bits.buffer).equals(Buffer.from(alone.get(name).buffer)), `${name} differs\n${text}`);
    }
  }));
