// The nest's edits to schedule blocks, however those are spelled, without a browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { importPageCode as load } from "../../scripts/lib/page-code.mjs";

const { applied, withFirstDirectives } = await load("source/edits.ts");
const { Draft } = await load("nest/actions/draft.ts");

/** The text after some steps, which must also be what their one edit makes of the source. */
function edited(source, steps) {
  const draft = steps(new Draft(source));
  assert.equal(applied(source, draft.changes), draft.text);
  return draft.text;
}

test("a directive is added in the style of its block", () => {
  for (const [source, wanted] of [
    ["schedule Y {}", "schedule Y {\n  unroll(i)\n}"],
    ["schedule Y { a(); b() }", "schedule Y { a(); b(); unroll(i) }"],
    ["schedule Y {\n\ta() # }\n}", "schedule Y {\n\ta() # }\n\tunroll(i)\n}"],
    ["schedule Y { # none yet\n}", "schedule Y { # none yet\n  unroll(i)\n}"],
    [
      "schedule Y.1 {}\nschedule Y {\n  split(j, a, b, (N + 1) // 2)\n}",
      "schedule Y.1 {}\nschedule Y {\n  split(j, a, b, (N + 1) // 2)\n  unroll(i)\n}",
    ],
    ["output Y = T # schedule Y {}\n", "output Y = T # schedule Y {}\n\nschedule Y {\n  unroll(i)\n}\n"],
  ]) {
    assert.equal(
      edited(source, (draft) => draft.append("Y", "unroll(i)")),
      wanted,
    );
  }
});

test("a removed directive takes its line or its semicolon along, but no comment", () => {
  const unrolls = (draft) => draft.remove(draft.directivesOf("Y").filter(({ name }) => name === "unroll"));
  for (const [source, wanted] of [
    ["schedule Y {\n  unroll(i, 2)\n  a()\n}", "schedule Y {\n  a()\n}"],
    ["schedule Y { unroll(i); a(); unroll(j) }", "schedule Y { a() }"],
    ["schedule Y {\n  unroll(i); unroll(j)\n}", "schedule Y {\n}"],
    ["schedule Y {\n  unroll(i)# why\n}", "schedule Y {\n  # why\n}"],
  ]) {
    assert.equal(edited(source, unrolls), wanted);
  }
});

test("changes to several blocks make one edit", () => {
  const steps = (draft) => draft.removeBlocks(["L"]).append("Y", "b()").append("T", "inline()");
  assert.equal(
    edited("schedule L { a() }\nschedule Y { a() }\n", steps),
    "schedule Y { a(); b() }\n\nschedule T {\n  inline()\n}\n",
  );
});

test("a stage that a directive makes has no block in the steps before that directive", () => {
  const block = (stage, text) => ({ stage, isAutomatic: true, isView: false, directives: [{ text }] });
  const blocks = [block("Y", "precompute(Y_pre)"), block("Y_pre", "unroll(i)")];
  const stepped = (count) => withFirstDirectives("", blocks, ["Y_pre", "Y"], count).replace(/\s+/g, " ");
  assert.equal(stepped(0), " schedule Y {} ");
  assert.equal(stepped(1), " schedule Y { precompute(Y_pre) } schedule Y_pre {} ");
});
