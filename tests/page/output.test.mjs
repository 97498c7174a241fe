// What Output draws. One page serves all, in order.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { usePlayground } from "./support.mjs";

const open = usePlayground();
let it;
let page;

const canvas = () => page.locator(".surface canvas");

/** Runs a program, and waits for its output of that type. */
async function show(source, type) {
  await it.enter(source);
  await it.sees(page.locator(".output:not(.outdated) > .toolbar"), type);
}

/** The canvas as rows of pixels, once it has been painted. */
async function pixels() {
  await page.locator(".surface canvas[width]").waitFor();
  return canvas().evaluate((canvas) => {
    const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const pixel = (at) => [...data.subarray(4 * at, 4 * at + 4)];
    return Array.from({ length: height }, (_, y) => Array.from({ length: width }, (_, x) => pixel(y * width + x)));
  });
}

/** The first and the last column that are in view. */
const columnsInView = async () => (await page.locator(".ticks.across span").allTextContents()).map(Number);

const readout = () => page.locator(".readout");

test("a heat map has a legend, marks what is not finite, and gives exact values", async () => {
  it = await open();
  page = it.page;
  await it.run("output Y[i < 3, j < 4] = f32(j - 1) / f32(i)");
  await it.sees(page.getByRole("figure", { name: "Legend" }), "−2−1012");
  await it.sees(page.locator(".oddities"), /1 NaN.*3 infinite/);
  await page.locator(".surface").focus();
  for (const key of ["ArrowDown", "ArrowDown", "End"]) await page.keyboard.press(key);
  await it.sees(readout(), "Y[2, 3] = 1");
  await it.button("Table").click();
  await it.sees(page.getByRole("row"), /naninfinf$/);
  await page.locator(".table-room").press("Home");
  await it.sees(page.getByRole("row"), /^0-infnan/);
  await it.button("Table").click();
});

test("every rank and dtype has a view", async () => {
  await it.run(`output big = i64(9007199254740993)
output half[i < 3] = f16(0.1) * f16(i + 1)
output flags[a < 2, b < 3, c < 2, d < 2] = a + b == 3
output none[i < 0, j < 2] = 1.0
output picture[y < 2, x < 2, c < 3] = u8(100 * c + x)`);
  const show = (label) => page.getByRole("combobox", { name: "Which output" }).selectOption({ label });
  await it.sees(page.locator(".single"), "9007199254740993");
  await show("half");
  await page.locator(".surface").press("Home");
  await it.sees(readout(), "half[0] = 0.1");
  await show("flags");
  await page.getByRole("slider", { name: "Index a" }).press("End");
  await page.getByRole("slider", { name: "Index b" }).press("End");
  await it.sees(readout(), "flags[1, 2, 0, 0] = true");
  await show("none");
  await it.sees(page.locator(".output"), "the extent of i is 0");
  await show("picture");
  await page.locator(".surface canvas[width='2']").waitFor();
  const pixels = await page
    .locator(".surface canvas")
    .evaluate((canvas) => [...canvas.getContext("2d").getImageData(0, 0, 2, 1).data]);
  assert.deepEqual(pixels, [0, 100, 200, 255, 1, 101, 201, 255]);
});

test("a 4096² result draws only what is in view, and its one NaN is marked", async () => {
  await it.enter("size N = 4096\noutput Y[i < N, j < N] = nan if i == 1234 and j == 77 else f32(i - j)");
  await it.sees(page.locator(".oddities"), "1 NaN");
  await page.locator(".odd-mark").waitFor();
  assert.ok((await page.locator(".surface canvas").evaluate((canvas) => canvas.width * canvas.height)) < 500 ** 2);
  await it.button("Table").click();
  await page.locator(".table-room").evaluate((room) => room.scrollTo(0, room.scrollHeight));
  await it.sees(page.getByRole("row"), /^409540954094/);
  assert.ok((await page.getByRole("cell").count()) < 200);
  await it.button("Table").click();
});

test("a plot's lines stand at the values of their labels", async () => {
  await show("output Y = f32([450000, 112500, 337500])", "f32[3]");
  const labels = await page.locator(".ticks.down span").allTextContents();
  assert.deepEqual(labels, ["500000", "400000", "300000", "200000", "100000", "0"]);
  const bars = await page.locator(".bars").evaluate((path) => path.getBBox().height);
  assert.equal(bars.toFixed(3), "0.900");
});

