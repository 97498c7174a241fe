// Saved work: its data, its names, pins of it, and other tabs. One browser profile serves most tests, in order.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { writeNpy } from "nestling/io";
import { example, usePlayground } from "./support.mjs";

const open = usePlayground();
let it;
let page;

const summing = (title, count = 3) => `# ${title}\nsize N = ${count}\ninput X: f32[N] ~ 1\noutput Y = sum(X)`;
const npy = (name, values) => ({
  name,
  buffer: Buffer.from(writeNpy({ dtype: "f32", shape: [values.length], data: Float32Array.from(values) })),
});

const gives = (sum, tab = it) => tab.sees(tab.page.locator(".output:not(.outdated) strong"), new RegExp(`^${sum}$`));
const isSaved = (tab = it) => tab.sees(tab.page.getByRole("banner"), "saved in this browser");
const sources = async () => (await it.storedWork()).map(([, text]) => JSON.parse(text).source).sort();

/** Calls a method of the store that holds the data. */
const onDataStore = (method) =>
  page.evaluate(async (method) => {
    const done = (request) =>
      new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
    const database = await done(indexedDB.open("nestling"));
    return done(database.transaction("data", "readwrite").objectStore("data")[method]());
  }, method);

async function startProgram(source) {
  await it.button("New program").click();
  await it.sees(it.button(/^Examples/), "New program");
  await it.enter(source);
}

test("typed values and files are kept through a reload and Back, in storage that is asked to last", async () => {
  it = await open({
    fragment: "#example=row-sum",
    prepare: (page) =>
      page.addInitScript(() => {
        navigator.storage.persist = async () => sessionStorage.setItem("asked", "yes");
      }),
  });
  page = it.page;
  await startProgram(summing("Sums"));
  await it.give("X", "10 20 30.5");
  await isSaved();
  assert.equal(await page.evaluate(() => sessionStorage.getItem("asked")), "yes");
  await page.reload();
  await gives(60.5);
  await it.button(/^Data for X/).click();
  assert.equal(await page.locator("dialog textarea").inputValue(), "10 20 30.5");
  await page.keyboard.press("Escape");

  await it.give("X", npy("four.npy", [1, 2, 3, 4]));
  await isSaved();
  assert.equal(await onDataStore("count"), 1);
  await it.choose("Examples", "Row sum");
  await it.shows(example("row-sum"));
  await it.sees(it.region("Data"), /sample/i);
  await page.reload();
  await page.goBack();
  await it.shows(summing("Sums", 4));
  await it.tab("Output");
  await gives(10);
  await it.sees(it.region("Data"), "four.npy");
});

test("a second tab's copy has the data too, and keeps it when the first gives it up", async () => {
  const other = await it.secondTab();
  await gives(10, other);
  await other.enter(summing("Copy", 4));
  await isSaved(other);
  await it.button(/^Data for X/).click();
  await it.button("Use the sample").click();
  await gives(4);
  await other.page.reload();
  await gives(10, other);
  await other.page.close();
  await page.reload();
  await gives(4);
});

test("Back is followed while the page is still loading its program", async () => {
  const other = await it.secondTab("#example=row-sum");
  await other.shows(example("row-sum"));
  await other.page.addInitScript(() => {
    const { fetch } = window;
    window.fetch = async (...request) => {
      if (request[0] !== "./opened.nest") return fetch(...request);
      history.back();
      await new Promise((resolve) => addEventListener("popstate", resolve));
      return new Response("output Y = 1");
    };
  });
  await other.page.evaluate(() => history.pushState(null, "", "#opened"));
  await other.page.reload();
  await other.shows(example("row-sum"));
  await other.page.close();
});

test("data alone makes an example work of its own", async () => {
  await page.goto(`${it.server.url}#new`);
  await it.sees(it.button(/^Examples/), "New program");
  const source = await it.source();
  await it.give("X", npy("same-size.npy", Array(256).fill(2)));
  await isSaved();
  await page.reload();
  await it.sees(it.region("Data"), "same-size.npy");
  await it.shows(source);
});

test("a CSV file can be read again with other options after a reload", async () => {
  const other = await it.secondTab("#new");
  await other.enter(summing("Table"));
  await other.button(/^Data for X/).click();
  const file = { name: "rows.csv", mimeType: "text/csv", buffer: Buffer.from("100\n20\n3\n") };
  await other.page.locator("dialog input[type=file]").setInputFiles(file);
  await gives(123, other);
  await isSaved(other);
  await other.page.reload();
  await other.button(/^Data for X/).click();
  await other.page.getByRole("combobox", { name: "header" }).selectOption("yes");
  await gives(23, other);
  await other.page.close();
});

