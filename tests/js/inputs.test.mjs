import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { compile } from "nestling";
import { failure, MATMUL, plain } from "./helpers.mjs";

/** What a program sees of `X`. */
async function seen(type, X, options) {
  const program = await compile(`input X: ${type}\noutput Y = X`);
  return plain((await program.run({ X }, options)).Y);
}

test("every form of a matrix", async () => {
  const data = Float32Array.of(1, 2, 3, 4, 5, 6);
  const forms = {
    tensor: { dtype: "f32", shape: [2, 3], data },
    "plain data": { shape: [2, 3], data: [...data] },
    nested: [
      [1, 2, 3],
      [4, 5, 6],
    ],
    "typed rows": [data.subarray(0, 3), data.subarray(3)],
    bare: data,
    "another realm's": runInNewContext("Float32Array.of(1, 2, 3, 4, 5, 6)"),
    onnx: { type: "float32", dims: [2, 3], data },
    transposed: { dtype: "float32", shape: [2, 3], stride: [1, 2], data: Float32Array.of(1, 4, 2, 5, 3, 6) },
    reversed: { shape: [2, 3], strides: [-3, -1], offset: 6, data: Float32Array.of(0, 6, 5, 4, 3, 2, 1) },
    offset: { shape: [2, 3], offset: 1, data: Float32Array.of(0, ...data) },
  };
  for (const [form, X] of Object.entries(forms)) {
    assert.deepEqual(await seen("f32[M, 3]", X), { dtype: "f32", shape: [2, 3], data: [...data] }, form);
  }
});

test("scalars, images, bools, halves and 64-bit integers", async () => {
  assert.deepEqual(await seen("f64", 0.1), { dtype: "f64", shape: [], data: [0.1] });
  assert.deepEqual((await seen("i8", Int8Array.of(-3))).data, [-3]);
  assert.deepEqual((await seen("bool", true)).data, [1]);
  assert.deepEqual((await seen("bool[N]", Uint8Array.of(0, 1, 255))).data, [0, 1, 1]);
  assert.deepEqual((await seen("i64[N]", [5, -(2n ** 63n)])).data, [5n, -(2n ** 63n)]);
  assert.deepEqual((await seen("f16[N]", Uint16Array.of(0x3c00))).data, [0x3c00]);
  const brains = [1, -0, 257, 259, 257 + 2 ** -40, 256 - 2 ** -45, 2 ** -133, 2 ** -134, 3.39e38, -Infinity, NaN];
  const brainBits = [0x3f80, 0x8000, 0x4380, 0x4382, 0x4381, 0x4380, 1, 0, 0x7f7f, 0xff80, 0x7fc0];
  assert.deepEqual((await seen("bf16[N]", brains)).data, brainBits);
  assert.deepEqual((await seen("u32[N]", [0, 2 ** 32 - 1])).data, [0, 2 ** 32 - 1]);
  const halves = [1, -0, 65504, 2 ** -24, 2 ** -25, 1 + 2 ** -11, 1 + 3 * 2 ** -11, 2 - 2 ** -12, -Infinity];
  assert.deepEqual((await seen("f16[N]", halves)).data, [0x3c00, 0x8000, 0x7bff, 1, 0, 0x3c00, 0x3c02, 0x4000, 0xfc00]);
  const image = { width: 2, height: 1, data: Uint8ClampedArray.of(1, 2, 3, 4, 5, 6, 7, 8) };
  assert.deepEqual(await seen("u8[H, W, 4]", image), { dtype: "u8", shape: [1, 2, 4], data: [...image.data] });
});

test("a bare array takes its shape from sizes and other inputs", async () => {
  const program = await compile(MATMUL);
  const ones = (length) => new Float32Array(length).fill(1);
  const shape = async (inputs, sizes) => (await program.run(inputs, { sizes })).C.shape;
  assert.deepEqual(await shape({ A: ones(12), B: ones(15) }), [4, 5]);
  assert.deepEqual(await shape({ A: ones(14), B: ones(6) }, { N: 3 }), [7, 3]);
  assert.deepEqual(await shape({ A: ones(6), B: [[1], [1]] }), [3, 1]);
  await assert.rejects(
    shape({ A: ones(14), B: ones(15) }),
    failure("shape", /A has 14 elements, but f32\[4, 3\] has 12/),
  );
});

test("what is wrong with an input is named", async () => {
  const loop = [];
  loop.push(loop);
  const wrong = [
    ["f32[N]", new Float64Array(2), "input", /declared f32, but is a Float64Array; convert it with Float32Array.from/],
    ["f16[N]", { type: "uint16", dims: [1], data: new Uint16Array(1) }, "input", /declared f16, but is uint16/],
    [
      "u8[M, N]",
      [
        [1, 2],
        [3, 256],
      ],
      "input",
      /X\[1, 1\] is 256, which does not fit u8/,
    ],
    ["i32", 1.5, "input", /X is 1.5, which does not fit i32/],
    ["f32", 1e39, "input", /does not fit f32/],
    ["i64", 2 ** 60, "input", /pass a BigInt/],
    ["f32[N]", [1, "2"], "input", /X\[1\] is "2"/],
    ["f32[N]", [1, null], "input", /X\[1\] is null/],
    ["f32[N]", "12", "input", /no tensor/],
    ["f32[N]", undefined, "input", /X is missing/],
    ["f32[M, N]", [[1, 2], [3]], "shape", /ragged: X\[1\] has 1/],
    ["f32[N]", loop, "limit", /nested too deeply/],
    ["f32[N]", { shape: [3], data: new Float32Array(2) }, "shape", /3 elements, but 2/],
    ["f32[N]", { shape: [-1], data: new Float32Array(2) }, "input", /shape of X/],
    ["f32[N]", { shape: [2], strides: [4], data: new Float32Array(2) }, "input", /elements, not bytes/],
    ["f32[2]", [1, 2, 3], "shape", /X/],
  ];
  for (const [type, X, kind, pattern] of wrong) await assert.rejects(seen(type, X), failure(kind, pattern));
  await assert.rejects(seen("f32[N]", [1, 2], { sizes: { N: 3 } }), failure("shape", /N/));
});

test("unknown and malformed options are errors", async () => {
  const wrong = [
    [{ thread: 2 }, /no option "thread"[\s\S]*threads/],
    [{ threads: 0 }, /threads must be/],
    [{ schedule: "fast" }, /"auto" or "none"/],
    [{ strict: 1 }, /strict must be/],
    [{ sizes: { N: 1.5 } }, /N must be an integer/],
    [{ sizes: { Q: 1 } }, /Q/],
    [{ sizes: new Map() }, /plain object/],
    [null, /plain object/],
  ];
  for (const [options, pattern] of wrong) await assert.rejects(seen("f32[N]", [1], options), failure("input", pattern));
  const program = await compile("output y = 1");
  await assert.rejects(program.run({ x: 1 }), failure("input", /no input "x"/));
  await assert.rejects(compile(Buffer.from("output y = 1")), failure("input", /must be a string/));
});

test("names that objects inherit are only names", async () => {
  const program = await compile("input constructor: i32[toString]\noutput __proto__ = constructor * 2");
  await assert.rejects(program.run({}), failure("input", /constructor is missing/));
  const outputs = await program.run({ constructor: [4] });
  assert.deepEqual(
    Object.entries(outputs).map(([name, { data }]) => [name, ...data]),
    [["__proto__", 8]],
  );
});
