// The editor's colours, and the keys that it fetches after the first result.
import assert from "node:assert/strict";
import { test } from "node:test";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { usePlayground } from "./support.mjs";

const { encodeLink, scan } = await importPageCode("source/language.ts", "share/link.ts");
const open = usePlayground();

test("a word is coloured by where it stands", () => {
  const source = `input X: f32[4] ~ f(
  1) # "quoted
size = max
reducer fade(x) { init s = 0 }
output Y = fade[k](X[k]) if sum else "#"
schedule Y { unroll(k) }`;
  const coloured = scan(source).coloured.map(
    ({ from, to, className }) => `${className.slice(5)} ${source.slice(from, to)}`,
  );
  const expected = `keyword input, sample ~, sample f, sample (, sample 1, sample ), comment # "quoted, keyword reducer,
    reduction fade, keyword init, keyword output, reduction fade, keyword if, keyword else, string "#",
    keyword schedule, unrolled unroll`;
  assert.deepEqual(coloured, expected.split(/,\s+/));
});

test("the words of loops and state are keywords only where they open or join a statement", () => {
  const source = `state S = var(X)
for t < 2 while S > 0 { for u < 2 { var while = 1 }; state := 2; var[0] := 1 }
def f(x) { for t < 2 { var y = x }; result x }`;
  const { coloured, blocks } = scan(source);
  const keywords = coloured.filter(({ className }) => className === "code-keyword");
  assert.equal(
    keywords.map(({ from, to }) => source.slice(from, to)).join(" "),
    "state for while for var def for var result",
  );
  assert.deepEqual([blocks, scan("def f(x) {\nfor t < 2 {").blocks], [[], ["def", "for"]]);
});

test("the editor indents, comments and matches brackets, and colours the end of a long program", async () => {
  const it = await open({ fragment: "#new" });
  const { page } = it;
  await it.enter("output Y[i < 4] = (i)");
  await page.locator(".cm-matchingBracket").first().waitFor();
  await page.keyboard.type("\nschedule Y {\nunroll(i)");
  await page.keyboard.press("ControlOrMeta+/");
  await page.keyboard.type("\n}");
  await it.shows("output Y[i < 4] = (i)\nschedule Y {\n  # unroll(i)\n}");
  await page.goto(it.server.url + (await encodeLink(`# Long${"\n".repeat(5000)}output Y = 1`)));
  await it.sees(page.locator(".code-comment"), "Long");
  await page.getByRole("textbox", { name: "Program" }).press("ControlOrMeta+End");
  await it.sees(page.locator(".code-keyword"), "output");
  await page.close();
});
