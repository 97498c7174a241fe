// Measures memory as the system sees it, so that compiled code and wasm memories count, and not only the heap.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { run } from "../../scripts/lib/system.mjs";

const MAX_GROWTH = 0.1;
export const SAMPLES = 10;

/** Lets pages and their workers collect garbage on request. */
export const CHROMIUM_FLAGS = ["--js-flags=--expose-gc"];

/** The resident bytes of the process that holds a page and its workers, once they have collected garbage. */
export async function rendererBytes(browser, page, rounds = 3) {
  const session = await browser.newBrowserCDPSession();
  for (let round = 0; round < rounds; round++) {
    // The browser's own caches, of tiles, glyphs and free pages, come and go by hundreds of megabytes.
    await session.send("Memory.simulatePressureNotification", { level: "critical" });
    await page.evaluate(() => gc());
    // A kernel's workers sleep, and never answer. Those that hold dead memory are let go after two idle seconds.
    for (const worker of page.workers()) worker.evaluate(() => gc()).catch(() => {});
    await setTimeout(1500);
  }
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  await session.detach();
  const [busiest] = processInfo.filter(({ type }) => type === "renderer").sort((a, b) => b.cpuTime - a.cpuTime);
  return Number(await run("ps", ["-o", "rss=", "-p", String(busiest.id)], { capture: true })) * 1024;
}

/** `samples` are the bytes in use after each tenth of the work. */
export function assertLevel(context, samples) {
  assert.equal(samples.length, SAMPLES);
  const growth = samples[SAMPLES - 1] / samples[SAMPLES / 2 - 1] - 1;
  const megabytes = samples.map((bytes) => Math.round(bytes / 1e6)).join(" ");
  context.diagnostic(`MB after each tenth: ${megabytes}; ${(growth * 100).toFixed(1)}% in the second half`);
  assert.ok(growth < MAX_GROWTH);
}
