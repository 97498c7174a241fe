// `import { load } from "./blur.nest"` under each bundler, and exported kernels in an AudioWorklet.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import * as vite from "vite";
import { ISOLATED } from "../../scripts/lib/serve.mjs";
import { runTool } from "../../scripts/lib/system.mjs";
import { failure, writeFiles } from "../js/helpers.mjs";
import { codeBlocks, readPage } from "../js/manual.mjs";
import { BUNDLER_NAMES, bundle, pluginFor } from "./bundlers.mjs";
import { exec, folder, inEachBrowser, installed, pageOf } from "./support.mjs";

const PAGE = readPage("shipping.md");
const [BLUR, SMOOTH] = codeBlocks(PAGE, "nest");
/** The script of the manual that starts with this comment. */
const scriptNamed = (name) => codeBlocks(PAGE, "js").find((code) => code.startsWith(`// ${name}\n`));
const asOnWindows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;

/** A folder inside the one that has the package installed. */
function project(name, files) {
  const root = join(folder, name);
  writeFiles(root, files);
  return root;
}

/** Declares `use`, which blurs one bright pixel on two threads. */
const blurring = (specifier) => `import { load } from ${JSON.stringify(specifier)};
  async function use() {
    const { inputs, outputs, run, threads, warnings } = await load({ threads: 2 });
    inputs.image.data[4] = 180;
    run();
    return { reds: [0, 4, 8, 12].map((at) => outputs.blurred.data[at]), threads, why: warnings.map((w) => w.reason).join() };
  }`;
const REPORT = "use().then((result) => { globalThis.result = result; });";
const THREADED = { reds: [40, 40, 40, 0], threads: 2, why: "" };

for (const name of BUNDLER_NAMES) {
  test(`${name} ships only the kernel, which has threads where the page allows them`, async (context) => {
    const file = "my kernels/it's ü (1).v2.nest";
    const root = project(name, { [file]: asOnWindows(BLUR), "main.js": blurring(`./${file}`) + REPORT });
    const { warnings, files } = await bundle(name, root);
    assert.deepEqual([warnings, files.length], [[], 1]);
    const bytes = gzipSync(files[0]).length;
    context.diagnostic(`${bytes} bytes gzipped`);
    assert.ok(bytes < 10_000);
    assert.ok(existsSync(join(root, `${file}.d.ts`)));
    await inEachBrowser(context, async ({ open }) => {
      assert.deepEqual(await open(`${name}/out/main.js`), THREADED);
      if (name !== BUNDLER_NAMES[0]) return;
      const why = "the kernel runs on one thread, not 2: the page is not cross-origin isolated";
      assert.deepEqual(await open(`${name}/out/main.js`, {}), { ...THREADED, threads: 1, why });
    });
  });

  test(`${name} reports a fault in the source at its line`, async () => {
    const source = asOnWindows("input x: f32[4]\n\noutput y = sqr(x)\n");
    const root = project(`${name}-fault`, { "bad.nest": source, "main.js": blurring("./bad.nest") + REPORT });
    await assert.rejects(bundle(name, root), ({ message, line, count }) => {
      assert.match(message, /bad\.nest:3:12: name error: .*\n3 \| output y = sqr\(x\)\n +\| +\^+\nhint: .*sqrt/);
      // webpack has no field for the line, and must not go on to parse the file as JavaScript.
      assert.deepEqual([line, count], name === "webpack" ? [undefined, 1] : [3, undefined]);
      return true;
    });
  });
}

const importing = (file) => `import { load } from "./${file}"; globalThis.load = load;`;

