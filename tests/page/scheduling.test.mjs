// Scheduling without typing: from plain loops to a good schedule by pointer, by keys and by touch.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { usePlayground } from "./support.mjs";

const open = usePlayground();
let it;
let page;

const MATMUL = `size M = 64, K = 64, N = 64
input A: f32[M, K]
input B: f32[K, N]
output C[i, j] = sum[k](A[i, k] * B[k, j])`;

const BLUR = `size H = 66, W = 66
input I: f32[H, W]
bx[y, x < W - 2] = I[y, x] + I[y, x + 2]
output by[y < H - 2, x] = bx[y, x] + bx[y + 2, x]`;

const GOOD_MATMUL =
  "schedule C { tile(i, j, io, jo, ii, ji, 4, 8) reorder(jo, io, k, ii, ji) vectorize(ji) unroll(ii) " +
  "cache_write(Cl, at=io) cache_read(B, Bp, at=jo) parallel(jo) }";

const GOOD_BLUR =
  "schedule bx { vectorize(x) compute_at(by, yi) store_at(by, yo) } " +
  "schedule by { split(y, yo, yi, 8) vectorize(x) parallel(yo) }";

const menu = () => page.getByRole("dialog");
const item = (name) => menu().getByRole("button", { name, exact: typeof name === "string" });
const stage = (name) => page.locator(`[data-stage="${name}"]`);
const remark = () => page.locator(".nest-remark");
const judged = () => page.locator(".action-groups[aria-busy=false]").waitFor();
const editable = () => page.locator("[data-loop][aria-disabled=false]").first().waitFor();

const schedule = async () => (/schedule.*/s.exec(await it.source())?.[0] ?? "").replace(/\s+/g, " ").trim();

async function begin(source) {
  await it.enter(source);
  await editable();
}

/** Does something that edits the text, and waits for the new nest. */
async function edits(act) {
  const before = await it.source();
  await act();
  const hasChanged = (old) =>
    [...document.querySelectorAll(".cm-line")].map((line) => line.textContent).join("\n") !== old;
  await page.waitForFunction(hasChanged, before, { timeout: 30_000 }).catch(async () => {
    assert.fail(`no edit: ${await page.locator(".nest-remark, .menu-reason").allTextContents()}`);
  });
  await editable();
}

/** Chooses from the menu of a loop or a stage. */
const choose = (control, name, how = "click") =>
  edits(async () => {
    await control[how]();
    await judged();
    await item(name)[how]();
  });

const drag = (source, target) =>
  edits(async () => {
    await source.hover();
    await page.mouse.down();
    const { x, y, width, height } = await source.boundingBox();
    await page.mouse.move(x + width / 2 + 12, y + height / 2, { steps: 3 });
    await target.hover();
    await target.hover();
    await page.mouse.up();
  });

const press = (key) => edits(() => page.keyboard.press(key));

/** Presses a key until the focus is on an element that matches. */
async function walk(key, locator) {
  for (let count = 0; count < 60; count++) {
    if (await locator.evaluateAll((found) => found.includes(document.activeElement))) return;
    await page.keyboard.press(key);
  }
  assert.fail(`${key} never reached ${locator}`);
}

async function chooseByKeys(name) {
  await page.keyboard.press("Enter");
  await judged();
  await walk("ArrowDown", item(name));
  await press("Enter");
}

async function reaches(wanted) {
  assert.equal(await schedule(), wanted);
  await it.sees(page.locator(".headline:has(.figures:not(.outdated))"), "Agrees");
}

