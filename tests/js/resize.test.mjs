// Open sizes: what `resize` keeps, refuses and holds in memory, in every kind of kernel.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { compile } from "nestling";
import { call, define, placeholder, size, source } from "nestling/builder";
import { commandIn, failure, plain, temporaryFolder, writeFiles } from "./helpers.mjs";

const SOURCE = `size R = 4 from 0 to 100000, C = 3 from 1 to 100000, K = 2
size LAST = R - 1
fixed input W: i32[C]
input A: i32[R, C]
input B: i32[R]
input at: i32
state seen[c < C] = i32(50 * K)
total = sum(W)
seen := seen + 1
output Y[r] = i32(sum[c](A[r, c]) + total + B[r])
output Z[r < LAST] = B[at]
schedule Y { parallel(r) }`;

const cwd = temporaryFolder();
writeFiles(cwd, { "package.json": '{ "type": "module" }', "open.nest": SOURCE });
assert.equal((await commandIn(cwd)("build open.nest --out .")).stderr, "");
const { load } = await import(pathToFileURL(join(cwd, "open.js")));
const program = await compile(SOURCE);

/** As if the engine had no memory left that can grow. */
async function mirrored(options) {
  const { Memory } = WebAssembly;
  WebAssembly.Memory = new Proxy(Memory, {
    construct(target, [limits]) {
      if (limits.maximum > limits.initial) throw new RangeError("refused");
      return new target(limits);
    },
  });
  try {
    return await program.kernel(options);
  } finally {
    WebAssembly.Memory = Memory;
  }
}

const KINDS = {
  "a kernel": (sizes) => program.kernel({ sizes }),
  "a threaded kernel": (sizes) => program.kernel({ sizes, threads: 2 }),
  "the interpreter": (sizes) => program.kernel({ sizes, engine: "interpreter" }),
  "a mirrored kernel": (sizes) => mirrored({ sizes }),
  "a mirrored, threaded kernel": (sizes) => mirrored({ sizes, threads: 2 }),
  "an exported kernel": (sizes) => load({ sizes }),
  "an exported, threaded kernel": (sizes) => load({ sizes, threads: 2 }),
};

for (const [kind, make] of Object.entries(KINDS)) {
  test(`${kind} keeps what it should through a resize`, async () => {
    const kernel = await make({ R: 2 });
    const values = (tensors, name) => [...kernel[tensors][name].data];
    assert.deepEqual(kernel.sizes, { R: 2, C: 3, K: 2, LAST: 1 });
    kernel.inputs.W.data.set([10, 20, 30]);
    kernel.inputs.A.data.set([1, 2, 3, 4, 5, 6]);
    kernel.inputs.B.data.set([100, 200]);
    kernel.run();
    for (const R of [30000, 3]) {
      kernel.resize({ R });
      kernel.run();
      assert.deepEqual(values("outputs", "Y"), [166, 275, ...Array(R - 2).fill(60)]);
      kernel.inputs.A.data.fill(7, 9);
    }
    kernel.resize({ R: 4 });
    assert.deepEqual(values("inputs", "A"), [1, 2, 3, 4, 5, 6, 0, 0, 0, 0, 0, 0]);
    assert.deepEqual(values("state", "seen"), [103, 103, 103]);

    kernel.resize({ C: 2 });
    kernel.run();
    assert.deepEqual(values("outputs", "Y"), [130, 230, 30, 30]);
    assert.deepEqual(values("state", "seen"), [101, 101]);
    kernel.inputs.at.data[0] = 4;
    assert.throws(() => kernel.run(), failure("runtime", /subscript 4 .* whose extent is 4/));
  });

  test(`${kind} is as it was after a resize that is refused`, async () => {
    const kernel = await make({ R: 2 });
    const { B } = kernel.inputs;
    B.data.set([5, 6]);
    for (const [sizes, errorKind, pattern] of [
      [{ R: 100001 }, "shape", /R is 100001.* from 0 to 100000/],
      [{ R: 3, K: 3 }, "shape", /K is fixed/],
      [{ LAST: 5 }, "shape", /LAST/],
      [{ R: 0 }, "shape", /-1 is negative/],
      [{ R: 100000, C: 100000 }, "limit", /./],
      [{ R: 1.5 }, "input", /integer/],
      [{ Q: 1 }, "input", /no size "Q"/],
      [undefined, "input", /plain object/],
    ]) {
      assert.throws(() => kernel.resize(sizes), failure(errorKind, pattern));
    }
    kernel.run();
    assert.equal(kernel.inputs.B.data, B.data);
    assert.deepEqual([kernel.sizes.R, ...kernel.outputs.Y.data], [2, 5, 6]);
  });
}

test("a prepared stage is made again only for a size that it depends on", async () => {
  const kernel = await program.kernel();
  const weights = kernel.inputs.W.data;
  weights.set([1, 1, 1]);
  kernel.run();
  weights[0] = 50;
  kernel.resize({ R: 2 });
  kernel.run();
  assert.equal(kernel.outputs.Y.data[0], 3);
  kernel.resize({ C: 4 });
  kernel.run();
  assert.equal(kernel.outputs.Y.data[0], 52);
});

test("memory follows the sizes in use, and stays flat", async () => {
  const kernel = await program.kernel();
  const bytes = () => kernel.inputs.A.data.buffer.byteLength;
  assert.equal(bytes(), 65536);
  kernel.resize({ R: 1000, C: 250 });
  const most = bytes();
  assert.ok(most < 1.2e6);
  for (let i = 0; i < 1000; i++) kernel.resize({ R: 1 + ((i * 37) % 1000), C: 1 + (i % 250) });
  assert.equal(bytes(), most);
});

test("run compiles once for all values, and still checks the shapes", async (context) => {
  const sums = await compile(
    "size N = 9 from 1 to 1000000\ninput X: i32[N]\ninput Z: i32[N]\noutput Y = sum(X + Z) + N",
  );
  await sums.run({ X: [1], Z: [1] });
  const modules = context.mock.method(WebAssembly, "Module");
  for (const N of [3, 500000, 2, 9]) {
    const { Y } = await sums.run({ X: new Int32Array(N).fill(1), Z: new Int32Array(N) });
    assert.deepEqual(plain(Y).data.map(Number), [2 * N]);
  }
  await assert.rejects(sums.run({ X: [1, 2], Z: [1] }), failure("shape", /Z/));
  await assert.rejects(sums.run({ X: [], Z: [] }), failure("shape", /N/));
  await assert.rejects(sums.run({ X: [1], Z: [1] }, { sizes: { N: 2 } }), failure("shape", /X/));
  assert.equal(modules.mock.callCount(), 0);
});

test("the builder writes a range", () => {
  const X = placeholder("X", "f32", [size("N", 8, { from: 1, to: 64 })]);
  assert.match(source(define("Y", call("relu", X))), /^size N = 8 from 1 to 64$/m);
});
