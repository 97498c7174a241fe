// Links, autosave, and the menus. One page serves most tests, in order.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { describe, test } from "node:test";
import { deflateSync } from "node:zlib";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { RELEASES, storeData } from "./stored/releases.mjs";
import { example, examples, usePlayground } from "./support.mjs";

const { decodeLink, encodeLink, readLink, titleOf } = await importPageCode(
  "share/link.ts",
  "share/view-link.ts",
  "share/text.ts",
);
const open = usePlayground();
let it;
let page;

const linkOf = (bytes) => `#v1=${deflateSync(bytes).toString("base64url")}`;
const program = (title) => `# ${title}\noutput Y[i < 3] = i`;
const visit = (fragment) => page.goto(it.server.url + fragment);
const alert = () => page.getByRole("alert");

const entries = () => it.storedWork();
const savedTitles = async () => (await entries()).map(([, text]) => titleOf(JSON.parse(text).source)).sort();

async function clearWork() {
  await visit(linkOf(program("Blank")));
  await it.shows(program("Blank"));
  await page.evaluate(() => localStorage.clear());
}

describe("the link format", () => {
  test("any text comes back whole", async () => {
    for (const text of ["", "\uFEFF# größe 🐣\0\n\n  ", "x".repeat(1_000_000)]) {
      assert.equal(await decodeLink(await encodeLink(text)), text);
    }
  });

  test("no cut and no changed character gives another program", async () => {
    const source = example("row-sum");
    const link = await encodeLink(source);
    for (let at = 4; at < link.length; at++) {
      await assert.rejects(decodeLink(link.slice(0, at)), /damaged/);
      const changed = `${link.slice(0, at)}${link[at] === "A" ? "B" : "A"}${link.slice(at + 1)}`;
      assert.equal(await decodeLink(changed).catch(() => source), source);
    }
  });

  test("what a link cannot hold is refused when it is made", async () => {
    for (const text of ["x".repeat(1_000_001), randomBytes(50_000).toString("hex")]) {
      await assert.rejects(encodeLink(text), /too long for a link/);
    }
  });
});

test("a title is the first comment's first sentence, or the first output", () => {
  const sources = ["# Blur v1.2. More.\nx", "\n#Rows", "input X: f32\noutput größe = X", "", `# ${"🐣".repeat(61)}`];
  assert.deepEqual(sources.map(titleOf), ["Blur v1.2", "Rows", "output größe", "Untitled", `${"🐣".repeat(60)}…`]);
});

test("Share copies a link that holds the text and its sizes", async () => {
  it = await open({ fragment: "#new", permissions: ["clipboard-read", "clipboard-write"] });
  page = it.page;
  await page.getByRole("textbox", { name: "Size N" }).fill("7");
  await page.keyboard.press("Enter");
  const source = await it.source();
  assert.match(source, /N = 7/);
  await it.button("Share").press("Enter");
  await it.sees(page.locator(".share .popup"), "Link copied");
  const link = await page.evaluate(() => navigator.clipboard.readText());
  assert.ok(link.startsWith(`${it.server.url}#v2=`));
  assert.deepEqual(await it.downloaded(it.button("Download as .nest")), {
    name: "new-program.nest",
    text: `${source}\n`,
  });
  await page.keyboard.press("Escape");
  await clearWork();
  await page.goto(link);
  await it.shows(source);
  await it.sees(page.locator(".output"), "f32[7]");
});

test("a link opens as mail and chat pass it on", async () => {
  const mangles = [(link) => `${link}).`, (link) => link.replace("=", "%3D"), (link) => link.replace(/.{20}/, "$&%20")];
  for (const [at, mangle] of mangles.entries()) {
    await visit(mangle(linkOf(program(`Mail ${at}`).replace("\n", "\r\n"))));
    await it.shows(program(`Mail ${at}`));
  }
});

