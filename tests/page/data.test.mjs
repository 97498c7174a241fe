// Bringing data to a kernel. One page serves all, in order.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { zipSync } from "fflate";
import { readNpy, writeNpy } from "../../dist/io.js";
import { safetensorsFile } from "../js/safetensors/file.mjs";
import { example, PRODUCT, usePlayground } from "./support.mjs";

const open = usePlayground();
let it;
let page;

const npy = (shape, values) => writeNpy({ dtype: "f64", shape, data: Float64Array.from(values) });
const dialog = () => page.getByRole("dialog");
const card = (name) => page.locator(".input", { has: it.button(new RegExp(`^Data for ${name}:`)) });
const firstLine = async () => (await it.source()).split("\n")[0];

async function downloaded(button) {
  const [download] = await Promise.all([page.waitForEvent("download"), button.press("Enter")]);
  return { name: download.suggestedFilename(), bytes: readFileSync(await download.path()) };
}

/** The shown output, once it is that of the present program and data. */
async function output() {
  await page.locator(".output:not(.outdated)").waitFor();
  const { dtype, shape, data } = readNpy((await downloaded(it.button(/^Download .*\.npy$/))).bytes);
  return [dtype, shape, [...data]];
}

/** Each file is its name, its bytes and perhaps its type. */
async function dropOn(target, ...files) {
  const dataTransfer = await page.evaluateHandle(
    (files) => {
      const transfer = new DataTransfer();
      for (const [name, base64, type] of files) {
        transfer.items.add(
          new File([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))], name, { type }),
        );
      }
      return transfer;
    },
    files.map(([name, bytes, type = ""]) => [name, Buffer.from(bytes).toString("base64"), type]),
  );
  for (const event of ["dragover", "drop"]) await target.dispatchEvent(event, { dataTransfer });
}

const drop = (name, ...file) => dropOn(card(name), file);

/** A PNG file that repeats the given pixels. */
const png = (width, height, pixels = [9, 9, 9, 255]) =>
  page.evaluate(
    async ([width, height, pixels]) => {
      const canvas = new OffscreenCanvas(width, height);
      const data = new Uint8ClampedArray(4 * width * height).map((_, at) => pixels[at % pixels.length]);
      canvas.getContext("2d").putImageData(new ImageData(data, width), 0, 0);
      return [...new Uint8Array(await (await canvas.convertToBlob()).arrayBuffer())];
    },
    [width, height, pixels],
  );

/** Opens a program as new work, so that it has no data. */
async function start(source) {
  await dropOn(it.region("Result"), ["program.nest", source]);
  await it.shows(source);
  await page.locator(".output:not(.outdated)").waitFor();
}

async function type(name, text) {
  await it.button(new RegExp(`^Data for ${name}:`)).press("Enter");
  await dialog().getByRole("textbox").fill(text);
  await page.keyboard.press("ControlOrMeta+Enter");
}

const takes = (name, label) => it.sees(card(name).getByRole("button"), label);

