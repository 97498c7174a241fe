// Sorts whose length and `k` are open sizes, so that one module holds every method and picks among them as it runs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";
import { failure } from "./helpers.mjs";

const program = await compile(`size R = 2 from 0 to 64, N = 1000 from 0 to 100000, K = 5 from 0 to 100000
input X: f32[R, N]
output order = argsort(X, descending=true)
output best, at = topk(X, K)`);

test("one kernel sorts rows of any length, and takes any count of them", async () => {
  const kernel = await program.kernel();
  const lengths = [0, 1, 5, 17, 128, 129, 1000, 9001];
  for (const [R, N] of lengths.map((N, i) => [1 + (i % 3), N])) {
    for (const K of [0, 1, 5, 140, N].filter((K) => K <= N)) {
      kernel.resize({ R, N, K });
      const x = Array.from({ length: R * N }, (_, i) => ((i * 7919) % 1013) - 500);
      kernel.inputs.X.data.set(x);
      kernel.run();
      const rows = Array.from({ length: R }, (_, r) => x.slice(r * N, (r + 1) * N));
      const orders = rows.map((row) => [...row.keys()].sort((a, b) => row[b] - row[a]));
      const expected = {
        order: orders.flat(),
        at: orders.flatMap((order) => order.slice(0, K)),
        best: orders.flatMap((order, r) => order.slice(0, K).map((j) => rows[r][j])),
      };
      for (const [name, values] of Object.entries(expected)) {
        assert.deepEqual([...kernel.outputs[name].data], values, `${name} for ${K} of ${N}`);
      }
    }
  }
  assert.throws(() => kernel.resize({ N: 3, K: 4 }), failure("shape", /cannot take 4 elements/));
  kernel.dispose();
});
