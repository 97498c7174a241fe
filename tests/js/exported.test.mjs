// The `load` of an exported kernel: its options, its threads, and what it asks of the place where it runs.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { compile } from "nestling";
import { commandIn, failure, inNode, temporaryFolder, writeFiles } from "./helpers.mjs";

const GATHER = `size N = 64
input table: f32[N]
input ids: i32[N]
output Y[i] = table[ids[i]] * 2 + 1
schedule Y { parallel(i) }`;
const cwd = temporaryFolder();
writeFiles(cwd, {
  "package.json": '{ "type": "module" }',
  "gather.nest": GATHER,
  "bits.nest": "input W: u32[2]\noutput B = bf16(W)\noutput S = u16(popcount(W))",
  "serial.nest": GATHER.replace("parallel(i)", ""),
});
const builds = [
  "gather.nest --out .",
  "serial.nest --out .",
  "bits.nest --out .",
  "gather.nest --out alone --threads 1",
];
for (const { stderr } of await Promise.all(builds.map((line) => commandIn(cwd)(`build ${line}`)))) {
  assert.equal(stderr, "");
}
const loaderOf = async (name) => (await import(pathToFileURL(join(cwd, `${name}.js`)))).load;
const [load, loadSerial, loadAlone] = await Promise.all(["gather", "serial", "alone/gather"].map(loaderOf));
const path = join(cwd, "gather.wasm");

/** Also shows that the kernel works again after a fault. */
function assertGathers({ inputs, outputs, run }) {
  const counted = Array.from({ length: 64 }, (_, i) => i);
  inputs.table.data.set(counted);
  inputs.ids.data[40] = 99;
  assert.throws(run, failure("runtime", /subscript 99 is out of range.*line 4, column/));
  inputs.ids.data.set(counted.toReversed());
  run();
  assert.deepEqual(
    [...outputs.Y.data],
    counted.map((i) => (63 - i) * 2 + 1),
  );
}

test("an exported kernel has arrays and types for u16, u32 and bf16", async () => {
  const { inputs, outputs, run } = await (await loaderOf("bits"))();
  inputs.W.data.set([2 ** 32 - 1, 3]);
  run();
  assert.deepEqual(inputs.W.data, Uint32Array.of(2 ** 32 - 1, 3));
  assert.deepEqual([outputs.B.data, outputs.S.data], [Uint16Array.of(0x4f80, 0x4040), Uint16Array.of(32, 2)]);
  assert.match(readFileSync(join(cwd, "bits.d.ts"), "utf8"), /Tensor<"bf16", readonly \[2\], Uint16Array>/);
});

async function assertThreads(loading, threads, why) {
  const kernel = await loading;
  assertGathers(kernel);
  assert.deepEqual([kernel.threads, kernel.warnings.length], [threads, why ? 1 : 0]);
  assert.equal(kernel.outputs.Y.data.buffer instanceof SharedArrayBuffer, threads > 1);
  if (why) assert.match(kernel.warnings[0].message, why);
}

test("the module may be given in every form, alone or as an option", async () => {
  const bytes = new Uint8Array(readFileSync(path));
  const inLargerBuffer = new DataView(Uint8Array.of(7, ...bytes, 7).buffer, 1, bytes.length);
  for (const wasm of [undefined, null, path, pathToFileURL(path), bytes, bytes.buffer, inLargerBuffer]) {
    await assertThreads(load(wasm), 1);
    await assertThreads(load({ wasm, threads: 2 }), 2);
  }
  assert.deepEqual(bytes, new Uint8Array(readFileSync(path)));
  await assertThreads(load(new WebAssembly.Module(bytes)), 1);
  const loading = load(bytes);
  bytes.fill(0);
  await assertThreads(loading, 1);
});

test("it says why it has fewer threads than were asked for", async () => {
  const wasm = new WebAssembly.Module(readFileSync(path));
  await assertThreads(load({ wasm, threads: 2 }), 1, /on one thread, not 2: threads need `wasm` as a URL or as bytes/);
  await assertThreads(load({ threads: 9 }), 8, /on 8 threads, not 9: it was built for no more/);
  await assertThreads(loadAlone({ threads: 2 }), 1, /on one thread, not 2: it was built for no more/);
  await assertThreads(loadSerial({ threads: 2 }), 1, /no parallel loop/);
});

