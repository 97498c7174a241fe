// The package as it is installed: its types, its size, its command and the recipes of its manual.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { compile } from "nestling";
import { serve } from "../../scripts/lib/serve.mjs";
import { runTool } from "../../scripts/lib/system.mjs";
import { inNode, MATMUL, temporaryFolder, writeFiles } from "../js/helpers.mjs";
import { codeBlocks, readPage } from "../js/manual.mjs";
import { exec, folder, inEachBrowser, installed, pageOf, tarball } from "./support.mjs";

const MAX_DOWNLOAD_BYTES = 520_000;
const command = join(folder, "node_modules", ".bin", "nestling");
const gzipped = (paths) => paths.reduce((sum, path) => sum + gzipSync(readFileSync(path)).length, 0);
const typeCheck = (cwd, file) =>
  runTool("typescript", "tsc", ["--noEmit", "--strict", "--module", "nodenext", "--types", "", file], { cwd });

test("publint and attw find nothing", async () => {
  await runTool("publint", "publint", ["run", tarball, "--strict"]);
  // The package is ES modules only, and compiler.wasm is an asset with no types.
  const flags = ["--profile", "esm-only", "--exclude-entrypoints", "compiler.wasm", "--no-definitely-typed"];
  await runTool("@arethetypeswrong/cli", "attw", [tarball, ...flags, "--format", "ascii", "--no-summary"], {
    capture: true,
  });
});

test("the types take what works, and refuse what does not", async () => {
  writeFiles(folder, { "usage.ts": readFileSync(new URL("usage.ts", import.meta.url)) });
  await typeCheck(folder, "usage.ts");
});

