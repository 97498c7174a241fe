import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { compile } from "nestling";
import { failure, inNode, MATMUL } from "./helpers.mjs";

test("the public surface", async () => {
  const names = async (entry) => Object.keys(await import(entry)).join(" ");
  assert.equal(await names("nestling"), "NestlingError compile");
  assert.equal(await names("nestling/io"), "readCsv readNpy readNpz readSafetensors writeNpy");
  const builder =
    "Maximum Minimum Sum call compute define directive loop placeholder reduce reducer select size source state variable";
  assert.equal(await names("nestling/builder"), builder);
});

test("describe gives sizes, dtypes and shapes", async () => {
  const program = await compile("size N = 8, H = N // 2\ninput X: u8[N]\nT[i < H] = f32(X[i])\noutput y = sum(T)");
  assert.deepEqual(program.describe({ sizes: { N: 6 } }), {
    sizes: { N: 6, H: 3 },
    inputs: { X: { dtype: "u8", shape: [6] } },
    stages: { T: { dtype: "f32", shape: [3] } },
    outputs: { y: { dtype: "f32", shape: [] } },
    state: {},
  });
});

test("an error has its place, its line with a caret, and a hint", async () => {
  const source = "\ufeff# größe\r\ninput 重み: f32[3]\r\ninput scale: f32\r\n\toutput Y = 重み * scael\r\n";
  await assert.rejects(compile(source), (error) => {
    assert.deepEqual([error.kind, error.line, error.column], ["name", 4, 18]);
    assert.equal(error.excerpt, "4 |  output Y = 重み * scael\n  |                    ^^^^^");
    assert.match(error.hint, /scale/);
    assert.equal(error.message, `${error.reason} (line 4, column 18)\n${error.excerpt}\nhint: ${error.hint}`);
    return true;
  });
});

test("line ends and a byte order mark do not shift the place of an error", async () => {
  for (const end of ["\n", "\r\n", "\r"]) {
    const source = ["\ufeffα = 1", "", "output y = α + β", "z = 2"].join(end);
    await assert.rejects(compile(source), {
      line: 3,
      column: 16,
      excerpt: "3 | output y = α + β\n  |                ^",
    });
  }
  await assert.rejects(compile("\ufeff$"), { line: 1, column: 1 });
});

test("an excerpt of a long line is short", async () => {
  const terms = "1 + ".repeat(500);
  await assert.rejects(compile(`output y = ${terms}zebra + ${terms}1`), ({ column, excerpt }) => {
    assert.equal(column, 2012);
    const [text, carets] = excerpt.split("\n");
    assert.ok(text.length < 130);
    assert.equal(carets.indexOf("^^^^^"), text.indexOf("zebra"));
    return true;
  });
});

test("a warning is like an error", async () => {
  const { warnings } = await compile("size N = 8\ninput r: u8[n]\noutput y = r");
  assert.deepEqual(
    warnings.map(({ kind, line }) => [kind, line]),
    [["name", 1]],
  );
});

test("the compiler comes from a URL, a path, bytes or a module, and a failed load names the URL", async () => {
  const url = new URL(import.meta.resolve("nestling/compiler.wasm"));
  const bytes = readFileSync(url);
  for (const compiler of [url, bytes, new WebAssembly.Module(bytes)]) {
    const program = await compile("output y = 6 * 7", { compiler });
    assert.equal((await program.run()).y.data[0], 42n);
  }
  await assert.rejects(compile(MATMUL, { compiler: "absent.wasm" }), failure("environment", /from absent.wasm/));
  await assert.rejects(compile(MATMUL, { compiler: bytes.subarray(9) }), failure("environment", /from a Uint8Array/));
});

test("importing does no work, and a trap costs only the compiler's instance", async () => {
  const script = `
    let instances = 0, trap = false;
    const { instantiate, Instance } = WebAssembly;
    const watched = (instance) => {
      if (!instance.exports.parse) return instance;
      instances++;
      const check = (...args) => {
        if (trap) throw new WebAssembly.RuntimeError("unreachable");
        return instance.exports.check(...args);
      };
      return Object.create(Instance.prototype, { exports: { value: { ...instance.exports, check } } });
    };
    WebAssembly.instantiate = async (...args) => watched(await instantiate(...args));
    WebAssembly.Instance = new Proxy(Instance, { construct: (_, args) => watched(new Instance(...args)) });

    const { compile } = await import("nestling");
    console.log(instances);
    const program = await compile("input x: i32\\noutput y = x + 1");
    const kernel = await program.kernel();
    trap = true;
    try { program.describe(); } catch (error) { console.log(error.name, error.kind); }
    trap = false;
    kernel.run();
    console.log(kernel.outputs.y.data[0], (await program.run({ x: 2 })).y.data[0], instances);`;
  assert.equal(await inNode(script), "0\nNestlingError limit\n1 3 2");
});

test("the deepest nesting that the language allows fits the stack, under both of the engine's compilers", async () => {
  const script = `
    const { compile } = await import("nestling");
    const nested = (depth) => compile("input x: i32\\noutput y = " + "abs(1 + ".repeat(depth) + "x" + ")".repeat(depth));
    console.log((await (await nested(256)).run({ x: 1 })).y.data[0]);
    await nested(100_000).catch((error) => console.log(error.kind, error.line));`;
  for (const tier of ["--liftoff-only", "--no-liftoff"]) {
    assert.equal(await inNode(script, { flags: [tier] }), "257\nlimit 2");
  }
});

test("an error of any entry is a NestlingError, and nothing else is", async () => {
  const [{ NestlingError }, { readNpy }, { source }] = await Promise.all(
    ["nestling", "nestling/io", "nestling/builder"].map((entry) => import(entry)),
  );
  assert.throws(() => readNpy(new Uint8Array(3)), NestlingError);
  assert.throws(() => source(7), NestlingError);
  for (const other of [new Error("x"), { name: "NestlingError" }, null, undefined, 7]) {
    assert.equal(other instanceof NestlingError, false);
  }
});