describe("Data", () => {
  test("typed values and a dropped .npy set the sizes, and the output downloads as .npy", async () => {
    it = await open();
    page = it.page;
    await it.enter(PRODUCT);
    await it.sees(card("A"), "f32[8, 8]");
    await type("A", "1 2 3\n4 5 6");
    await takes("A", "Typed values");
    assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Data for A: Typed values");
    await drop("B", "b.npy", npy([3, 1], [1, 10, 100]));
    await takes("B", "b.npy");
    assert.deepEqual(await output(), ["f32", [2, 1], [321, 654]]);
    assert.equal(await firstLine(), "size M = 2, K = 3, N = 1");
    await it.sees(it.region("Time"), "Agrees");
  });

  test("Reduction and Trace follow the given data", async () => {
    await it.sees(await it.tab("Reduction"), /C\[1, 0\] = 654.*bit for bit/);
    await it.tab("Trace");
    await page.getByRole("slider", { name: "Event" }).press("End");
    await it.sees(page.getByRole("group", { name: "This event" }), "654");
    await it.tab("Output");
  });

  test("a bad file gets a message and changes nothing, and markup in its name stays text", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    for (const [file, bytes, message] of [
      [`${markup}.npy`, npy([3, 1], [1, 2, 3]).slice(0, -4), `${markup}.npy: the .npy file is cut short`],
      ["wide.npy", npy([2, 2], [1, 2, 3, 4]), /B has 3 along axis 0, since the data of A needs K = 3.*give A its/],
      ["flat.npy", npy([3], [1, 2, 3]), "its shape is [3], but B is f32[3, 1]"],
      ["huge.npy", npy([3, 1], [1, 1e60, 3]), "B[1, 0] is 1e+60, which does not fit f32"],
      ["cut.png", "\x89PNG", "cannot read it as a picture"],
      ["book.xlsx", "PK\x03\x04", "CSV UTF-8"],
      ["paper.csv", "%PDF-1.7\n1,2", "this is a PDF document"],
      ["IMG_1.HEIC", "\0\0\0\x18ftypheic\0\0\0\0", /HEIC photo.*export it as JPEG/],
      ["empty.csv", "", "it is empty"],
    ]) {
      await drop("B", file, bytes, file.endsWith("png") ? "image/png" : "");
      await it.sees(dialog().getByRole("alert"), message);
      assert.equal(await dialog().locator("img").count(), 0);
      if (file === "empty.csv") await it.expectAccessible();
      await page.keyboard.press("Escape");
    }
    await takes("B", "b.npy");
    assert.equal(await firstLine(), "size M = 2, K = 3, N = 1");
    assert.deepEqual(await output(), ["f32", [2, 1], [321, 654]]);
  });

  test("data that an edit outgrows is set aside, and can be fitted again", async () => {
    await page.getByRole("textbox", { name: "Size M" }).fill("5");
    await page.keyboard.press("Enter");
    await it.sees(it.region("Data"), "A has its sample in place of the typed values: its shape is [2, 3]");
    await it.button("Fit the sizes to it").click();
    await takes("A", "Typed values");
    assert.deepEqual(await output(), ["f32", [2, 1], [321, 654]]);
  });

  test("a safetensors file fills every input that it names, whatever its dtypes", async () => {
    const header = {
      A: { dtype: "BF16", shape: [1, 2], data_offsets: [0, 4] },
      B: { dtype: "U16", shape: [2, 2], data_offsets: [4, 12] },
    };
    await drop("A", "both.safetensors", safetensorsFile(header, [192, 63, 0, 192, 2, 0, 0, 0, 0, 0, 3, 0]));
    await takes("B", "both.safetensors");
    assert.deepEqual(await output(), ["f32", [1, 2], [3, -6]]);
  });

  test("an .npz fills every input that it names, and the sample comes back", async () => {
    await drop("A", "both.npz", zipSync({ "A.npy": npy([1, 2], [3, 4]), "B.npy": npy([2, 2], [1, 0, 0, 2]) }));
    await takes("B", "both.npz");
    assert.deepEqual(await output(), ["f32", [1, 2], [3, 8]]);
    await it.button(/^Data for B/).click();
    await it.button("Use the sample").click();
    await takes("B", "Sample");
    assert.notDeepEqual(await output(), ["f32", [1, 2], [3, 8]]);
  });

  test("two files that are dropped together may change a size that they share", async () => {
    await drop("B", "b.npy", npy([2, 1], [1, 1]));
    await takes("B", "b.npy");
    await dropOn(it.region("Steps"), ["B.npy", npy([1, 1], [5])], ["a.npy", npy([2, 1], [1, 2])]);
    await takes("A", "a.npy");
    assert.deepEqual(await output(), ["f32", [2, 1], [5, 10]]);
  });

  test("a file that several inputs could take asks which, unless it names them", async () => {
    await dropOn(it.region("Loop nest"), ["other.npy", npy([1, 1], [7])]);
    await it.sees(dialog(), "Which input takes other.npy?");
    await it.expectAccessible();
    await dialog().getByRole("button", { name: /^B/ }).click();
    await takes("B", "other.npy");
    assert.deepEqual(await output(), ["f32", [2, 1], [7, 14]]);
    const members = {
      "B.npy": npy([1, 1], [3]),
      "labels.npy": readFileSync(new URL("../js/numpy/pickled.npy", import.meta.url)),
    };
    await dropOn(it.region("Loop nest"), ["model.npz", zipSync(members)]);
    await takes("B", "model.npz");
    assert.deepEqual(await output(), ["f32", [2, 1], [3, 6]]);
  });

  test("data whose input is renamed is announced, and can be given to the new name", async () => {
    await it.enter((await it.source()).replaceAll("B", "W"));
    await it.sees(it.region("Data"), "no input B any more, so model.npz is not in use");
    await it.button("Give it to W").click();
    await takes("W", "model.npz");
    assert.deepEqual(await output(), ["f32", [2, 1], [3, 6]]);
  });

  test("typed values outlast a click outside the dialog, and its closing", async () => {
    await it.button(/^Data for W/).click();
    await dialog().getByRole("textbox").fill("41");
    await page.mouse.click(5, 500);
    assert.equal(await dialog().count(), 1);
    await page.keyboard.press("Escape");
    await it.button(/^Data for W/).click();
    assert.equal(await dialog().getByRole("textbox").inputValue(), "41");
    await page.keyboard.press("Escape");
  });

  test("a dropped program is opened, and a drop that nothing can take says why", async () => {
    await dropOn(page.locator(".cm-content"), ["five.nest", "output five = 5"]);
    await it.shows("output five = 5");
    await dropOn(page.locator(".cm-content"), ["t.csv", "1,2\n"]);
    await it.sees(page.getByRole("alert"), /t.csv was not used: the program has no input.*input T/);
    assert.equal(await it.source(), "output five = 5");
  });
});

