// The packed tarball, installed in a folder outside the checkout.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { promisify } from "node:util";
import { launchChromium } from "../../scripts/lib/browser.mjs";
import { root } from "../../scripts/lib/system.mjs";

export const exec = (program, args, options) => promisify(execFile)(program, args, { timeout: 120_000, ...options });

export function temporaryFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "nestling-")));
  after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

export async function installPackage() {
  const folder = temporaryFolder();
  const npm = (args, cwd) => exec("npm", args, { cwd, shell: process.platform === "win32" });
  // `npm test` has built it already.
  const { stdout } = await npm(["pack", "--ignore-scripts", "--silent", "--pack-destination", folder], root);
  const tarball = join(folder, stdout.trim());
  writeFiles(folder, { "package.json": '{ "type": "module", "private": true }' });
  await npm(["install", "--offline", "--no-audit", "--no-fund", tarball], folder);
  return { folder, tarball, installed: join(folder, "node_modules", "nestling") };
}

/** Gives `visit(url)`, which waits for the page to set `globalThis.result`, and lists the workers that it started. */
export async function startBrowser() {
  const browser = await launchChromium();
  after(() => browser.close());
  return async function visit(url) {
    const page = await browser.newPage();
    try {
      const workers = [];
      page.on("worker", (worker) => workers.push(worker.url()));
      const crash = new Promise((_, fail) => page.on("pageerror", fail));
      const result = page.goto(url).then(async () => {
        await page.waitForFunction(() => globalThis.result !== undefined);
        return page.evaluate(() => globalThis.result);
      });
      return { result: await Promise.race([result, crash]), workers };
    } finally {
      await page.close();
    }
  };
}

export const pageOf = (script) => `<!doctype html><script type="module" src="${script}"></script>`;
