// Finds or installs Chromium, for the tests and the benchmark.
import { existsSync } from "node:fs";
import { Failure, runTool, say, succeeds, which } from "./system.mjs";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];
const MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

/** The path of a Chromium: `$CHROMIUM`, one on `PATH`, or one installed now. */
export async function findChromium() {
  const { chromium } = await import("playwright-core");
  const find = () =>
    process.env.CHROMIUM || which(...NAMES) || [MAC_CHROME, chromium.executablePath()].find(existsSync);
  if (!find() && process.getuid?.() === 0 && which("apt-get")) {
    say("Installing Chromium with apt");
    await succeeds("apt-get", ["update"]);
    await succeeds("apt-get", ["install", "-y", "chromium"], { env: { DEBIAN_FRONTEND: "noninteractive" } });
  }
  if (!find()) {
    say("Downloading Chromium with Playwright");
    await runTool("playwright-core", "playwright-core", ["install", "--no-shell", "chromium"]).catch(() => {});
  }
  const path = find();
  if (path) return path;
  throw new Failure("No browser was found. Install Chromium or Chrome on PATH, or set CHROMIUM to its program.");
}

/** A headless Chromium, as Playwright's `Browser`. */
export async function launchChromium({ args = [], ...options } = {}) {
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath: await findChromium(), args: ["--disable-quic", ...args], ...options });
}
