// The build: Rust to js/generated, js/ to dist/, www/ to dist/playground. A step whose inputs are unchanged is skipped.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { buildCompilers } from "./build-compilers.mjs";
import { buildPackage, TEXT_MODULES } from "./build-package.mjs";
import { restoreCrates } from "./crate-cache.mjs";
import { ensurePackages } from "./setup.mjs";
import { at, fingerprint, runTool, say } from "./system.mjs";

const RUST_INPUTS = [
  "src",
  "printer",
  "Cargo.toml",
  "Cargo.lock",
  "scripts/bindgen",
  "scripts/lib/build-compilers.mjs",
  "scripts/lib/streams.mjs",
  "js/compiler/streams.ts",
];
const JS_INPUTS = ["js", "package.json", "package-lock.json", "tsconfig.json", "scripts/lib/build-package.mjs"];
const SITE_INPUTS = [...JS_INPUTS, "www", "examples", "lessons", "docs", "README.md"];

/**
 * Runs `make` unless `inputs` and `outputs` are as its last run left them.
 * @param {string} title
 * @param {{ inputs: string[], outputs: string[], mode: string }} files
 * @param {() => Promise<unknown>} make
 */
async function step(title, { inputs, outputs, mode }, make) {
  const stamp = at("target", "stamps", title.replaceAll(/\W/g, "-"));
  const before = `${mode} ${fingerprint(inputs, outputs)}`;
  const state = () => `${before} ${fingerprint(outputs)}`;
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === state()) return;
  say(`Building ${title}`);
  await make();
  mkdirSync(at("target", "stamps"), { recursive: true });
  writeFileSync(stamp, state());
}

/**
 * `dev` is for working on Nestling: one unoptimized compiler with its checks on, and no site.
 * @param {{ dev?: boolean, site?: boolean }} options
 */
export async function build({ dev = false, site = !dev } = {}) {
  await ensurePackages();
  restoreCrates();
  const mode = dev ? "dev" : "release";
  const compilers = {
    mode,
    inputs: RUST_INPUTS,
    outputs: ["core", "full", "printer"].map((name) => `js/generated/${name}`),
  };
  await step("the compiler", compilers, () => buildCompilers(dev));
  // What a step writes among its inputs must be named here, or test parts that run side by side would each build again.
  const written = TEXT_MODULES.flatMap((path) => [`${path}.js`, `${path}.d.ts`]);
  const library = { mode, inputs: JS_INPUTS, outputs: ["dist/index.js", ...written] };
  await step("the package", library, () => buildPackage(dev));
  if (!site) return;
  const page = { mode, inputs: SITE_INPUTS, outputs: ["dist/playground"] };
  await step("the playground", page, () =>
    runTool("vite", "vite", ["build", "www", "--outDir", at("dist/playground"), "--emptyOutDir", "--logLevel", "warn"]),
  );
}
