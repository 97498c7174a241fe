// One page serves most tests, in order, since each new one costs a compiler's start.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { example, usePlayground } from "./support.mjs";

const open = usePlayground();
let it;
let page;

const PRODUCT = `size N = 24
input A: f32[N, N]
output C[i, j] = sum[k](A[i, k] * A[k, j])
schedule C {}`;

const loopNames = () => page.locator(".loop-head code b").allTextContents();

test("it opens on a result, with every part in view", async () => {
  it = await open();
  page = it.page;
  await it.phase("done");
  assert.equal(await it.source(), example("matmul"));
  await it.sees(it.region("Time"), /\d [mµ]?s.*\d×.*Agrees with the interpreter at /);
  await it.sees(it.region("Loop nest"), /parallel jo ×64.*reduction k ×512.*vector ji ×8/);
  await it.sees(it.region("Steps"), /plain loops.*tile.*reorder.*vectorize.*unroll.*cache_write.*cache_read.*parallel/);
  for (const name of ["Source", "Loop nest", "Result", "Steps", "Data"]) {
    const { y, height } = await it.region(name).boundingBox();
    assert.ok(y >= 0 && y + height <= 900, name);
  }
  await it.expectAccessible();
});

describe("Source", () => {
  test("an error is underlined with its hint, and the last result stays", async () => {
    await it.run(PRODUCT);
    await it.enter("input <b>größe: f32[4]");
    await it.sees(page.locator(".problem"), "syntax error");
    await it.enter("# 🐣\ninput größe: f32[4]\noutput Y = größe + gröse");
    await it.sees(page.locator(".problem"), /name error.*line 3.*gröse.*größe/);
    await it.sees(page.locator(".cm-lintRange-error"), /^gröse$/);
    await it.sees(page.locator(".output.outdated"), "f32[24, 24]");
    await it.expectAccessible();
  });

  test("a fault of the run is shown at its place", async () => {
    await it.enter("input X: f32[3]\ninput at: i32[2] ~ [0, 7]\noutput Y[i] = X[at[i]]");
    await it.sees(page.locator(".problem"), /runtime error.*line 3.*subscript 7/);
  });

  test("hover tells dtype and shape, and completion knows functions and directives", async () => {
    await it.run(PRODUCT);
    assert.equal(await page.locator(".code-reduction").textContent(), "sum");
    const line = await page.locator(".cm-line").nth(1).boundingBox();
    await page.mouse.move(line.x + 6 + 7.8 * 6.5, line.y + line.height / 2);
    await it.sees(page.locator(".cm-tooltip-hover"), "A is f32[24, 24]");
    await page.keyboard.press("ArrowLeft");
    await page.keyboard.type("vec");
    await it.sees(page.getByRole("option"), "vectorize");
    await it.enter("output Y = ");
    await page.keyboard.type("log_s");
    await it.sees(page.getByRole("option"), "log_softmax");
  });

  test("a size is edited beside the text, and nonsense changes nothing", async () => {
    await it.run(PRODUCT);
    const size = page.getByRole("textbox", { name: "Size N" });
    await size.fill("-3");
    await size.press("Enter");
    await it.sees(page.getByRole("alert"), "A whole number");
    await size.fill("40");
    await size.press("Enter");
    await it.sees(page.locator(".output"), "f32[40, 40]");
    assert.equal(await it.source(), PRODUCT.replace("24", "40"));
  });

  test("Stop, or the next edit, ends an endless kernel", async () => {
    const endless = "output s = sum[i < 2000000000, j < 2000000000](f32(i ^ j))\nschedule s {}";
    await it.enter(endless);
    await it.button("Stop").click();
    await it.sees(it.region("Time"), "Stopped");
    await it.button("Run").click();
    await it.button("Stop").waitFor();
    await it.run("output s = sum[i < 5](i)");
    await it.sees(page.locator(".single"), "10");
  });
});