describe("with the pointer alone", () => {
  test("a matmul", async () => {
    it = await open({ viewport: { width: 1920, height: 1080 } });
    page = it.page;
    await begin(MATMUL);
    await choose(it.loop("C", "k"), "Start from plain loops");
    assert.equal(await schedule(), "schedule C {}");
    await choose(it.loop("C", "i"), "Tile with j by");
    await drag(it.loop("C", "k"), it.loop("C", "ii"));
    await drag(it.loop("C", "jo"), it.loop("C", "io"));
    await choose(it.loop("C", "ji"), "Vectorize");
    await choose(it.loop("C", "ii"), "Unroll by");
    await choose(it.loop("C", "io"), "Cache the results here");
    await choose(it.loop("C", "jo"), "Cache B here");
    await choose(it.loop("C", "jo"), "Run in parallel");
    await reaches(GOOD_MATMUL);
  });

  test("a blur, whose first stage is dragged to every kind of place", async () => {
    await begin(BLUR);
    await edits(() => it.button("Start from plain loops").click());
    await choose(it.loop("bx", "x"), "Vectorize");
    await choose(it.loop("by", "y"), "Split by");
    await choose(it.loop("by", "x"), "Vectorize");
    await choose(it.loop("by", "yo"), "Run in parallel");
    await drag(stage("bx"), page.locator(".drop-zones .target", { hasText: "Inline it" }));
    assert.match(await schedule(), /bx \{ vectorize\(x\) inline\(\) \}/);
    await drag(stage("bx"), page.locator(".drop-zones .target", { hasText: "Store it whole" }));
    assert.match(await schedule(), /bx \{ vectorize\(x\) compute_root\(\) \}/);
    await drag(it.loop("bx", "y"), it.loop("by", "yi"));
    await choose(stage("bx"), "Keep values within yo of by");
    await reaches(GOOD_BLUR);
  });
});

describe("with keys alone", () => {
  const goTo = (stage, name) => walk("ArrowDown", it.loop(stage, name));

  test("a matmul", async () => {
    await begin(MATMUL);
    await walk("Tab", page.locator(".loop-head"));
    await page.keyboard.press("s");
    await it.sees(page.locator(".nest-menu :focus"), "Start from plain loops");
    await press("Enter");
    await goTo("C", "i");
    await press("t");
    await goTo("C", "k");
    // These two come faster than the nests that they make.
    await page.keyboard.press("Alt+ArrowUp");
    await page.keyboard.press("Alt+ArrowUp");
    await it.sees(page.locator(".cm-line"), "reorder(k, ii, ji)");
    await editable();
    await goTo("C", "jo");
    await press("Alt+ArrowUp");
    await goTo("C", "ji");
    await press("v");
    await goTo("C", "ii");
    await press("u");
    await goTo("C", "io");
    await chooseByKeys("Cache the results here");
    await goTo("C", "jo");
    await chooseByKeys("Cache B here");
    await press("p");
    await reaches(GOOD_MATMUL);
  });

  test("a blur", async () => {
    await begin(BLUR);
    await walk("Tab", it.button("Start from plain loops"));
    await press("Enter");
    await walk("Shift+Tab", it.loop("bx", "x"));
    await press("v");
    await goTo("by", "y");
    await press("s");
    await chooseByKeys("Compute bx here");
    await goTo("by", "x");
    await press("v");
    await goTo("by", "yo");
    await press("p");
    await walk("Shift+Tab", page.locator(".stage-graph button"));
    await walk("ArrowRight", stage("bx"));
    await chooseByKeys("Keep values within yo of by");
    await reaches(GOOD_BLUR);
  });
});

