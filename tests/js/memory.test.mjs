// What a view can reach, and how much memory a busy process holds.
import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";
import { inNode } from "./helpers.mjs";
import { CROWD } from "./scenarios/crowd.mjs";

const DOUBLE = "input X: i32[N]\noutput Y[i] = X[i] * 2\nschedule Y { parallel(i) }";
const SECRET = 0x5ec2e7;

for (const options of [{}, { threads: 2 }, { engine: "interpreter" }]) {
  test(`a view holds only its own kernel's data, and zeros after dispose: ${JSON.stringify(options)}`, async () => {
    const [mine, other] = [await compile(DOUBLE), await compile(DOUBLE)];
    const kernelOf = (program) => program.kernel({ ...options, sizes: { N: 8 } });
    const secrets = [await kernelOf(other), await kernelOf(mine)];
    const kernel = await kernelOf(mine);
    for (const { inputs } of secrets) inputs.X.data.fill(SECRET);
    await other.run({ X: new Int32Array(8).fill(SECRET) }, options);
    const { buffer } = structuredClone(kernel.outputs.Y).data;
    assert.ok(buffer.byteLength <= 65536);
    assert.ok(!new Int32Array(buffer).includes(SECRET));

    secrets[0].run();
    const views = [secrets[0].inputs.X, secrets[0].outputs.Y].map(({ data }) => new Uint8Array(data.buffer));
    secrets[0].dispose();
    assert.deepEqual(new Set(views.flatMap((bytes) => [...bytes])), new Set([0]));
    assert.equal(secrets[1].inputs.X.data[7], SECRET);
  });
}

test("dispose zeroes odd lengths, and data that lies between pages of zeros", async () => {
  for (const engine of ["wasm", "interpreter"]) {
    const kernel = await (await compile("input X: u8[300003]\noutput Y = X")).kernel({ engine });
    const { data } = kernel.inputs.X;
    for (const at of [5, 65540, 65541, 65544, 200000, 300002]) data[at] = 1;
    kernel.dispose();
    assert.equal(data.indexOf(1), -1);
  }
});

test("a view keeps its values when its kernel is dropped, and not disposed of", async () => {
  const script = `const program = await (await import("nestling")).compile(${JSON.stringify(DOUBLE)});
    const { inputs, outputs } = await program.kernel({ threads: 2, sizes: { N: 8 } });
    inputs.X.data.fill(7);
    for (let round = 0; round < 4; round++) await new Promise((later) => setTimeout(() => later(gc()), 20));
    console.log(inputs.X.data[0]);`;
  assert.equal(await inNode(script, { flags: ["--expose-gc"] }), "7");
});

test("where an engine has few memories, later kernels run on copies of their tensors", async () => {
  const script = `let memories = 0;
    WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
      construct(Memory, [limits]) {
        if (limits.initial === 0 || ++memories > 32) throw new RangeError("refused");
        return new Memory(limits);
      },
    });
    const { crowdScenario } = await import("./tests/js/scenarios/crowd.mjs");
    console.log(JSON.stringify(await crowdScenario((await import("nestling")).compile, 60)));`;
  assert.deepEqual(JSON.parse(await inNode(script)), CROWD);
});

/** Each step fills 12 MB, and all of them 1.4 GB. With one thread, none yields to the event loop. */
const STEPS = {
  "program.run on changing lengths": "await program.run({ X: X.subarray(i) }, { threads })",
  "kernel and dispose": "(await filled(threads)).dispose()",
  "kernels that are dropped": "await filled(threads)",
};
for (const [title, step] of Object.entries(STEPS)) {
  test(`memory is bounded in a loop of awaits: ${title}`, async (context) => {
    for (const threads of [1, 2]) {
      const script = `const { compile } = await import("nestling");
        const program = await compile("input X: i32[N]\\noutput Y[i < 2] = X[i]\\nschedule Y { parallel(i) }");
        const [X, threads] = [new Int32Array(3_000_000).fill(1), ${threads}];
        async function filled(threads) {
          const kernel = await program.kernel({ sizes: { N: X.length }, threads });
          kernel.inputs.X.data.set(X);
          return kernel;
        }
        for (let i = 0; i < 120; i++) ${step};
        console.log(process.resourceUsage().maxRSS / 1024);`;
      const megabytes = Number(await inNode(script));
      context.diagnostic(`${Math.round(megabytes)} MB on ${threads}`);
      assert.ok(megabytes < 1000);
    }
  });
}