test("a size without a value, a file that is not UTF-8, a warning and a mistaken option", async () => {
  const attempt = (source) => bundle("rollup", project("slips", { "k.nest": source, "main.js": importing("k.nest") }));
  await assert.rejects(attempt("\ninput x: f32[N]\noutput y = x"), {
    line: 2,
    message: /hint: give it a default: `size N/,
  });
  await assert.rejects(attempt(Buffer.from("\ufeffoutput y = 1", "utf16le")), { message: /k\.nest is not UTF-8/ });
  const { warnings } = await attempt("size N = 4\noutput y = 1");
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /k\.nest:1:6: warning: /);
  await assert.rejects(
    pluginFor("vite", { thread: 2 }),
    failure("input", /the options are threads, strict, freeze, types/),
  );
});

test("the options leave out the workers, the fused module and the types", async () => {
  const source = "input x: f32[64]\noutput y[i] = x[i] * x[i] + 1\nschedule y { parallel(i) }";
  async function contents(name, options) {
    const root = project(name, { "k.nest": source, "main.js": importing("k.nest") });
    const text = String((await bundle("rollup", root, options)).files[0]);
    const modules = text.match(/"0061736d[\da-f]{100,}"/g).length;
    return { modules, workers: text.includes("postMessage"), types: existsSync(join(root, "k.nest.d.ts")) };
  }
  assert.deepEqual(await contents("all"), { modules: 2, workers: true, types: true });
  const least = { threads: 1, strict: true, types: false };
  assert.deepEqual(await contents("least", least), { modules: 1, workers: false, types: false });
});

const TYPED = `import { type Kernel, load } from "./blur.nest";
  const kernel: Kernel = await load({ threads: "auto", sizes: { H: 1080 } });
  export const exact: [Uint8Array, "u8", 1920, 1920, number] =
    [kernel.outputs.blurred.data, kernel.inputs.image.dtype, kernel.inputs.image.shape[1], kernel.sizes.W, kernel.threads];
  await Promise.all([load(), load("a.wasm"), load(new WebAssembly.Module(new Uint8Array())), load({ wasm: new Uint8Array() })]);
  // @ts-expect-error
  kernel.inputs.blurred;
  // @ts-expect-error
  load({ thread: 2 });
  // @ts-expect-error
  load({ threads: "all" });
  // @ts-expect-error
  load({ sizes: { H: 7 } });`;

test("the types are exact under each of TypeScript's resolutions, and replace no file of the user's", async () => {
  const root = project("typed", { "blur.nest": BLUR, "main.js": importing("blur.nest"), "use.ts": TYPED });
  const declarations = () => readdirSync(root).filter((name) => /^blur.*ts$/.test(name));
  async function check(compilerOptions) {
    const base = { compilerOptions: { strict: true, noEmit: true, target: "es2022", types: [], ...compilerOptions } };
    const tsconfig = '{ "extends": "./base.json", /* as editors allow */ "include": ["*.ts"], }';
    writeFiles(root, { "base.json": JSON.stringify(base), "tsconfig.json": tsconfig });
    assert.deepEqual((await bundle("esbuild", root)).warnings, []);
    await runTool("typescript", "tsc", [], { cwd: root });
    return declarations();
  }
  assert.deepEqual(await check({ module: "nodenext", allowArbitraryExtensions: true }), ["blur.d.nest.ts"]);
  assert.deepEqual(await check({ module: "esnext", moduleResolution: "bundler" }), ["blur.nest.d.ts"]);

  const path = join(root, "blur.nest.d.ts");
  const written = statSync(path).mtimeMs;
  await bundle("esbuild", root);
  assert.equal(statSync(path).mtimeMs, written);

  const mine = "export function load(): Promise<unknown>;\n";
  writeFiles(root, { "blur.nest.d.ts": mine });
  assert.match((await bundle("esbuild", root)).warnings.join(), /blur\.nest\.d\.ts, which Nestling did not write/);
  assert.equal(readFileSync(path, "utf8"), mine);
});

test("Vite builds a kernel into a worker, and leaves an import with a query alone", async (context) => {
  const root = project("worker", {
    "k.nest": "output y = i32(42)",
    "main.js": `import text from "./k.nest?raw";
      new Worker(new URL("./worker.js", import.meta.url), { type: "module" }).onmessage = ({ data }) => { globalThis.result = [text, data]; };`,
    "worker.js": `import { load } from "./k.nest";
      load().then(({ run, outputs }) => { run(); postMessage(outputs.y.data[0]); });`,
  });
  await bundle("vite", root);
  await inEachBrowser(context, async ({ open }) =>
    assert.deepEqual(await open("worker/out/main.js"), ["output y = i32(42)", 42]),
  );
});

test("Vite's dev server reloads on an edit, also after a fault, and renders on the server", async (context) => {
  const root = project("dev", {
    "index.html": pageOf("/main.js"),
    "main.js": `import { load } from "./k.nest";
      const { run, outputs } = await load();
      run();
      // An edit is announced only to pages that have connected.
      import.meta.hot.on("welcome", () => { globalThis.result = outputs.y.data[0]; });
      import.meta.hot.send("hello");`,
    "k.nest": "output y = i32(1)",
    "blur.nest": BLUR,
    "ssr.js": `${blurring("./blur.nest")} export { use };`,
  });
  const options = { host: "127.0.0.1", port: 0, headers: ISOLATED };
  const config = { root, configFile: false, logLevel: "silent", plugins: [await pluginFor("vite")], server: options };
  const server = await (await vite.createServer(config)).listen();
  context.after(() => server.close());
  server.ws.on("hello", (_, client) => client.send("welcome"));
  assert.deepEqual(await (await server.ssrLoadModule("/ssr.js")).use(), THREADED);

  async function edit(source) {
    // The watcher drops a change that closely follows another.
    await setTimeout(100);
    writeFiles(root, { "k.nest": source });
  }
  await inEachBrowser(context, async ({ visit, until }) => {
    await edit("output y = i32(1)");
    await visit(server.resolvedUrls.local[0]);
    await until(() => globalThis.result === 1);
    await edit("\noutput y = z");
    await until(() => /k\.nest:2:12/.test(document.querySelector("vite-error-overlay").shadowRoot.textContent));
    await edit("output y = i64(2)");
    await until(() => globalThis.result === 2n);
    assert.match(readFileSync(join(root, "k.nest.d.ts"), "utf8"), /"y": Tensor<"i64"/);
    // Vite keeps an error for a page that is still loading only if no other page is connected.
    await visit("data:text/html,<script>result = 0</script>");
  });
});

/** Plays a constant 1 through the processor `smooth` of a script. */
const playing = (script, options = "{}") => `const context = new OfflineAudioContext(1, 512, 48000);
  await context.audioWorklet.addModule("${script}");
  const node = new AudioWorkletNode(context, "smooth", ${options});
  const { data } = await new Promise((ready) => { node.port.onmessage = ready; });
  const source = new ConstantSourceNode(context);
  source.connect(node).connect(context.destination);
  source.start();
  const samples = (await context.startRendering()).getChannelData(0);
  globalThis.result = { data, samples: [0, 1, 2, 3, 128, 511].map((at) => samples[at]) };`;
const SMOOTHED = [0.25, 0.5, 0.75, 1, 1, 1];

test("the manual's processor runs in an AudioWorklet, from each bundler", async (context) => {
  for (const name of BUNDLER_NAMES) {
    const files = { "smooth.nest": SMOOTH, "main.js": scriptNamed("processor.js") };
    await bundle(name, project(`${name}-audio`, { ...files, "page.js": playing(`${name}-audio/out/main.js`) }));
  }
  await inEachBrowser(context, async ({ open }) => {
    for (const name of BUNDLER_NAMES) {
      assert.deepEqual(await open(`${name}-audio/page.js`, {}), { data: "ready", samples: SMOOTHED }, name);
    }
  });
});

test("a built kernel takes bytes or a Module in an AudioWorklet, and says what it lacks there", async (context) => {
  const processor = scriptNamed("processor.js")
    .replace("./smooth.nest", "./smooth.js")
    .replace("constructor()", "constructor({ processorOptions: { bytes } })")
    .replace("load()", "loadEveryWay(bytes)")
    .replace('"ready"', "notes");
  const root = project("built-audio", {
    "smooth.nest": `${SMOOTH}schedule y { parallel(n) }`,
    "processor.js": `${processor}
      const notes = [];
      async function loadEveryWay(bytes) {
        await load().catch((error) => notes.push(error.hint));
        notes.push((await load({ wasm: bytes, threads: 2 })).warnings[0].reason);
        return load(new WebAssembly.Module(bytes));
      }`,
    "page.js": `const bytes = await (await fetch("built-audio/smooth.wasm")).arrayBuffer();
      ${playing("built-audio/processor.js", "{ processorOptions: { bytes } }")}`,
  });
  await exec(process.execPath, [join(installed, "dist/cli.js"), "build", "smooth.nest", "--out", "."], { cwd: root });
  await inEachBrowser(context, async ({ open }) => {
    const { data, samples } = await open("built-audio/page.js");
    assert.deepEqual(samples, SMOOTHED);
    assert.match(data.join("\n"), /^nothing can be fetched here.*\nthe kernel runs on one thread, not 2: /);
  });
});
