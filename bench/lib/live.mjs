// What a frame of a live program costs the playground beyond its kernel, as the page itself reports it.
import { setTimeout as sleep } from "node:timers/promises";
import { median } from "./statistics.mjs";

/** @import { Extra, Figures } from "../types.ts" */

/** The page works out its figures anew this often. */
const READING_INTERVAL_MS = 500;
const MS_IN = { ns: 1e-6, µs: 1e-3, ms: 1, s: 1000 };

const CASES = [
  { label: "720p camera filter", example: "camera", button: "Camera off" },
  { label: "512² simulation", example: "ripples", button: "Play" },
];

/** @type {(status: string, part: string) => number} */
function milliseconds(status, part) {
  const [, amount, unit] = new RegExp(`${part} ([\\d.,]+)\\s(\\S+)`).exec(status) ?? [];
  if (!(unit in MS_IN)) throw new Error(`the page gives no time for "${part}" in "${status}"`);
  return Number(amount.replaceAll(",", "")) * MS_IN[/** @type {keyof typeof MS_IN} */ (unit)];
}

/** @type {Extra} */
export async function live(engine, { rounds }) {
  if (!engine.openPage) throw new Error("only Chromium opens the playground");
  /** @type {Figures} */
  const figures = {};
  for (const { label, example, button } of CASES) {
    const page = await engine.openPage(`dist/playground/#example=${example}`, {
      viewport: { width: 1440, height: 900 },
    });
    await page.locator("html[data-phase=done]").waitFor({ timeout: 120_000 });
    await page.getByRole("button", { name: button, exact: true }).click();
    const status = page.getByText("frames a second");
    await status.waitFor();
    /** @type {string[]} */
    const readings = [];
    while (readings.length < 2 * rounds) {
      await sleep(READING_INTERVAL_MS);
      readings.push(await status.innerText());
    }
    await page.context().close();
    figures[`${label}, kernel ms`] = median(readings.map((text) => milliseconds(text, "kernel")));
    figures[`${label}, page ms`] = median(readings.map((text) => milliseconds(text, "page")));
  }
  return figures;
}