describe("no action breaks the program", () => {
  test("only legal places are offered, and a refused drop says why", async () => {
    await begin(`${BLUR}\noutput z[y, x] = bx[y, x]\nschedule bx {}\nschedule by {}\nschedule z {}`);
    await stage("bx").click();
    await judged();
    assert.deepEqual(await menu().getByRole("button").allTextContents(), ["Store it whole", "Inline it"]);
    await page.keyboard.press("Escape");
    await stage("bx").dragTo(it.loop("by", "y"));
    await it.sees(remark(), "z reads bx, and is computed outside the loop y of by");
    assert.equal(await schedule(), "schedule bx {} schedule by {} schedule z {}");
  });

  test("a refused item is disabled with its reason, and neither it nor its key writes", async () => {
    await begin(`reducer last(x) { init s = 0.0; step s = x }\n${MATMUL.replace("sum", "last")}\nschedule C {}`);
    await it.loop("C", "k").click();
    await judged();
    await walk("ArrowDown", item("Vectorize"));
    assert.equal(await item("Vectorize").getAttribute("aria-disabled"), "true");
    await it.sees(menu(), /would be refused.*merge/);
    await it.expectAccessible();
    for (const key of ["Enter", "Escape", "p"]) await page.keyboard.press(key);
    await it.sees(remark(), /Run in parallel.*merge/);
    assert.equal(await schedule(), "schedule C {}");
  });

  test("nor is an unrolling written that only the passes after the nest refuse", async () => {
    await begin(`${MATMUL.replaceAll("64", "512")}\nschedule C { unroll(k) }`);
    await it.loop("C", "j").click();
    await menu().getByRole("textbox", { name: "Unroll by how many" }).fill("512");
    await page.keyboard.press("Enter");
    await it.sees(menu(), "unrolling the loop j of C makes more than");
    assert.equal(await schedule(), "schedule C { unroll(k) }");
    await page.keyboard.press("Escape");
  });

  test("the automatic schedule is previewed whole, gives the same nest, and any of its loops can be split", async () => {
    await begin(MATMUL.replaceAll("64", "256"));
    await it.button("As text").click();
    const automatic = await page.locator(".nest pre").textContent();
    await it.button("As blocks").click();
    await it.loop("C", "k").click();
    await item("Start from the automatic schedule").hover();
    await it.sees(page.locator(".preview"), "cache_read");
    const preview = await page.locator(".preview").textContent();
    await press("Enter");
    assert.equal(await schedule(), preview.replace(/\s+/g, " "));
    await it.button("As text").click();
    assert.equal(await page.locator(".nest pre").textContent(), automatic);
    await it.button("As blocks").click();

    const pasted = await it.source();
    for (const loop of ["k", "jo", "ji", "io", "ii"]) {
      await edits(() => it.loop("C", loop).press("s"));
      // The new names are numbered where the cache's block has taken the plain ones.
      assert.match(await schedule(), new RegExp(`C \\{[^}]*split\\(${loop}, ${loop}o2?, ${loop}i2?, `));
      await edits(() => it.button("Undo").click());
      assert.equal(await it.source(), pasted);
    }
  });

  test("a split is followed by the blocks that name its loop", async () => {
    await begin(
      `${BLUR}\nschedule by { cache_write(L, at=y) }\nschedule L { vectorize(x) }\nschedule bx { compute_at(by, x) }`,
    );
    await edits(() => it.loop("by", "x").press("s"));
    assert.match(await schedule(), /split\(x, xo, xi, 8\).*L \{ vectorize\(xi\) \}.*compute_at\(by, xi\)/);
  });

  test("new loops and caches get names that are free", async () => {
    await begin("size io2 = 8\ninput X: f32[io2, 8]\noutput Xp[i, ii] = X[i, ii]\nschedule Xp {}");
    await edits(() => it.loop("Xp", "i").press("s"));
    await choose(it.loop("Xp", "io3"), "Cache X here");
    assert.equal(await schedule(), "schedule Xp { split(i, io3, ii3, 4) cache_read(X, Xp2, at=io3) }");
  });

  test("a cache's block goes when it no longer fits, and a directive that others need stays", async () => {
    await begin(
      `${MATMUL}\nschedule C { split(j, jo, ji, 8); cache_read(B, Bp, at=jo) }\nschedule Bp { vectorize(ji) }`,
    );
    await choose(it.loop("C", "ji"), "Move outside jo");
    await it.sees(remark(), "The block of Bp no longer fitted");
    await edits(() => it.button("Undo").click());
    await it.button("Remove a directive").click();
    await it.sees(menu(), "It would break cache_read(B, Bp, at=jo): there is no loop jo");
    await edits(() => item(/^Remove cache_read/).click());
    assert.equal(await schedule(), "schedule C { split(j, jo, ji, 8) }");
  });

  test("a mark that came through a split can be removed, and undo and redo have buttons", async () => {
    for (const [directives, loop, key, left] of [
      ["vectorize(j); split(j, a, b, 8); split(b, c, d, 4)", "d", "v", "split(j, a, b, 8); split(b, c, d, 4)"],
      ["unroll(j, 2); split(j, a, b, 8); unroll(b)", "b", "u", "split(j, a, b, 8)"],
      ["parallel(i); fuse(i, j, ij)", "ij", "p", "fuse(i, j, ij)"],
      ["vectorize(j); split(j, a, b, 8); vectorize(a, 2)", "a", "v", "vectorize(j); split(j, a, b, 8)"],
    ]) {
      await begin(`${MATMUL}\nschedule C { ${directives} }`);
      await edits(() => it.loop("C", loop).press(key));
      assert.equal(await schedule(), `schedule C { ${left} }`);
    }
    assert.equal(await it.button("Redo").isDisabled(), true);
    await edits(() => it.button("Undo").click());
    assert.match(await schedule(), /vectorize\(a, 2\)/);
    await edits(() => it.button("Redo").click());
    assert.doesNotMatch(await schedule(), /vectorize\(a, 2\)/);
  });
});

