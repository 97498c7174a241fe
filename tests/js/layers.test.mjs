// Which file of js/ may use which.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { test } from "node:test";
import { at, filesUnder } from "../../scripts/lib/system.mjs";

/** Each may use only those before it. A name stands for a file, a folder, or both. */
const BASICS = "types error show expect dtype argument".split(" ");
const LAYERS = [
  ...BASICS,
  ..."io builder values generated platform environment report options unpack printer compiler shapes runtime".split(
    " ",
  ),
  ..."kernel program sample timing tune standalone api index full command cli".split(" "),
];
/** Their users must not download the compiler. */
const WITHOUT_COMPILER = ["io", "builder"];

const layerOf = (file) => relative(at("js"), file).match(/^\w*/)[0];

test("imports run one way", () => {
  for (const file of filesUnder("js").filter((path) => layerOf(path) !== "generated")) {
    const own = layerOf(file);
    assert.ok(LAYERS.includes(own), `${own} needs a place in the list`);
    const allowed = WITHOUT_COMPILER.includes(own) ? BASICS : LAYERS.slice(0, LAYERS.indexOf(own));
    for (const [, path] of readFileSync(file, "utf8").matchAll(/ from "(\..+\.[jt]s)";$/gm)) {
      const other = layerOf(join(dirname(file), path));
      assert.ok(other === own || allowed.includes(other), `${relative(at("js"), file)} may not use ${path}`);
    }
  }
});