test("a bad link says why, and changes nothing", async () => {
  await clearWork();
  await it.enter(program("Mine"));
  const bad = [
    [linkOf(program("Cut")).slice(0, -3), "damaged"],
    [linkOf(Buffer.alloc(40_000_000, " ")), "too large"],
    ["#v99=AAAA", "newer Nestling: it has version 99"],
    [`#v1=${"A".repeat(1_000_000)}`, "too large"],
    [linkOf(Buffer.from([0xff, 0xfe])), "damaged"],
    ["#example=constructor", "an example that is not here"],
    ["#lesson=<b>x</b>", "a lesson that is not here: “<b>x<"],
    ["#what", "names no program"],
  ];
  for (const [fragment, message] of bad) {
    await visit(fragment);
    await it.sees(alert(), message);
  }
  await page.reload();
  await it.sees(alert(), "names no program");
  await it.shows(program("Mine"));
  assert.deepEqual(await savedTitles(), ["Mine"]);
});

test("no link, example or undo overwrites saved work, which can be found again", async () => {
  await visit(linkOf(program("Theirs")));
  await it.shows(program("Theirs"));
  assert.deepEqual(await savedTitles(), ["Mine"]);
  await it.enter(program("Theirs, changed"));
  await it.choose("Examples", "Row sum");
  await it.shows(example("row-sum"));
  assert.ok(page.url().endsWith("#example=row-sum"));
  await it.enter(program("Undone"));
  await page.keyboard.press("ControlOrMeta+z");
  assert.deepEqual(await savedTitles(), ["Mine", "Theirs, changed"]);
  await page.goBack();
  await it.shows(program("Theirs, changed"));

  await it.button("Your work").click();
  await it.button(/^Mine/).click();
  await it.shows(program("Mine"));
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.keyboard.press("ControlOrMeta+z");
  await it.enter(program("Mine, again"));
  assert.deepEqual(await savedTitles(), ["Mine, again", "Theirs, changed"]);
});

test("a second tab opens the last work, and each tab keeps its own", async () => {
  const other = await it.secondTab();
  await other.shows(program("Mine, again"));
  await other.enter(program("Second tab"));
  await it.enter(program("First tab"));
  await other.page.reload();
  await other.shows(program("Second tab"));
  assert.deepEqual(await savedTitles(), ["First tab", "Second tab", "Theirs, changed"]);

  await other.button("Your work").click();
  await other.button("Delete Theirs, changed").click();
  await other.button("Delete Second tab").click();
  await other.button("Restore Second tab").click();
  await other.page.close();
  await page.waitForFunction(() => localStorage.length === 2);
  assert.deepEqual(await savedTitles(), ["First tab", "Second tab"]);
});

test("markup in a link, a comment or a file's name is text, and a bad file changes nothing", async () => {
  const markup = "<img src=x onerror=alert(1)>";
  await visit(linkOf(program(markup)));
  await it.sees(it.button(/^Examples/), markup);
  const choose = async (name, buffer) => {
    await it.button("Your work").click();
    await page.locator(".work input").setInputFiles({ name, mimeType: "text/plain", buffer });
    await page.getByRole("dialog").waitFor({ state: "detached" });
  };
  await choose(`${markup}.nest`, Buffer.from(`\uFEFF${program("File").replace("\n", "\r\n")}\r\n`));
  await it.sees(it.button(/^Examples/), `${markup}.nest`);
  await choose(markup, Buffer.from("\uFEFFoutput Y = 1", "utf16le"));
  await it.sees(alert(), `${markup} is not UTF-8 text`);
  await choose("large.nest", Buffer.alloc(1_000_001, " "));
  await it.sees(alert(), "large.nest is too large");
  await it.shows(program("File"));
  await it.button("Your work").click();
  await it.sees(page.getByRole("dialog"), `${markup}.nest`);
  assert.equal(await page.locator("img[src=x]").count(), 0);
  await it.expectAccessible();
  await page.keyboard.press("Escape");
});

test("full storage is said, and nothing is lost while room is made", async () => {
  await clearWork();
  await it.enter(program("Old ".repeat(50)));
  await visit("#new");
  await it.sees(it.button(/^Examples/), "New program");
  await page.evaluate(() => {
    for (let size = 2 ** 23; size >= 1; size /= 2) {
      try {
        localStorage.setItem(`filler ${size}`, "x".repeat(size));
      } catch {}
    }
  });
  await it.enter(program("Precious"));
  await it.sees(alert(), /This program is not saved.*storage is full/);
  await it.choose("Examples", "Row sum");
  await it.sees(alert(), "An earlier edit is not saved");
  assert.equal((await it.downloaded(it.button("Download"))).text, `${program("Precious")}\n`);
  await it.button("Your work").click();
  await it.sees(it.button(/^Precious/), "Not saved");
  await it.button(/^Delete Old/).click();
  await page.keyboard.press("Escape");
  await alert().waitFor({ state: "detached" });
  assert.deepEqual(await savedTitles(), ["Precious"]);
});

