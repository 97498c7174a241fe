// Speed and Wasm: measuring a kernel and taking it away. One page serves all, in order.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { unzipSync } from "fflate";
import { PRODUCT, usePlayground } from "./support.mjs";

const open = usePlayground();
let it;
let page;

const dialog = () => page.getByRole("dialog");

async function downloaded(button) {
  const [download] = await Promise.all([page.waitForEvent("download"), button.press("Enter")]);
  return { name: download.suggestedFilename(), bytes: readFileSync(await download.path()) };
}

describe("Wasm", () => {
  const marked = () => page.locator(".line.marked");

  test("the module's text is linked both ways to the loops and the source", async () => {
    it = await open();
    page = it.page;
    await it.enter(PRODUCT.replaceAll("8", "40").replace(/\bA\b/g, "X").replace(/\bB\b/g, "W"));
    await it.loop("C", "k").press("w");
    const wasm = page.getByRole("tabpanel", { name: "Wasm" });
    await it.sees(wasm, /\d bytes in \d+ functions.*\d instructions for the loop k/);
    await it.sees(marked(), "f32x4.relaxed_madd");
    await it.expectAccessible();

    await page
      .getByRole("option", { name: /load.*W\[k, j\]/ })
      .first()
      .hover();
    await it.sees(page.locator(".lit-word"), "W");
    assert.equal((await page.locator(".lit-word").allTextContents()).join(""), "W[k, j]");
    await it.sees(page.locator(".loop.lit > .loop-row"), "j ×40");

    await page.getByRole("listbox").press("Home");
    await it.sees(page.getByRole("option", { selected: true }), "(module");

    const line = await page.locator(".cm-line").nth(3).boundingBox();
    await page.mouse.move(line.x + 6 + 7.8 * 34.5, line.y + line.height / 2);
    await it.sees(wasm, "for this place in the source");
    await it.sees(marked(), /v128\.load .*W\[k, j\]/);
    assert.equal(await marked().filter({ hasText: "madd" }).count(), 0);
  });

  test("each pass shows its nest, with what it made", async () => {
    await it.button(/^scheduled/).click();
    await it.sees(page.getByRole("listbox"), "vector(4) for j in 0..40");
    await page.keyboard.press("ArrowRight");
    await it.button(/^skew the same/).waitFor();
    await page.keyboard.press("ArrowRight");
    await it.sees(marked(), "lanes ");
    await it.button(/^unroll the same/).waitFor();
  });

  test("the exported kernel runs its snippet with no Nestling", async (t) => {
    await it.button("Export kernel").press("Enter");
    await it.sees(dialog(), /kernel\.wasm.*kernel\.inputs\.X\.data/s);
    await it.expectAccessible();
    const { name, bytes } = await downloaded(it.button("Download kernel.zip"));
    await page.keyboard.press("Escape");
    assert.equal(name, "kernel.zip");
    const folder = mkdtempSync(join(tmpdir(), "nestling-export-"));
    t.after(() => rmSync(folder, { recursive: true }));
    for (const [path, content] of Object.entries(unzipSync(bytes)).filter(([path]) => !path.endsWith("/"))) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content);
    }
    const env = { ...process.env, FORCE_COLOR: "0" };
    const printed = execFileSync(process.execPath, ["kernel/example.js"], { cwd: folder, encoding: "utf8", env });
    assert.match(printed, /^C Float32Array\(1600\) \[(\s+40,){100}\s+\.\.\. 1500 more items/);
  });
});

describe("Speed", () => {
  const STAGES = `input V: f32[64, 64]
cheap[i, j] = V[i, j] + 1
inner[i, j] = cheap[i, j] * 2
output Y[i, j] = sum[k](inner[i, k] * cheap[k, j])
schedule cheap {}
schedule inner { compute_at(Y, i) }
schedule Y { parallel(i) }`;

  test("it gives the rates, each stored stage's share and the roofline", async () => {
    await it.enter(STAGES);
    const speed = await it.tab("Speed");
    await it.sees(it.region("Stored stages"), /cheap \d+%.*Y with inner\d+%.*together they take/);
    await it.sees(speed, /± [\d.e-]+ · [\d,]+ runs.*\d×as fast as plain loops[\d.]+GFLOP\/s[\d.]+GB\/s/);
    await it.sees(it.region("Roofline"), /f32 multiply-adds: \d.*this kernel.*main memory: [\d.]+ GB\/s.*is its roof/);
  });

  test("a pinned result keeps its threads and its program", async () => {
    await it.button("Pin this result").press("Enter");
    const threads = page.getByRole("combobox", { name: "Threads" });
    if (await page.evaluate(() => navigator.hardwareConcurrency > 1)) {
      await threads.selectOption({ label: "1" });
      await it.sees(page.locator(".speed"), "This kernel uses 1 thread.");
      await it.sees(it.loop("Y", "i"), "on 1 thread");
      await it.sees(it.region("Pinned"), /\d threads/);
    }
    await it.enter(PRODUCT);
    await it.sees(it.region("Pinned"), /2 directives, to .*(than|as) now/);
    await it.expectAccessible();
    await it.button(/^Restore pin 1/).press("Enter");
    await it.shows(STAGES);
    await it.button("Remove pin 1").press("Enter");
    await it.sees(it.region("Pinned"), "Pin this result, then");
  });

  test("Tune plots as it goes, stops, and puts its schedule in the source", async () => {
    await it.tab("Output");
    await it.enter(PRODUCT.replaceAll("8", "48"));
    await it.sees(page.locator(".output:not(.outdated)"), "f32[48, 48]");
    await it.button("Tune for this device").click();
    await page.locator(".try").nth(1).waitFor();
    await it.button("Stop tuning").press("Enter");
    await it.button("Put it in the source").press("Enter");
    await it.sees(it.region("Tune"), /\d schedules.*In the source/);
    await it.sees(page.locator(".headline:has(.figures:not(.outdated))"), "Agrees");
    assert.match(await it.source(), /\)\n\nschedule C \{\n {2}# /);
    await page.keyboard.press("ControlOrMeta+z");
    await it.shows(PRODUCT.replaceAll("8", "48"));
    await it.tab("Output");
  });
});

test("Steps gives the automatic schedule's reasons", async () => {
  await it.enter("input V: f32[64, 64]\noutput Y = V + 1");
  await it.sees(it.region("Steps").locator(".choice"), /vectorize.*\d+ lanes along/);
  assert.ok(
    await it
      .region("Steps")
      .getByText(/\d+ lanes along/)
      .first()
      .isVisible(),
  );
});

test("an integer whose float lies on the edge of rounding agrees, and says so", async () => {
  // The kernel's lanes add these up to exactly 1. In order, each small one is lost and the sum stays just below.
  await it.enter(`output Y = i32(sum[k < 8](f32(0.99999994) if k == 0 else f32(1.5e-8)))
schedule Y { vectorize(k, 2) }`);
  await it.sees(it.region("Time"), "Agrees with the interpreter (1 value on the edge of rounding)");
});

test("large fixed dimensions are checked in sampled elements, and traced in a corner", async () => {
  await it.enter("output Y[i < 700, j < 700] = sum[k < 9](i * k + j)\nschedule Y {}");
  await it.sees(it.region("Time"), "Agrees with the interpreter in 200 sampled elements");
  await it.sees(await it.tab("Trace"), /the first 32 × 32.*Event 1 of 4,000/);
});
