// The built site, in a folder of a server that sets no headers. One visit serves all tests, in order.
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { root } from "../../scripts/lib/system.mjs";
import { example, SITE, usePlayground } from "./support.mjs";

const MAX_BYTES = 850_000;
const MINE = "# Mine\noutput Y[i < 3] = i\nschedule Y { parallel(i) }";

const { decodeLink, encodeLink } = await importPageCode("share/link.ts");
const open = usePlayground();
const site = mkdtempSync(join(tmpdir(), "nestling-site-"));
cpSync(SITE, site, { recursive: true });
after(() => rmSync(site, { recursive: true }));
let it;
let page;

const read = (path) => readFileSync(join(site, path), "utf8");
const isKept = (playground) => playground.sees(playground.page.getByRole("banner"), "works offline");
/** The quick build's compiler keeps its names, and is many times the size. */
const isRelease = !readFileSync(join(root, "js/generated/full/compiler_bg.wasm")).includes("core::panicking");

/** Replaces the site as a new release would: every script has another name, and the old ones are gone. */
function publishAnew() {
  const renamed = (text) => text.replace(/(-[\w-]{8})\.js/g, "$1-new.js");
  const files = readdirSync(site, { recursive: true }).filter((path) => /\.(js|html)$/.test(path));
  for (const path of files) {
    const text = renamed(read(path)).replace("<title>", "<title>New ");
    rmSync(join(site, path));
    const isWorker = path === "service-worker.js";
    writeFileSync(join(site, isWorker ? path : renamed(path)), isWorker ? text.replace(/id:"/, 'id:"new') : text);
  }
}

test("every link of the manual leads somewhere, and every program in it opens", async () => {
  const pages = readdirSync(join(site, "manual"));
  for (const name of readdirSync(join(root, "docs")).filter((name) => name.endsWith(".md"))) {
    assert.ok(pages.includes(name.replace(/md$/, "html")), name);
  }
  let programs = 0;
  for (const name of pages) {
    for (const [, address] of read(`manual/${name}`).matchAll(/ (?:href|src)="(?!\w+:)([^"]*)"/g)) {
      const { pathname, hash } = new URL(address, `file:///manual/${name}`);
      const text = read(pathname.replace(/\/$/, "/index.html"));
      if (hash.startsWith("#v1=")) programs += /^output /m.test(await decodeLink(hash));
      else if (hash) assert.ok(text.includes(`id="${hash.slice(1)}"`), `${name} links to ${address}`);
    }
  }
  assert.ok(programs > 20);
});

test("no file imports a worker's entry, which WebKit would then run twice", () => {
  const scripts = readdirSync(join(site, "assets")).filter((name) => name.endsWith(".js"));
  assert.ok(scripts.some((name) => name.startsWith("runner.worker-")));
  assert.deepEqual(
    scripts.filter((name) => /(from|import) ?"\.\/\w+\.worker-/.test(read(`assets/${name}`))),
    [],
  );
});

test("a first visit gets threads, keeps its link, and fetches little before its result", async (context) => {
  // The opening example, by a link that the reload must keep.
  const fragment = await encodeLink(example("matmul"));
  const marker = "service-worker.js?first-result";
  it = await open({
    site,
    fragment,
    headers: {},
    serviceWorkers: "allow",
    prepare: (page) =>
      page.addInitScript((marker) => {
        const observer = new MutationObserver(() => {
          if (!document.querySelector(".output canvas")) return;
          observer.disconnect();
          void fetch(marker);
        });
        observer.observe(document, { subtree: true, childList: true });
      }, marker),
  });
  page = it.page;
  await isKept(it);
  assert.ok(await page.evaluate(() => crossOriginIsolated));
  assert.equal(await it.source(), example("matmul"));

  const asked = it.server.requests.map((url) => url.replace("/some/folder/", "") || "index.html");
  assert.ok(asked.includes(marker));
  const before = asked.slice(0, asked.indexOf(marker));
  const bytes = before.reduce((sum, path) => sum + gzipSync(readFileSync(join(site, path))).length, 0);
  context.diagnostic(`${bytes} bytes gzipped before the first result`);
  assert.ok(!before.some((path) => path.startsWith("manual/")));
  if (isRelease) assert.ok(bytes <= MAX_BYTES, `${bytes} bytes: ${before}`);

  await it.run(MINE);
  const cores = await page.evaluate(() => Math.min(navigator.hardwareConcurrency, 8));
  await it.sees(it.loop("Y", "i"), `on ${cores} thread`);
  assert.doesNotMatch(await it.region("Time").textContent(), /one thread/);
});

test("an open tab works on through a new release, and takes it up with its work", async () => {
  publishAnew();
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await it.sees(page.locator(".notice"), "A new release");
  // Its own release's parts are no longer on the server.
  await it.sees(await it.tab("Wasm"), "module");
  await it.enter(`${MINE} # and more`);
  await Promise.all([page.waitForEvent("load"), it.button("Reload").click()]);
  await isKept(it);
  assert.equal(await page.title(), "New Nestling");
  await it.shows(`${MINE} # and more`);
  assert.equal(await page.locator(".notice").count(), 0);
  assert.equal((await page.evaluate(() => caches.keys())).length, 1);
});

test("with the server gone, the page, its lazy parts, the manual and its search all work", async () => {
  await it.server.close();
  await page.reload();
  await it.shows(`${MINE} # and more`);
  await it.sees(it.region("Time"), "Agrees");
  assert.ok(await page.evaluate(() => crossOriginIsolated));
  await it.sees(await it.tab("Wasm"), "module");
  await it.choose("Lessons", /^Sum/);
  await it.sees(it.region("Lesson"), "Every addition rounds");

  const [manual] = await Promise.all([
    page.context().waitForEvent("page"),
    page.getByRole("link", { name: "Manual" }).click(),
  ]);
  await page.close();
  it.page = manual;
  const search = manual.getByRole("searchbox");
  await search.fill("<b>zzyzx");
  await it.sees(manual.getByRole("search"), "Nothing was found for “<b>zzyzx”");
  await search.fill("offlin service worker");
  await it.sees(manual.getByRole("search").getByRole("link"), /The playground › Hosting.*offline/);
  await it.expectAccessible();
  await search.fill("cache_read");
  await search.press("Enter");
  await it.sees(manual.locator(":target"), "cache_read");
  const pages = await manual.locator("nav > ul > li > a").allTextContents();
  assert.deepEqual(pages.slice(0, 3), ["Overview", "Tutorial", "Why schedules matter"]);
  await manual.getByRole("navigation").getByRole("link", { name: "Schedules", exact: true }).click();
  await manual.getByRole("main").getByRole("link", { name: "stage", exact: true }).click();
  await manual.locator("h2#stages:target").waitFor();
  await manual.goto(`${it.server.url}manual/schedules`);
  await manual.setViewportSize({ width: 390, height: 800 });
  assert.equal(await manual.evaluate(() => document.documentElement.scrollWidth), 390);
  await manual.getByRole("navigation").getByRole("link", { name: "Overview" }).click();
  await it.expectAccessible();
  await manual.goBack();
  await manual.getByRole("link", { name: "Open in the playground" }).first().click();
  await it.sees(manual.locator(".cm-content"), "split(i, io, ii, 8)");
});