test("data that the browser has lost is named, until the user keeps the sample", async () => {
  await onDataStore("clear");
  await page.reload();
  await it.sees(
    page.getByRole("alert"),
    "The data for X (same-size.npy) was not kept in this browser, so the input has its sample",
  );
  await it.enter(summing("Lost"));
  await page.reload();
  await it.button("Keep the sample").click();
  await page.reload();
  await gives(3);
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("work is renamed by keyboard, and keeps its name while it is edited", async () => {
  await it.button("Your work").click();
  await it.button("Rename Lost").press("Enter");
  await page.keyboard.type("Not this");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Enter");
  await page.keyboard.type("<i>Week 3</i>");
  await page.keyboard.press("Enter");
  await it.expectAccessible();
  assert.equal((await it.downloaded(it.button("Download <i>Week 3</i>"))).name, "i-Week-3-i.nest");
  await page.keyboard.press("Escape");
  await it.enter(summing("Edited"));
  await page.reload();
  await it.sees(it.button(/^Examples/), "<i>Week 3</i>");
});

test("Your work follows another tab, and never brings back an older text", async () => {
  await page.evaluate(() => localStorage.clear());
  await startProgram(summing("Shared", 1));
  const other = await it.secondTab("#example=softmax");
  await other.button("Your work").click();
  await other.button("Download Shared").waitFor();
  await it.enter(summing("Newer", 2));
  assert.equal((await other.downloaded(other.button("Download Newer"))).text, `${summing("Newer", 2)}\n`);

  await other.button("Delete Newer").click();
  await it.sees(page.getByRole("alert"), "This program was deleted from Your work");
  assert.doesNotMatch(await page.getByRole("banner").textContent(), /saved in this browser/);
  assert.deepEqual(await sources(), []);
  await other.button("Restore Newer").click();
  await page.getByRole("alert").waitFor({ state: "detached" });

  await other.button("Delete Newer").click();
  await it.button("Save it again").click();
  await other.button("Delete Newer").click();
  await page.getByRole("alert").waitFor();
  await it.enter(summing("Newest", 3));
  await other.button("Delete Newest").waitFor();
  assert.equal(await other.button(/^Restore/).count(), 0);
  assert.deepEqual(await sources(), [summing("Newest", 3)]);
  await other.page.close();
});

test("deleted work comes back with its data, which goes once it no longer can", async () => {
  await it.give("X", "5 6 7");
  await isSaved();
  await it.button("Your work").click();
  await it.button("Delete Newest").click();
  await it.button("Restore Newest").click();
  await it.button(/^Newest/).click();
  await isSaved();
  await page.reload();
  await gives(18);
  await it.button("Your work").click();
  await it.button("Delete Newest").click();
  await it.shows(example("matmul"));
  await page.keyboard.press("Escape");
  for (let tries = 0; (await onDataStore("count")) > 0; tries++) assert.ok(tries < 1000);
});

test("a pin of another program opens with its data, and leaves the open one as it is", async () => {
  await startProgram(summing("Pinned"));
  await it.give("X", "1 2 4");
  await it.tab("Speed");
  await it.button("Pin this result").click();
  await it.enter(summing("Pinned, later"));
  await startProgram(summing("Other"));
  await it.tab("Speed");
  await it.button(/^Restore pin 1/).click();
  await it.shows(summing("Pinned"));
  await it.tab("Output");
  await gives(7);
  assert.deepEqual(
    await sources(),
    ["Other", "Pinned", "Pinned, later"].map((title) => summing(title)),
  );
});

test("data is kept up to the limit, and beyond it is used and said not to be kept", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "nestling-data-"));
  context.after(() => rmSync(folder, { recursive: true }));
  async function giveDoubles(name, count, first) {
    const data = new Float64Array(count).fill(first, 0, 1);
    writeFileSync(join(folder, name), writeNpy({ dtype: "f64", shape: [count], data }));
    await it.button(/^Data for X/).click();
    await page.locator("dialog input[type=file]").setInputFiles(join(folder, name));
    await gives(first);
  }
  await startProgram("size N = 3\ninput X: f64[N] ~ 1\noutput Y = X[0]");
  // One record of Chromium's takes less than this.
  await giveDoubles("fits.npy", 2 ** 24, 7);
  await isSaved();
  await page.reload();
  await gives(7);
  await giveDoubles("large.npy", 2 ** 25 + 1, 8);
  await it.sees(page.getByRole("alert"), /large.npy\) is in use, but not saved: a program keeps at most 256 MiB/);
  await page.reload();
  await it.sees(page.getByRole("alert"), "(large.npy) was not kept");
});

test("data that the browser has no room for is used, and said not to be kept", async () => {
  await page.evaluate(() => {
    IDBObjectStore.prototype.put = () => {
      throw new DOMException("no room", "QuotaExceededError");
    };
  });
  await startProgram(summing("No room"));
  await it.give("X", "9 8 7");
  await it.sees(page.getByRole("alert"), /data for X \(typed values\) is in use, but not saved.*storage is full/);
  await it.sees(page.getByRole("banner"), "saved without its data");
  await gives(24);
  await page.close();
});
