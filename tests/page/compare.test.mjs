// The model cache, Compare, and the figures that the page downloads.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { before, describe, test } from "node:test";
import { decodeFrames } from "modern-gif";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { analyze, trace } from "./engine.mjs";
import { PRODUCT, usePlayground } from "./support.mjs";

const { aligned, cacheReplayer, inStep, outlineOf, totalsOf } = await importPageCode(
  "compare/outline.ts",
  "compare/pace.ts",
  "trace/cache.ts",
  "trace/totals.ts",
);

const increment = (schedule, dtype = "f32") =>
  `input X: ${dtype}[16, 16]\noutput Y[i, j] = X[i, j] + 1\nschedule Y { ${schedule} }`;

test("walking down columns misses every time, unless the cache holds a column's lines", async () => {
  const [rows, columns] = [await trace(increment(""), {}), await trace(increment("reorder(j, i)"), {})];
  const misses = (traced, bytes, lineBytes) => totalsOf(traced, { bytes, lineBytes }).misses;
  // A line holds 8 elements, and a column of both tensors spans 32 lines.
  assert.deepEqual([totalsOf(rows).misses, totalsOf(columns).misses], [512 / 8, 512]);
  assert.deepEqual([misses(columns, 31 * 32, 32), misses(columns, 32 * 32, 32)], [512, 512 / 8]);
  assert.deepEqual([misses(rows, 512, 8), misses(rows, 512, 128), misses(rows, 128, 128)], [256, 16, 512]);
  assert.equal(totalsOf(await trace(increment("vectorize(j)", "f64"), {})).misses, 512 / 4);

  const cacheAt = cacheReplayer(rows, { bytes: 96, lineBytes: 32 });
  const held = (at) => [...cacheAt(at).lines.values()].map(({ grid, first }) => `${rows.grids[grid].name} ${first}`);
  assert.deepEqual(held(8), ["Y 0", "X 8", "Y 8"]);
  assert.deepEqual(held(7), ["X 0", "Y 0"]);
});

test("when two buffers are swapped, the lines of each go to the other", () => {
  const reading = (grid, swapped = []) => ({ swapped, accesses: [{ grid, slots: [0] }] });
  const events = [reading(0), reading(1, [[0, 1]]), reading(0)];
  const cacheAt = cacheReplayer({ grids: [{ dtype: "f32" }, { dtype: "f32" }], events }, { bytes: 64, lineBytes: 32 });
  assert.deepEqual(
    events.map((_, at) => cacheAt(at).misses),
    [1, 1, 2],
  );
});

test("nests are aligned, and only what differs is marked", async () => {
  const outline = async (schedule) => outlineOf((await analyze(increment(schedule))).compiled.nest);
  const marked = (line) => line?.runs?.map(({ text, isMarked }) => (isMarked ? `«${text}»` : text)).join("");
  const sides = aligned(await outline(""), await outline("split(i, io, i, 4); vectorize(j, 8)"));
  assert.deepEqual(
    sides.map((lines) => lines.slice(0, 3).map(marked)),
    [
      [undefined, "serial i «×16»", "«serial» j ×16"],
      ["«serial io ×4»", "serial i «×4»", "«vector(8)» j ×16"],
    ],
  );
  assert.deepEqual(
    aligned(await outline(""), await outline(""))
      .flat()
      .filter(marked),
    [],
  );
});

test("traces keep in step by their work, or by their events", async () => {
  const traces = [await trace(increment("vectorize(j, 4)"), {}), await trace(increment(""), {})];
  const at = (pace, place) => inStep(traces, pace).map((events) => events[place]);
  assert.deepEqual([at("work", 3), at("work", 4), at("work", 255), at("events", 40), at("events", 100)].map(String), [
    "0,3",
    "1,4",
    "63,255",
    "40,40",
    "63,100",
  ]);
});