describe("beside the trace", () => {
  const traced = () => page.locator(".trace[aria-busy=false]:not(.outdated)").waitFor();
  const tracedSizes = () =>
    page.locator(".trace-sizes input").evaluateAll((inputs) => inputs.map(({ value }) => value));

  test("edits are for the real sizes", async () => {
    const large = MATMUL.replaceAll("64", "256");
    await begin(large);
    await edits(() => it.button("Start from the automatic schedule").click());
    const automatic = await schedule();
    await it.tab("Trace");
    await begin(large);
    await it.sees(it.region("Loop nest"), "at the traced sizes");
    await edits(() => it.button("Start from the automatic schedule").click());
    assert.equal(await schedule(), automatic);

    await begin(`${large}\nschedule C {}`);
    await it.sees(it.loop("C", "k"), "×16");
    await it.loop("C", "k").click();
    await it.sees(menu(), "256 iterations");
    await menu().getByRole("textbox", { name: "Unroll by how many" }).fill("16");
    await press("Enter");
    assert.equal(await schedule(), "schedule C { unroll(k, 16) }");
  });

  test("so are they beside a reduction that is shown at smaller sizes", async () => {
    await begin("size N = 3000000\noutput s = sum[k < N](f32(k % 7), where=k % 4096 == 0)\nschedule s {}");
    await it.tab("Reduction");
    await it.sees(it.region("Loop nest"), "at the smaller sizes");
    await it.loop("s", "k").click();
    await it.sees(menu(), "3,000,000 iterations");
    await page.keyboard.press("Escape");
    await it.tab("Trace");
  });

  test("the sizes grow until a tile shows, or it says that they cannot", async () => {
    const large = MATMUL.replaceAll("64", "256");
    await begin(`${large}\nschedule C { tile(i, j, io, jo, ii, ji, 32, 32) }`);
    await it.sees(it.loop("C", "ji"), /×32/);
    await it.sees(it.loop("C", "io"), /×2\b/);
    await traced();
    assert.deepEqual(await tracedSizes(), ["64", "2", "64"]);
    await it.sees(page.locator(".position"), "of 16,384");
    assert.equal(await page.locator(".hidden-loops").count(), 0);

    await begin(`${large}\nschedule C { tile(i, j, io, jo, ii, ji, 128, 128) }`);
    await it.sees(page.locator(".hidden-loops"), /jo runs only once.*larger sizes/);
  });

  test("it follows the chosen step, and shows all of eight lanes", async () => {
    await page.setViewportSize({ width: 1440, height: 900 });
    await it.run(`${MATMUL.replaceAll("64", "8")}\nschedule C { reorder(k, j); vectorize(j) }`);
    await it.sees(page.locator(".position"), "of 80");
    await page.getByRole("slider", { name: "Event" }).fill("30");
    const values = page.getByRole("group", { name: "This event" });
    await it.sees(values, "lane 7");
    assert.equal(await values.evaluate((box) => box.scrollWidth - box.clientWidth), 0);
    await it.button(/^plain loops/).click();
    await it.sees(page.locator(".position"), "of 640");
    await it.sees(it.region("Loop nest"), "as plain loops, at the traced sizes");
    await it.button("Back to the last step").click();
    await it.sees(page.locator(".position"), "of 80");
    await it.tab("Output");
  });
});

