// Realms as pages of a headless Firefox, which Puppeteer drives.
import { launchFirefox } from "../../scripts/lib/browser.mjs";
import { ISOLATED, serve } from "../../scripts/lib/serve.mjs";
import { root } from "../../scripts/lib/system.mjs";
import { callInPage } from "./call-in-page.mjs";

/** @import { Driver } from "../types.ts" */

/** @returns {Promise<Driver>} */
export async function openFirefox() {
  const browser = await launchFirefox({ "privacy.reduceTimerPrecision": false });
  const server = await serve(root, { headers: ISOLATED });
  return {
    title: `Firefox ${(await browser.version()).split("/")[1]}`,
    async openRealm() {
      // Isolated pages of one origin share a process, unless each has a context of its own.
      const context = await browser.createBrowserContext();
      const page = await context.newPage();
      await page.goto(`${server.url}bench/page/`);
      return {
        callIn: (module, name, ...args) => page.evaluate(callInPage, { module, name, args }),
        close: () => context.close(),
      };
    },
    close: () => Promise.all([browser.close(), server.close()]),
  };
}
