// Every way of loading the package.
import assert from "node:assert/strict";
import { basename, join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import * as esbuild from "esbuild";
import * as vite from "vite";
import webpack from "webpack";
import { ISOLATED, serve } from "../../scripts/lib/serve.mjs";
import { inNode, writeFiles } from "../js/helpers.mjs";
import { folder, inEachBrowser, pageOf, testInBrowsers } from "./support.mjs";

const BARE = (entry) => (entry === "index" ? "nestling" : `nestling/${entry}`);
const byUrl = (origin) => (entry) => `${origin}node_modules/nestling/dist/${entry}.js`;

/** Also lists the workers that the package starts. */
const ON_PAGE = `const workers = [];
  globalThis.Worker = new Proxy(Worker, { construct: (Class, args) => (workers.push(String(args[0])), new Class(...args)) });
  use().then((result) => { globalThis.result = { result, workers }; });`;

/** A module that uses all three entries, and asks for two threads. `ending` gets its function `use`. */
const app = (specifier, ending = ON_PAGE) => `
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

function assertWorkerFromFile({ result, workers }) {
  assert.deepEqual(result, THREADED);
  assert.match(workers.join(" "), /^http:\S+$/);
}

test("Node", async () => {
  assert.deepEqual(JSON.parse(await inNode(app(BARE, PRINT), { cwd: folder })), THREADED);
});

testInBrowsers("a plain module script, isolated and not", { "main.js": app(byUrl("/")) }, async ({ open }) => {
  assertWorkerFromFile(await open("main.js"));
  assertAlone((await open("main.js", {})).result, /not cross-origin isolated/);
});

test("a second origin", async (context) => {
  const headers = { "Access-Control-Allow-Origin": "*", "Cross-Origin-Resource-Policy": "cross-origin" };
  const { url, close } = await serve(folder, { headers });
  context.after(close);
  writeFiles(folder, { "main.js": app(byUrl(url)) });
  await inEachBrowser(context, async ({ open }) => assert.deepEqual((await open("main.js")).result, THREADED));
});

const SERVED = {
  "main.js": `
    navigator.serviceWorker.onmessage = ({ data }) => { globalThis.result = data; };
    await navigator.serviceWorker.register("service.js", { type: "module" });
    (await navigator.serviceWorker.ready).active.postMessage(0);`,
  "service.js": app(
    byUrl("/"),
    "onmessage = (event) => event.waitUntil(use().then((result) => event.source.postMessage(result)));",
  ),
};
testInBrowsers("a service worker", SERVED, async ({ open }) => {
  assertAlone(await open("main.js"), /workers cannot be started here|not cross-origin isolated/);
});

testInBrowsers("a strict content security policy", { "main.js": app(byUrl("/")) }, async ({ open }) => {
  const under = (policy) => open("main.js", { ...ISOLATED, "Content-Security-Policy": policy });
  const strict = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'";
  assertWorkerFromFile(await under(strict));
  assertAlone((await under(`${strict}; worker-src 'none'`)).result, /a worker failed/);
  assertAlone((await under(`${strict}; require-trusted-types-for 'script'`)).result, /a worker failed/);
  const { kind, message } = (await under("default-src 'self'")).result;
  assert.equal(kind, "environment");
  assert.match(message, /wasm-unsafe-eval/);
});

const VITE = { root: folder, configFile: false, logLevel: "warn" };

test("Vite's dev server, and its server-side rendering", async (context) => {
  writeFiles(folder, {
    "index.html": pageOf("/main.js"),
    "main.js": app(BARE),
    "ssr.js": app(BARE, "export { use };"),
  });
  const options = { host: "127.0.0.1", port: 0, headers: ISOLATED, watch: null };
  const server = await (await vite.createServer({ ...VITE, server: options })).listen();
  context.after(() => server.close());
  const [url] = server.resolvedUrls.local;
  await inEachBrowser(context, async ({ visit }) => assert.deepEqual((await visit(url)).result, THREADED));
  assert.deepEqual(await (await server.ssrLoadModule("/ssr.js")).use(), THREADED);
});

test("Vite's build, under a sub-path", async (context) => {
  writeFiles(folder, { "index.html": pageOf("/main.js"), "main.js": app(BARE) });
  await vite.build({ ...VITE, base: "/shop/", build: { outDir: "vite", chunkSizeWarningLimit: Infinity } });
  const { url, close } = await serve(join(folder, "vite"), { headers: ISOLATED, base: "/shop/" });
  context.after(close);
  await inEachBrowser(context, async ({ visit }) => assertWorkerFromFile(await visit(url)));
});

test("webpack, minified", async (context) => {
  writeFiles(folder, { "main.js": app(BARE) });
  const output = { path: join(folder, "webpack"), publicPath: "/webpack/" };
  const config = { mode: "production", context: folder, entry: "./main.js", output, performance: false };
  const stats = await new Promise((done, fail) =>
    webpack(config, (error, stats) => (error ? fail(error) : done(stats))),
  );
  assert.deepEqual([...stats.compilation.errors, ...stats.compilation.warnings], []);
  await inEachBrowser(context, async ({ open }) => assertWorkerFromFile(await open("webpack/main.js")));
});

test("esbuild, minified, for a page and for Node", async (context) => {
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
  writeFiles(folder, {
    "esbuild/main.js": await bundle(app(BARE), { format: "esm" }),
    "esbuild/server.mjs": await bundle(app(BARE, PRINT), { format: "esm", platform: "node" }),
  });
  await inEachBrowser(context, async ({ open }) => assert.deepEqual((await open("esbuild/main.js")).result, THREADED));
  assert.deepEqual(JSON.parse(await inNode('import "./esbuild/server.mjs"', { cwd: folder })), THREADED);
});

test("a bundle of the libraries has nothing of the plugins, and one of nestling/slim has no compiler", async (context) => {
  async function bundle(contents) {
    const options = { stdin: { contents, resolveDir: folder }, absWorkingDir: folder, format: "esm", write: false };
    const { outputFiles, metafile } = await esbuild.build({ ...options, bundle: true, minify: true, metafile: true });
    return { text: outputFiles[0].text, inputs: Object.keys(metafile.inputs).map((path) => basename(path)) };
  }
  assert.deepEqual((await bundle(app(BARE))).inputs.sort(), ["<stdin>", "builder.js", "index.js", "io.js"]);

  const { text } = await bundle(`import { compile, NestlingError } from "nestling/slim";
    const refusal = await compile("output y = 1").catch((error) => error instanceof NestlingError && error.reason);
    const program = await compile("input x: f32\\noutput y = x * 2", { compiler: "node_modules/nestling/dist/compiler.wasm" });
    globalThis.result = [refusal, (await program.run({ x: 21 })).y.data[0]];`);
  context.diagnostic(`${gzipSync(text).length} bytes gzipped`);
  assert.ok(gzipSync(text).length < 30_000);
  writeFiles(folder, { "main.js": text });
  const expected = ["nestling/slim needs the option compiler", 42];
  await inEachBrowser(context, async ({ open }) => assert.deepEqual(await open("main.js"), expected));
});
