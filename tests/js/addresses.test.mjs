import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";

const ADDRESSES = 128;
const PAGE = 2 ** 16;

const SOURCE = `input x: i32[37]
turned = x[::-1] * 2
output y[i] = turned[x[i]] + (x[i - 3] if i >= 3 else 0) + turned[(i * 5) % 37] + i32([1, 2, 3][i % 3])`;

test("a module gives the same result at the lowest addresses, across 2^31, and at the highest", async () => {
  const x = Int32Array.from({ length: 37 }, (_, i) => (i * 11) % 37);
  const program = await compile(SOURCE);
  const { y } = await program.run({ x }, { engine: "interpreter" });
  const memory = new WebAssembly.Memory({ initial: 2 ** 32 / PAGE });
  for (const schedule of ["auto", "none"]) {
    const { wasm } = await program.kernel({ schedule });
    const { init, prepare, run } = new WebAssembly.Instance(new WebAssembly.Module(wasm), { env: { memory } }).exports;
    for (const base of [0, 2 ** 31 - 256, 2 ** 32 - 2048]) {
      init(base);
      const [input, output] = new Uint32Array(memory.buffer, base + ADDRESSES, 2);
      new Int32Array(memory.buffer, input, x.length).set(x);
      assert.deepEqual([prepare(base), run(base)], [0, 0]);
      assert.deepEqual(new Int32Array(memory.buffer, output, x.length).slice(), y.data);
    }
  }
});