describe("in the page", () => {
  const open = usePlayground();
  let it;
  let page;
  const choose = (name, label) => page.getByRole("combobox", { name }).selectOption({ label });
  const row = (name) => page.getByRole("group", { name: "Times and counts" }).getByRole("row", { name });
  before(async () => {
    it = await open();
    page = it.page;
    await it.run(PRODUCT);
  });

  /** Downloads a figure, and has the browser read it. */
  async function figure(name) {
    const { name: file, text } = await it.downloaded(it.button(`Download the ${name} as SVG`));
    assert.equal(file, `${name.replace(" ", "-")}.svg`);
    assert.doesNotMatch(text, /foreignObject|var\(|color\(|"NaN| class=/);
    return page.evaluate(async (text) => {
      await Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(text)}` }).decode();
      const svg = new DOMParser().parseFromString(text, "image/svg+xml");
      return [...svg.querySelectorAll("text")]
        .map(({ textContent }) => textContent.replaceAll("\u00a0", " "))
        .join(" ");
    }, text);
  }

  test("the nest, the tree and the roofline download as SVG", async () => {
    assert.match(await figure("loop nest"), /serial i .*reduction k .*vector j .*A \[i, k\]/);
    await it.tab("Reduction");
    assert.match(await figure("reduction tree"), /k=0 .*k=7 .*C\[\d, \d\] = /);
    await it.tab("Speed");
    assert.match(await figure("roofline"), /GFLOP\/s .*this kernel .*main memory/);
  });

  test("the cache shows its lines, and takes a size and a line length", async () => {
    const panel = await it.tab("Trace");
    await it.button("Cache").click();
    await it.sees(page.getByRole("group", { name: "In the cache" }), /^C 0…7 miss$/);
    await it.button("Step forward").press("Enter");
    await it.sees(page.getByRole("group", { name: "In the cache" }), /^C 0…7 hit$/);
    assert.equal((await panel.locator(".grids .cached").getAttribute("d")).match(/M/g).length, 8);
    await choose("Cache size", "1 KiB");
    await choose("Line length", "64 B");
    await page.getByRole("slider", { name: "Event" }).press("End");
    await it.sees(page.getByRole("list", { name: "Counts so far" }), /12 misses in a 1 KiB model cache/);
  });

  test("Compare plays two schedules in step, with their counts, times and differences", async () => {
    await it.button("Compare").press("Enter");
    await it.sees(row(/^This schedule/), /\d [µnm]s1443841440120 B$/);
    await it.sees(page.getByRole("group", { name: "Second nest" }).locator("mark"), "vector(4)");
    await page.getByRole("slider", { name: "Event" }).fill("144");
    await it.sees(it.region("Second trace"), /^87\sloads/);
    await choose("In step by", "events");
    await it.sees(it.region("Second trace"), /^384\sloads · 144\sstores/);
    await it.expectAccessible();

    await it.button("Pin, to compare edits").click();
    await it.sees(row(/^Second against/), /(the same){6}/);
    await it.enter(PRODUCT.replace("j, 4", "j, 8"));
    await it.sees(row(/^Second against/), /1\.8× fewer1\.9× fewer1\.8× fewerthe same.*32 B more/);
    await it.enter(PRODUCT.replaceAll("j", "n"));
    await it.sees(page.getByRole("tabpanel"), /Pin 1 does not compile with this program/);
    await choose("First schedule", "Step 1: reorder(k, n)");
    await it.sees(row(/^Second against/), /(4\.0× fewer){3}/);
  });

  test("a live output is recorded until it is paused", async () => {
    await it.tab("Output");
    await it.run(
      "state n = i32(0)\nn := n + 1\noutput Y[y < 32, x < 40, c < 3] = u8(255 if x < n % 40 and c == 0 else 0)",
    );
    await it.button("Record").click();
    await it.sees(page.locator(".live-status"), /^Run (1[2-9]|[2-9]\d|\d{3})/);
    const [download] = await Promise.all([page.waitForEvent("download"), it.button("Pause").click()]);
    const frames = decodeFrames(new Uint8Array(readFileSync(await download.path())));
    assert.deepEqual([download.suggestedFilename(), frames[0].width, frames[0].height], ["output.gif", 320, 256]);
    const barOf = ({ data }) => data.subarray(0, 4 * 320).filter((value, at) => at % 4 === 0 && value > 200).length;
    const bars = frames.map(barOf);
    assert.ok(new Set(bars).size > 1 && bars.every((bar) => bar % 8 === 0), String(bars));
    assert.ok(frames.every(({ delay }) => delay >= 50));
    await it.button("Record").waitFor();
  });

  test("on a phone Compare fits, and downloads as an animation", async () => {
    await it.enter(PRODUCT);
    await it.tab("Trace");
    await page.setViewportSize({ width: 360, height: 740 });
    await page.locator(".layout-phone").waitFor();
    await it.button("Download as an animation").click();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    await choose("Frames", "up to 12");
    const [download] = await Promise.all([page.waitForEvent("download"), it.button("Download trace.gif").click()]);
    const frames = decodeFrames(new Uint8Array(readFileSync(await download.path())));
    assert.deepEqual(
      frames.map(({ width, delay }) => [width, delay]),
      [...Array(11).fill([880, 120]), [880, 1500]],
    );
    assert.equal(new Set(frames.map(({ data }) => Buffer.from(data).toString("latin1"))).size, 12);
    await page.getByRole("dialog").waitFor({ state: "detached" });
  });
});
