// Challenges, and a teacher's own lesson on its way from a file to a learner. One page serves each half.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { at } from "../../scripts/lib/system.mjs";
import { LESSON_FILES, stepsOf } from "./lesson-files.mjs";
import { usePlayground } from "./support.mjs";

const TOTALS = readFileSync(at("tests/page/stored/0.2.1/totals.md"), "utf8");
const open = usePlayground();
let it;
let page;
let lesson;

const edit = async (from, to) => it.enter((await it.source()).replace(from, to));

async function openLesson(text, name = "week 3.md") {
  await it.button("Lessons").click();
  const choosing = page.waitForEvent("filechooser");
  await page.getByRole("menuitem", { name: "Open a lesson file" }).press("Enter");
  await (await choosing).setFiles({ name, mimeType: "", buffer: Buffer.from(text) });
}

test("an expression is solved by keyboard with a hint, and the menu marks it after a reload", async () => {
  it = await open({ fragment: "#lesson=column-sums" });
  page = it.page;
  lesson = it.region("Lesson");
  await it.sees(lesson, /Wanted S i\d+\[5\].*Not yet. S\[0\] is 7, and should be 13/);
  await it.button("Show hint 1 of 2").press("Enter");
  await it.sees(page.locator(":focus"), "Show hint 2 of 2");
  await it.expectAccessible();
  await edit("X[0, j]", "sum[row](X[row, j])");
  await it.sees(lesson, "Solved.An index that is summed over");
  await edit("sum[", "max[");
  await page.reload();
  await it.sees(lesson, /Solved before, but not now.*Hint 1/);

  await it.button("Lessons").click();
  await it.sees(page.getByRole("menuitem"), "Column sums solved");
  const links = await page.locator("[role=menuitem][href^='#']").evaluateAll((items) => items.map(({ hash }) => hash));
  assert.deepEqual(links.sort(), [...LESSON_FILES.keys()].map((name) => `#lesson=${name}`).sort());
  assert.equal(await page.locator(".badge").count(), 1);
  await it.expectAccessible();
  await page.getByRole("menuitem", { name: /^Three rows/ }).click();
});

test("a budget shows the counts that Trace shows, and its solution comes after the hints", async () => {
  await it.sees(lesson, /bytes stored 44896.*too many bytes stored/);
  await edit("bx {}", "bx { compute_at(by, y) }");
  await it.sees(lesson, /recomputed values 1760.*too many recomputed values/);
  await it.sees(page.getByRole("list", { name: "Counts so far" }), "176 by the end");
  for (const name of [/hint 1/, /hint 2/, "Show a solution", "Put it in the source"]) await it.button(name).click();
  await it.shows(stepsOf("window")[0].after);
  await it.sees(lesson, "Solved.");
});

test("a file with a fault is refused at its line, and nothing changes", async () => {
  await openLesson(TOTALS.replace("[x]", "[ ]"));
  await it.sees(page.getByRole("alert"), "The lesson could not be opened. Line 27: mark one choice");
  await openLesson(Buffer.from(`\ufeff${TOTALS}`, "utf16le"));
  await it.sees(page.getByRole("alert"), "week 3.md is not UTF-8 text");
  await it.sees(lesson, "Three rows");
});

test("a lesson's text runs nothing and fetches nothing, and a solution that fails is reported", async () => {
  const picture = `${it.server.url}picture.png`;
  const text = `<img src="${picture}" onerror="document.title = 'ran'"><script>document.title = "ran"</script>

![A plot](${picture}) [bad](javascript:document.title='ran') [good](${picture}) a &lt; b, i<N <!-- unseen -->`;
  const marked = TOTALS.replace(
    /## Down.*## Now with fewer loads/s,
    `## Marked\n\n${text}\n\n\`\`\`nest\n${stepsOf("rows")[0].after}\n\`\`\``,
  );
  await openLesson(marked.replace("loads: 600", "loads: 6"), "marked.txt");
  await it.sees(lesson, /<img src=.*<script>.*\[Picture not loaded: A plot\] bad good a < b, i<N Keep the misses/s);
  assert.deepEqual(await lesson.locator("a, img, script").evaluateAll((all) => all.map(({ href }) => href)), [picture]);
  await it.sees(lesson, /own solution, at line \d+ of its file, fails. There are too many loads/);
  assert.ok(!it.server.requests.some((url) => url.includes("picture.png")));
  assert.equal(await page.title(), "Nestling");
});

test("a teacher's file goes by link to a learner's phone, where the progress is kept", async () => {
  await openLesson(`\ufeff${TOTALS.replaceAll("\n", "\r\n")}`);
  await it.sees(lesson, "Down the columns");
  await page.reload();
  await it.button(/^Try it/).click();
  await it.button("Share").click();
  const { hash } = new URL(await page.getByRole("textbox", { name: "The lesson’s address" }).inputValue());
  assert.deepEqual(await it.downloaded(it.button(/lesson as .md/)), { name: "totals.md", text: TOTALS.trimEnd() });
  await it.expectAccessible();
  await page.close();

  it = await open({ fragment: hash, viewport: { width: 390, height: 800 }, hasTouch: true });
  page = it.page;
  lesson = it.region("Lesson");
  await page.getByRole("radio", { name: /an eighth/ }).tap();
  await it.button(/^Try it/).tap();
  await it.sees(lesson, "Right: They fall to an eighth");
  await it.button("Next").tap();
  await it.sees(lesson, "too many loads");
  await edit("j) }", "j); vectorize(j, 8) }");
  await it.sees(lesson, "Solved.");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);

  await it.button("New program").tap();
  await lesson.waitFor({ state: "detached" });
  await page.goto(it.server.url + hash);
  await it.sees(lesson, /2 of 3.*Solved./);
  assert.equal((await it.storedWork()).length, 1);
  await it.button("Start again").tap();
  await it.sees(lesson, "1 of 3");
  await page.close();
});