test("shrinking neither makes a pattern of a fine chequerboard nor loses a diagonal", async () => {
  await show("output Y[y < 1001, x < 1001, c < 3] = u8(255 * ((y + x) % 2))", "u8[1001, 1001, 3]");
  const reds = (await pixels()).flat().map(([red]) => red);
  assert.ok(reds.length < 1001 ** 2 / 2 && reds.every((red) => Math.abs(red - 127.5) < 5));
  await show("output Y[i < 2000, j < 2000] = f32(j == i + 1)", "f32[2000, 2000]");
  await it.sees(page.locator(".plot-note"), /means of about \d+ cells/);
  // The heat map's green runs from 1 for the least value to 231 for the greatest.
  const greens = (await pixels()).map((row) => Math.max(...row.map(([, green]) => green)));
  assert.ok(greens.every((green) => green > 128));
});

test("the labels of a tall or a wide matrix's legend stand apart", async () => {
  for (const shape of ["5000, 4", "4, 5000"]) {
    await show(`output Y[i < ${shape.replace(", ", ", j < ")}] = f32(i * 91 + j * 77) * 1.37 - 20000`, shape);
    await page.locator(".legend span").first().waitFor({ state: "attached" });
    const boxes = await page.locator(".legend span").evaluateAll((labels) =>
      labels.map((label) => {
        const range = new Range();
        range.selectNodeContents(label);
        return range.getBoundingClientRect().toJSON();
      }),
    );
    assert.ok(
      boxes.length >= 3 && boxes.slice(1).every((box, at) => box.left > boxes[at].right || box.bottom < boxes[at].top),
    );
  }
});

test("floats make a picture too, a grey picture is grey, and a transparent one stays so", async () => {
  await show("output Y[y < 1, x < 2, c < 3] = f32(c * x) / 2", "f32[1, 2, 3]");
  assert.deepEqual((await pixels())[0], [
    [0, 0, 0, 255],
    [0, 128, 255, 255],
  ]);
  await show("output Y[y < 8, x < 8] = u8(10 * x + 20)", "u8[8, 8]");
  assert.deepEqual((await pixels())[0][3], [50, 50, 50, 255]);
  await page.getByRole("combobox", { name: "Show as" }).selectOption({ label: "Heat map" });
  await it.sees(page.getByRole("figure", { name: "Legend" }), /^20.*90$/);
  assert.deepEqual((await pixels())[0][0], [68, 1, 84, 255]);
  await show("output Z[y < 1, x < 2, c < 4] = u8(255 * x)", "u8[1, 2, 4]");
  assert.deepEqual((await pixels())[0], [
    [0, 0, 0, 0],
    [255, 255, 255, 255],
  ]);
});

test("a plot zooms and pans by buttons, wheel, dragging and keys", async () => {
  await show("output Z[i < 1600, j < 1600] = f32(j)", "f32[1600, 1600]");
  await it.button("Zoom in").click();
  assert.deepEqual(await columnsInView(), [400, 1199]);
  const { x, y, width } = await canvas().boundingBox();
  await page.mouse.move(x + 0.75 * width, y + 50);
  await page.mouse.down();
  await page.mouse.move(x - 0.25 * width, y + 50, { steps: 3 });
  await page.mouse.up();
  assert.deepEqual(await columnsInView(), [800, 1599]);
  assert.equal(await page.locator(".pin").count(), 0);

  await page.mouse.move(x + width / 2, y + 50);
  await page.mouse.wheel(0, -200);
  await it.sees(page.locator(".ticks.across"), /^(99\d|100\d)j/);
  await page.mouse.click(x + width / 2, y + 50);
  await it.sees(readout(), /, (119\d|120\d)\] = \1$/);
  await page.keyboard.press("Home");
  assert.deepEqual(await columnsInView(), [0, 399]);
  await page.keyboard.press("0");
  assert.deepEqual(await columnsInView(), [0, 1599]);
  await it.expectAccessible();
});

test("the PNG has a pixel for every cell, whatever is in view", async () => {
  await show("output P[y < 900, x < 1300, c < 3] = u8((y + 2 * x + c) % 256)", "u8[900, 1300, 3]");
  await it.button("Zoom in").click();
  const [download] = await Promise.all([page.waitForEvent("download"), it.button("Download P.png").click()]);
  const found = await page.evaluate(
    async (base64) => {
      const bitmap = await createImageBitmap(
        new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]),
      );
      const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
      context.drawImage(bitmap, 0, 0);
      const { data, width, height } = context.getImageData(0, 0, bitmap.width, bitmap.height);
      const wanted = (at) =>
        at % 4 === 3 ? 255 : (Math.floor(at / 4 / width) + 2 * ((at >> 2) % width) + (at % 4)) % 256;
      return [width, height, data.every((byte, at) => byte === wanted(at))];
    },
    readFileSync(await download.path(), "base64"),
  );
  assert.deepEqual([download.suggestedFilename(), ...found], ["P.png", 1300, 900, true]);
});
