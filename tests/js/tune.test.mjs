import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";
import { failure, inNode, MATMUL } from "./helpers.mjs";

const sizes = { M: 24, K: 16, N: 32 };

/**
 * Tunes on a clock that only kernels move, each by the `cost` of its number, which counts from the automatic one's 0.
 * The kernel numbered `wrong` computes nothing. Gives the number of the one that won, and every time that was reported.
 */
const tuneUnder = (cost, wrong) =>
  inNode(`
    let now = 0;
    const modules = [];
    performance.now = () => now;
    const program = await (await import("nestling")).compile(${JSON.stringify(MATMUL)});
    // The first kernel also makes the module that probes the machine.
    (await program.kernel()).dispose();
    const { Module, Instance } = WebAssembly;
    WebAssembly.Module = new Proxy(Module, {
      construct: (_, [bytes]) => (modules.push(Buffer.from(bytes).toString("hex")), new Module(bytes)),
    });
    WebAssembly.Instance = new Proxy(Instance, {
      construct(_, args) {
        const { exports } = new Instance(...args);
        const number = modules.length - 1;
        let runs = 0;
        const run = (base) => ((now += (${cost})(number, runs++, modules.length - 1)), number === ${wrong} ? 0 : exports.run(base));
        return { exports: { ...exports, run } };
      },
    });
    const sizes = ${JSON.stringify(sizes)};
    const times = [];
    const onProgress = ({ ms, bestMs, automaticMs }) => times.push(ms, bestMs, automaticMs);
    const { source, ms, automaticMs } = await program.tune({ sizes, seconds: 1, onProgress });
    const { wasm } = await (await (await import("nestling")).compile(source)).kernel({ sizes });
    const winner = modules.indexOf(Buffer.from(wasm).toString("hex"));
    console.log(JSON.stringify({ winner, ms, automaticMs, times }));`).then(JSON.parse);

test("gives the fastest candidate whose result is right", async () => {
  const { winner, ms, automaticMs } = await tuneUnder((number) => [10, 12, 6, 4][number] ?? 11, 3);
  assert.deepEqual([winner, ms, automaticMs], [2, 6, 10]);
});

test("gives the automatic schedule unless the winner wins again", async () => {
  const { winner, ms } = await tuneUnder(
    (number, runs) => (number === 1 && runs < 12 ? 5 : number === 0 ? 10 : 20),
    -1,
  );
  assert.deepEqual([winner, ms], [0, 10]);
});

test("reports only times that runs took, however often the newest candidate wins", async () => {
  const { ms, automaticMs, times } = await tuneUnder((number, _, newest) => (number === newest ? 7 : 11), -1);
  assert.ok(times.length > 9);
  assert.deepEqual(new Set([ms, automaticMs, ...times]), new Set([7, 11]));
});

test("reports progress, stops at a signal, and gives source that computes the same", async () => {
  const program = await compile(MATMUL);
  const stop = new AbortController();
  const reports = [];
  const onProgress = (progress) => reports.push(progress) === 3 && stop.abort();
  const best = await program.tune({ sizes, seconds: 60, signal: stop.signal, onProgress });
  assert.deepEqual([reports.map(({ tried }) => tried), best.tried], [[1, 2, 3], 3]);
  assert.ok(best.ms <= best.automaticMs);
  assert.ok(best.source.startsWith(`${MATMUL}\nschedule `));
  const inputs = { A: new Float32Array(24 * 16).fill(2), B: new Float32Array(16 * 32).fill(3) };
  assert.deepEqual(new Set((await (await compile(best.source)).run(inputs, { sizes })).C.data), new Set([96]));
  await assert.rejects(program.tune({ seconds: 0 }), failure("input", /seconds must be/));
});
