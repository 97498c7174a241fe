// Opens the built playground, from a folder of a server as on a static host, and works it as a user does.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before } from "node:test";
import { AxeBuilder } from "@axe-core/playwright";
import { launchChromium } from "../../scripts/lib/browser.mjs";
import { ISOLATED, serve } from "../../scripts/lib/serve.mjs";
import { root } from "../../scripts/lib/system.mjs";

export const SITE = join(root, "dist/playground");

export const examples = readdirSync(join(root, "examples"))
  .filter((name) => name.endsWith(".nest"))
  .map((name) => ({
    name,
    source: readFileSync(join(root, "examples", name), "utf8").trimEnd(),
  }));

export const example = (part) => examples.find(({ name }) => name === `${part}.nest`).source;

export const PRODUCT = `size M = 8, K = 8, N = 8
input A: f32[M, K]
input B: f32[K, N]
output C[i, j] = sum[k](A[i, k] * B[k, j])
schedule C { reorder(k, j); vectorize(j, 4) }`;

export class Playground {
  /** Whatever the page threw or logged as an error. */
  errors = [];

  constructor(page, server) {
    this.page = page;
    this.server = server;
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => this.errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && this.errors.push(message.text()));
  }

  region = (name) => this.page.getByRole("region", { name, exact: true });
  button = (name) => this.page.getByRole("button", { name, exact: typeof name === "string" });
  loop = (stage, name) => this.page.locator(`[data-loop="${stage} ${name}"][aria-disabled=false]`).last();

  /** The lines in view, which for a short program are all. */
  async source() {
    return (await this.page.locator(".cm-line").allTextContents()).join("\n");
  }

  async enter(source) {
    await this.page.getByRole("textbox", { name: "Program" }).focus();
    await this.page.keyboard.press("ControlOrMeta+a");
    await this.page.keyboard.insertText(source);
  }

  /** Another tab of the same browser. */
  async secondTab(fragment = "") {
    const other = new Playground(await this.page.context().newPage(), this.server);
    other.errors = this.errors;
    await other.page.goto(this.server.url + fragment);
    return other;
  }

  /** Gives an input typed values, or a file as `{ name, buffer }`, through its dialog. */
  async give(input, data) {
    await this.region("Data").getByRole("button").first().waitFor();
    const collapsed = this.page.getByRole("button", { name: "Show the inputs", expanded: false });
    if (await collapsed.isVisible()) await collapsed.click();
    await this.button(new RegExp(`^Data for ${input}`)).click();
    if (typeof data === "string") {
      await this.page.locator("dialog textarea").fill(data);
      await this.button("Use these values").click();
    } else {
      await this.page.locator("dialog input[type=file]").setInputFiles({ mimeType: "", ...data });
    }
    await this.page.getByRole("dialog").waitFor({ state: "detached" });
  }

  /** The entries of Your work as they are stored, by their keys. */
  storedWork = () =>
    this.page.evaluate(() => Object.entries(localStorage).filter(([key]) => key.startsWith("nestling.work.")));

  async downloaded(button) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), button.click()]);
    return { name: download.suggestedFilename(), text: readFileSync(await download.path(), "utf8") };
  }

  /** Presses Share, and gives the link. */
  async share() {
    await this.button("Share").click();
    const link = await this.page.getByRole("textbox", { name: "Link" }).inputValue();
    await this.page.keyboard.press("Escape");
    return link;
  }

  async choose(menu, item) {
    await this.button(new RegExp(`^${menu}`)).click();
    await this.page.getByRole("menuitem", { name: item }).click();
  }

  /** Waits until the editor holds a short program. */
  async shows(source) {
    const holds = (text) =>
      [...document.querySelectorAll(".cm-line")].map((line) => line.textContent).join("\n") === text;
    await this.page.waitForFunction(holds, source, { timeout: 30_000 }).catch(() => {});
    assert.equal(await this.source(), source);
  }

  phase = (name) => this.page.locator(`html[data-phase=${name}]`).waitFor();

  /** Enters a program, and waits until all is measured. */
  async run(source) {
    await this.enter(source);
    await this.phase("done");
  }

  async tab(name) {
    await this.page.getByRole("tab", { name }).click();
    return this.page.getByRole("tabpanel", { name });
  }

  /** Waits for the text, and on a miss says what was there. */
  async sees(locator, text) {
    try {
      await locator.filter({ hasText: text }).first().waitFor({ timeout: 30_000 });
    } catch {
      assert.fail(`expected ${text} in ${JSON.stringify(await locator.allTextContents())}`);
    }
  }

  async expectAccessible() {
    // Axe rates this rule serious, but runs it only when asked.
    const options = { resultTypes: ["violations"], rules: { "label-content-name-mismatch": { enabled: true } } };
    const { violations } = await new AxeBuilder({ page: this.page }).options(options).analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(
      serious.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`)),
      [],
    );
  }
}

/** Gives `open`, which makes a page. Call it once at the top of a test file. */
export function usePlayground(launchOptions) {
  let browser;
  const servers = [];
  const opened = [];
  before(async () => {
    browser = await launchChromium(launchOptions);
  });
  after(async () => {
    await browser.close();
    await Promise.all(servers.map((server) => server.close()));
    assert.deepEqual(
      opened.flatMap(({ errors }) => errors),
      [],
    );
  });
  return async ({ site = SITE, headers = ISOLATED, fragment = "", prepare, ...options } = {}) => {
    const server = await serve(site, { headers, base: "/some/folder/" });
    const context = await browser.newContext({
      viewport: { width: 1440, height: 900 },
      reducedMotion: "reduce",
      serviceWorkers: "block",
      ...options,
    });
    const playground = new Playground(await context.newPage(), server);
    servers.push(server);
    opened.push(playground);
    await prepare?.(playground.page);
    await playground.page.goto(server.url + fragment);
    return playground;
  };
}
