// Embeds in someone's article. The article and the playground are different sites, and neither sends a header.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { serve } from "../../scripts/lib/serve.mjs";
import { usePlayground } from "./support.mjs";

const SHARED = "input X: f32[4] ~ 2\n\noutput Y[i<3] = X[i] * 21 # </pre> &amp;";
const open = usePlayground();
const folder = mkdtempSync(join(tmpdir(), "nestling-article-"));
const articles = await serve(folder);
after(() => articles.close().then(() => rmSync(folder, { recursive: true })));
let it;
let page;
let snippets;

const frameOf = (id) => page.frameLocator(`#${id} iframe`);
const compilers = () => it.server.requests.filter((url) => url.includes("/compiler")).length;

/** An embed above may still grow and push this one out of sight, where it rightly waits. */
async function startInView(element) {
  const frame = element.frameLocator("iframe");
  const hasStarted = () =>
    frame
      .locator(".embed")
      .waitFor({ timeout: 1000 })
      .then(
        () => true,
        () => false,
      );
  for (let second = 0; second < 30; second++) {
    await element.scrollIntoViewIfNeeded();
    if (await hasStarted()) return frame;
  }
  assert.fail("an embed that is in view did not start");
}

const scrolledTo = (id) => startInView(page.locator(`#${id}`));

async function publish(name, html) {
  const style = "iframe { border: 9px solid red !important; width: 9px !important } button, .panel { display: none }";
  const head = `<meta charset=utf-8><meta name=viewport content="width=device-width"><link rel=icon href="data:,">`;
  writeFileSync(join(folder, name), `<!doctype html>${head}<style>${style}</style>${html}`);
  it.server.requests.length = 0;
  await page.goto(articles.url.replace("127.0.0.1", "localhost") + name);
}

test("Share gives the HTML of a frame and of an element, with the parts that are ticked", async () => {
  it = await open({ fragment: "#new", headers: {}, viewport: { width: 900, height: 900 } });
  page = it.page;
  await it.enter(SHARED);
  await it.button("Share").click();
  await page.getByText("Embed it in a page").press("Enter");
  await page.getByRole("checkbox", { name: "nest" }).uncheck();
  await it.expectAccessible();
  const html = (name) => page.getByRole("textbox", { name }).inputValue();
  snippets = { frame: await html("The iframe’s HTML"), element: await html("The element’s HTML") };
  assert.doesNotMatch(snippets.element, /\n\s*\n/);
});

test("embeds start when they are scrolled to, and ten share one compiler", async () => {
  const small = [1, 2, 3, 4, 5, 6, 7].map(
    (n) => `<nestling-playground view="nest">output Y[i < ${n}] = i</nestling-playground>`,
  );
  await publish(
    "article.html",
    `<p style="height: 2000px">Far above</p><div id=shared style="color-scheme: dark">${snippets.element}</div>
    <div id=plain>${snippets.frame.replace('style="', 'style="width: 100% !important; ')}</div>
    <nestling-playground id=traced view="Trace, nest, lops" theme=dark><script type="text/plain">
      input X: f32[8]
      output Y[i<8] = X[i]
      schedule Y {}
    </script></nestling-playground>
    <div id=many style="display: grid; grid-template-columns: repeat(4, 1fr)">${small.join("")}</div>
    <nestling-playground id=mangled>output Y[i<N] = i > 1</nestling-playground>`,
  );
  await it.sees(page.locator("#mangled").getByRole("status"), "has markup in it");
  assert.deepEqual(
    it.server.requests.filter((url) => /\/page-|worker|compiler/.test(url)),
    [],
  );

  for (const id of ["shared", "plain"]) {
    const frame = await scrolledTo(id);
    await it.sees(frame.getByRole("region", { name: "Time" }), "Agrees");
    assert.equal((await frame.locator(".cm-line").allTextContents()).join("\n"), SHARED);
    assert.deepEqual(await frame.getByRole("tab").allTextContents(), ["Output"]);
    assert.equal(await frame.locator("#nest").count(), 0);
  }
  const traced = await scrolledTo("traced");
  await it.sees(traced.getByRole("tabpanel"), "Event 1 of 8");
  await it.sees(traced.getByRole("alert"), "“lops” is no part");
  const themeOf = (id) => frameOf(id).locator("html").getAttribute("data-theme");
  assert.deepEqual(await Promise.all(["shared", "plain", "traced"].map(themeOf)), ["dark", "light", "dark"]);
  for (const [at, element] of (await page.locator("#many > *").all()).entries()) {
    await it.sees((await startInView(element)).locator("#nest"), `Y i32[${at + 1}]`);
  }
  assert.equal(page.frames().length, 11);
  assert.equal(compilers(), 1);
});

test("an embed is edited by keyboard, fits its frame and hands its text on", {
  timeout: 120_000,
}, async () => {
  const frame = await scrolledTo("shared");
  await frame.locator("html").evaluate(async (html) => {
    while (innerHeight !== Math.ceil(html.querySelector(".embed").getBoundingClientRect().height)) {
      await new Promise(requestAnimationFrame);
    }
  });
  assert.equal((await page.locator("#shared iframe").boundingBox()).width, 884);
  await frame.getByRole("textbox", { name: "Program" }).press("ControlOrMeta+a");
  await page.keyboard.insertText("output Y = 6 * 7");
  await it.sees(frame.locator(".single"), "42");

  const opening = page.context().waitForEvent("page");
  await frame.getByRole("link", { name: "Open in the playground" }).press("Enter");
  const playground = await opening;
  await it.sees(playground.locator(".app .cm-content"), "6 * 7");
  await playground.close();
  await frame.getByRole("button", { name: "Reset" }).press("Enter");
  await it.sees(frame.locator(".cm-content"), "X[i] * 21");

  await page.locator("#shared nestling-playground").evaluate((element) => {
    element.textContent = "output Z = 5 * 5";
  });
  await it.sees(frame.locator(".single"), "25");
  assert.ok(page.workers().length > 0);
  await page.evaluate(() => scrollTo(0, 0));
  while (page.workers().length > 0) await page.workers()[0].waitForEvent("close");
});

test("on a phone, a schedule of the manual starts when asked, is changed in its nest, and stores nothing", async () => {
  await page.setViewportSize({ width: 390, height: 800 });
  await page.goto(`${it.server.url}manual/schedules.html`);
  await page.evaluate(() => localStorage.clear());
  assert.equal(page.frames().length, 1);
  await it.button("Run and edit here").first().press("Enter");
  const frame = page.frameLocator("iframe");
  await it.sees(frame.locator(".cm-content"), "split(i, io, ii, 8)");
  await page.waitForFunction(() => document.activeElement.matches("iframe"));
  await frame.locator("[data-loop$=' ii'][aria-disabled=false]").first().click();
  const menu = await frame.locator(".nest-menu").boundingBox();
  assert.ok(menu.y < 700 && menu.y + menu.height > 100, "the menu opens in sight");
  await page.keyboard.press("v");
  await it.sees(frame.locator(".cm-content"), "vectorize(ii");
  assert.deepEqual(await it.storedWork(), []);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  await it.expectAccessible();
  await page.close();
});
