// The playground over a long life.
import assert from "node:assert/strict";
import { test } from "node:test";
import { launchChromium } from "../../scripts/lib/browser.mjs";
import { ISOLATED, serve } from "../../scripts/lib/serve.mjs";
import { Playground, SITE } from "../page/support.mjs";
import { assertLevel, CHROMIUM_FLAGS, rendererBytes, SAMPLES } from "./memory.mjs";

const EDITS = 1000;
const EDITS_IN_A_TAB = 10;
/** Chromium gives back the free pages of a busy page only once that has been idle for some 20 seconds. */
const ROUNDS_OF_REST = 18;

const PROGRAMS = [
  (n) => `input A: f32[${n}, 40]\ninput B: f32[40, 56]\noutput C = A @ B`,
  (n) => `input X: f32[${n}, 300]\noutput Y[i] = sum[k](X[i, k])\nschedule Y { parallel(i); vectorize(k, 8) }`,
  (n) => `input X: f32[64, ${n}]\noutput Y = softmax(X)`,
  (n) => `input I: u8[${n}, 64, 3]\noutput J[y, x < 64, c] = I[y, 63 - x, c] // 2`,
];

/** Counts in `globalThis.results` how often the page has shown a new result. */
function countResults() {
  const { documentElement } = document;
  globalThis.results = 0;
  const count = (changes) => {
    const phases = [...changes.map(({ oldValue }) => oldValue), documentElement.dataset.phase];
    globalThis.results += phases.filter((phase, i) => phase === "measuring" && phases[i - 1] === "running").length;
  };
  new MutationObserver(count).observe(documentElement, { attributeFilter: ["data-phase"], attributeOldValue: true });
}

/** As a user replaces a whole text. `insertText` would leave all the old lines in the browser's own undo stack. */
async function paste(page, source) {
  const editor = page.getByRole("textbox", { name: "Program" });
  await editor.press("ControlOrMeta+a");
  await editor.evaluate((element, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    element.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
  }, source);
}

test("memory stays level over 1,000 edits", async (context) => {
  const [browser, server] = await Promise.all([
    launchChromium({ args: CHROMIUM_FLAGS }),
    serve(SITE, { headers: ISOLATED }),
  ]);
  context.after(() => Promise.all([browser.close(), server.close()]));
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const it = new Playground(page, server);
  await page.goto(server.url);
  await it.phase("done");
  await page.evaluate(countResults);
  const tabs = await page.getByRole("tablist", { name: "Views of the result" }).getByRole("tab").allTextContents();

  const samples = [];
  for (let edit = 1; edit <= EDITS; edit++) {
    // No text comes twice, and later ones are no larger. One in seven is broken, and the others all run.
    const text = `# edit ${edit}\n${PROGRAMS[edit % PROGRAMS.length](16 + ((edit * 37) % 101))}`;
    if (edit % 7 === 0) {
      await paste(page, `${text}\n+`);
      await it.phase("waiting");
    } else {
      const before = await page.evaluate(() => globalThis.results);
      await paste(page, text);
      await page.waitForFunction((count) => globalThis.results > count, before, { polling: 20 });
      if (edit % EDITS_IN_A_TAB === 0) await it.phase("done");
    }
    if (edit % EDITS_IN_A_TAB === 0) await it.tab(tabs[(edit / EDITS_IN_A_TAB) % tabs.length]);
    if (edit % (EDITS / SAMPLES) === 0) samples.push(await rendererBytes(browser, page, ROUNDS_OF_REST));
  }
  assertLevel(context, samples);
  assert.deepEqual(it.errors, []);
});
