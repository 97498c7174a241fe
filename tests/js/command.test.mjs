import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { readNpy, readNpz } from "nestling/io";
import { CLI, commandIn, MATMUL, plain, temporaryFolder, writeFiles } from "./helpers.mjs";

const cwd = temporaryFolder();
cpSync(new URL("numpy", import.meta.url), cwd, { recursive: true });
writeFiles(cwd, {
  "matmul.nest": MATMUL,
  "scale.nest": "input X: i16[N]\ninput by: f32\noutput Y = X * by\noutput n = sum(X)",
  "typo.nest": "input X: f32[3]\noutput Y = exb(X)",
  "a.csv": "name;x;y\na;1;2,5\nb;3;4\n",
  "list.csv": "1\n2\n3\n",
});

const nestling = commandIn(cwd);

describe("the command", { concurrency: 2 }, () => {
  test("run reads tables and lists, and notes what it leaves out", async () => {
    assert.deepEqual(await nestling("run matmul.nest A=a.csv B=[[2],[1]]"), {
      status: 0,
      stdout: "C: f32[2, 1]\n[[ 4.5]\n [10. ]]\n",
      stderr: "nestling: note: a.csv: columns of text are left out: name\n",
    });
  });

  test("run prints as NumPy does", async () => {
    const arrays = Object.entries(readNpz(readFileSync(join(cwd, "printed.npz"))));
    const printed = JSON.parse(readFileSync(join(cwd, "printed.json"), "utf8"));
    const type = ({ dtype, shape }) => `${dtype}[${shape.join(", ")}]`;
    const lines = arrays.map(([, tensor], i) => `input x${i}: ${type(tensor)}\noutput y${i} = x${i}\n`);
    writeFileSync(join(cwd, "copy.nest"), lines.join(""));
    const inputs = arrays.map(([name], i) => `x${i}=printed.npz:${name}`);
    const { stdout } = await nestling(`run copy.nest --engine interpreter ${inputs.join(" ")}`);
    assert.equal(stdout, arrays.map(([name, tensor], i) => `y${i}: ${type(tensor)}\n${printed[name]}\n`).join("\n"));
  });

  test("--json and --out", async () => {
    const { stdout } = await nestling("run scale.nest X=[1,0,-2] by=inf --json --out results/new");
    assert.deepEqual(JSON.parse(stdout), {
      Y: { dtype: "f32", shape: [3], data: ["inf", "nan", "-inf"] },
      n: { dtype: "i64", shape: [], data: [-1] },
    });
    assert.deepEqual(readdirSync(join(cwd, "results/new")), ["Y.npy", "n.npy"]);
    const written = readNpy(readFileSync(join(cwd, "results/new/n.npy")));
    assert.deepEqual(plain(written), { dtype: "i64", shape: [], data: [-1n] });
  });

  test("a failed run leaves no file", async () => {
    mkdirSync(join(cwd, "blocked/n.npy"), { recursive: true });
    const { status, stderr } = await nestling("run scale.nest X=list.csv by=2 --out blocked");
    assert.deepEqual([status, readdirSync(join(cwd, "blocked"))], [1, ["n.npy"]]);
    assert.match(stderr, /could not write blocked.n.npy/);
  });

  test("a fault in the program or its data is status 1, with its place", async () => {
    const typo = await nestling("loops typo.nest");
    assert.equal(typo.status, 1);
    assert.match(
      typo.stderr,
      /^typo.nest:2:12: name error: .*\n2 \| output Y = exb\(X\)\n {2}\| {12}\^\^\^\nhint: .*exp/,
    );
    const faults = {
      "run scale.nest X=a.csv:y by=1": /a.csv: X\[0\] is 2.5, which does not fit i16/,
      "run scale.nest X=pickled.npy by=1": /pickled.npy: .*pickled/,
      "run scale.nest X=list.csv": /by is missing[\s\S]*--sample/,
      "run absent.nest": /could not read absent.nest: no such file/,
    };
    for (const [line, pattern] of Object.entries(faults)) {
      const { status, stdout, stderr } = await nestling(line);
      assert.deepEqual([status, stdout], [1, ""]);
      assert.match(stderr, pattern);
    }
  });

  test("a wrong call is status 2, and help is not", async () => {
    for (const line of [
      "walk",
      "run",
      "run x.nest --fast",
      "run x.nest A",
      "wat x.nest --size M=big",
      "build x.nest",
    ]) {
      assert.equal((await nestling(line)).status, 2, line);
    }
    assert.match((await nestling("build --help")).stdout, /^usage: nestling build FILE --out DIR[\s\S]*--strict/);
  });

  test("backward writes a gradient out at the given sizes", async () => {
    writeFileSync(join(cwd, "slope.nest"), "input X: f32[N]\noutput dX = grad(sum(sin(X)), X)\n");
    const { stdout } = await nestling("backward slope.nest --size N=3");
    assert.equal(stdout, "input X: f32[N]\noutput dX[i0 < 3] = cos(X[i0])\n");
  });

  test("loops, wat and bench", async () => {
    assert.match((await nestling("loops matmul.nest --size K=77 --schedule none")).stdout, /\bk\b.*\b77\b/);
    const asInEarlyNode20 = ["--import", "data:text/javascript,delete process.getBuiltinModule"];
    assert.match((await nestling("wat matmul.nest --size M=16,N=16", asInEarlyNode20)).stdout, /^\(module[\s\S]*f32x4/);
    const { ms, gflops, gbs } = JSON.parse((await nestling("bench matmul.nest --seconds 0.05 --json")).stdout);
    assert.deepEqual(
      [gflops, gbs].map((rate) => Math.round(rate * ms * 1e6)),
      [2 * 4 * 3 * 5, 4 * (12 + 15 + 20)],
    );
  });

  test("tune prints the program with a schedule, and its progress on stderr", async () => {
    const { stdout, stderr } = await nestling("tune matmul.nest --seconds 0.1");
    assert.ok(stdout.startsWith(`${MATMUL}\nschedule `));
    assert.match(stderr, /^\[[#.]+\] 1 tried[\s\S]*schedules? tried/);
  });

  test("a closed pipe ends it quietly", async () => {
    const child = spawn(process.execPath, [CLI, ..."run matmul.nest --sample --json --size M=400,N=400".split(" ")], {
      cwd,
    });
    child.stdout.once("data", () => child.stdout.destroy());
    const [complaints, [status]] = await Promise.all([child.stderr.toArray(), once(child, "exit")]);
    assert.deepEqual([status, complaints], [0, []]);
  });

  test("a terminal gets colour, unless NO_COLOR is set", async () => {
    for (const NO_COLOR of ["", "1"]) {
      const args = ["--import", "data:text/javascript,process.stderr.isTTY=true", CLI, "walk"];
      const child = spawn(process.execPath, args, { env: { ...process.env, TERM: "xterm", NO_COLOR } });
      assert.equal((await child.stderr.toArray()).join("").includes("\x1b["), !NO_COLOR);
    }
  });
});
