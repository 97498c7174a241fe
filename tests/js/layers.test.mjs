// Which folder of js/ may import which, and how the playground reaches js/.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { test } from "node:test";
import { at, filesUnder } from "../../scripts/lib/system.mjs";

/** The folders, lowest first. Each may import only from itself and from those before it. */
const LAYERS = [
  "base",
  "tensor",
  "io",
  "builder",
  "generated",
  "compiler",
  "runtime",
  "program",
  "standalone",
  "tools",
  "command",
  "plugin",
];
/** The only files outside the folders, each with the highest layer that it may import. */
const ENTRY_POINTS = {
  "io.ts": "io",
  "builder.ts": "builder",
  "index.ts": "tools",
  "loader.ts": "standalone",
  "slim.ts": "tools",
  "playground.ts": "tools",
  "cli.ts": "command",
  "vite.ts": "plugin",
  "webpack.ts": "plugin",
  "esbuild.ts": "plugin",
  "rollup.ts": "plugin",
};
/** Users of these must not download the compiler, nor the other of the two. */
const WITHOUT_COMPILER = ["io", "builder"];

/** The first part of a path within js/: a folder, an entry point, or ".." for a file elsewhere. */
const placeOf = (file) => relative(at("js"), file).split(sep)[0];

/** The files that a file names by a relative path: in a static or dynamic import, or as the URL of a worker. */
function importsOf(file) {
  const paths = readFileSync(file, "utf8").matchAll(/(?:\bfrom |\bimport |\bimport\(|\bnew URL\()\s*"(\.[^"]+)"/g);
  return [...paths].map(([, path]) => join(dirname(file), path));
}

function layersOpenTo(layer) {
  return WITHOUT_COMPILER.includes(layer) ? ["base", "tensor", layer] : LAYERS.slice(0, LAYERS.indexOf(layer) + 1);
}

const sources = filesUnder("js").filter((file) => placeOf(file) !== "generated");

test("every file of js/ is in a layer or is an entry point", () => {
  const expected = [...LAYERS.filter((layer) => layer !== "generated"), ...Object.keys(ENTRY_POINTS)];
  assert.deepEqual(new Set(sources.map(placeOf)), new Set(expected));
});

test("imports run one way, and never lead to an entry point", () => {
  for (const file of sources) {
    const allowed = layersOpenTo(ENTRY_POINTS[placeOf(file)] ?? placeOf(file));
    for (const imported of importsOf(file).filter((path) => /\.ts$|generated/.test(path))) {
      assert.ok(allowed.includes(placeOf(imported)), `${relative(at(), file)} may not use ${relative(at(), imported)}`);
    }
  }
});

test("the playground imports code only from js/playground.ts", () => {
  const imported = filesUnder("www")
    .filter((file) => /\.tsx?$/.test(file))
    .flatMap(importsOf)
    // The address of a built module is an asset for the bundler to copy, and not code.
    .filter((file) => placeOf(file) !== ".." && !file.endsWith("?url"));
  assert.deepEqual(new Set(imported), new Set([at("js/playground.ts")]));
});
