import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as esbuild from "esbuild";
import * as vite from "vite";
import webpack from "webpack";
import { ISOLATED, serve } from "../../scripts/lib/serve.mjs";
import { assertThreadsWork, inNode } from "../js/helpers.mjs";
import { installPackage, pageOf, startBrowser, writeFiles } from "./install.mjs";

const [{ folder }, visit] = await Promise.all([installPackage(), startBrowser()]);

const BARE = (entry) => (entry === "index" ? "nestling" : `nestling/${entry}`);
const byUrl = (origin) => (entry) => `${origin}node_modules/nestling/dist/${entry}.js`;

/** A module that uses all three entries, and asks for two threads. `ending` gets its function `use`. */
const app = (specifier, ending = "use().then((result) => { globalThis.result = result; });") => `
  import { compile, NestlingError } from "${specifier("index")}";
  import { compute, directive, placeholder } from "${specifier("builder")}";
  import { readCsv } from "${specifier("io")}";

  async function use() {
    try {
      const X = placeholder("X", "f64", [4, 1]);
      const Y = compute("Y", { i: 4 }, (i) => X.load(i, 0).mul(2)).schedule(directive("parallel", "i"));
      const kernel = await (await compile(String(Y))).kernel({ threads: 2 });
      kernel.inputs.X.data.set(readCsv("x\\n1\\n2\\n3\\n4").tensor.data);
      kernel.run();
      return { Y: [...kernel.read("Y")], threads: kernel.threads, warnings: kernel.warnings.map((w) => w.reason) };
    } catch (error) {
      return { kind: error instanceof NestlingError && error.kind, message: error.message };
    }
  }
  ${ending}`;
const PRINT = "use().then((result) => console.log(JSON.stringify(result)));";
const THREADED = { Y: [2, 4, 6, 8], threads: 2, warnings: [] };

function assertAlone({ warnings, ...result }, why) {
  assert.deepEqual(result, { Y: THREADED.Y, threads: 1 });
  assert.match(warnings.join(), why);
}

/** Writes `files` to the folder, serves it, and visits a page that loads `script`. */
async function open(script, files, headers = ISOLATED) {
  writeFiles(folder, { "index.html": pageOf(script), ...files });
  const { url, close } = await serve(folder, { headers });
  return visit(url).finally(close);
}

function assertWorkerFromFile({ result, workers }) {
  assert.deepEqual(result, THREADED);
  assert.match(workers.join(" "), /^http:\S+$/);
}

test("Node", async () => {
  assert.deepEqual(JSON.parse(await inNode(app(BARE, PRINT), { cwd: folder })), THREADED);
});

test("a plain module script, isolated and not", async () => {
  const files = { "main.js": app(byUrl("/")) };
  assertWorkerFromFile(await open("main.js", files));
  assertAlone((await open("main.js", files, {})).result, /not cross-origin isolated/);
});

test("a second origin", async () => {
  const headers = { "Access-Control-Allow-Origin": "*", "Cross-Origin-Resource-Policy": "cross-origin" };
  const { url, close } = await serve(folder, { headers });
  const { result } = await open("main.js", { "main.js": app(byUrl(url)) }).finally(close);
  assert.deepEqual(result, THREADED);
});

test("threads give the same strict bits on a page, in a worker and in Node", async () => {
  const scenario = (ending) => `
    import { compile } from "./node_modules/nestling/dist/index.js";
    import { threadsScenario } from "./scenario.js";
    threadsScenario(compile).catch(String).then((result) => { ${ending}; });`;
  const files = {
    "scenario.js": readFileSync(new URL("../js/threads-scenario.mjs", import.meta.url)),
    "page.js": scenario("globalThis.result = result"),
    "worker.js": scenario("postMessage(result)"),
    "main.js": `new Worker("worker.js", { type: "module" }).onmessage = ({ data }) => { globalThis.result = data; };`,
  };
  const onPage = assertThreadsWork((await open("page.js", files)).result);
  assert.equal(assertThreadsWork((await open("main.js", files)).result), onPage);
  const printed = await inNode(scenario("console.log(JSON.stringify(result))"), { cwd: folder });
  assert.equal(assertThreadsWork(JSON.parse(printed)), onPage);
});

