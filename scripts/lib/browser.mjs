// Finds, installs and starts the browsers, for the tests and the benchmark.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Failure, installWithApt, runTool, say, toolCache, which } from "./system.mjs";

const downloads = join(toolCache, "browsers");

/** `find` looks at the browser's variable, then on `PATH`, and then where macOS and `download` put it. */
const BROWSERS = {
  Chromium: {
    debianPackage: "chromium",
    async find() {
      const named = which("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome");
      if (process.env.CHROMIUM || named) return process.env.CHROMIUM || named;
      const { chromium } = await import("playwright-core");
      return ["/Applications/Google Chrome.app/Contents/MacOS/Google Chrome", chromium.executablePath()].find(
        existsSync,
      );
    },
    download: () => runTool("playwright-core", "playwright-core", ["install", "--no-shell", "chromium"]),
  },
  Firefox: {
    debianPackage: "firefox-esr",
    async find() {
      const named = which("firefox-esr", "firefox");
      if (process.env.FIREFOX || named) return process.env.FIREFOX || named;
      const { getInstalledBrowsers } = await import("@puppeteer/browsers");
      const downloaded = (await getInstalledBrowsers({ cacheDir: downloads })).map((found) => found.executablePath);
      return ["/Applications/Firefox.app/Contents/MacOS/firefox", ...downloaded].find(existsSync);
    },
    download: () => runTool("@puppeteer/browsers", "browsers", ["install", "firefox@stable", "--path", downloads]),
  },
};

/** @typedef {keyof typeof BROWSERS} BrowserName */

/**
 * Gives the path of each browser, after installing those that are missing.
 * @param {BrowserName[]} names
 */
export async function ensureBrowsers(names) {
  const found = await Promise.all(names.map((name) => BROWSERS[name].find()));
  const missing = names.filter((_, index) => !found[index]);
  await installWithApt(missing.map((name) => BROWSERS[name].debianPackage));
  const paths = [];
  for (const name of names) {
    const { find, download } = BROWSERS[name];
    if (!(await find())) {
      say(`Downloading ${name}`);
      await download().catch(() => {});
    }
    const path = await find();
    if (!path)
      throw new Failure(`${name} was not found. Install it on PATH, or set ${name.toUpperCase()} to its program.`);
    paths.push(path);
  }
  return paths;
}

/** Chromium's flags for a made-up camera and microphone, which a page may use without asking. */
export const FAKE_DEVICES = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"];

/**
 * A headless Chromium, as Playwright's `Browser`.
 * @param {import("playwright-core").LaunchOptions} options
 */
export async function launchChromium({ args = [], ...options } = {}) {
  const { chromium } = await import("playwright-core");
  const [executablePath] = await ensureBrowsers(["Chromium"]);
  return chromium.launch({ executablePath, args: ["--disable-quic", ...args], ...options });
}

/**
 * A headless Firefox, as Puppeteer's `Browser`. Playwright drives only a patched build of its own.
 *
 * While Firefox 153 is driven, `new Worker` inside a worker now and then never returns: it waits for the driver's
 * debugger to register the new one, and is not woken. Tests must either avoid that call or notice it.
 * @param {Record<string, unknown>} preferences
 */
export async function launchFirefox(preferences = {}) {
  const { launch } = await import("puppeteer-core");
  const [executablePath] = await ensureBrowsers(["Firefox"]);
  // The tests' servers have numeric addresses, and nothing else is to be reached.
  const extraPrefsFirefox = { "network.dns.disabled": true, "dom.ipc.processPrelaunch.enabled": false, ...preferences };
  return launch({ browser: "firefox", executablePath, extraPrefsFirefox, timeout: 120_000 });
}
