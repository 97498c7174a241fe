// npm test [-- [--dev] PART...]: every check, or the parts named. With --dev they use the quick build.
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { findChromium } from "./lib/browser.mjs";
import { build } from "./lib/build.mjs";
import { ensurePackages, ensureRust, WASM_TARGET } from "./lib/setup.mjs";
import { Failure, filesUnder, main, run, runTool, say } from "./lib/system.mjs";
import { runWasmTests } from "./lib/wasm-tests.mjs";

const FILE_TIME_LIMIT_MS = 300_000;

function nodeTests(folder, flags = []) {
  const files = filesUnder(folder).filter((file) => file.endsWith(".test.mjs"));
  if (files.length === 0) throw new Failure(`there are no tests in ${folder}`);
  return run(process.execPath, [
    ...flags,
    "--test",
    "--test-reporter=spec",
    `--test-timeout=${FILE_TIME_LIMIT_MS}`,
    ...files,
  ]);
}

/** Node 20 fuses multiply-adds only with a flag. Later ones always do, and may not know the flag. */
const RELAXED_SIMD = process.versions.node.startsWith("20.") ? ["--experimental-wasm-relaxed-simd"] : [];

/** `needs` is what must be built first. */
const PARTS = {
  fmt: {
    async check() {
      await run("cargo", ["fmt", "--check"]);
      await run("cargo", ["fmt", "--check", "--manifest-path", "scripts/bindgen/Cargo.toml"]);
    },
  },
  biome: { check: () => runTool("@biomejs/biome", "biome", ["ci", "--error-on-warnings"]) },
  clippy: {
    async check() {
      const deny = ["--", "-D", "warnings"];
      await run("cargo", ["clippy", "--all-targets", "--all-features", ...deny]);
      await run("cargo", ["clippy", "--lib", "--test", "wasm", "--all-features", "--target", WASM_TARGET, ...deny]);
    },
  },
  native: { check: () => run("cargo", ["test", "--all-features"]) },
  wasm: { check: runWasmTests },
  tsc: {
    needs: "package",
    async check() {
      const projects = ["tsconfig.json", "www"].flatMap(filesUnder).filter((file) => file.endsWith("tsconfig.json"));
      for (const project of projects) await runTool("typescript", "tsc", ["--project", dirname(project)]);
    },
  },
  js: { needs: "package", check: () => nodeTests("tests/js") },
  relaxed: { needs: "package", check: () => nodeTests("tests/js/kernels", RELAXED_SIMD) },
  package: { needs: "site", check: () => findChromium().then(() => nodeTests("tests/package")) },
  page: { needs: "site", check: () => findChromium().then(() => nodeTests("tests/page")) },
};

await main(async () => {
  const { values, positionals } = parseArgs({ allowPositionals: true, options: { dev: { type: "boolean" } } });
  const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
  if (unknown) throw new Failure(`there is no part "${unknown}". The parts are: ${Object.keys(PARTS).join(", ")}`);
  const names = positionals.length > 0 ? positionals : Object.keys(PARTS);
  const needs = names.map((name) => PARTS[name].needs).filter(Boolean);

  const results = [];
  async function timed(name, check) {
    say(name);
    const start = performance.now();
    let passed = true;
    try {
      await check();
    } catch (error) {
      console.error(error instanceof Failure ? error.message : error);
      passed = false;
    }
    results.push({ name, passed, seconds: (performance.now() - start) / 1000 });
    return passed;
  }

  await ensurePackages();
  await ensureRust();
  const built = needs.length > 0 && (await timed("build", () => build({ ...values, site: needs.includes("site") })));
  for (const name of names) if (built || !PARTS[name].needs) await timed(name, PARTS[name].check);

  console.log();
  for (const { name, passed, seconds } of results) {
    console.log(`${passed ? "ok    " : "FAILED"} ${name.padEnd(8)} ${seconds.toFixed(1).padStart(6)} s`);
  }
  const failed = results.filter(({ passed }) => !passed).map(({ name }) => name);
  if (failed.length > 0) throw new Failure(`these parts failed: ${failed.join(", ")}`);
});
