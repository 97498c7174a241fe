// The benchmark's programs agree with their references, and its check can fail. Nothing is timed.
import assert from "node:assert/strict";
import { test } from "node:test";
import { build } from "esbuild";
import { compile } from "nestling";
import { checker } from "../../bench/workloads/check.mjs";
import { inputsOf, sizesOf, sourceOf, WORKLOADS } from "../../bench/workloads/index.mjs";
import { mapValues } from "../../bench/workloads/tensors.mjs";
import { at } from "../../scripts/lib/system.mjs";

for (const workload of WORKLOADS) {
  test(`the benchmark checks ${workload.name}`, async () => {
    const small = { ...workload, sizes: mapValues(workload.sizes, (size) => 3 + Math.floor(Math.log2(size) / 2)) };
    const sizes = sizesOf(small, "odd", 1);
    const inputs = inputsOf(workload, sizes, 1);
    const program = await compile(sourceOf(workload));
    const { y } = await program.run(inputs, { sizes });
    const check = checker(workload, inputs, sizes);
    check(y.data);
    y.data[y.data.length - 1]++;
    assert.throws(() => check(y.data), /wrong result/);
  });
}

test("the benchmark starts without the packages that it is about to install", async () => {
  const { metafile } = await build({
    entryPoints: [at("bench/run.mjs")],
    bundle: true,
    write: false,
    metafile: true,
    format: "esm",
    platform: "node",
    packages: "external",
  });
  // A set also visits what is added to it while it is walked.
  const reached = new Set(Object.values(metafile.outputs).map(({ entryPoint }) => entryPoint));
  for (const file of reached) {
    for (const { path, kind, external } of metafile.inputs[file].imports) {
      if (kind !== "import-statement") continue;
      if (external) assert.match(path, /^node:/, `${file} imports ${path}`);
      else reached.add(path);
    }
  }
  assert.ok(reached.size > 1);
});
