// An engine that cannot run kernels, or threads, gets the real cause.
import assert from "node:assert/strict";
import { before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { commandIn, inNode, temporaryFolder, writeFiles } from "./helpers.mjs";

const SOURCE = "input X: f32[64]\noutput Y[i] = X[i] * 2\nschedule Y { vectorize(i, 4) }";
const folder = temporaryFolder();
before(() => {
  writeFiles(folder, { "twice.nest": SOURCE, "package.json": '{ "type": "module" }' });
  return commandIn(folder)("build twice.nest --out .");
});

const PACKAGE = (options = "{}") =>
  `import("nestling").then(({ compile }) => compile(${JSON.stringify(SOURCE)}, ${options})).then((program) => program.kernel())`;
const EXPORTED = `import("${pathToFileURL(folder)}/twice.js").then(({ load }) => load())`;
const failureOf = (attempt, { setUp = "", flags = [] }) =>
  inNode(`${setUp}; await ${attempt}.catch((error) => console.log(error.kind, error.message));`, { flags });

/** As an edge runtime does, once its modules have been deployed. Node's HTTP client has one too. */
const FORBID = `const deployed = new WebAssembly.Module((await import("node:fs")).readFileSync("dist/compiler.wasm"));
  new Response();
  const { Module, instantiate } = WebAssembly;
  const refuse = () => { throw new WebAssembly.CompileError("Wasm code generation disallowed by embedder"); };
  WebAssembly.Module = new Proxy(Module, { construct: refuse });
  WebAssembly.compile = async () => refuse();
  WebAssembly.instantiate = async (from, imports) => (from instanceof Module ? instantiate(from, imports) : refuse())`;

test("an engine without SIMD", { skip: process.arch !== "x64" && "only x86 can be told to lack it" }, async () => {
  for (const attempt of [PACKAGE(), EXPORTED]) {
    const failure = await failureOf(attempt, { flags: ["--no-enable-sse4-1"] });
    assert.match(failure, /^environment this engine has no WebAssembly SIMD\nhint: .*Safari 16.4/);
  }
});

test("an engine without WebAssembly", async () => {
  for (const attempt of [PACKAGE(), EXPORTED]) {
    const failure = await failureOf(attempt, { setUp: "delete globalThis.WebAssembly" });
    assert.match(failure, /^environment this engine has no WebAssembly\n/);
  }
});

test("a host that forbids compiling, however the compiler came", async () => {
  for (const options of ["{}", "{ compiler: deployed }", '{ compiler: "dist/compiler.wasm" }']) {
    const failure = await failureOf(PACKAGE(options), { setUp: FORBID });
    assert.match(failure, /^environment this host forbids compiling WebAssembly\nhint: .*nestling build/);
  }
  assert.match(await failureOf(EXPORTED, { setUp: FORBID }), /^environment this host forbids.*\nhint: .*\.Module$/);
});

test("an exported kernel for which there is no memory", async () => {
  const setUp = "WebAssembly.Memory = function () { throw new RangeError(); }";
  assert.match(await failureOf(EXPORTED, { setUp }), /^limit the engine refused a memory/);
});

test("threads without a SharedArrayBuffer", async () => {
  const warningWhere = (globals) =>
    inNode(`Object.assign(globalThis, ${JSON.stringify(globals)});
      delete globalThis.SharedArrayBuffer;
      const program = await (await import("nestling")).compile(${JSON.stringify(SOURCE)});
      console.log((await program.kernel({ threads: 2 })).warnings[0].message);`);
  assert.match(
    await warningWhere({ crossOriginIsolated: true }),
    /isolated, but this browser has no SharedArrayBuffer$/,
  );
  assert.match(await warningWhere({}), /: this engine has no SharedArrayBuffer$/);
  const notIsolated = (isSecureContext) => warningWhere({ crossOriginIsolated: false, isSecureContext });
  assert.match(await notIsolated(true), /not cross-origin isolated\nhint: serve it with Cross/);
  assert.match(await notIsolated(false), /not cross-origin isolated\nhint: serve it over HTTPS/);
});
