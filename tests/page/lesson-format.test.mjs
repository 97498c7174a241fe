// Lessons as teachers write and save them. Their pages are in teaching.test.mjs.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { at } from "../../scripts/lib/system.mjs";
import { readLesson } from "./lesson-files.mjs";

const { merged } = await importPageCode("lessons/merge.ts");
const STORED = readFileSync(at("tests/page/stored/0.2.1/totals.md"), "utf8");

const words = (tokens) => tokens.map(({ text }) => text.replace(/\s+/g, " ").trim()).join("|");

function digest(file) {
  const { title, steps } = readLesson(file);
  return [
    title,
    ...steps.map(({ title, text, tab, traced, before, quiz, change, challenge, after, explanation }) => ({
      about: [title, words(text), tab, traced, words(explanation)],
      programs: [before, after].map((source) => source.replace(/\s+/g, " ")),
      quiz: quiz && [words(quiz.question), quiz.choices, quiz.answer],
      adds: change?.adds,
      challenge: challenge && [challenge.budget, challenge.hints.map(words)],
    })),
  ];
}

test("a file of version 1 reads as it did, and so does the manual's", () => {
  const [title, first, second, third] = digest(STORED);
  assert.equal(title, "Totals");
  assert.deepEqual(first.about.slice(2, 4), ["Trace", { M: 32, N: 32 }]);
  assert.deepEqual(first.quiz.slice(1), [["They stay the same", "They fall to an eighth"], "They fall to an eighth"]);
  assert.deepEqual(first.adds, ["reorder(i, j)"]);
  assert.equal(second.programs[0], first.programs[1]);
  assert.deepEqual(second.challenge, [{ loads: 600, misses: 140 }, ["`j` is now the inner loop."]]);
  assert.equal(third.programs[1], "size M = 2, N = 3 input X: f32[M, N] output S[j] = mean[i](X[i, j])");
  const [, example] = /````markdown\n(.*?)````/s.exec(readFileSync(at("docs/lessons.md"), "utf8"));
  assert.deepEqual(digest(example), digest(STORED));
});

test("the ways in which people save and type a file make no difference", () => {
  const variants = [
    [/\n/g, "\r\n"],
    [/\n/g, "\r"],
    [/^/, "\ufeff\n\n"],
    [/\n/g, "  \n"],
    [/\n\n/g, "\n\n\t\n\n"],
    [/\n\n(?=#|```\w)/g, "\n"],
    [/ /g, "\u00a0"],
    [/```/g, "~~~"],
    [/```nest/g, "``` Nest"],
    [/^- /gm, "* "],
    [/^- (?=\[)/gm, "1. "],
    [/^- (?=\w+:)/gm, ""],
    ["[x]", "[X]"],
    ["- [ ] ", "- "],
    ["[ ]", "[]"],
    ["nestling: 1", 'title: Week 3\ntags:\n  - loops\nNestling: "1" # the format'],
    ["# Totals", "Totals\n======"],
    [/^### (.*)/gm, (_, name) => `### **${name.toUpperCase()}:**`],
    ["### Hint\n\n", "### Hints\n\n1. "],
    ["loads: 600", "**Loads:** at most 600"],
    [/^([-+])(?=\w)/gm, "$1 "],
    [/```diff\n/g, "$&--- a.nest\n+++ b.nest\n@@ -4 +4 @@\n"],
    ["### Predict", "<!-- ask the class -->\n### Predict"],
  ];
  for (const [from, to] of variants) assert.deepEqual(digest(STORED.replace(from, to)), digest(STORED), String(from));
});

test("a fault is named with its line", () => {
  // Each has the text that is replaced, what replaces it, the line that is blamed, and the message.
  const faults = [
    ["---\nnestling: 1\n---\n", "", "# Totals", /starts with the three lines/],
    ["nestling: 1", "summary: x", "---", /version is missing/],
    ["nestling: 1", "nestling: 2\nsteps: [", "nestling: 2", /newer Nestling: it has version 2/],
    ["nestling: 1", "nestling: one", "nestling: one", /no version/],
    ["# Totals", "Totals", "Totals", /title belongs here/],
    ["## Means", "# Means", "# Means", /only one title/],
    ["## Means", "##Means", "##Means", /needs a space/],
    ["### Explanation", "### Explaination", "### Explaination", /is no section/],
    ["### Explanation", "### predict", "### predict", /has the section Predict already/],
    ["```nest", "```", "## Down the columns", /needs a program/],
    ["schedule S {}\n```", "schedule S {}", "```nest", /never closed/],
    ["## Means", "<!-- later\n## Means", "<!-- later", /never closed/],
    ["### Settings", "```nestling\nx\n```\n### Settings", "```nestling", /has a program already/],
    ["tab: Trace", "tab: Loops", "- tab: Loops", /is no tab/],
    ["trace: M = 32", "trace: M = -1", "- trace: M = -1, N = 32", /is no size/],
    ["trace: M", "tarce: M", "- tarce: M = 32, N = 32", /is no setting/],
    ["[x]", "[ ]", "- [ ] They stay the same", /marks 0/],
    ["[ ]", "[x]", "- [x] They stay the same", /marks 2/],
    ["-schedule S {}", "-schedule T {}", "-schedule T {}", /has no line “schedule T \{\}”/],
    ["+schedule S { reorder(i, j) }", "+schedule S { }", "```diff", /leaves the step’s program as it is/],
    ["loads: 600", "loads: 1.200", "- loads: 1.200", /no whole number/],
    ["loads: 600", "time: 600", "- time: 600", /is not counted/],
    ["misses: 140", "loads: 140", "- loads: 140", /given twice/],
    ["### Solution", "### Try it", "### Budget", /needs a section Solution/],
    ["vectorize(j, 4) }", "vectorize(j, 4) }\n+output T = X", "### Solution", /only the program’s schedule/],
  ];
  for (const [from, to, blamed, message] of faults) {
    const file = STORED.replace(from, to);
    const line = new RegExp(`^Line ${file.split("\n").indexOf(blamed) + 1}: .*${message.source}`);
    for (const text of [file, file.replaceAll("\n", "\r\n")]) assert.throws(() => readLesson(text), { message: line });
  }
  assert.throws(() => readLesson(" \n"), /It is empty/);
  assert.throws(() => readLesson(STORED.repeat(200)), /too long/);
  assert.throws(() => readLesson(STORED + "\n## More\n".repeat(50)), /at most 50 steps/);
});

test("a change of lines is carried into a text that has other edits", () => {
  const merge = (...texts) => merged(...texts.map((text) => [...text].join("\n"))).replaceAll("\n", "");
  assert.equal(merge("abc", "aBc", "xabyc"), "xaByc");
  assert.equal(merge("abc", "aBc", "azc"), "aBc");
  assert.equal(merge("abc", "abcd", "xabZ"), "xabZd");
  assert.equal(merge("abcde", "Xacdef", "abycde"), "Xaycdef");
  assert.equal(merge("abc", "cab", "abcx"), "cabx");
});
