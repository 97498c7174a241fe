// The command loses no file, and leaves none behind.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, lstatSync, openSync, readdirSync, readFileSync, statSync, symlinkSync, watch } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { readNpy, writeNpy } from "nestling/io";
import { CLI, commandIn, MATMUL, temporaryFolder, writeFiles } from "./helpers.mjs";

const GAIN = "input X: f32[64]\noutput Y = X * 2 + 1\n";
const POSIX = { skip: process.platform === "win32" && "it needs signals and links" };

function project(files) {
  const cwd = temporaryFolder();
  writeFiles(cwd, files);
  /** Gives the `child`, and how it `ended`. */
  function start(line, { flags = [], stdout = "pipe" } = {}) {
    const child = spawn(process.execPath, [...flags, CLI, ...line.split(" ")], {
      cwd,
      stdio: ["ignore", stdout, "pipe"],
    });
    const printed = { stdout: "", stderr: "" };
    for (const name of Object.keys(printed)) child[name]?.on("data", (chunk) => (printed[name] += chunk));
    return { child, ended: once(child, "close").then(([status, signal]) => ({ status, signal, ...printed })) };
  }
  const text = (name) => readFileSync(join(cwd, name), "utf8");
  return { cwd, nestling: commandIn(cwd), start, text, names: () => readdirSync(cwd).sort() };
}

/** Makes a kernel's run never return, from the kernel of this number on. It says so on stderr first. */
const hangingFrom = (number) => ({
  "hang.cjs": `const { writeSync } = require("node:fs");
    let kernels = 0;
    WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
      construct(Instance, args) {
        const instance = new Instance(...args);
        if (!instance.exports.run || kernels++ < ${number}) return instance;
        return { exports: { ...instance.exports, run() { writeSync(2, "hanging"); for (;;); } } };
      },
    });`,
});

async function saying(child, pattern) {
  for (let said = ""; !pattern.test(said); ) said += (await once(child.stderr, "data"))[0];
}

