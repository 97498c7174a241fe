import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";
import { assertThreadsWork, failure, inNode } from "../helpers.mjs";
import { threadsScenario } from "../scenarios/threads.mjs";

const DOUBLE = "size N = 64\ninput X: i32[N]\noutput Y[i] = X[i] * 2\nschedule Y { parallel(i) }";
/** The start of a script that has `program`, and `report(kernel)` to run one and print how it went. */
const PRELUDE = `
  const program = await (await import("nestling")).compile(${JSON.stringify(DOUBLE)});
  const report = (kernel) => {
    kernel.inputs.X.data.fill(21);
    kernel.run();
    console.log(kernel.threads, [...new Set(kernel.outputs.Y.data)].join(), ...kernel.warnings.map((w) => w.reason));
  };`;

test("one to three threads give the same bits, and survive faults", async () => {
  assertThreadsWork(await threadsScenario(compile));
});

test("a worker really takes part in a run", async () => {
  // Each task writes a row and then fails. A thread stops at its first fault, so two rows take two threads.
  const program = await compile(`input ids: i32[2]
    input T: i32[1]
    S[r < 2, n < 2000000] = r + 1
    output Y[r, n < 2] = sum[k](S[r, k]) + T[ids[r] * n]
    schedule S { compute_at(Y, r) }
    schedule Y { parallel(r) }`);
  const kernel = await program.kernel({ threads: 2 });
  kernel.inputs.ids.data.fill(1);
  const { data } = kernel.outputs.Y;
  for (let attempt = 0; attempt < 500 && !(data[0] && data[2]); attempt++) {
    data.fill(0n);
    assert.throws(() => kernel.run(), failure("runtime", /subscript 1 /));
  }
  assert.deepEqual([data[0], data[2]], [2000000n, 4000000n]);
});

test("run reads its inputs before it waits for workers", async () => {
  const program = await compile(DOUBLE);
  const X = Int32Array.from({ length: 100 }, (_, i) => i);
  const runs = [program.run({ X }, { threads: 2 }), program.run({ X }, { threads: 2 })];
  X.fill(0);
  for (const { Y } of await Promise.all(runs)) {
    assert.deepEqual(
      Y.data,
      Int32Array.from({ length: 100 }, (_, i) => i * 2),
    );
    assert.ok(Y.data.buffer instanceof ArrayBuffer);
  }
  await assert.rejects(program.run({ X: [0.5, 1] }, { threads: 2 }), failure("input", /does not fit/));
});

test("a kernel with no parallel loop says why it has one thread", async () => {
  const kernel = await (await compile(DOUBLE)).kernel({ threads: 2, schedule: "none" });
  assert.equal(kernel.threads, 1);
  assert.match(kernel.warnings[0].message, /one thread, not 2: .*no parallel loop/);
});

test("kernels share one set of workers, which never keep Node alive", async () => {
  const script = `let workers = 0; process.on("worker", () => workers++); ${PRELUDE}
    const kernels = await Promise.all([2, 3, 2, 3].map((threads) => program.kernel({ threads })));
    kernels.forEach(report);
    console.log(workers);`;
  assert.equal(await inNode(script), "2 42\n3 42\n2 42\n3 42\n2");
});

test("a worker that has died does not hold up a run, and is replaced", async () => {
  const script = `const workers = []; process.on("worker", (worker) => workers.push(worker)); ${PRELUDE}
    const first = await program.kernel({ threads: 2 });
    workers[0].ref();
    await workers[0].terminate();
    report(first);
    report(await program.kernel({ threads: 2 }));
    console.log(workers.length);`;
  assert.equal(await inNode(script), "2 42\n2 42\n2");
});

test("workers that may hold much dead memory are replaced, and live kernels go on", async () => {
  const script = `let workers = 0; process.on("worker", () => workers++); ${PRELUDE}
    const live = await program.kernel({ threads: 2 });
    (await program.kernel({ threads: 2, sizes: { N: 100_000_000 } })).dispose();
    await new Promise(setImmediate);
    report(await program.kernel({ threads: 2 }));
    report(live);
    console.log(workers);`;
  assert.equal(await inNode(script), "2 42\n2 42\n2");
});

test("idle workers do not hold on to the memory of a large kernel", async () => {
  const script = `const workers = []; process.on("worker", (worker) => workers.push(worker)); ${PRELUDE}
    (await program.kernel({ threads: 2, sizes: { N: 10_000_000 } })).dispose();
    workers[0].ref();
    await new Promise((ended) => workers[0].on("exit", ended));
    report(await program.kernel({ threads: 2 }));`;
  assert.equal(await inNode(script), "2 42");
});

test("a worker that is replaced takes no more tasks, however late it is terminated", async () => {
  // Only a worker that has left its loop reads a message, and this one makes it throw.
  const script = `const workers = []; process.on("worker", (worker) => workers.push(worker)); ${PRELUDE}
    globalThis.live = await program.kernel({ threads: 2 });
    const [replaced] = workers;
    await new Promise(async (asked) => {
      replaced.terminate = asked;
      (await program.kernel({ threads: 2, sizes: { N: 100_000_000 } })).dispose();
    });
    report(live);
    replaced.ref();
    replaced.on("error", (error) => console.log(error.name)).postMessage(null);`;
  assert.equal(await inNode(script), "2 42\nTypeError");
});

test("a worker that timed out takes no more tasks, if it wakes before it is terminated", async () => {
  const script = `const workers = []; process.on("worker", (worker) => workers.push(worker)); ${PRELUDE}
    globalThis.live = [await program.kernel({ threads: 2 })];
    const [slow] = workers;
    const [post, wait] = [slow.postMessage.bind(slow), setTimeout];
    let late;
    slow.postMessage = (message) => { late = message; };
    globalThis.setTimeout = (then) => wait(then, 0);
    slow.terminate = () => { globalThis.setTimeout = wait; };
    live.push(await program.kernel({ threads: 2 }));
    report(live[1]);
    slow.ref();
    slow.on("error", (error) => console.log(error.name));
    post(late);
    post(null);`;
  assert.equal(await inNode(script, { timeout: 30_000 }), "2 42\nTypeError");
});
