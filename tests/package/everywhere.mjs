// Runs a scenario on the installed package, in Node and in each browser.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/lib/system.mjs";
import { inNode, writeFiles } from "../js/helpers.mjs";
import { folder, inEachBrowser } from "./support.mjs";

cpSync(join(root, "tests/js/scenarios"), join(folder, "scenarios"), { recursive: true });

export const IMPORT = 'import { compile } from "./node_modules/nestling/dist/index.js";';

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
export function testEverywhere(title, name, check, { more = "", inWorker = false } = {}) {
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
