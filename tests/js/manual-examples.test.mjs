// Runs the examples of the manual's pages on the package, the command, files and links. The package's recipes need
// inputs and a browser, so tests/package runs those.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { root } from "../../scripts/lib/system.mjs";
import { commandIn, inNode, temporaryFolder, writeFiles } from "./helpers.mjs";
import { codeBlocks, readPage } from "./manual.mjs";

const IMPORTS = /^import .*\n/gm;
/** A call of `console.log`, with what it prints in the comment after it or on the lines below it. */
const PRINTED = /console\.log\(.*?\);((?:\n? +\/\/ .*)+)/g;

const oneLine = (text) => text.replace(/\s+/g, " ").trim();

/** A folder that can import the package. */
function project(files) {
  const folder = temporaryFolder();
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(root, join(folder, "node_modules", "nestling"), "junction");
  writeFiles(folder, files);
  return folder;
}

/** Each block runs in a scope inside that of the block before, so it can use that block's names or declare them anew. */
async function assertPrintsItsComments(page, cwd) {
  const blocks = codeBlocks(page, "js");
  const imports = blocks.flatMap((code) => code.match(IMPORTS) ?? []);
  const scopes = blocks.reduceRight((inner, code) => `{\n${code.replace(IMPORTS, "")}${inner}}`, "");
  const expected = [...scopes.matchAll(PRINTED)].map(([, comments]) => comments.replaceAll("// ", ""));
  assert.ok(expected.length > 0);
  assert.equal(oneLine(await inNode(imports.join("") + scopes, { cwd })), oneLine(expected.join("\n")));
}

test("the examples of the package's page print what they say", async () => {
  const [reference] = readPage("package.md").split("\n## Recipes\n");
  await assertPrintsItsComments(reference, project({}));
});

test("the examples of the page on files print what they say", async () => {
  const archive = readFileSync(new URL("numpy/dtypes.npz", import.meta.url));
  const folder = project({ "weather.csv": "city,temp\nOslo,1.5\n", "model.npz": archive });
  await assertPrintsItsComments(readPage("files.md"), folder);
});

test("the examples of the command's page print what they say", async () => {
  const page = readPage("command.md");
  const folder = project({ "package.json": '{ "type": "module" }', "matmul.nest": codeBlocks(page, "nest")[0] });
  for (const session of codeBlocks(page, "console")) {
    const [, line, expected] = session.match(/^\$ nestling (.*?)\n(.*)$/s);
    const { status, stdout, stderr } = await commandIn(folder)(line.replaceAll('"', ""));
    assert.equal(status, 0, stderr);
    assert.equal(stdout.replaceAll("\\", "/"), expected);
  }
  await assertPrintsItsComments(page, folder);
});

test("the playground reads the links that the page on formats makes", async () => {
  const { readLink } = await importPageCode("share/view-link.ts");
  const [code] = codeBlocks(readPage("formats.md"), "js");
  const { source, links } = JSON.parse(
    await inNode(`${code}console.log(JSON.stringify({ source, links: [plain, traced] }));`),
  );
  const [plain, traced] = await Promise.all(links.map((link) => readLink(new URL(link).hash)));
  assert.deepEqual([plain.source, plain.view], [source, {}]);
  assert.deepEqual([traced.source, traced.view], [source, { tab: "Trace" }]);
});

test("the guide to porting a model loads a checkpoint with PyTorch's names", async () => {
  const page = readPage("models.md");
  const shapes = { "norm.weight": [8], "norm.bias": [8], "up.weight": [32, 8], "up.bias": [32] };
  const [header, parameters] = [{}, Object.entries({ ...shapes, "down.weight": [8, 32], "down.bias": [8] })];
  let end = 0;
  for (const layer of [0, 1]) {
    for (const [name, shape] of parameters) {
      const start = end;
      end += shape.reduce((bytes, extent) => bytes * extent, 4);
      header[`${layer}.${name}`] = { dtype: "F32", shape, data_offsets: [start, end] };
    }
  }
  const json = Buffer.from(JSON.stringify(header));
  const length = Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer);
  const folder = project({
    "model.nest": codeBlocks(page, "nest")[0],
    "model.safetensors": Buffer.concat([length, json, Buffer.alloc(end)]),
    "weights.mjs": readFileSync(join(root, "examples/models/weights.mjs")),
  });
  await assertPrintsItsComments(page, folder);
});
