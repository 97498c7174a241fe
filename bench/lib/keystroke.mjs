// The playground's delay from a key to the new loop nest on screen.
import { setTimeout as sleep } from "node:timers/promises";
import { median } from "./statistics.mjs";

/** @import { Extra } from "../types.ts" */

const NEST = '[aria-label="Loop nest"] [aria-label="Loops"]';
const KEYS_A_ROUND = 3;
/** A brisk typist's pace: the kernel of the key before may still be running. */
const KEY_INTERVAL_MS = 250;
const TIMEOUT_MS = 10_000;

/** In the page: selects the last digit of the source's first size, and gives it. */
function selectDigit() {
  const line = [...document.querySelectorAll(".cm-line")].find((line) => line.textContent.startsWith("size "));
  if (!line) throw new Error("the opening example has no size to change");
  const texts = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = /** @type {Text} */ (texts.currentNode);
    const number = /\b\d+\b/.exec(node.data);
    if (!number) continue;
    const end = number.index + number[0].length;
    getSelection()?.setBaseAndExtent(node, end - 1, node, end);
    return Number(node.data[end - 1]);
  }
  throw new Error("the opening example has no size to change");
}

/**
 * In the page: sets `nestDelay` once the next key has changed the nest and a frame has been drawn.
 * @param {string} selector
 */
function watchNest(selector) {
  const text = () => document.querySelector(selector)?.textContent;
  const before = text();
  let pressed = 0;
  Reflect.deleteProperty(globalThis, "nestDelay");
  addEventListener("keydown", (event) => (pressed = event.timeStamp), { capture: true, once: true });
  const observer = new MutationObserver(() => {
    if (!pressed || !text() || text() === before) return;
    observer.disconnect();
    requestAnimationFrame(() =>
      setTimeout(() => Object.assign(globalThis, { nestDelay: performance.now() - pressed })),
    );
  });
  observer.observe(document.body, { subtree: true, childList: true, characterData: true });
}

/** @type {Extra} */
export async function keystroke(engine, { rounds }) {
  if (!engine.openPage) throw new Error("only Chromium opens the playground");
  const page = await engine.openPage("dist/playground/", { viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(TIMEOUT_MS);
  await page.waitForSelector(NEST);
  await page.focus(".cm-content");
  await engine.idle();
  const delays = [];
  while (delays.length < KEYS_A_ROUND * rounds) {
    const digit = await page.evaluate(selectDigit);
    await sleep(KEY_INTERVAL_MS);
    await page.evaluate(watchNest, NEST);
    await page.keyboard.press(String((digit % 9) + 1));
    const delay = await page.waitForFunction(() => Reflect.get(globalThis, "nestDelay"), undefined, { polling: 50 });
    delays.push(await delay.jsonValue());
  }
  await page.context().close();
  return { "key to new nest, median ms": median(delays), "key to new nest, worst ms": Math.max(...delays) };
}
