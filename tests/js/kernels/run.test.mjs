import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";
import { failure, MATMUL, plain } from "../helpers.mjs";

const WAYS = [{}, { schedule: "none" }, { strict: true }, { engine: "interpreter" }];
const fuses = process.execArgv.includes("--experimental-wasm-relaxed-simd") || !process.version.startsWith("v20.");

for (const options of WAYS) {
  const way = JSON.stringify(options);

  test(`a product at the inputs' own shapes, with ${way}`, async () => {
    const program = await compile(MATMUL);
    for (const [M, K, N] of [
      [13, 7, 19],
      [1, 1, 1],
      [2, 0, 3],
      [13, 7, 19],
    ]) {
      const a = Float32Array.from({ length: M * K }, (_, i) => (i % 7) - 3);
      const b = Float32Array.from({ length: K * N }, (_, i) => (i % 5) - 1);
      const expected = Array(M * N).fill(0);
      for (let at = 0; at < M * N; at++) {
        for (let k = 0; k < K; k++) expected[at] += a[Math.floor(at / N) * K + k] * b[k * N + (at % N)];
      }
      const { C } = await program.run({ A: { shape: [M, K], data: a }, B: { shape: [K, N], data: b } }, options);
      assert.deepEqual(plain(C), { dtype: "f32", shape: [M, N], data: expected });
    }
  });

  test(`products of bytes are exact at the ends of their ranges, with ${way}`, async () => {
    const [M, K, N] = [5, 131, 9];
    const ends = { i8: [-128, 127], u8: [255, 0] };
    for (const [left, right] of ["i8 i8", "u8 i8", "u8 u8"].map((pair) => pair.split(" "))) {
      const program = await compile(`input A: ${left}[M, K]\nfixed input B: ${right}[K, N]
        output C[i, j] = sum[k](i32(A[i, k]) * B[k, j])
        schedule C { split(k, ko, ki, 4); reorder(ko, i, j, ki); unroll(i); vectorize(j, 8); vectorize(ki) }`);
      const A = Array.from({ length: M }, (_, i) => Array(K).fill(ends[left][i % 2]));
      const B = Array(K).fill(Array.from({ length: N }, (_, j) => ends[right][j % 2]));
      const expected = A.flatMap(([a]) => B[0].map((b) => BigInt(K * a * b)));
      assert.deepEqual([...(await program.run({ A, B }, options)).C.data], expected, `${left} by ${right}`);
    }
  });

  test(`+= adds to a copy in run, and in place in a kernel, with ${way}`, async () => {
    const program = await compile("size N = 2\ninput X: i32[N]\noutput Y[i] += X[i] * 2");
    const Y = Int32Array.of(10, 20);
    for (let round = 0; round < 2; round++) {
      assert.deepEqual([...(await program.run({ X: [1, 2], Y }, options)).Y.data], [12, 24]);
    }
    assert.deepEqual([...Y], [10, 20]);
    const kernel = await program.kernel(options);
    assert.equal(kernel.inputs.Y.data, kernel.outputs.Y.data);
    kernel.inputs.X.data.set([1, 2]);
    kernel.run();
    kernel.run();
    assert.deepEqual([...kernel.read("Y")], [4, 8]);
  });

  test(`a fixed input is read afresh by run, and by prepare, with ${way}`, async () => {
    const program = await compile("fixed input W: f32[3]\ninput x: f32\nt = sum(W * W)\noutput y = x + t");
    assert.equal((await program.run({ W: [1, 2, 3], x: 1 }, options)).y.data[0], 15);
    assert.equal((await program.run({ W: [1, 1, 1], x: 1 }, options)).y.data[0], 4);
    const kernel = await program.kernel(options);
    kernel.inputs.W.data.set([1, 2, 3]);
    kernel.run();
    assert.equal(kernel.outputs.y.data[0], 14);
    kernel.inputs.W.data.set([2, 2, 2]);
    kernel.prepare();
    kernel.run();
    assert.equal(kernel.outputs.y.data[0], 12);
  });

  test(`a fault names its place, and the next run works, with ${way}`, async () => {
    const program = await compile("input T: f32[3]\ninput ids: i32[N]\noutput Y[i] = T[ids[i]]");
    await assert.rejects(program.run({ T: [5, 6, 7], ids: [0, -4] }, options), (error) => {
      assert.equal(error.line, 3);
      return failure("runtime", /subscript -4 .* T/)(error);
    });
    assert.deepEqual([...(await program.run({ T: [5, 6, 7], ids: [2, 0] }, options)).Y.data], [7, 5]);
  });
}

test("multiply-adds are fused where the engine can, but never under strict", async () => {
  const program = await compile("input X: f32[16]\ninput Z: f32[16]\noutput Y = X * X + Z");
  const [relaxed, strict] = [await program.kernel(), await program.kernel({ strict: true })];
  const relaxedMadd = Buffer.from([0xfd, 0x85, 0x02]);
  assert.equal(Buffer.from(relaxed.wasm).includes(relaxedMadd), fuses);
  assert.equal(Buffer.from(strict.wasm).includes(relaxedMadd), false);
  strict.inputs.X.data.fill(1 + 2 ** -12);
  strict.inputs.Z.data.fill(-1);
  strict.run();
  assert.deepEqual(new Set(strict.outputs.Y.data), new Set([2 ** -11]));
});

test("a kernel's schedule, pasted into the source, gives the same module", async () => {
  const sizes = { M: 37, K: 29, N: 41 };
  const automatic = await (await compile(MATMUL)).kernel({ sizes });
  const written = await (await compile(MATMUL + automatic.schedule)).kernel({ sizes });
  assert.deepEqual(written.wasm, automatic.wasm);
  assert.equal(written.loops, automatic.loops);
});

test("a softmax large enough to prefetch its rows is right to the last row", async () => {
  const program = await compile("input X: f32[M, N]\noutput Y = softmax(X)");
  for (const [M, N, threads] of [
    [257, 1031, 1],
    [1021, 259, 2],
  ]) {
    const data = Float32Array.from({ length: M * N }, (_, i) => Math.sin(i) * 3);
    const { Y } = await program.run({ X: { shape: [M, N], data } }, { threads });
    for (let row = 0; row < M; row++) {
      const powers = Array.from(data.subarray(row * N, (row + 1) * N), Math.exp);
      const total = powers.reduce((sum, power) => sum + power);
      assert.ok(powers.every((power, column) => Math.abs((Y.data[row * N + column] * total) / power - 1) < 1e-5));
    }
  }
});

test("a transpose whose rows collide in the cache is exact", async () => {
  const program = await compile("input X: i32[A, B, C]\noutput Y = permute(X, [2, 1, 0]) + 1");
  for (const [A, B, C, threads] of [
    [1024, 1, 1024, 2],
    [96, 32, 96, 1],
  ]) {
    const kernel = await program.kernel({ sizes: { A, B, C }, threads });
    kernel.inputs.X.data.set(kernel.inputs.X.data.map((_, at) => at));
    kernel.run();
    const source = (at) => ((at % A) * B + (Math.floor(at / A) % B)) * C + Math.floor(at / A / B);
    assert.ok(kernel.outputs.Y.data.every((value, at) => value === source(at) + 1));
    kernel.dispose();
  }
});
