// Realms as pages of a headless Chromium, which Playwright drives.
import { FAKE_DEVICES, launchChromium } from "../../scripts/lib/browser.mjs";
import { ISOLATED, serve } from "../../scripts/lib/serve.mjs";
import { root } from "../../scripts/lib/system.mjs";
import { callInPage } from "./call-in-page.mjs";

/** @import { Driver } from "../types.ts" */

/** @returns {Promise<Driver>} */
export async function openChromium() {
  const browser = await launchChromium({ args: FAKE_DEVICES });
  const server = await serve(root, { headers: ISOLATED });
  const devtools = await browser.newBrowserCDPSession();

  /**
   * A context of its own gives the page its own process and empty caches.
   * @type {NonNullable<Driver["openPage"]>}
   */
  async function openPage(path, options) {
    const context = await browser.newContext(options);
    const page = await context.newPage();
    await page.goto(server.url + path);
    return page;
  }

  return {
    title: `Chromium ${browser.version()}`,
    openPage,
    async openRealm() {
      const page = await openPage("bench/page/");
      return {
        page,
        callIn: (module, name, ...args) => page.evaluate(callInPage, { module, name, args }),
        close: () => page.context().close(),
      };
    },
    async cpuMs() {
      const { processInfo } = await devtools.send("SystemInfo.getProcessInfo");
      return processInfo.reduce((sum, { type, cpuTime }) => sum + (type === "renderer" ? 1000 * cpuTime : 0), 0);
    },
    close: () => Promise.all([browser.close(), server.close()]),
  };
}
