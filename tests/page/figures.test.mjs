// Speed, Reduction and Wasm show only what is so.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { example, usePlayground } from "./support.mjs";

const open = usePlayground();

const twoCores = (page) =>
  page.addInitScript(() => Object.defineProperty(navigator, "hardwareConcurrency", { value: 2 }));
const PRODUCT = "input A: f32[96, 96]\ninput B: f32[96, 96]\noutput C[i, j] = sum[k](A[i, k] * B[k, j])";

describe("Speed", () => {
  /** While `marksRates` is set, each rate that a worker measures for the roof is 777. */
  function markRates() {
    globalThis.marksRates = true;
    const listen = Worker.prototype.addEventListener;
    Worker.prototype.addEventListener = function (type, listener) {
      listen.call(this, type, (event) => {
        if (globalThis.marksRates && typeof event.data?.value === "number") event.data.value = 777;
        listener(event);
      });
    };
  }
  let it;

  test("the Stop beside the time keeps Tune's best", async () => {
    it = await open({ prepare: (page) => Promise.all([twoCores(page), page.addInitScript(markRates)]) });
    await it.run(PRODUCT);
    await it.tab("Speed");
    await it.sees(it.region("Roofline"), "multiply-adds: 777");
    await it.page.evaluate(() => (globalThis.marksRates = false));
    await it.page.getByLabel("How long to search").selectOption("up to 30 s");
    await it.region("Tune").getByRole("button", { name: "Tune" }).click();
    await it.page.locator(".try").nth(1).waitFor();
    await it.button("Stop").click();
    await it.phase("stopped");
    await it.sees(it.region("Tune"), /\d schedules.*Put it in the source/);
  });

  test("Tune's plot is shown only for the threads that it was measured on", async () => {
    const threads = it.page.getByLabel("Threads", { exact: true });
    await threads.selectOption("1");
    await it.page.locator(".try").first().waitFor({ state: "detached" });
    assert.equal(await it.button("Put it in the source").count(), 0);
    await it.sees(it.region("Roofline"), "on 1 thread");
    await threads.selectOption("2");
    await it.button("Put it in the source").click();
    assert.match(await it.source(), /\nschedule C \{/);
  });

  test("the roof does not fall when its worker has been ended", async () => {
    await it.page.locator(".speed:not(.outdated)").waitFor();
    await it.phase("done");
    await it.sees(it.region("Roofline"), /on 2 threads.*multiply-adds: 777.*main memory: 777/);
    await it.page.close();
  });
});

describe("Reduction and Wasm", () => {
  let it;
  const step = (name) => it.region("Steps").getByRole("button", { name }).first();
  async function follow(source) {
    await it.enter(source);
    await it.phase("done");
    const panel = await it.tab("Reduction");
    await panel.locator(".reduction:not(.outdated)[aria-busy=false] .tree").waitFor();
    return panel;
  }

  test("plain loops give the result of the plain loop", async () => {
    it = await open({ prepare: twoCores });
    await it.phase("done");
    const panel = await follow(
      `${example("convolution").replace("H = 200, W = 200", "H = 20, W = 20")}\nschedule Y {}`,
    );
    await it.sees(panel, "147 values, one after another");
    const row = (name) => panel.locator("dl > div", { hasText: name }).locator("dd").textContent();
    assert.equal(await row("Plain loop"), await row("This schedule"));
  });

  test("a short last block has its own number", async () => {
    const panel = await follow(
      "input X: f32[5]\noutput S = sum[k](X[k])\nschedule S { split(k, ko, ki, 2); parallel(ko); vectorize(ki) }",
    );
    await it.sees(panel.locator(".box.title"), "block 2, lane 0");
    assert.equal(await panel.locator(".box.title", { hasText: "block 0" }).count(), 2);
  });

  test("Reduction follows the chosen step", async () => {
    const panel = await it.tab("Reduction");
    await step(/plain/i).click();
    await it.sees(panel, /as plain loops.*5 values, one after another/);
    await step(/parallel/).click();
    await it.sees(panel, /after parallel\(ko\).*5 values, in 3 partial results/);
  });

  test("the step after the reduction is shown with its numbers", async () => {
    const inputs = "input X: f32[4] ~ [1, 2, 3, 4]\ninput b: f32 ~ 0.5\n";
    const panel = await follow(`${inputs}output S = 1 / sum[k](-X[k]) + b`);
    await it.sees(panel.locator(".finish"), /^1 \/ \(-10\) \+ b\nwith b = 0.5$/);
    await it.sees(panel.locator(".root"), "S = 0.4");
    await it.expectAccessible();
    await follow(`${inputs}output T = sum[k](X[k] * b)`);
    await it.sees(panel.locator(".root"), "T = 5");
    assert.equal(await panel.locator(".finish").count(), 0);
    await follow(`${inputs}output U = argmax[k](X[k] * b)`);
    await it.sees(panel.locator(".root"), "U = 3");
    assert.equal(await panel.locator(".finish").count(), 0);
  });

  test("an error is given in ulps only where that means something", async () => {
    const sumOf = (values) => `input X: f32[4] ~ [${values}]\noutput S = sum[k](X[k])\nschedule S {}`;
    const expected = {
      "1e8, 1, -1e8, -1": "−1 from the same reduction in f64: no digit agrees",
      "1e8, 1, -1e8, 9": "−1 10% from the same reduction in f64",
      "16777216, 1, 1, 0": "−2 1 ulp from the same reduction in f64",
      "1, -1, 2, -2": "0 0 ulp from the same reduction in f64",
    };
    for (const [values, text] of Object.entries(expected)) {
      await it.sees((await follow(sumOf(values))).locator(".figure"), text);
    }
  });

  test("a run that failed gets no tree, though the fault lies in another element", async () => {
    const source = "input ids: i32[3] ~ [7, 1, 2]\ninput T: f32[3, 4]\noutput S[r] = sum[k](T[ids[r], k])";
    await it.enter(source);
    const panel = await it.tab("Reduction");
    await it.sees(panel, /The run failed.*subscript 7/);
    await it.enter(`${source} +`);
    await it.phase("waiting");
    assert.equal(await panel.locator(".tree").count(), 0);
    await follow(source.replace("7", "0"));
  });

  test("each statement and each loop leads to its own instructions", async () => {
    await it.run(`${example("matmul").replaceAll("512", "16")}\nschedule Bp { vectorize(ji); unroll(k) }`);
    const panel = await it.tab("Wasm");
    await panel.locator(".wasm:not(.outdated)[aria-busy=false]").waitFor();
    const collapsed = it.page.locator("button.collapsed");
    while ((await collapsed.count()) > 0) await collapsed.first().click();
    const marked = panel.locator(".line.marked");
    async function codeOf(target, wanted) {
      await target.hover();
      await it.sees(marked, wanted);
      return (await marked.allTextContents()).join("\n");
    }
    const statement = (text) => it.page.locator(".statement", { hasText: text });
    assert.match(await codeOf(statement("C[io"), "v128.store"), /^(?![\s\S]*(madd|v128.load))/);
    await codeOf(statement("+="), "madd");
    assert.doesNotMatch(await codeOf(statement("] = 0"), "v128.const"), /store|load|madd/);
    assert.doesNotMatch(await codeOf(it.loop("Bp", "k"), "v128.load"), /madd/);
  });

  test("Wasm follows the chosen step", async () => {
    const panel = await it.tab("Wasm");
    await step(/plain/i).click();
    await it.sees(panel, /as plain loops.*scheduled 8 lines/);
    await it.page.locator('[data-loop="C k"]').first().hover();
    await it.sees(panel, /[1-9]\d* instructions for the loop k/);
    await step(/vectorize/).click();
    await it.sees(panel, /after vectorize\(ji\).*vectorize \d+ lines/);
  });
});
