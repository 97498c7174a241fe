import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";
import { failure, inNode } from "./helpers.mjs";

const INCREMENT = "size N = 4\ninput X: i32[N]\noutput Y = X + 1";

test("read copies, into a new array or a given one", async () => {
  const kernel = await (await compile(INCREMENT)).kernel();
  kernel.run();
  const copy = kernel.read("Y");
  const into = new Int32Array(4);
  kernel.inputs.X.data.fill(4);
  kernel.run();
  assert.equal(kernel.read("Y", into), into);
  assert.deepEqual([[...copy], copy.buffer.byteLength, [...into]], [[1, 1, 1, 1], 16, [5, 5, 5, 5]]);
  assert.throws(() => kernel.read("Z"), failure("input", /no tensor "Z"/));
  assert.throws(() => kernel.read("Y", new Float32Array(4)), failure("input", /Int32Array/));
  assert.throws(() => kernel.read("Y", new Int32Array(5)), failure("shape", /4 elements/));
  assert.throws(() => Object.assign(kernel.inputs.X, { data: into }), TypeError);
});

test("after dispose a kernel's members throw, and its views reach no other kernel", async () => {
  const program = await compile(INCREMENT);
  const [neighbour, kernel] = [await program.kernel(), await program.kernel()];
  const stale = kernel.inputs.X.data;
  kernel.dispose();
  kernel.dispose();
  for (const member of ["inputs", "outputs", "loops", "schedule", "wasm", "threads", "warnings"]) {
    assert.throws(() => kernel[member], failure("input", /disposed/));
  }
  for (const method of ["run", "prepare", "read"])
    assert.throws(() => kernel[method]("Y"), failure("input", /disposed/));
  const next = await program.kernel();
  stale.fill(99);
  for (const other of [neighbour, next]) {
    other.run();
    assert.deepEqual([...other.outputs.Y.data], [1, 1, 1, 1]);
  }
});

test("results are the caller's to keep, and a program works after dispose", async () => {
  const program = await compile(INCREMENT);
  const first = await program.run({ X: [1] });
  const second = await program.run({ X: [2] });
  program.dispose();
  const third = await program.run({ X: [3] });
  assert.deepEqual(
    [first, second, third].map(({ Y }) => [...Y.data]),
    [[2], [3], [4]],
  );
});

/** The start of a script that has `program`, counts kernels' `modules`, and can ask for `liveBytes()` of kernel memory. */
const WATCHED = `
  const program = await (await import("nestling")).compile(${JSON.stringify(INCREMENT)});
  const memories = [];
  let modules = 0;
  const watch = (name, seen) => {
    WebAssembly[name] = new Proxy(WebAssembly[name], { construct: (Class, args) => seen(new Class(...args)) });
  };
  watch("Memory", (memory) => (memories.push(new WeakRef(memory)), memory));
  watch("Instance", (instance) => ((modules += "run" in instance.exports), instance));
  async function liveBytes() {
    for (let round = 0; round < 4; round++) await new Promise((later) => setTimeout(() => later(gc()), 10));
    return memories.reduce((sum, memory) => sum + (memory.deref()?.buffer.byteLength ?? 0), 0);
  }`;

test("run's cache avoids a second compile, is bounded, and is freed by dispose", async () => {
  const script = `${WATCHED}
    const X = new Int32Array(1 << 20);
    for (let i = 0; i < 3; i++) await program.run({ X });
    console.log(modules);
    for (let i = 1; i <= 64; i++) {
      const { Y } = await program.run({ X: X.fill(i).subarray(i) });
      if (Y.data.at(-1) !== i + 1) throw new Error("a wrong result");
    }
    console.log((await liveBytes()) <= 400 << 20);
    program.dispose();
    console.log(await liveBytes());`;
  assert.equal(await inNode(script, { flags: ["--expose-gc"] }), "1\ntrue\n0");
});

test("a kernel or a program that is dropped is freed", async () => {
  const script = `${WATCHED}
    await (async () => {
      await program.kernel({ sizes: { N: 1 << 24 } });
      await program.kernel();
      await (await (await import("nestling")).compile("output y = 1")).run();
    })();
    console.log(memories.length, await liveBytes());`;
  assert.equal(await inNode(script, { flags: ["--expose-gc"] }), "3 0");
});
