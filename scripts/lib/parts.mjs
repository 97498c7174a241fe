// The parts of `npm test`.
import { delimiter, dirname } from "node:path";
import { ensureJavaScriptCore, ensureNode } from "./engines.mjs";
import { WASM_TARGET } from "./setup.mjs";
import { Failure, filesUnder, run, runTool, say } from "./system.mjs";
import { runWasmTests } from "./wasm-tests.mjs";
import { ensureWebKit } from "./webkit.mjs";

/**
 * @typedef {object} Part
 * @property {() => Promise<unknown>} check
 * @property {"package" | "site"} [needs] What must be built first.
 * @property {import("./browser.mjs").BrowserName[]} [browsers]
 * @property {boolean} [onRequest] It runs only when it is named.
 */

/**
 * @param {string} folder
 * @param {{ flags?: string[], minutes?: number, node?: string, env?: Record<string, string> }} options
 * `minutes` is the time after which one file counts as hung, and `node` the program that runs them.
 */
function nodeTests(folder, { flags = [], minutes = 12, node = process.execPath, env = {} } = {}) {
  const files = filesUnder(folder).filter((file) => file.endsWith(".test.mjs"));
  if (files.length === 0) throw new Failure(`there are no tests in ${folder}`);
  const runner = ["--test", "--test-reporter=spec", `--test-timeout=${minutes * 60_000}`];
  // The installed command finds its Node on the path.
  const PATH = dirname(node) + delimiter + process.env.PATH;
  return run(node, [...flags, ...runner, ...files], { env: { PATH, ...env } });
}

async function testOtherEngines() {
  await ensureJavaScriptCore();
  await ensureWebKit();
  const nodes = [await ensureNode(22), await ensureNode(24)];
  say("JavaScriptCore's shell");
  await nodeTests("tests/engines");
  for (const node of nodes) {
    say(`${node}, and WebKit`);
    await nodeTests("tests/js", { node });
    await nodeTests("tests/package", { node, env: { NESTLING_BROWSERS: "WebKit" } });
  }
}

/** Node 20 fuses multiply-adds only with a flag. Later ones always do, and may not know the flag. */
const RELAXED_SIMD = process.versions.node.startsWith("20.") ? ["--experimental-wasm-relaxed-simd"] : [];

/**
 * In the order in which they start: of those that need a build and of the others, the longest first.
 * @type {Record<string, Part>}
 */
export const PARTS = {
  native: {
    async check() {
      await run("cargo", ["test", "--all-features", "--lib"]);
      // The random tests then run five times as fast, which saves more than the optimizing costs.
      const optimized = ["--config", "profile.dev.package.nestling.opt-level=1"];
      await run("cargo", ["test", "--all-features", "--test", "native", ...optimized]);
    },
  },
  clippy: {
    async check() {
      const deny = ["--", "-D", "warnings"];
      await run("cargo", ["clippy", "--workspace", "--all-targets", "--all-features", ...deny]);
      await run("cargo", ["clippy", "--lib", "--test", "wasm", "--all-features", "--target", WASM_TARGET, ...deny]);
    },
  },
  wasm: { browsers: ["Chromium"], check: runWasmTests },
  fmt: {
    async check() {
      await run("cargo", ["fmt", "--check", "--all"]);
      await run("cargo", ["fmt", "--check", "--manifest-path", "scripts/bindgen/Cargo.toml"]);
    },
  },
  biome: { check: () => runTool("@biomejs/biome", "biome", ["ci", "--error-on-warnings", "--colors=off"]) },
  long: {
    needs: "site",
    browsers: ["Chromium", "Firefox"],
    onRequest: true,
    check: () => nodeTests("tests/long", { flags: ["--test-concurrency=1"], minutes: 90 }),
  },
  engines: { needs: "site", onRequest: true, check: testOtherEngines },
  page: {
    needs: "site",
    browsers: ["Chromium", "Firefox"],
    // The longest part to come after the build, which would otherwise end alone on one core.
    check: () => nodeTests("tests/page", { flags: ["--test-concurrency=2"] }),
  },
  package: { needs: "site", browsers: ["Chromium", "Firefox"], check: () => nodeTests("tests/package") },
  js: { needs: "package", check: () => nodeTests("tests/js") },
  relaxed: { needs: "package", check: () => nodeTests("tests/js/kernels", { flags: RELAXED_SIMD }) },
  tsc: {
    needs: "package",
    async check() {
      const projects = ["tsconfig.json", "scripts", "bench", "www", "examples"].flatMap(filesUnder);
      for (const project of projects.filter((file) => file.endsWith("tsconfig.json"))) {
        await runTool("typescript", "tsc", ["--project", project]);
      }
    },
  },
};
