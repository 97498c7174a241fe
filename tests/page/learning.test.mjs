// The lessons as a learner goes through them. What they say is held to the compiler in lessons.test.mjs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { stepsOf } from "./lesson-files.mjs";
import { usePlayground } from "./support.mjs";

const [matmul, sum] = ["matmul", "sum"].map(stepsOf);
const open = usePlayground();
let it;
let page;
let lesson;

async function goToStep(number) {
  await it.button(new RegExp(`^Step ${number}:`)).click();
  await it.sees(lesson, `${number} of `);
}

const edit = async (from, to) => it.enter((await it.source()).replace(from, to));

test("a step is predicted and tried by keyboard, and undo takes the change back", async () => {
  it = await open({ fragment: "#new", viewport: { width: 1600, height: 1100 } });
  page = it.page;
  lesson = it.region("Lesson");
  await it.choose("Lessons", /^Sum/);
  await it.sees(page.locator(":focus"), "Every addition rounds");
  assert.deepEqual(await it.storedWork(), []);
  for (const key of ["Tab", "ArrowDown", "Tab", "Enter"]) await page.keyboard.press(key);
  await it.sees(lesson, "Not quite. The answer: 16,777,216");
  await it.sees(page.locator(".root"), "S = 16777216");
  await it.expectAccessible();
  await page.keyboard.press("ControlOrMeta+z");
  await it.shows(sum[0].before);
  await it.button(/^Try it/).waitFor();
});

test("a change counts however it is typed, and its explanation stays through the edit that it suggests", async () => {
  await it.button("Next").press("Enter");
  await page.getByRole("radio", { name: "12" }).check();
  await edit("{}", "{ vectorize(k, 2); vectorize(k, 2 * 2) }");
  await it.sees(lesson, "Right: 12");
  await goToStep(4);
  await edit("{}", "{ vectorize(k, 8) }");
  await it.sees(lesson, "The answer: It is refused");
  await edit("+ x", "+ x\n  merge s = s + other.s");
  await it.sees(lesson, "Your own changes stay with this step");
  await it.sees(lesson, "Add the false promise");
});

test("Try it and Take back keep the learner's edits", async () => {
  await goToStep(5);
  const edited = (text) => text.replace("~ 0.1", "~ 0.3 # mine");
  await it.enter(edited(sum[4].before));
  await it.button(/^Try it/).click();
  await it.shows(edited(sum[4].after));
  await edit("mine", "still mine");
  await it.button(/^Take back/).click();
  await it.shows(edited(sum[4].before).replace("mine", "still mine"));
  await it.button("Go back to the lesson’s program").click();
  await it.shows(sum[4].before);
  await page.keyboard.press("ControlOrMeta+z");
  assert.match(await it.source(), /still mine/);
});

test("typed values go on to the next step, with its sizes fitted to them", async () => {
  await it.give("X", "1 2 3.5");
  await it.button("Next").click();
  await it.sees(lesson, /6 of 6.*you have given data to X/);
  await it.shows(sum[5].before.replace("100_000", "3"));
  await it.sees(page.locator(".root"), "S = 6.5");
});

test("a pass is one entry, which keeps each step's text, the predictions and the place", async () => {
  await it.sees(page.getByRole("banner"), "saved in this browser");
  await page.goto(`${it.server.url}#new`);
  await page.reload();
  await it.choose("Lessons", /^Sum.*Go on at step 6/);
  await it.sees(page.locator(".root"), "S = 6.5");
  await goToStep(4);
  assert.match(await it.source(), /merge s/);
  await goToStep(2);
  await it.sees(lesson, "Right: 12");
  await page.goBack();
  await it.sees(lesson, "4 of 6");
  assert.match(await it.source(), /merge s/);
  assert.equal((await it.storedWork()).length, 1);
});

test("closing the lesson keeps its program, and starting again keeps the earlier pass", async () => {
  await goToStep(6);
  const [source, stored] = [await it.source(), await it.storedWork()];
  await it.button("Close the lesson").click();
  await lesson.waitFor({ state: "detached" });
  await page.reload();
  await it.shows(source);
  await it.sees(it.region("Data"), "Typed values");
  await page.goBack();
  await it.button("Start again").click();
  await it.shows(sum[0].before);
  assert.deepEqual(await it.storedWork(), stored);
  await edit("== 0, 1,", "== 0, 16_777_216,");
  await it.sees(lesson, "The answer: 16,777,216");
  assert.equal((await it.storedWork()).length, 2);
});

test("a comment comes along through a whole lesson, which leaves one entry", async () => {
  await page.evaluate(() => localStorage.clear());
  await it.choose("Lessons", /^Matmul/);
  await it.shows(matmul[0].before);
  const commented = (text) => text.replace("multiply", "multiply, with my notes");
  await it.enter(commented(matmul[0].before));
  for (const [at, step] of matmul.entries()) {
    await it.sees(lesson, step.title);
    await it.button(/^Try it/).click();
    await it.shows(commented(step.after));
    if (at + 1 < matmul.length) await it.button("Next").click();
  }
  assert.equal((await it.storedWork()).length, 1);
  await page.close();
});
