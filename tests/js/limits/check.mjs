import assert from "node:assert/strict";
import { compile } from "nestling";
import { failure } from "../helpers.mjs";
import { WITHIN } from "./programs.mjs";

const X = new Float32Array([1, 2]);
export const withInput = (body) => `input X: f32[2]\n${body}`;

/** Checks the kernel and the interpreter against the program's known result. */
export async function assertWorks(name, size = WITHIN[name][0], engines = ["wasm", "interpreter"]) {
  const [body, expected] = WITHIN[name][1](size);
  const program = await compile(withInput(body));
  for (const engine of engines) {
    const { Y } = await program.run({ X }, { engine });
    assert.deepEqual([...Y.data.slice(0, expected.length)].map(Number), expected, `${name} in the ${engine} engine`);
  }
  program.dispose();
}

/** The message tells a limit that was checked from a stack or a memory that ran out. */
export async function assertRefused([body, message]) {
  await assert.rejects(async () => (await compile(withInput(body))).kernel(), failure("limit", message));
  await assertWorks("terms", 3);
}
