// The same scenarios in Node and in each browser.
import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { filesUnder, root } from "../../scripts/lib/system.mjs";
import { assertThreadsWork, inNode, writeFiles } from "../js/helpers.mjs";
import { CROWD } from "../js/scenarios/crowd.mjs";
import { RECOVERY } from "../js/scenarios/recovery.mjs";
import { folder, inEachBrowser, testInBrowsers } from "./support.mjs";

cpSync(join(root, "tests/js/scenarios"), join(folder, "scenarios"), { recursive: true });

const IMPORT = 'import { compile } from "./node_modules/nestling/dist/index.js";';

// The scenario starts over if the browser's own `new Worker` does not return, and only then: see `launchFirefox`.
const TELLS_OF_WORKERS = `globalThis.Worker = new Proxy(Worker, {
  construct(Class, args) {
    postMessage("entered");
    try { return new Class(...args); } finally { postMessage("returned"); }
  },
});`;
const STARTS_WORKER = `(function start(timer) {
  new Worker("worker.js", { type: "module" }).onmessage = ({ data }) => {
    clearTimeout(timer);
    if (data === "entered") timer = setTimeout(start, 10_000);
    else if (data !== "returned") globalThis.result = data;
  };
})();`;

/** `more` is the text of the scenario's further arguments. With `inWorker`, browsers run it in a worker too. */
function testEverywhere(title, name, check, { more = "", inWorker = false } = {}) {
  const script = (ending) => `${IMPORT}
    import { ${name}Scenario } from "./scenarios/${name}.mjs";
    ${name}Scenario(compile, ${more}).catch(String).then((result) => { ${ending}; });`;
  test(title, async (context) => {
    const forNode = `import { Worker } from "node:worker_threads"; ${script("console.log(JSON.stringify(result))")}`;
    await context.test("Node", async () => check(JSON.parse(await inNode(forNode, { cwd: folder }))));
    writeFiles(folder, {
      "page.js": script("globalThis.result = result"),
      "worker.js": TELLS_OF_WORKERS + script("postMessage(result)"),
      "main.js": STARTS_WORKER,
    });
    await inEachBrowser(context, async ({ open }) => {
      check(await open("page.js"));
      if (inWorker) check(await open("main.js"));
    });
  });
}

const sources = filesUnder("tests/strict").filter((file) => file.endsWith(".nest"));
const programs = Object.fromEntries(sources.map((file) => [basename(file), readFileSync(file, "utf8")]));
const inWasmi = readFileSync(join(root, "tests/strict/hashes.txt"), "utf8");
testEverywhere(
  "strict results hash as they do in wasmi",
  "strict",
  (texts) => assert.deepEqual(texts, [inWasmi, inWasmi]),
  {
    more: JSON.stringify(programs),
  },
);

let firstBits;
function assertSameBits(reports) {
  const bits = assertThreadsWork(reports);
  firstBits ??= bits;
  assert.equal(bits, firstBits);
}
testEverywhere("threads survive faults, and give the same bits", "threads", assertSameBits, { inWorker: true });

testEverywhere(
  "all works again after a trap, a failed worker and refused memory",
  "recovery",
  (steps) => assert.deepEqual(steps, RECOVERY),
  { more: "Worker" },
);

testEverywhere("the kernels of a thousand programs live at once, in separate buffers", "crowd", (report) =>
  assert.deepEqual(report, CROWD),
);

const halves = `${IMPORT}
  const program = await compile("input X: f16[N]\\noutput y = f32(X[1])");
  globalThis.result = (await program.run({ X: Float16Array.of(0, 1.5) })).y.data[0];`;
testInBrowsers("a page takes a Float16Array", { "main.js": halves }, async ({ open }) => {
  assert.equal(await open("main.js"), 1.5);
});
