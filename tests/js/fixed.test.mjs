// When a kernel prepares its fixed inputs again, in the package and once it is exported.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { compile } from "nestling";
import { commandIn, temporaryFolder, writeFiles } from "./helpers.mjs";

const SOURCE = "input x: i32\nfixed input W: i32[3]\nS = sum(W)\noutput y = i32(S) * x\nschedule S {}";

async function exported() {
  const folder = temporaryFolder();
  writeFiles(folder, { "scaled.nest": SOURCE, "package.json": '{ "type": "module" }' });
  await commandIn(folder)("build scaled.nest --out .");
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