describe("typing", () => {
  test("Enter takes only a completion that was chosen, and Tab the first", async () => {
    for (const [keys, wanted] of [
      [["Enter"], "output Y = -inf\n"],
      [["ArrowDown", "Enter"], "output Y = -isinf"],
      [["Tab"], "output Y = -isinf"],
    ]) {
      await it.enter("output Y = -");
      await page.keyboard.type("inf");
      await it.sees(page.getByRole("option"), "isinf");
      // The editor ignores keys in the first 75 ms of a list.
      await page.waitForTimeout(150);
      for (const key of keys) await page.keyboard.press(key);
      assert.equal(await it.source(), wanted);
    }
  });

  test("the box of problems leaves the line being typed in view", async () => {
    await page.setViewportSize({ width: 1280, height: 720 });
    await it.tab("Speed");
    await begin(`${"# a line\n".repeat(30)}${MATMUL}`);
    await page.keyboard.type("+");
    await page.locator(".problem").waitFor();
    await page.waitForFunction(() => {
      const line = [...document.querySelectorAll(".cm-line")].at(-1).getBoundingClientRect();
      return line.bottom <= document.querySelector(".editor").getBoundingClientRect().bottom + 1;
    });
    await it.tab("Output");
  });
});

test("in Present on a small projector the nest comes first, and each part can be enlarged", async () => {
  await it.run(`${MATMUL}\nschedule C { reorder(k, j); vectorize(j) }`);
  await it.button("Present").click();
  await it.button("Expand").click();
  const loops = await page.getByRole("group", { name: "Loops" }).boundingBox();
  const steps = await it.region("Steps").boundingBox();
  assert.ok(loops.height > 350 && steps.y + steps.height <= 720, JSON.stringify({ loops, steps }));
  await it.expectAccessible();
  for (const name of ["Source", "Loop nest", "Result", "Data", "Steps"]) {
    const area = async () => it.region(name).evaluate((part) => part.offsetWidth * part.offsetHeight);
    const before = await area();
    await it.button(`Enlarge ${name}`).click();
    assert.ok((await area()) > 1.5 * before, name);
    await it.button(`Shrink ${name}`).click();
    assert.equal(await area(), before, name);
  }
  await page.close();
});

describe("on a phone", () => {
  const tap = (control, name) => choose(control, name, "tap");

  test("a matmul", async () => {
    it = await open({ viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true });
    page = it.page;
    await begin(MATMUL);
    await edits(() => it.button("Start from plain loops").tap());
    await tap(it.loop("C", "i"), "Tile with j by");
    await tap(it.loop("C", "k"), "Move outside ji");
    await tap(it.loop("C", "k"), "Move outside ii");
    await tap(it.loop("C", "jo"), "Move outside io");
    await tap(it.loop("C", "ji"), "Vectorize");
    await tap(it.loop("C", "ii"), "Unroll by");
    await tap(it.loop("C", "io"), "Cache the results here");
    await tap(it.loop("C", "jo"), "Cache B here");
    await tap(it.loop("C", "jo"), "Run in parallel");
    await reaches(GOOD_MATMUL);
    await page.getByRole("toolbar", { name: "Directives" }).getByText("(jo, io, k, ii, ji)").waitFor();
  });

  test("a blur, with undo and any error in view", async () => {
    await begin(BLUR);
    await edits(() => it.button("Start from plain loops").tap());
    await tap(it.loop("bx", "x"), "Vectorize");
    await tap(it.loop("by", "y"), "Split by");
    await tap(it.loop("by", "x"), "Vectorize");
    await tap(it.loop("by", "yo"), "Run in parallel");
    await tap(stage("bx"), "Compute in yi of by");
    await tap(stage("bx"), "Keep values within yo of by");
    await reaches(GOOD_BLUR);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);

    await it.enter(`${BLUR}\nschedule by { inline() }`);
    await it.region("Data").scrollIntoViewIfNeeded();
    const error = it.button(/^Line 5: by is an output/);
    await error.waitFor();
    for (const control of [error, it.button("Undo")]) {
      const { y, height } = await control.boundingBox();
      assert.ok(y >= 0 && y + height <= 740);
    }
    await it.expectAccessible();
    await edits(() => it.button("Undo").tap());
    await reaches(GOOD_BLUR);
  });
});