describe("what the command writes", { concurrency: 2 }, () => {
  test("build replaces its own files, and refuses any other", async () => {
    const others = {
      "gain.js": "export const gain = 2;\n",
      "gain.d.ts": "export const gain: number;\n",
      "gain.wasm": "\0asm\x01\0\0\0",
      "gain.fma.wasm": "notes",
    };
    for (const [name, content] of Object.entries(others)) {
      const { nestling, text, names } = project({ "gain.nest": GAIN, [name]: content });
      const { status, stderr } = await nestling("build gain.nest --out .");
      assert.deepEqual([status, text(name), names()], [1, content, [name, "gain.nest"].sort()]);
      assert.match(stderr, new RegExp(`will not overwrite ${name}: nestling build did not write it`));
    }
    const { cwd, nestling, text } = project({ "gain.nest": GAIN });
    await nestling("build gain.nest --out .");
    writeFiles(cwd, { "gain.nest": GAIN.replace("64", "80") });
    assert.equal((await nestling("build gain.nest --out .")).status, 0);
    assert.match(text("gain.js"), /\[80\]/);
  });

  test("run --out replaces arrays, but no input and no other kind of file", async () => {
    const array = writeNpy({ dtype: "f32", shape: [1], data: Float32Array.of(1) });
    const { cwd, nestling, text } = project({
      "add.nest": "input X: f32[1]\noutput Y = X + 1\noutput total += X",
      "Y.npy": array,
      "total.npy": array,
      "notes/Y.npy": "my notes",
    });
    const values = () => ["Y.npy", "total.npy"].map((name) => readNpy(readFileSync(join(cwd, name))).data[0]);
    const { stderr } = await nestling("run add.nest X=notes/../Y.npy total=[0] --out .");
    assert.match(stderr, /will not overwrite Y.npy: it holds the input X/);
    assert.deepEqual(values(), [1, 1]);
    assert.match((await nestling("run add.nest X=[5] total=[0] --out notes")).stderr, /it is not a NumPy array/);
    assert.equal(text("notes/Y.npy"), "my notes");
    await nestling("run add.nest X=[5] total=total.npy --out .");
    assert.deepEqual(values(), [6, 6]);
  });

  test("a signal while it writes leaves the folder as it was", POSIX, async () => {
    for (const signal of ["SIGINT", "SIGTERM"]) {
      const source = "output small = 1\noutput large[i < 40000000] = i";
      const { cwd, start, text, names } = project({ "large.nest": source, "small.npy": "" });
      const { child, ended } = start("run large.nest --out .");
      const watcher = watch(cwd).once("change", () => child.kill(signal));
      assert.equal((await ended.finally(() => watcher.close())).signal, signal);
      assert.deepEqual([names(), text("small.npy")], [["large.nest", "small.npy"], ""]);
    }
  });

  test("tune --write adds only what is missing, and keeps the file's form", POSIX, async () => {
    const source = `\ufeff${MATMUL}output D = A * 2 # twice\nschedule D {}\n`.replaceAll("\n", "\r\n");
    const { cwd, nestling, text, names } = project({ "real.nest": source });
    chmodSync(join(cwd, "real.nest"), 0o640);
    symlinkSync("real.nest", join(cwd, "link.nest"));
    const { status, stdout } = await nestling("tune link.nest --write --seconds 0.1");
    assert.deepEqual([status, stdout, names()], [0, "", ["link.nest", "real.nest"]]);
    const tuned = text("real.nest");
    assert.ok(tuned.startsWith(`${source}\r\nschedule `));
    assert.doesNotMatch(tuned, /[^\r]\n|schedule D[\s\S]*schedule D/);
    assert.ok(lstatSync(join(cwd, "link.nest")).isSymbolicLink());
    assert.equal(statSync(join(cwd, "real.nest")).mode & 0o777, 0o640);
    assert.equal((await nestling("tune real.nest --write --seconds 0.1")).status, 0);
    assert.equal(text("real.nest"), tuned);
  });

  test("tune --write keeps an edit that was made during the search, and the search's result", POSIX, async () => {
    const { cwd, start, text } = project({ "m.nest": MATMUL, ...hangingFrom(1) });
    const { child, ended } = start("tune m.nest --write --seconds 60 --size M=32,N=32", {
      flags: ["-r", "./hang.cjs"],
    });
    await saying(child, /hanging/);
    writeFiles(cwd, { "m.nest": GAIN });
    child.kill("SIGINT");
    const { status, stdout, stderr } = await ended;
    assert.deepEqual([status, text("m.nest")], [1, GAIN]);
    assert.match(stderr, /it has changed since the search began/);
    assert.ok(stdout.startsWith(`${MATMUL}\nschedule `));
  });

  test("tune refuses to print into its own source", async () => {
    const { cwd, start, text } = project({ "m.nest": MATMUL });
    const { status, stderr } = await start("tune m.nest", { stdout: openSync(join(cwd, "m.nest"), "a") }).ended;
    assert.deepEqual([status, text("m.nest")], [2, MATMUL]);
    assert.match(stderr, /use --write/);
  });

  test("Ctrl-C ends tune in the middle of a run, with the best so far", POSIX, async () => {
    const { start } = project({ "m.nest": MATMUL, ...hangingFrom(2) });
    const { child, ended } = start("tune m.nest --seconds 60 --size M=32,N=32", { flags: ["-r", "./hang.cjs"] });
    await saying(child, /hanging/);
    child.kill("SIGINT");
    await setTimeout(20);
    child.kill("SIGINT");
    const { status, stdout, stderr } = await ended;
    assert.equal(status, 0);
    assert.match(stderr, /2 schedules tried/);
    assert.ok(stdout.startsWith(`${MATMUL}\nschedule `));
  });

  test("Ctrl-C ends tune on a kernel that takes hours, and nothing is written", POSIX, async () => {
    const source = "input x: f32\noutput Y[i < 20000] = sum[j < 40000, k < 40000](sin(x + f32(i) * j + k))\n";
    const { start, text } = project({
      "slow.nest": source,
      "tell.cjs": 'process.on("worker", () => setTimeout(() => console.error("searching"), 500))',
    });
    const { child, ended } = start("tune slow.nest --write", { flags: ["-r", "./tell.cjs"] });
    await saying(child, /searching/);
    child.kill("SIGINT");
    const { status, stdout } = await ended;
    assert.deepEqual([status, stdout, text("slow.nest")], [130, "", source]);
  });
});
