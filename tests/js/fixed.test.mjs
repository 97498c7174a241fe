// When a kernel prepares its fixed inputs again, in the package and once it is exported.
import assert from "node:assert/strict";
import { join } from "node:path";
import { mock, test } from "node:test";
import { pathToFileURL } from "node:url";
import { compile } from "nestling";
import { commandIn, failure, temporaryFolder, writeFiles } from "./helpers.mjs";

const SOURCE = "input x: i32\nfixed input W: i32[3]\nS = sum(W)\noutput y = i32(S) * x\nschedule S {}";

async function exported(source = SOURCE, flags = "") {
  const folder = temporaryFolder();
  writeFiles(folder, { "scaled.nest": source, "package.json": '{ "type": "module" }' });
  await commandIn(folder)(`build scaled.nest --out .${flags}`);
  return (await import(pathToFileURL(join(folder, "scaled.js")))).load();
}

const KERNELS = {
  "a kernel": async () => (await compile(SOURCE)).kernel(),
  "an exported kernel": exported,
};
for (const [title, make] of Object.entries(KERNELS)) {
  test(`${title} prepares again after its fixed input was taken, and only then`, async () => {
    const kernel = await make();
    const { inputs } = kernel;
    const next = () => {
      kernel.run();
      return kernel.outputs.y.data[0];
    };
    assert.deepEqual(Object.keys(inputs), ["x", "W"]);
    inputs.x.data[0] = 1;
    assert.equal(next(), 0);
    inputs.W.data.fill(2);
    assert.equal(next(), 6);
    const view = kernel.inputs.W.data.fill(3);
    assert.equal(next(), 9);

    view.fill(4);
    kernel.inputs.x.data[0] = 10;
    kernel.read?.("W");
    assert.equal(next(), 90);
    kernel.prepare();
    assert.equal(next(), 120);
    assert.throws(() => Object.assign(inputs, { W: inputs.x }), TypeError);
  });
}

/** Four matrices are read only through packed copies, `direct` as it lies, and `late` again after each resize. */
const LAYERS = `size T = 12 from 1 to 64
input x: f32[T, 256]
input row: i32
${["A", "B", "C", "D", "direct", "late"].map((name) => `fixed input ${name}: f32[${name.length > 1 ? 32 : 256}, 256]`).join("\n")}
fixed input pick: i32[2]
shifts[t < T] = sum[j](late[pick[t % 2], j] * t)
a = x @ A.T; b = relu(a) @ B.T; c = relu(b) @ C.T
output y = relu(c) @ D.T + direct[row] + shifts[:, None]
schedule shifts {}`;

function fillLayers({ inputs }) {
  for (const [seed, name] of ["A", "B", "C", "D", "direct", "late"].entries()) {
    inputs[name].data.set(inputs[name].data.map((_, i) => ((i * i + seed * i) % 7) - 3));
  }
  inputs.pick.data.set([3, 5]);
}

function runLayers(kernel, T) {
  kernel.resize({ T });
  kernel.inputs.x.data.set(kernel.inputs.x.data.map((_, i) => (i % 5) - 2));
  kernel.run();
  return [...kernel.outputs.y.data];
}

const MAKERS = {
  "a kernel": async (freeze) => (await compile(LAYERS)).kernel({ freeze }),
  "a kernel on copies of its tensors": async (freeze) => {
    const [program, { Memory }] = [await compile(LAYERS), WebAssembly];
    const own = mock.method(WebAssembly, "Memory", function refuse(limits) {
      if (limits.maximum > limits.initial) throw new RangeError("refused");
      return new Memory(limits);
    });
    const kernel = await program.kernel({ freeze }).finally(() => own.mock.restore());
    assert.notEqual(kernel.inputs.x.data.buffer, kernel.outputs.y.data.buffer);
    return kernel;
  },
  "an exported kernel": async (freeze) => exported(LAYERS, freeze ? " --freeze" : ""),
};
for (const [title, make] of Object.entries(MAKERS)) {
  test(`${title} gives the same results when it is frozen, and refuses its fixed inputs`, async () => {
    const [plain, frozen] = [await make(false), await make(true)];
    for (const kernel of [plain, frozen]) fillLayers(kernel);
    for (const T of [12, 12, 1, 64, 7]) {
      assert.deepEqual(runLayers(frozen, T), runLayers(plain, T));
      frozen.prepare();
    }
    assert.throws(() => frozen.inputs.A, failure("input", /the fixed input A is frozen/));
    if (frozen.read) assert.throws(() => frozen.read("direct"), failure("input", /direct is frozen/));
  });
}

test("a frozen kernel holds its packed weights in place of the inputs", async () => {
  const program = await compile(LAYERS);
  const bytes = async (freeze) => (await program.kernel({ freeze })).outputs.y.data.buffer.byteLength;
  const matrix = 4 * 256 * 256;
  assert.ok((await bytes(false)) > 8 * matrix);
  assert.ok((await bytes(true)) < 6 * matrix);
  await assert.rejects(program.run({}, { freeze: true }), failure("input", /freeze/));
});

test("a frozen kernel whose preparation failed never runs on what is left of its inputs", async () => {
  const kernel = await (await compile(LAYERS)).kernel({ freeze: true });
  const pick = kernel.inputs.pick.data.fill(99);
  assert.throws(() => kernel.run(), failure("runtime", /99 is out of range/));
  pick.fill(0);
  assert.throws(() => kernel.run(), failure("runtime", /99 is out of range/));
});