test("a page takes a Float16Array, and holds more kernels than it could hold memories", async () => {
  const main = `
    import { compile } from "./node_modules/nestling/dist/index.js";
    const program = await compile("input X: f16[N]\\noutput y = f32(X[1])");
    const { y } = await program.run({ X: Float16Array.of(0, 1.5) });
    const kernels = [];
    while (kernels.length < 1000) kernels.push(await program.kernel({ sizes: { N: 1 << 20 } }));
    kernels.forEach((kernel, i) => { kernel.inputs.X.data[1] = i; });
    for (const kernel of kernels) kernel.run();
    globalThis.result = [y.data[0], kernels.every((kernel, i) => kernel.outputs.y.data[0] === i * 2 ** -24)];`;
  assert.deepEqual((await open("main.js", { "main.js": main })).result, [1.5, true]);
});

test("a service worker", async () => {
  const answer = "onmessage = (event) => event.waitUntil(use().then((result) => event.source.postMessage(result)));";
  const main = `
    navigator.serviceWorker.onmessage = ({ data }) => { globalThis.result = data; };
    await navigator.serviceWorker.register("service.js", { type: "module" });
    (await navigator.serviceWorker.ready).active.postMessage(0);`;
  const { result } = await open("main.js", { "main.js": main, "service.js": app(byUrl("/"), answer) });
  assertAlone(result, /workers cannot be started here|not cross-origin isolated/);
});

test("a strict content security policy", async () => {
  const under = (policy) =>
    open("main.js", { "main.js": app(byUrl("/")) }, { ...ISOLATED, "Content-Security-Policy": policy });
  const strict = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'";
  assertWorkerFromFile(await under(strict));
  assertAlone((await under(`${strict}; worker-src 'none'`)).result, /a worker failed/);
  assertAlone((await under(`${strict}; require-trusted-types-for 'script'`)).result, /a worker failed/);
  const { kind, message } = (await under("default-src 'self'")).result;
  assert.equal(kind, "environment");
  assert.match(message, /wasm-unsafe-eval/);
});

const VITE = { root: folder, configFile: false, logLevel: "warn" };

test("Vite's dev server, and its server-side rendering", async () => {
  writeFiles(folder, {
    "index.html": pageOf("/main.js"),
    "main.js": app(BARE),
    "ssr.js": app(BARE, "export { use };"),
  });
  const options = { host: "127.0.0.1", port: 0, headers: ISOLATED, watch: null };
  const server = await (await vite.createServer({ ...VITE, server: options })).listen();
  try {
    assert.deepEqual((await visit(server.resolvedUrls.local[0])).result, THREADED);
    assert.deepEqual(await (await server.ssrLoadModule("/ssr.js")).use(), THREADED);
  } finally {
    await server.close();
  }
});

test("Vite's build, under a sub-path", async () => {
  writeFiles(folder, { "index.html": pageOf("/main.js"), "main.js": app(BARE) });
  await vite.build({ ...VITE, base: "/shop/", build: { outDir: "vite", chunkSizeWarningLimit: Infinity } });
  const { url, close } = await serve(join(folder, "vite"), { headers: ISOLATED, base: "/shop/" });
  assertWorkerFromFile(await visit(url).finally(close));
});

test("webpack, minified", async () => {
  writeFiles(folder, { "main.js": app(BARE) });
  const output = { path: join(folder, "webpack"), publicPath: "/webpack/" };
  const config = { mode: "production", context: folder, entry: "./main.js", output, performance: false };
  const stats = await new Promise((done, fail) =>
    webpack(config, (error, stats) => (error ? fail(error) : done(stats))),
  );
  assert.deepEqual([...stats.compilation.errors, ...stats.compilation.warnings], []);
  assertWorkerFromFile(await open("webpack/main.js", {}));
});

test("esbuild, minified, for a page and for Node", async () => {
  const bundle = async (contents, options) => {
    const stdin = { contents, resolveDir: folder };
    const { outputFiles, warnings } = await esbuild.build({
      stdin,
      bundle: true,
      minify: true,
      write: false,
      ...options,
    });
    assert.deepEqual(warnings, []);
    return outputFiles[0].text;
  };
  const files = { "esbuild/main.js": await bundle(app(BARE), { format: "esm" }) };
  assert.deepEqual((await open("esbuild/main.js", files)).result, THREADED);
  writeFiles(folder, { "esbuild/server.mjs": await bundle(app(BARE, PRINT), { format: "esm", platform: "node" }) });
  assert.deepEqual(JSON.parse(await inNode('import "./esbuild/server.mjs"', { cwd: folder })), THREADED);
});
