// The benchmark's programs agree with their references, and its check can fail. Nothing is timed.
import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";
import { checker } from "../../bench/workloads/check.mjs";
import { inputsOf, sizesOf, sourceOf, WORKLOADS } from "../../bench/workloads/index.mjs";
import { mapValues } from "../../bench/workloads/tensors.mjs";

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