test("it falls back on one thread where workers or shared memory cannot be had", async () => {
  const script = `const { load } = await import("./gather.js");
    async function attempt() {
      const { threads, warnings, run, outputs } = await load({ threads: 2 });
      run();
      console.log(threads, outputs.Y.data[63], warnings[0].message);
    }
    process.getBuiltinModule("worker_threads").Worker = function () { throw new Error("none today"); };
    await attempt();
    WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
      construct(Memory, [limits]) { if (limits.shared) throw new RangeError(); return new Memory(limits); },
    });
    await attempt();
    globalThis.crossOriginIsolated = false;
    await attempt();`;
  const lines = (await inNode(script, { cwd }))
    .replaceAll("1 1 the kernel runs on one thread, not 2: ", "")
    .split("\n");
  assert.deepEqual(lines.slice(0, 3), [
    "a worker failed: none today",
    "the engine refused a shared memory for the kernel",
    "the page is not cross-origin isolated",
  ]);
  assert.match(lines[3], /Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp$/);
});

test("a kernel that is built for one thread has no code for more", async () => {
  const has = (name) => readFileSync(join(cwd, name), "utf8").includes("postMessage");
  assert.deepEqual(["gather.js", "serial.js", "alone/gather.js"].map(has), [true, false, false]);
});

test("sizes are held against the fixed ones, and mistaken options are refused", async () => {
  assert.deepEqual((await load({ sizes: { N: 64 } })).sizes, (await compile(GATHER)).describe().sizes);
  await assert.rejects(load({ sizes: { N: 65 } }), failure("shape", /the size N is fixed at 64, and cannot be 65/));
  await assert.rejects(load({ sizes: { M: 64 } }), failure("input", /no size "M"\nhint: the sizes are N/));
  await assert.rejects(load({ thread: 2 }), failure("input", /no option "thread"/));
  await assert.rejects(load({ threads: 0 }), failure("input", /a count from 1/));
  for (const wasm of [42, Uint8Array.of(1, 2), Promise.resolve(path)]) {
    await assert.rejects(load({ wasm, threads: 2 }), failure("environment", /could not load the kernel/));
  }
});

test("run allocates nothing, with threads or without", async () => {
  const RUNS = 100_000;
  const script = `import { getHeapStatistics } from "node:v8";
    const { load } = await import("./gather.js");
    function bytesOver(run) {
      gc();
      const before = getHeapStatistics().used_heap_size;
      for (let i = 0; i < ${RUNS}; i++) run();
      return getHeapStatistics().used_heap_size - before;
    }
    const [alone, threaded] = [await load(), await load({ threads: 2 })];
    const runs = [alone.run, threaded.run, () => [alone.run()]];
    // The first runs make the engine's own records of a function.
    runs.forEach(bytesOver);
    console.log(JSON.stringify(runs.map(bytesOver)));`;
  // Without optimizers, no allocation is optimized away, and no compiled code is counted.
  const flags = ["--expose-gc", "--max-opt=0", "--min-semi-space-size=32"];
  const perRun = JSON.parse(await inNode(script, { cwd, flags })).map((bytes) => Math.abs(Math.round(bytes / RUNS)));
  // The smallest object has 12 bytes. The last figure shows that one would be noticed.
  assert.ok(perRun[0] < 4 && perRun[1] < 4 && perRun[2] >= 12, String(perRun));
});

test("workers let go of a kernel once it is dropped, and not while its run is kept", async () => {
  const script = `import { Worker } from "node:worker_threads";
    import { setTimeout } from "node:timers/promises";
    const removed = [];
    const { postMessage } = Worker.prototype;
    Worker.prototype.postMessage = function (message) { removed.push(...message.remove); postMessage.call(this, message); };
    const { load } = await import("./gather.js");
    const { run } = await load({ threads: 2 });
    await load({ threads: 2 }).then(() => {});
    for (let tries = 0; tries < 500 && removed.length === 0; tries++) { gc(); await setTimeout(10); }
    run();
    console.log(removed.join());`;
  assert.equal(await inNode(script, { cwd, flags: ["--expose-gc"] }), "2");
});
