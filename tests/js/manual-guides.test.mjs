// Checks the manual's introductory pages against the compiler. The tutorial needs the installed package and a
// browser, so tests/package follows it.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { compile } from "nestling";
import { failure, inNode } from "./helpers.mjs";
import { codeBlocks, pagePath, readPage } from "./manual.mjs";

async function withKernel(source, use) {
  const kernel = await (await compile(source)).kernel();
  try {
    return use(kernel);
  } finally {
    kernel.dispose();
  }
}

const nestOf = (source) => withKernel(source, (kernel) => kernel.loops);

function outputDtypeOf(source) {
  return withKernel(source, (kernel) => {
    kernel.run();
    return Object.values(kernel.outputs)[0].dtype;
  });
}

/** The rows of each table in `text` that has the column `heading`, as objects whose keys are the headings. */
function rowsWith(heading, text) {
  const cellsOf = (line) => line.slice(2, -2).split(" | ");
  const rows = text.match(/(^\|.*\n)+/gm).flatMap((table) => {
    const [headings, , ...body] = table.trimEnd().split("\n").map(cellsOf);
    if (!headings.includes(heading)) return [];
    return body.map((cells) => Object.fromEntries(cells.map((cell, column) => [headings[column], cell])));
  });
  assert.ok(rows.length > 0, `no table has the column ${heading}`);
  return rows;
}

const codeIn = (cell) => cell.match(/`(.*?)`/)[1];

/** A cell holds statements, a definition of `Y`, or only an expression. */
function statementsOf(cell) {
  const code = codeIn(cell);
  if (code.startsWith("schedule ")) return code;
  if (code.startsWith("input ")) return `${code}\noutput Y = ${code.match(/\w+(?=:)/)}`;
  return /^Y\b/.test(code) ? `output ${code}` : `output Y = ${code}`;
}

test("the README's example prints what it says", async () => {
  const [code] = codeBlocks(readPage("../README.md"), "js");
  assert.equal(await inNode(code), code.match(/console\.log.* \/\/ (.*)/)[1]);
});

// These are written as in schedules.md, but their tensors are too large for the native test of that page, which also
// interprets each program. `UPDATE_EXPECT=1` writes the nests anew.
test("the page on why schedules matter shows the compiler's own nests", async () => {
  const name = "why-schedules.md";
  const [opening, ...examples] = readPage(name).split("```nest\n");
  assert.ok(examples.length > 0);
  let page = opening;
  for (const example of examples) {
    const [source] = example.split("```");
    const [before, after] = [await nestOf(source.replace(/.*# <-\n/g, "")), await nestOf(source)];
    assert.notEqual(before, after);
    const nests = `<!-- nests -->\n\`\`\`text\n# before\n${before}\n# after\n${after}\`\`\`\n<!-- end -->`;
    page += `\`\`\`nest\n${source}\`\`\`\n\n${nests}${example.split("<!-- end -->")[1]}`;
  }
  if (process.env.UPDATE_EXPECT) writeFileSync(pagePath(name), page);
  assert.equal(readPage(name), page);
});

test("every translation into Nestling compiles and runs", async () => {
  // Each table goes with the last program above it.
  for (const section of readPage("coming-from.md").split("```nest\n").slice(1)) {
    const [prelude] = section.split("```");
    for (const { Nestling: cell } of rowsWith("Nestling", section)) {
      await assert.doesNotReject(outputDtypeOf(prelude + statementsOf(cell)), cell);
    }
  }
});

test("the differences from NumPy and PyTorch are as listed", async () => {
  const page = readPage("coming-from.md");
  const [prelude] = codeBlocks(page, "nest");
  for (const { expression, "in Nestling": outcome } of rowsWith("in Nestling", page)) {
    const dtype = outputDtypeOf(prelude + statementsOf(expression));
    if (outcome.includes(" error")) await assert.rejects(dtype, failure(codeIn(outcome), /./), expression);
    else assert.equal(await dtype, codeIn(outcome), expression);
  }
});

test("the glossary is in alphabetical order", () => {
  const words = rowsWith("word", readPage("glossary.md")).map(({ word }) => word.split(",")[0].toLowerCase());
  assert.deepEqual(words, words.toSorted());
});
