// The programs of examples/models at small sizes, on random weights.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { compile } from "nestling";
import * as gpt2 from "../../../examples/models/gpt2/model.mjs";
import * as minilm from "../../../examples/models/minilm/model.mjs";
import * as resnet18 from "../../../examples/models/resnet18/model.mjs";
import { expand, fill, quantizer } from "../../../examples/models/weights.mjs";
import { at } from "../../../scripts/lib/system.mjs";

const programOf = (name) => compile(readFileSync(at(`examples/models/${name}.nest`), "utf8"));

function generator(seed) {
  return () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return seed / 2 ** 32;
  };
}

/** Random tensors under the real checkpoint's names. A norm's are positive, since one of them may be a variance. */
function checkpointFor(program, sizes, { NAMES, TRANSPOSED = [] }) {
  const [{ inputs }, random] = [program.describe({ sizes }), generator(1)];
  const tensorsOf = ([input, names]) => {
    const { shape } = inputs[input];
    const length = shape.reduce((product, extent) => product * extent) / names.length;
    const spread = shape.length > 3 ? 4 / Math.sqrt(shape.at(-1) * shape.at(-2) * shape.at(-3)) : 1;
    const value = () => (input.includes("norm") ? 0.3 + 0.4 * random() : spread * (random() - 0.5));
    const matrix = [length / shape.at(-1), shape.at(-1)];
    if (TRANSPOSED.includes(input)) matrix.reverse();
    return names.map((name) => [name, { dtype: "f32", shape: matrix, data: Float32Array.from({ length }, value) }]);
  };
  return Object.fromEntries(Object.entries(NAMES).flatMap(tensorsOf));
}

/** A kernel and the interpreter for each of some programs, all with the weights of the first. */
async function kernelsOf(names, sizes, model) {
  const programs = await Promise.all(names.map(programOf));
  const checkpoint = checkpointFor(programs[0], sizes, model);
  const quantize = quantizer(await (await programOf("quantize")).kernel());
  const kernels = [];
  for (const program of programs) {
    for (const options of [{ threads: 2, freeze: true }, { engine: "interpreter" }]) {
      kernels.push(await program.kernel({ sizes, ...options }));
      fill(kernels.at(-1), checkpoint, model.NAMES, { transposed: model.TRANSPOSED, quantize });
    }
  }
  return kernels;
}

/** The tolerance is a share of the largest expected value. */
function assertNear(actual, expected, tolerance) {
  assert.equal(actual.length, expected.length);
  const error =
    Math.max(...actual.map((value, i) => Math.abs(value - expected[i]))) / Math.max(...expected.map(Math.abs));
  assert.ok(error <= tolerance, `the error is ${error}`);
}

const TRANSFORMER = { H: 2, D: 8, VOCABULARY: 37 };
const tokens = (count) => Array.from({ length: count }, (_, t) => (7 * t + count) % TRANSFORMER.VOCABULARY);
/** An activation that lies on the edge between two steps may be rounded either way. */
const ROUNDING_FLIPS = 5e-3;

test("MiniLM agrees with the interpreter at many lengths, and in 8 bits is near f32", async () => {
  const kernels = await kernelsOf(["minilm/minilm", "minilm/minilm-q8"], TRANSFORMER, minilm);
  for (const count of [1, 19, 6, 13]) {
    const [f32, exact, q8, exactQ8] = kernels.map((kernel) => minilm.embed(kernel, tokens(count)));
    assertNear(f32, exact, 1e-5);
    assertNear(q8, exactQ8, ROUNDING_FLIPS);
    assertNear(q8, exact, 0.03);
  }
  const long = tokens(300);
  assert.deepEqual(minilm.embed(kernels[0], long), minilm.embed(kernels[0], [...long.slice(0, 255), long[299]]));
});

test("GPT-2 agrees with the interpreter, and its cache gives what a whole prompt does", async () => {
  const kernels = await kernelsOf(["gpt2/gpt2", "gpt2/gpt2-q8"], { ...TRANSFORMER, CONTEXT: 11 }, gpt2);
  const [text, expected] = kernels.slice(0, 2).map((kernel) => [...gpt2.generate(kernel, tokens(5))]);
  assert.deepEqual(text, expected);
  assert.equal(text.length, 7);
  const stepwise = kernels[0].read("logits");
  const [f32, exact, q8, exactQ8] = kernels.map((kernel) => {
    gpt2.generate(kernel, [...tokens(5), ...text.slice(0, -1)]).next();
    return kernel.read("logits");
  });
  assertNear(stepwise, exact, 1e-5);
  assertNear(f32, exact, 1e-5);
  assertNear(q8, exactQ8, ROUNDING_FLIPS);
  assertNear(q8, exact, 0.03);
  assert.throws(() => kernels[0].run(), { kind: "runtime" });
});

test("ResNet-18 agrees with the interpreter on photos that it shrinks and enlarges", async () => {
  const kernels = await kernelsOf(["resnet18/resnet18"], { H: 40, W: 50, SIDE: 32, C: 3, CLASSES: 11 }, resnet18);
  for (const [height, width] of [
    [71, 90],
    [27, 9],
  ]) {
    const random = generator(height);
    const photo = { height, width, data: Uint8Array.from({ length: 4 * height * width }, () => 256 * random()) };
    const [found, expected] = kernels.map((kernel) => resnet18.classify(kernel, photo).map(({ label }) => label));
    assert.deepEqual(found, expected);
    assertNear(...kernels.map((kernel) => kernel.read("logits")), 1e-5);
  }
});

test("a matrix is transposed as it is filled in", async () => {
  const kernel = await (await compile("fixed input W: f32[2, 17]\noutput y = sum(W)")).kernel();
  const a = {
    dtype: "f32",
    shape: [17, 2],
    data: Float32Array.from({ length: 34 }, (_, at) => 17 * (at % 2) + (at >> 1)),
  };
  fill(kernel, { a }, { W: ["a"] }, { transposed: ["W"] });
  assert.deepEqual([...kernel.read("W")], [...a.data.keys()]);
});

test("a checkpoint that does not fit is refused by name", async () => {
  const kernel = await (await compile("fixed input W: f32[2, 2]\noutput y = sum(W)")).kernel();
  const row = { dtype: "f32", shape: [2], data: Float32Array.of(1, 2) };
  const attempt = (pattern) => () =>
    fill(kernel, { a: row, b: row, h: { ...row, dtype: "f16" } }, { W: expand(pattern) });
  assert.throws(attempt("{a,c}"), /no tensor c/);
  assert.throws(attempt("a"), /W has 4 elements, but the checkpoint has 2/);
  assert.throws(attempt("{a,b,a}"), /W has 4 elements, but the checkpoint has 6/);
  assert.throws(attempt("{a,h}"), /W is f32, but the checkpoint has f16/);
});