/** `shows` has a pattern for the text of each part of the page that it names. */
async function opensAs({ source, shows = {} }) {
  await it.shows(source);
  for (const [part, pattern] of Object.entries(shows)) await it.sees(it.region(part), new RegExp(pattern, "s"));
}

test("every release's links and autosaves open whole, and what cannot be read is kept", async () => {
  await clearWork();
  for (const link of RELEASES.flatMap(({ links }) => links)) {
    await visit(link.fragment);
    await opensAs(link);
  }
  const autosaves = RELEASES.flatMap((release) => release.autosaves);
  const unreadable = { "nestling.work.a": '{"version":1,"source":"# Half', "nestling.work.b": '{"version":99}' };
  const stored = { ...unreadable, ...Object.fromEntries(autosaves.map(({ key, value }) => [key, value])) };
  await page.evaluate((stored) => void Object.assign(localStorage, stored), stored);
  await page.evaluate(storeData, JSON.stringify(RELEASES.flatMap(({ data = [] }) => data)));
  await page.reload();
  await it.sees(alert(), "Some saved work is damaged");
  for (const autosave of autosaves) {
    await it.tab("Output");
    await it.button("Your work").click();
    await it.button(new RegExp(`^${autosave.title}`)).click();
    await opensAs(autosave);
  }
  await it.button("Your work").click();
  await it.sees(page.getByRole("dialog"), "Saved by a newer Nestling");
  assert.equal((await it.downloaded(it.button("Download Damaged entry"))).text, unreadable["nestling.work.a"]);
  await page.keyboard.press("Escape");
  assert.deepEqual(Object.fromEntries(await entries()), stored);
});

test("the Examples menu links to every file, and works by keyboard", async () => {
  await it.button(/^Examples/).press("Enter");
  await page.getByRole("menu").waitFor();
  const links = await page.getByRole("menuitem").evaluateAll((items) => items.map(({ hash }) => hash));
  assert.deepEqual(links.toSorted(), examples.map(({ name }) => `#example=${name.slice(0, -5)}`).sort());
  for (const link of RELEASES.flatMap(({ exampleLinks }) => exampleLinks)) assert.ok(links.includes(link), link);
  await it.expectAccessible();
  for (const key of ["h", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await it.shows(example("scan"));
  await page.close();
});

test("on a phone with no storage or clipboard, lessons and links work and nothing is lost silently", async () => {
  it = await open({
    fragment: "#lesson=blur/5",
    viewport: { width: 390, height: 800 },
    hasTouch: true,
    prepare: (page) =>
      page.addInitScript(() => {
        const deny = () => {
          throw new DOMException("denied", "SecurityError");
        };
        for (const name of ["localStorage", "sessionStorage", "indexedDB"])
          Object.defineProperty(window, name, { get: deny });
        navigator.clipboard.write = deny;
      }),
  });
  page = it.page;
  const fits = async () => assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  await it.button(/^Try it/).tap();
  await it.sees(page.getByRole("list", { name: "Counts so far" }), "32 by the end");
  await it.button(/^Examples/).tap();
  await fits();
  await it.enter(program("Precious"));
  await it.sees(alert(), /not saved.*no storage/);
  await it.enter("input X: f32[N]\noutput Y = sum(X)");
  await it.give("X", "3 4");
  await it.sees(alert(), /data for X .* not saved.*no storage/);
  await it.choose("Examples", "Row sum");
  await it.shows(example("row-sum"));
  await page.goBack();
  await it.sees(it.region("Data"), "Typed values");
  await it.enter(program("Precious"));
  await it.button("Share").tap();
  await it.sees(page.locator(".share .popup"), "Copy it here");
  const link = await page.getByRole("textbox", { name: "Link" }).inputValue();
  assert.equal((await readLink(new URL(link).hash)).source, program("Precious"));
  await fits();
  await it.expectAccessible();
  const [dialog] = await Promise.all([page.waitForEvent("dialog"), page.close({ runBeforeUnload: true })]);
  assert.equal(dialog.type(), "beforeunload");
  await dialog.accept();
});
