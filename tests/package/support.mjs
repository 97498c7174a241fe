// The packed tarball, installed in a folder outside the checkout, and the browsers that load it.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { launchChromium, launchFirefox } from "../../scripts/lib/browser.mjs";
import { ISOLATED, serve } from "../../scripts/lib/serve.mjs";
import { root } from "../../scripts/lib/system.mjs";
import { launchWebKit } from "../../scripts/lib/webkit.mjs";
import { temporaryFolder, writeFiles } from "../js/helpers.mjs";

const PATIENCE_MS = 120_000;

export const exec = (program, args, options) =>
  promisify(execFile)(program, args, { timeout: PATIENCE_MS, ...options });

export const pageOf = (script) => `<!doctype html><script type="module" src="${script}"></script>`;

export const folder = temporaryFolder();
export const installed = join(folder, "node_modules", "nestling");

async function install() {
  const npm = (args, cwd) => exec("npm", args, { cwd, shell: process.platform === "win32" });
  // `npm test` has built it already.
  const { stdout } = await npm(["pack", "--ignore-scripts", "--silent", "--pack-destination", folder], root);
  const packed = join(folder, stdout.trim());
  writeFiles(folder, { "package.json": '{ "type": "module", "private": true }' });
  await npm(["install", "--prefer-offline", "--no-audit", "--no-fund", packed], folder);
  return packed;
}

const LAUNCHERS = { Chromium: launchChromium, Firefox: launchFirefox, WebKit: launchWebKit };
const names = process.env.NESTLING_BROWSERS?.split(",") ?? ["Chromium", "Firefox"];
const [tarball, ...browsers] = await Promise.all([install(), ...names.map((name) => LAUNCHERS[name]())]);
after(() => Promise.all(browsers.map((browser) => browser.close())));

export { tarball };

/** Firefox reports these as errors of the page, though no script threw them. */
const NOTICES = /^(Security Error|Content-Security-Policy|Loading Worker|Loading module from \S+\.nest)\b/;

/**
 * Gives `until(read)`, which waits until that function gives something in the page, through a reload too, and
 * `visit(url)`, which waits for a new page to set `globalThis.result`.
 */
async function visitorIn(browser) {
  const page = await browser.newPage();
  let crash;
  page.on?.("pageerror", (error) => {
    if (!NOTICES.test(error.message)) crash = error;
  });
  async function until(read, isReady = Boolean) {
    for (const end = Date.now() + PATIENCE_MS; !crash && Date.now() < end; await setTimeout(50)) {
      const result = await page.evaluate(read).catch(() => undefined);
      if (isReady(result)) return result;
    }
    throw crash ?? new Error(`the page gave no result for ${read}`);
  }
  async function visit(url) {
    crash = undefined;
    await page.goto(url, { timeout: PATIENCE_MS });
    return until(
      () => globalThis.result,
      (result) => result !== undefined,
    );
  }
  return { visit, until };
}

const visitors = await Promise.all(browsers.map(visitorIn));

/** Runs a subtest in each browser. It gets `visit`, `until`, and `open(script, headers)` for a script of the folder. */
export async function inEachBrowser(context, check) {
  for (const [i, name] of names.entries()) {
    const { visit, until } = visitors[i];
    async function open(script, headers = ISOLATED) {
      writeFiles(folder, { "index.html": pageOf(script) });
      const { url, close } = await serve(folder, { headers });
      return visit(url).finally(close);
    }
    await context.test(name, () => check({ name, open, visit, until }));
  }
}

/** Writes `files` to the folder first. */
export const testInBrowsers = (title, files, check) =>
  test(title, (context) => {
    writeFiles(folder, files);
    return inEachBrowser(context, check);
  });