describe("A CSV file", () => {
  const rows = () =>
    dialog()
      .getByRole("row")
      .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ")));
  const choose = (name, label) => dialog().getByRole("combobox", { name }).selectOption({ label });

  test("it is chosen by keyboard, asks for a column, and takes an option where that is ambiguous", async () => {
    await start("input X: f64[N]\noutput Y = X * 2");
    await it.button(/^Data for X/).press("Enter");
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), it.button("Choose a file").press("Enter")]);
    const buffer = Buffer.from('\ufeffname,<b>price</b>,size\r\nnut,"1,250",7\r\nbolt,"2,500",8\r\npin,3,XL\r\n');
    await chooser.setFiles({ name: "parts.csv", mimeType: "text/csv", buffer });
    await it.sees(dialog().getByRole("alert"), "Which one is X?");
    await dialog().getByRole("radio", { name: "<b>price</b>" }).press("Space");
    await it.sees(dialog().getByRole("alert"), /line 2.*"1,250".*option decimal to point or comma/);
    await choose("decimal", "comma");
    await it.sees(card("X"), "column <b>price</b>");
    await it.button("Done").press("Enter");
    assert.deepEqual(await output(), ["f64", [3], [2.5, 5, 6]]);
    assert.equal(await firstLine(), "size N = 3");
  });

  test("dropped on the editor it becomes data, whose rows are shown and can be corrected", async () => {
    await start("size R = 1, C = 1\ninput T: f64[R, C]\ninput gain: f64\noutput Y = T");
    await dropOn(page.locator(".cm-content"), ["frame.csv", ",a,kind,b\n0,1.50,x,2\n1,NA,y,4\n"]);
    await takes("T", "frame.csv");
    assert.deepEqual(await rows(), ["column1index a kindtext b", "0 1.5 x 2", "1 NaN y 4"]);
    await it.expectAccessible();
    await it.button("Done").click();
    assert.deepEqual(await output(), ["f64", [2, 2], [1.5, 2, NaN, 4]]);
    assert.equal(await it.source(), "size R = 2, C = 2\ninput T: f64[R, C]\ninput gain: f64\noutput Y = T");

    await page.reload();
    await it.button("Data for T: frame.csv").click();
    await dialog().getByRole("checkbox", { name: "a", exact: true }).click();
    await it.sees(card("T"), "column b; 3 left out");
    await it.button("Done").click();
    assert.deepEqual(await output(), ["f64", [2, 1], [2, 4]]);
  });

  test("another encoding is named, and footer can be 0", async () => {
    await drop("T", "old.csv", Buffer.from("année,n\né,1\nb,2\nTotal,3\n", "latin1"));
    await it.sees(dialog().getByRole("alert"), /not text in the encoding utf-8.*option encoding/);
    await choose("encoding", "Western (windows-1252)");
    await it.sees(dialog().getByRole("alert"), /line 4.*row of totals.*footer to 1 .* to 0/);
    await it.sees(dialog().getByRole("listitem"), "année,n");
    await dialog()
      .getByRole("spinbutton", { name: /^footer/ })
      .fill("0");
    await page.keyboard.press("Enter");
    await it.button("Done").click();
    assert.deepEqual(await output(), ["f64", [3, 1], [1, 2, 3]]);
  });
});

describe("A picture", () => {
  test("its sizes follow through a formula, and where none fits it can be scaled", async () => {
    await start(example("max-pool"));
    await dropOn(it.region("Result"), ["photo.png", await png(512, 256)]);
    await it.sees(page.locator(".output"), "f32[32, 64]");
    assert.equal(await page.getByRole("combobox", { name: "Show as" }).locator(":checked").textContent(), "Grey");
    await drop("X", "odd.png", await png(80, 43));
    await it.sees(dialog().getByRole("alert"), "no H gives X 43 along axis 0: H = 5 gives 40, and H = 6 gives 48");
    await it.button("Scale it to 80 by 40").click();
    await it.sees(page.locator(".output"), "f32[5, 10]");
  });

  test("one that is too large can be scaled", async () => {
    await start("input I: u8[H, W]\noutput Y = I");
    await drop("I", "panorama.png", await png(40960, 20));
    await it.sees(dialog().getByRole("alert"), "40960 by 20 pixels");
    await it.button("Scale it to 4096 by 2").click();
    await it.sees(page.locator(".output"), "u8[2, 4096]");
  });

  test("it is laid out as its input is declared, on white where that has no alpha", async () => {
    const file = await png(3, 1, [255, 0, 0, 255, 0, 51, 255, 255, 0, 0, 0, 0]);
    for (const [name, declared, wanted] of [
      ["P", "u8[H, W, 3]", ["u8", [1, 3, 3], [255, 0, 0, 0, 51, 255, 255, 255, 255]]],
      ["Q", "u8[H, W]", ["u8", [1, 3], [76, 59, 255]]],
      ["S", "u8[H, W, 4]", ["u8", [1, 3, 4], [255, 0, 0, 255, 0, 51, 255, 255, 0, 0, 0, 0]]],
      ["R", "f16[3, H, W]", ["f16", [3, 1, 3], [0x3c00, 0, 0x3c00, 0, 0x3266, 0x3c00, 0, 0x3c00, 0x3c00]]],
    ]) {
      await it.enter(`size H = 9, W = 9\ninput ${name}: ${declared}\noutput Y = ${name}`);
      await drop(name, "photo", file);
      await takes(name, "photo");
      assert.deepEqual(await output(), wanted);
    }
  });
});
