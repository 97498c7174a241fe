// All that users may rely on. A program written against a release has to work in every later one, so surface.txt may
// gain lines, and never lose one. UPDATE_EXPECT=1 writes it anew.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { compile } from "nestling";
import { placeholder } from "nestling/builder";
import { readCsv } from "nestling/io";
import plugin from "nestling/rollup";
import { filesUnder, root } from "../../../scripts/lib/system.mjs";
import { MATMUL, temporaryFolder, writeFiles } from "../helpers.mjs";
import { surfaceOf } from "./declarations.mjs";

const read = (path) => readFileSync(join(root, path), "utf8");
const manifest = JSON.parse(read("package.json"));
const cwd = temporaryFolder();
const nestling = async (...args) =>
  (await promisify(execFile)(process.execPath, [join(root, manifest.bin.nestling), ...args], { cwd })).stdout;

async function entries() {
  const typed = Object.entries(manifest.exports).filter(([, { types }]) => types);
  const sections = typed.map(async ([path, { types }]) => {
    const name = manifest.name + path.slice(1);
    const { names, declarations } = surfaceOf(join(root, types));
    const values = Object.keys(await import(name));
    const onlyTypes = names.filter((exported) => !values.includes(exported));
    return { name, lists: [`values: ${values.join(" ")}`, `types: ${onlyTypes.join(" ")}`, ""], declarations };
  });
  // What several entries share is listed under the first.
  const listed = new Set();
  const isNew = (declaration) => !listed.has(declaration) && listed.add(declaration);
  return Object.fromEntries(
    (await Promise.all(sections)).map(({ name, lists, declarations }) => [
      name,
      [...lists, ...declarations.filter(isNew)],
    ]),
  );
}

/** What plain JavaScript can reach, whatever the types say. */
async function members() {
  const program = await compile(MATMUL);
  const kernel = await program.kernel({ threads: 2 });
  const error = await compile("").catch((thrown) => thrown);
  const objects = { program, kernel, tensor: kernel.inputs.A, error, warning: kernel.warnings[0], table: readCsv("1") };
  return Object.entries(objects).map(([name, object]) => {
    const inherited = Object.getPrototypeOf(object) === Object.prototype ? {} : Object.getPrototypeOf(object);
    const keys = [...Object.keys(object), ...Object.getOwnPropertyNames(inherited)];
    return `${name}: ${keys
      .filter((key) => key !== "constructor")
      .sort()
      .join(" ")}`;
  });
}

/** Each function lists its options when it is given one that it lacks. */
async function options() {
  const program = await compile(MATMUL);
  const calls = {
    compile: (given) => compile(MATMUL, given),
    "program.describe": program.describe,
    "program.run": (given) => program.run({}, given),
    "program.kernel": program.kernel,
    "program.tune": program.tune,
    placeholder: (given) => placeholder("X", "f32", [], given),
    "a plugin": plugin,
    readCsv: (given) => readCsv("1", given),
  };
  const lines = Object.entries(calls).map(async ([name, call]) => {
    const { hint } = await (async () => call({ none: 1 }))().catch((error) => error);
    return `${name}: ${hint.replace("the options are ", "")}`;
  });
  return Promise.all(lines);
}

async function commands() {
  const names = (await nestling("--help")).match(/(?<=^ {2})\w+/gm);
  const helps = await Promise.all(names.map((name) => nestling(name, "--help")));
  assert.equal(await nestling("--version"), `${manifest.version}\n`);
  return helps.flatMap((help) => help.match(/(?<=^usage: ).*|^ {2}--\S+( \S+)?/gm));
}

async function builtKernel() {
  writeFiles(cwd, { "matmul.nest": MATMUL });
  const files = (await nestling("build", "matmul.nest", "--out", ".")).trim().split("\n");
  return [`files: ${files.sort().join(" ")}`, ...surfaceOf(join(cwd, "matmul.d.ts")).declarations];
}

/** An item is public only through a `pub` at the top level of lib.rs, or as an exported macro. */
function crate() {
  const items = read("src/lib.rs").match(/^(#\[.*\n)*pub .*/gm) ?? [];
  const macros = filesUnder("src").flatMap((file) => readFileSync(file, "utf8").match(/#\[macro_export\]\n.*/g) ?? []);
  return [...items, ...macros];
}

test("the public surface is the one in surface.txt", async () => {
  const sections = {
    "package.json": [
      `exports: ${Object.keys(manifest.exports).join(" ")}`,
      `bin: ${Object.keys(manifest.bin).join(" ")}`,
      `node: ${manifest.engines.node}`,
    ],
    ...(await entries()),
    members: await members(),
    options: await options(),
    "the command": await commands(),
    "a built kernel": await builtKernel(),
    "the crate": crate(),
  };
  const text = Object.entries(sections)
    .map(([title, lines]) => `== ${title}\n\n${lines.join("\n")}\n`)
    .join("\n");
  const snapshot = new URL("surface.txt", import.meta.url);
  if (process.env.UPDATE_EXPECT) writeFileSync(snapshot, text);
  assert.deepEqual(text.split("\n"), readFileSync(snapshot, "utf8").split("\n"));
});
