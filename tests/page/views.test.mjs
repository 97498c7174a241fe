// Links that open on the view from which they were shared.
import assert from "node:assert/strict";
import { test } from "node:test";
import { writeNpy } from "nestling/io";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { usePlayground } from "./support.mjs";

const { encodeLink, linkTo, readLink } = await importPageCode("share/link.ts", "share/view-link.ts");
const open = usePlayground();

const ROWS = `size R = 2, N = 4
input X: f32[R, N]
output T[k, r] = X[r, k]
output S[r] = sum[k](X[r, k])
schedule T {}
schedule S { unroll(r); vectorize(k, 4) }`;

const typed = (dtype, data) => ({ tensor: { dtype, shape: [data.length], data }, file: null, text: "…", remark: null });

test("typed values come back bit for bit", async () => {
  const data = new Map([
    ["größe", typed("f64", Float64Array.of(-0, NaN, -Infinity, 0.1, 5e-324))],
    ["__proto__", typed("i64", BigInt64Array.of(-(2n ** 63n), 2n ** 53n + 1n))],
    ["none", typed("f64", new Float64Array(0))],
  ]);
  const { fragment } = await linkTo({ source: "", view: {}, data });
  assert.deepEqual(await readLink(fragment), { source: "", view: {}, omitted: [], data });
});

test("a link leaves out files, their names, and typed values that are too many", async () => {
  const many = typed(
    "f64",
    Float64Array.from({ length: 9000 }, (_, at) => Math.sin(at)),
  );
  const file = { ...typed("f64", Float64Array.of(1)), file: "salaries.csv", text: null };
  const { fragment } = await linkTo({ source: "x", view: {}, data: new Map(Object.entries({ many, file })) });
  assert.deepEqual(await readLink(fragment), { source: "x", view: {}, omitted: ["many", "file"], data: new Map() });
});

test("a link with a fault in any of its parts is refused", async () => {
  const input = { name: "X", text: "", dtype: "f64", shape: [2], values: "1 2" };
  const faults = [
    { source: 1 },
    { view: { tab: "constructor" } },
    { view: { picked: { tensor: "Y", cell: [-1] } } },
    { view: { step: 0.5 } },
    { lesson: { id: "sum" } },
    { typed: [{ ...input, shape: [2 ** 40] }] },
    { typed: [{ ...input, values: "1 two" }] },
    { typed: [{ ...input, dtype: "i64", values: "1 2.5" }] },
  ];
  const read = async (text) => readLink(await encodeLink(text, 2));
  await read(JSON.stringify({ source: "", typed: [input] }));
  for (const text of ["null", "output Y = 1", ...faults.map((fault) => JSON.stringify({ source: "", ...fault }))]) {
    await assert.rejects(read(text), /damaged/, text);
  }
});

test("a link opens on the same tab, output, element, step and typed values", async () => {
  const sender = await open({ fragment: "#new" });
  await sender.enter(ROWS);
  await sender.give("X", "1 2 3 4\n10 20 30 40\n100 200 300 400");
  await sender.page.getByRole("combobox", { name: "Which output" }).selectOption("S");
  await sender.tab("Reduction");
  await sender.page.getByRole("textbox", { name: "Index r" }).fill("2");
  await sender.page.keyboard.press("Enter");
  await sender.phase("done");
  await sender
    .region("Steps")
    .getByRole("button", { name: /unroll/ })
    .first()
    .click();
  const { hash } = new URL(await sender.share());
  await sender.page.close();

  const it = await open({ fragment: hash });
  await it.sees(it.region("Steps").locator("[aria-pressed=true]"), "unroll");
  await it.sees(it.page.getByRole("tabpanel", { name: "Reduction" }), /How S\[2\] was.*1000/s);
  await it.sees(await it.tab("Output"), "f32[3]");
  await it.sees(it.region("Data"), "Typed values");
  assert.deepEqual(await it.storedWork(), []);
  await it.page.close();
});

test("a link opens on the same step of a lesson, and says which data it lacks", async () => {
  const it = await open({ fragment: "#lesson=sum/2" });
  await it.button(/^Try it/).click();
  await it.give("X", {
    name: "secret.npy",
    buffer: Buffer.from(writeNpy({ dtype: "u8", shape: [2], data: Uint8Array.of(1, 2) })),
  });
  await it.tab("Wasm");
  const source = await it.source();
  await it.button("Share").click();
  await it.sees(it.page.locator(".share .popup"), "A link holds no file, so X will have its sample");
  const link = await it.share();
  await it.button("Next").click();
  await it.sees(it.region("Lesson"), "3 of 6");
  const stored = await it.storedWork();

  await it.page.goto(link);
  await it.sees(it.region("Lesson"), /2 of 6.*The answer: 12/);
  await it.shows(source);
  await it.page.getByRole("tabpanel", { name: "Wasm" }).waitFor();
  await it.sees(it.page.getByRole("alert"), "does not hold the data that its sender gave to X");
  assert.deepEqual(await it.storedWork(), stored);
  await it.page.close();
});

test("Share hands the clipboard its text during the click itself, as WebKit demands", async () => {
  const it = await open({
    fragment: "#new",
    prepare: (page) =>
      page.addInitScript(() => {
        navigator.clipboard.write = async ([item]) => {
          if (window.event?.type !== "click") throw new DOMException("too late", "NotAllowedError");
          window.copied = await (await item.getType("text/plain")).text();
        };
      }),
  });
  const link = await it.share();
  assert.equal(await it.page.evaluate(() => window.copied), link);
  await it.page.close();
});