describe("Loop nest", () => {
  test("loops and source point at each other", async () => {
    await it.run(PRODUCT);
    await it.loop("C", "k").hover();
    await it.sees(page.locator(".lit-line"), "output C");
    assert.deepEqual(await page.locator(".lit-word").allTextContents(), ["k", "k", "k"]);
    const line = await page.locator(".cm-line").nth(2).boundingBox();
    await page.mouse.move(line.x + 6 + 7.8 * 9.5, line.y + line.height / 2);
    await it.sees(page.locator(".loop.lit > .loop-row"), /i ×24/);
  });

  test("the menu previews and writes a directive, and undo takes it back", async () => {
    await it.loop("C", "j").click();
    await page.getByRole("textbox", { name: "Split by how many" }).fill("6");
    await it.sees(page.locator(".preview"), "split(j, jo, ji, 6)");
    await it.expectAccessible();
    await page.keyboard.press("Enter");
    await it.sees(it.loop("C", "ji"), "×6");
    assert.match(await it.source(), /schedule C \{\n {2}split\(j, jo, ji, 6\)\n\}/);
    await page.keyboard.press("ControlOrMeta+z");
    await it.loop("C", "j").waitFor();
    assert.equal(await it.source(), PRODUCT);
  });

  test("keys and dragging reorder and mark loops", async () => {
    await it.loop("C", "k").press("Alt+ArrowUp");
    await it.sees(page.locator(".loop-head:focus[aria-disabled=false]"), "k ×24");
    await it.loop("C", "j").press("v");
    await it.sees(it.loop("C", "j"), "vector");
    await it.loop("C", "k").dragTo(it.loop("C", "i"));
    await it.phase("done");
    assert.match(await it.source(), /reorder\(k, j\)\n {2}vectorize\(j\)\n {2}reorder\(k, i\)/);
    assert.deepEqual(await loopNames(), ["k", "i", "j"]);
    await it.sees(it.region("Time"), "Agrees");
  });
});

describe("Steps", () => {
  test("each step has its time and its nest", async () => {
    await it.run(PRODUCT.replace("{}", "{ reorder(k, j); vectorize(j) }"));
    const steps = page.getByRole("toolbar", { name: "Directives" }).getByRole("button");
    assert.equal(await steps.filter({ hasText: /\d [nµm]s/ }).count(), 3);
    await steps.first().click();
    await it.sees(it.region("Loop nest"), "as plain loops");
    assert.deepEqual(await loopNames(), ["i", "j", "k"]);
    await page.keyboard.press("ArrowRight");
    await it.sees(it.region("Loop nest"), "after reorder(k, j)");
    assert.deepEqual(await page.locator(".changed > .loop-row code b").allTextContents(), ["k", "j"]);
  });

  test("a refused directive says why", async () => {
    await it.enter(PRODUCT.replace("{}", "{ inline() }"));
    await it.sees(page.getByRole("note", { name: "Refused directive" }), /inline\(\).*output/);
  });
});

describe("Trace", () => {
  test("it steps, scrubs and plays through a blur, and counts", async () => {
    await it.enter(example("blur").replace("542", "14").replace("962", "10"));
    const trace = await it.tab("Trace");
    await it.sees(trace, "Event 1 of 60");
    await it.button("Step forward").click();
    await it.sees(page.getByRole("group", { name: "This event" }), /I\[0, 4:8\].*I\[0, 6:10\].*bx\[0, 4:8\]/);
    await it.sees(page.locator(".statement.active"), /^bx/);
    await page.getByRole("combobox", { name: "Step by" }).selectOption({ label: "yo of by" });
    await it.button("Step forward").click();
    await it.sees(trace, "Event 20 of 60");
    await it.button("Play").click();
    await it.sees(trace, "Event 60 of 60");
    await page.getByRole("slider", { name: "Event" }).fill("38");
    await it.sees(
      page.getByRole("list", { name: "Counts so far" }),
      /114 loads 456 values38 stores 152 values16 recomputed values, 32 by the end/,
    );
    await it.sees(trace, "live window · 192 B");
    await it.expectAccessible();
    await page.getByRole("textbox", { name: "Traced size H" }).fill("6");
    await page.keyboard.press("Enter");
    await it.sees(trace, "of 20");
  });

  test("it colours by thread", async () => {
    await it.enter(example("argmax"));
    await it.button("Colour by thread").click();
    await it.sees(page.getByRole("list", { name: "Key" }), "thread 0");
  });
});