test("the download to compile and run a kernel is one file, within its budget", () => {
  const file = join(installed, "dist/index.js");
  assert.doesNotMatch(readFileSync(file, "utf8"), /(from|import) ?"\.\//);
  const bytes = gzipped([file]);
  assert.ok(bytes < MAX_DOWNLOAD_BYTES, `${bytes} bytes`);
});

test("nestling play serves its own files and the one named, and no other", async (context) => {
  writeFiles(folder, { "mine.nest": MATMUL });
  const server = spawn(command, ["play", "mine.nest", "--port", "0"], { cwd: folder });
  context.after(() => server.kill());
  const [printed] = await Promise.race([server.stdout, server.stderr].map((stream) => once(stream, "data")));
  assert.match(String(printed), /^The playground is at /);
  const { port, hostname } = new URL(String(printed).match(/http:\S+/)[0]);
  assert.equal(hostname, "127.0.0.1");
  async function ask(path, headers) {
    const [response] = await once(get({ hostname, port, path, headers }), "response");
    return { status: response.statusCode, headers: response.headers, body: (await response.toArray()).join("") };
  }
  const page = await ask("/");
  assert.match(page.body, /<title>Nestling/);
  assert.equal(page.headers["cross-origin-embedder-policy"], "require-corp");
  assert.equal((await ask(page.body.match(/src="\.(\/\S+\.js)"/)[1])).headers["content-type"], "text/javascript");
  assert.equal((await ask("/opened.nest")).body, MATMUL);
  for (const path of ["/../cli.js", "/%2e%2e/cli.js", "/package.json", "/mine.nest", "/%"]) {
    assert.equal((await ask(path)).status, 404, path);
  }
  assert.equal((await ask("/opened.nest", { host: "elsewhere.test" })).status, 403);
});

test("nestling build gives a small, typed kernel that runs with no Nestling", async (context) => {
  const out = temporaryFolder();
  const pick = "fixed input T: f16[3]\ninput id: i32\noutput y = T[id]\noutput calls += i32(1)";
  writeFiles(folder, { "matmul.nest": MATMUL, "it's #1.nest": pick.replace("y = T[id]", "y[i < 1] = T[id]") });
  await exec(command, ["build", "matmul.nest", "--out", out, "--size", "M=512,K=512,N=512"], { cwd: folder });
  const files = readdirSync(out).sort();
  assert.deepEqual(files, ["matmul.d.ts", "matmul.fma.wasm", "matmul.js", "matmul.wasm"]);
  // A page fetches the script and one of the modules.
  for (const module of ["matmul.wasm", "matmul.fma.wasm"]) {
    assert.ok(gzipped([join(out, "matmul.js"), join(out, module)]) < 10_000);
  }
  // For one thread, it is the very module that the package would run, and so as fast.
  await exec(command, ["build", "matmul.nest", "--out", "alone", "--threads", "1", "--strict"], { cwd: folder });
  const { wasm } = await (await compile(MATMUL)).kernel({ strict: true });
  assert.ok(readFileSync(join(folder, "alone/matmul.wasm")).equals(wasm));
  await exec(command, ["build", "it's #1.nest", "--out", out], { cwd: folder });

  const main = `
    import { load } from "./matmul.js";
    import { load as loadPick } from "./it's %231.js";
    const [first, other, pick] = await Promise.all([load(), load(), loadPick()]);
    first.inputs.A.data.fill(1 + 2 ** -12, 1, 2).fill(-1, 0, 1);
    first.inputs.B.data.fill(1 + 2 ** -12).fill(1, 0, 512);
    first.run();
    pick.inputs.T.data.set([7, 8, 9]);
    pick.inputs.id.data[0] = 2;
    pick.run();
    pick.run();
    const picked = [pick.outputs.y.data[0], pick.outputs.calls.data[0]];
    pick.inputs.id.data[0] = 3;
    let fault;
    try { pick.run(); } catch (error) { fault = [error.kind, error.line, /subscript 3 /.test(error.message)]; }
    const missing = await load("absent.wasm").catch((error) => error.message.includes("absent.wasm"));
    globalThis.result = { c: first.outputs.C.data[511], separate: other.outputs.C.data[511], picked, fault, missing };
    console.log(JSON.stringify(result));`;
  const typed = `import { load } from "./matmul.js";
    const { inputs, outputs } = await load();
    export const exact: [Float32Array, 512] = [outputs.C.data, inputs.A.shape[1]];
    // @ts-expect-error
    inputs.C;`;
  writeFiles(out, {
    "package.json": '{ "type": "module" }',
    "main.js": main,
    "index.html": pageOf("main.js"),
    "t.ts": typed,
  });
  await typeCheck(out, "t.ts");

  // Only a fused multiply-add keeps the last term of (1 + 2^-12)² - 1.
  const expected = (fused) => ({
    c: 2 ** -11 + (fused ? 2 ** -24 : 0),
    separate: 0,
    picked: [9, 2],
    fault: ["runtime", 3, true],
    missing: true,
  });
  assert.deepEqual(
    JSON.parse(await inNode('import "./main.js"', { cwd: out })),
    expected(!process.version.startsWith("v20.")),
  );
  const { url, close } = await serve(out);
  context.after(close);
  await inEachBrowser(context, async ({ name, visit }) =>
    assert.deepEqual(await visit(url), expected(name !== "WebKit")),
  );
});

/** The code of the manual's recipe under a heading. */
function recipe(heading) {
  return codeBlocks(readPage("package.md").split(`\n### ${heading}\n`)[1], "js")[0];
}

test("the recipe for a canvas filter", async (context) => {
  const imports =
    '<script type="importmap">{ "imports": { "nestling": "/node_modules/nestling/dist/index.js" } }</script>';
  const main = `${recipe("A canvas filter")}
    const canvas = new OffscreenCanvas(3, 1);
    const context = canvas.getContext("2d");
    context.fillStyle = "rgb(90 180 0)";
    context.fillRect(0, 0, 1, 1);
    context.fillStyle = "black";
    context.fillRect(1, 0, 2, 1);
    await blurCanvas(canvas);
    globalThis.result = [...context.getImageData(0, 0, 3, 1).data];`;
  writeFiles(folder, { "index.html": pageOf("main.js").replace("<script", `${imports}<script`), "main.js": main });
  const { url, close } = await serve(folder);
  context.after(close);
  const blurred = [60, 120, 0, 255, 30, 60, 0, 255, 0, 0, 0, 255];
  await inEachBrowser(context, async ({ visit }) => assert.deepEqual(await visit(url), blurred));
});

test("the recipe for the nearest embeddings", async () => {
  const script = `${recipe("The ten nearest embeddings in a table that grows")}
    const index = await embeddingIndex(2);
    const atAngle = (degrees) => [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)];
    for (let row = 0; row < 30; row++) {
      index.add(atAngle(row * 6));
      if (row === 2 || row === 29) console.log(index.nearest(atAngle(61)).map(({ row }) => row).join());
    }`;
  assert.equal(await inNode(script, { cwd: folder }), "2,1,0\n10,11,9,12,8,13,7,14,6,15");
});

test("the recipe for column statistics", async () => {
  const script = `${recipe("Column statistics and a group-by from a CSV file")}
    const csv = "Weather\\ncity;temp;rain\\nOslo;1,5;10\\nLima;20;\\nOslo;;30\\nLima;23,5;NA\\nOslo;3;20\\n";
    console.log(JSON.stringify(await statistics(csv, "city")));`;
  assert.deepEqual(JSON.parse(await inNode(script, { cwd: folder })), [
    { name: "temp", count: 4, mean: 12, max: 23.5, meanBy: { Oslo: 2.25, Lima: 21.75 } },
    { name: "rain", count: 3, mean: 20, max: 30, meanBy: { Oslo: 20, Lima: null } },
  ]);
});
