// One pass through the playground in Firefox. The steps share a page, in order.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/lib/system.mjs";
import { openInFirefox } from "./firefox.mjs";

const { page, sees, click, pressWithControl } = await openInFirefox();

const TIME = "[aria-label=Time]";
const PANEL = "#tab-panel";
const SUMS = "input X: f32[P, Q, R]\noutput Y[p] = sum[q, r](X[p, q, r])";

test("it opens on a result, isolated by its service worker", async () => {
  await sees(TIME, /\d [mµ]?s.*Agrees with the interpreter/);
  await sees('[aria-label="Loop nest"]', /parallel.*reduction.*vector/s);
  assert.equal(await page.evaluate(() => crossOriginIsolated), true);
});

test("typing shows an error, and then the result", async () => {
  await click(".cm-content");
  await pressWithControl("a");
  await page.keyboard.type(`${SUMS}+Z`);
  await sees(".problem", /name error.*line 2.*Z/);
  for (const _ of "+Z") await page.keyboard.press("Backspace");
  await sees(PANEL, /f32\[48\]/);
});

test("a file gives an input its data and its sizes", async () => {
  await click("[aria-label^='Data for X']");
  const chooser = await page.waitForSelector("dialog input[type=file]");
  await chooser.uploadFile(join(root, "tests/js/numpy/plain.npy"));
  await sees("#data", /f32\[2, 3, 4\].*plain\.npy/);
  await click(`${PANEL} button`, /Table/);
  await sees(PANEL, /4\.5.*40\.5/s);
});

test("a loop's menu writes a directive, and undo takes it back", async () => {
  await sees("html[data-phase=done]");
  await click("[data-loop^='Y '][aria-disabled=false]");
  await click(".nest-menu button", /automatic schedule/i);
  await sees(".cm-content", /schedule Y.*vectorize/);
  await pressWithControl("z");
  await sees(".cm-content", /^(?!.*schedule)./);
});

test("each view of the result fills", async () => {
  const views = {
    Reduction: /bit for bit/,
    Trace: /loads/,
    Speed: /GFLOP\/s.*measured on this device, on 1 thread/,
    Wasm: /v128\.load/,
  };
  for (const [name, pattern] of Object.entries(views)) {
    await click(`#tab-${name}`);
    await sees(PANEL, pattern);
  }
});

test("the work and its data are there after a reload", async () => {
  await sees(".top-bar", /saved in this browser/);
  await page.reload();
  await sees(".cm-content", /output Y\[p\] = sum/);
  await sees("#data", /plain\.npy/);
  await sees(TIME, /Agrees with the interpreter/);
});