describe("Reduction", () => {
  const findings = () => page.getByRole("group", { name: "Findings" });

  test("a threaded argmax shows its blocks, its winner and its ties", async () => {
    const reduction = await it.tab("Reduction");
    await it.sees(reduction, /block 0, lane 0.*block 1, lane 1/);
    await it.sees(findings(), /bit for bit.*The winner.*the first wins/);
  });

  test("an output cell leads to its tree, whose long runs open", async () => {
    await it.tab("Output");
    await it.run(example("row-sum").replace("N = 22", "N = 62"));
    await page.locator(".surface").press("End");
    await it.button("See how it was summed").click();
    await it.sees(page.locator(".reduction"), /How S\[3\] was summed62 values/);
    await it.sees(findings(), /bit for bit.*Rounding error.*ulp/);
    await it.expectAccessible();
    await it
      .button(/^\d+ more$/)
      .first()
      .click();
    await page.locator(".run-step").nth(61).waitFor();
    await page.locator(".picker").press("ArrowUp");
    await it.sees(page.locator(".root"), "S[2] = ");
    await it.button("Replay this reduction").click();
    await it.sees(page.locator(".nest .active"), "X[");
  });

  test("a broken merge gets a counterexample", async () => {
    await it.enter(example("variance").replace(" + d * d * n * w", ""));
    await it.sees(page.locator(".problems"), /of spread changes its result: \[1, 2\] gives 0.25/);
    // The compiler cannot check a reducer that reads data, so there it is Reduction that finds the fault.
    await it.enter(`input X: f32[4] ~ [3, 5, 2, 7]
reducer r(x) { init s = 0 * X[0]; step s = s + x; merge s = s - other.s }
output S = r[k](X[k])`);
    await it.sees(it.region("Counterexample"), /Reducing \[3, 5\] in order gives 8\. Merging .* gives -2/);
  });

  test("a sum too long to follow is shown at smaller sizes", async () => {
    await it.enter("size N = 3000000\noutput s = sum[k < N](f32(k % 7), where=k % 4096 == 0)");
    await it.sees(page.locator(".reduction"), /64 of 262,144 values.*this is the kernel for N = 262144.*bit for bit/);
    await it.tab("Output");
  });
});

test("the dark theme is remembered with a version, and Present is larger", async () => {
  await it.run(example("row-sum"));
  await it.button("Use the dark theme").click();
  assert.deepEqual(JSON.parse(await page.evaluate(() => localStorage["nestling.preferences"])), {
    version: 1,
    theme: "dark",
  });
  await it.button("Present").click();
  await page.locator(".layout-two").waitFor();
  assert.equal(await page.locator(".cm-scroller").evaluate((element) => getComputedStyle(element).fontSize), "16.25px");
  await it.sees(await it.tab("Reduction"), "bit for bit");
  await it.expectAccessible();
  await page.close();
});

test("on a phone and without isolation it is one column on one thread, and opens a served file", async () => {
  const phone = await open({
    headers: {},
    viewport: { width: 390, height: 800 },
    hasTouch: true,
    fragment: "#opened",
    prepare: (page) =>
      page.route("**/opened.nest", (route) => route.fulfill({ body: `\uFEFF${PRODUCT.replaceAll("\n", "\r\n")}` })),
  });
  await phone.sees(phone.region("Time"), /Agrees.*not cross-origin isolated/);
  assert.equal(await phone.source(), PRODUCT);
  await phone.button("Loops").tap();
  await phone.loop("C", "i").tap();
  await phone.button("Run in parallel").tap();
  await phone.sees(phone.loop("C", "i"), /parallel.*on 1 thread/);
  await phone.phase("done");
  await phone.expectAccessible();
  for (const [tab, text] of [
    ["Output", "Table"],
    ["Reduction", "bit for bit"],
    ["Trace", "Event 1"],
    ["Speed", /Threads are not available.*on 1 thread/],
    ["Wasm", "SIMD instructions"],
  ]) {
    await phone.sees(await phone.tab(tab), text);
    assert.equal(await phone.page.evaluate(() => document.documentElement.scrollWidth), 390, tab);
  }
});

test("it says so when the compiler cannot be loaded", async () => {
  const broken = await open({
    prepare: (page) => page.route("**/*.bin", (route) => route.fulfill({ body: "not wasm" })),
  });
  await broken.sees(broken.page.locator(".problem"), /could not load the compiler from .*\.bin/);
});

test("a first timing that was disturbed does not stay in the headline", async () => {
  function slowFirstTiming() {
    const listen = Worker.prototype.addEventListener;
    Worker.prototype.addEventListener = function (type, listener) {
      listen.call(this, type, (event) => {
        if (event.data?.value?.batches && !globalThis.disturbed) {
          globalThis.disturbed = Object.assign(event.data.value, { milliseconds: 249 });
        }
        listener(event);
      });
    };
  }
  const disturbed = await open({
    fragment: "#example=softmax",
    prepare: (page) => page.addInitScript(slowFirstTiming),
  });
  await disturbed.phase("done");
  assert.equal(await disturbed.page.evaluate(() => globalThis.disturbed.milliseconds), 249);
  await disturbed.sees(disturbed.region("Time"), /Agrees/);
  assert.doesNotMatch(await disturbed.region("Time").textContent(), /249 ms/);
});
