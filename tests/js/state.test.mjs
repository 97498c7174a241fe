// What a kernel keeps from one run to the next, in the package and once it is exported.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { compile } from "nestling";
import { commandIn, failure, temporaryFolder, writeFiles } from "./helpers.mjs";

const SOURCE = `input x: i32
state at = i32(0)
state seen[i < 3] = x * 10
seen[at] := x
at := at + 1
output total = i32(sum(seen))`;
const folder = temporaryFolder();
writeFiles(folder, { "seen.nest": SOURCE, "package.json": '{ "type": "module" }' });
const program = await compile(SOURCE);

const KERNELS = {
  "a kernel": () => program.kernel(),
  "the interpreter": () => program.kernel({ engine: "interpreter" }),
  async "an exported kernel"() {
    await commandIn(folder)("build seen.nest --out .");
    return (await import(pathToFileURL(join(folder, "seen.js")))).load();
  },
};
for (const [title, make] of Object.entries(KERNELS)) {
  test(`${title} keeps its state until it is reset`, async () => {
    const kernel = await make();
    const next = (x) => {
      kernel.inputs.x.data[0] = x;
      kernel.run();
      return kernel.outputs.total.data[0];
    };
    assert.deepEqual(Object.keys(kernel.state), ["at", "seen"]);
    assert.deepEqual([next(1), next(2)], [21, 13]);
    kernel.state.at.data[0] = 0;
    assert.deepEqual([next(3), next(4), next(5)], [15, 17, 12]);
    assert.throws(() => next(6), failure("runtime", /subscript 3 is out of range/));
    kernel.reset();
    assert.equal(next(2), 42);
    assert.deepEqual([...kernel.state.seen.data], [2, 20, 20]);
  });
}

test("every program.run starts anew, and describe lists the state", async () => {
  for (const x of [1, 2]) assert.equal((await program.run({ x })).total.data[0], 21 * x);
  assert.deepEqual(program.describe().state, { at: { dtype: "i32", shape: [] }, seen: { dtype: "i32", shape: [3] } });
});

test("a state that fills up can be timed", async () => {
  const { stdout, stderr } = await commandIn(folder)("bench seen.nest --json");
  assert.equal(stderr, "");
  assert.ok(JSON.parse(stdout));
});
