// The browser, the server, and one tab for each contender and thread count.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import { launchChromium } from "../../scripts/lib/browser.mjs";
import { ISOLATED, serve } from "../../scripts/lib/serve.mjs";
import { root } from "../../scripts/lib/system.mjs";
import { ceilingsModule } from "./ceilings.mjs";

/** @import { Tab } from "../types.ts" */

/** Process times tick every 10 ms, so a busy thread shows within this long. */
const IDLE_MS = 25;
const MAX_IDLE_CHECKS = 80;

/** Bundles the libraries that ship no file for a plain page. */
async function writeVendorFiles() {
  const outdir = join(root, "bench/out/vendor");
  mkdirSync(outdir, { recursive: true });
  const entryPoints = { jax: "@jax-js/jax", "onnx-proto": "onnx-proto" };
  /** @type {import("esbuild").BuildOptions} */
  const bundling = { bundle: true, splitting: true, minify: true, format: "esm", logLevel: "error" };
  await build({ ...bundling, absWorkingDir: join(root, "bench"), entryPoints, outdir });
  writeFileSync(join(outdir, "ceilings.wasm"), await ceilingsModule());
}

export async function openBrowser() {
  await writeVendorFiles();
  const browser = await launchChromium();
  const server = await serve(root, { headers: ISOLATED });
  const started = new Map();
  const devtools = await browser.newBrowserCDPSession();

  async function tabsCpuTime() {
    const { processInfo } = await devtools.send("SystemInfo.getProcessInfo");
    return processInfo.reduce((sum, { type, cpuTime }) => sum + (type === "renderer" ? cpuTime : 0), 0);
  }

  /** Threads that spin or compile after one tab's round would take a core from the next. */
  async function browserIdle() {
    for (let check = 0; check < MAX_IDLE_CHECKS; check++) {
      const before = await tabsCpuTime();
      await sleep(IDLE_MS);
      if ((await tabsCpuTime()) === before) return;
    }
  }

  /**
   * A context of its own gives the page its own process and empty caches.
   * @param {string} path
   * @param {import("playwright-core").BrowserContextOptions} [options]
   */
  async function openPage(path, options) {
    const context = await browser.newContext(options);
    const page = await context.newPage();
    await page.goto(server.url + path);
    return page;
  }

  /**
   * A tab whose library is not imported yet.
   * @param {string} contender
   * @returns {Promise<Tab>}
   */
  async function freshTab(contender) {
    const page = await openPage("bench/page/");
    /** @type {Tab["callIn"]} */
    const callIn = (module, name, ...args) =>
      page.evaluate(
        async ([module, name, args]) => (await import(`/bench/page/${module}.mjs`))[name](...args),
        /** @type {const} */ ([module, name, args]),
      );
    /** @type {Tab["call"]} */
    const call = (name, ...args) => callIn("harness", name, ...args);
    await call("load", contender);
    return { contender, page, call, callIn, browserIdle, close: () => page.context().close() };
  }

  /**
   * @param {string} contender
   * @param {number} threads
   * @returns {Promise<Tab>}
   */
  async function tab(contender, threads) {
    const key = `${contender} ${threads}`;
    if (!started.has(key)) {
      started.set(key, await freshTab(contender));
      await started.get(key).call("start", threads);
    }
    return started.get(key);
  }

  async function closeTabs() {
    for (const open of started.values()) await open.close();
    started.clear();
  }

  async function close() {
    await browser.close();
    await server.close();
  }

  return { version: browser.version(), idle: browserIdle, openPage, freshTab, tab, closeTabs, close };
}
