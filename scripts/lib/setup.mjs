// Each function makes sure that one tool is there, and does nothing if it is.
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import {
  executableSuffix,
  Failure,
  fingerprint,
  installWithConda,
  root,
  run,
  say,
  succeeds,
  toolCache,
  which,
} from "./system.mjs";

export const WASM_TARGET = "wasm32-unknown-unknown";
const CONDA_RUST = "1.96.0";
/** @type {Record<number, number | undefined>} */
const MIN_MINOR = { 20: 19, 21: Infinity, 22: 12 };

/** @param {string} path */
const readJson = (path) => (existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined);

/** Installs the locked npm packages of a folder. */
export async function ensurePackages(folder = root) {
  // On an older one, npm leaves out Vite's native parts with only a warning, and the build fails obscurely.
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major < 20 || minor < (MIN_MINOR[major] ?? 0)) {
    throw new Failure(`Building needs Node 20.19, or 22.12 or later. This is ${process.version}.`);
  }
  const { packages } = readJson(join(folder, "package-lock.json"));
  /** @param {string} path */
  const isInstalled = (path) => readJson(join(folder, path, "package.json"))?.version === packages[path].version;
  const needed = Object.keys(packages).filter((path) => path !== "" && !packages[path].optional);
  // npm writes this file last, so without it an installation was cut off.
  if (existsSync(join(folder, "node_modules", ".package-lock.json")) && needed.every(isInstalled)) return;
  say("Installing npm packages");
  // Without --ignore-scripts, `prepare` would start this set-up again. `npm pack --dry-run` passes its flag down.
  const args = ["ci", "--ignore-scripts", "--include=dev", "--no-dry-run", "--no-audit", "--no-fund"];
  await run("npm", args, { cwd: folder, shell: process.platform === "win32" });
}

async function hasWasmTarget() {
  const folder = await run("rustc", ["--print", "target-libdir", "--target", WASM_TARGET], { capture: true });
  return existsSync(folder.trim());
}

/** Leaves a Rust that builds for wasm first on `PATH`. */
export async function ensureRust() {
  if (!which("cargo")) throw new Failure("Rust is not installed. Get it from https://rustup.rs and try again.");
  if (await hasWasmTarget()) return;

  const condaRust = join(toolCache, `rust-${CONDA_RUST}`);
  if (!existsSync(join(condaRust, "lib", "rustlib", WASM_TARGET))) {
    say(`Adding Rust's ${WASM_TARGET} target`);
    if ((await succeeds("rustup", ["target", "add", WASM_TARGET], { timeout: 90_000 })) && (await hasWasmTarget())) {
      return;
    }
    const packages = [`rust=${CONDA_RUST}`, `rust-std-${WASM_TARGET}=${CONDA_RUST}`];
    if (!(await installWithConda(condaRust, packages))) {
      throw new Failure(
        `Rust lacks the ${WASM_TARGET} target, and it could not be added.\n` +
          `Run \`rustup target add ${WASM_TARGET}\`, or install your system's package of it, and try again.`,
      );
    }
  }
  process.env.PATH = join(condaRust, "bin") + delimiter + process.env.PATH;
}

/**
 * Installs a crate's program in the tool cache, and gives its path. Unoptimized, they build several times sooner.
 * @param {string} folderName
 * @param {string} program
 * @param {string[]} source
 */
async function ensureProgram(folderName, program, source) {
  const folder = join(toolCache, folderName);
  const path = join(folder, "bin", program + executableSuffix);
  if (!existsSync(path)) {
    say(`Building ${program} in ${folder} (once; it takes a minute or two)`);
    const args = ["install", "--debug", "--force", "--root", folder, "--bin", program, ...source];
    await run("cargo", args, { env: { CARGO_PROFILE_DEV_DEBUG: "false" } });
  }
  return path;
}

export function ensureBindgen() {
  const source = ["--locked", "--path", "scripts/bindgen", "--target-dir", "target/bindgen"];
  return ensureProgram(`bindgen-${fingerprint(["scripts/bindgen"])}`, "nestling-bindgen", source);
}

export function ensureWasmTestRunner() {
  const locked = readFileSync(join(root, "Cargo.lock"), "utf8");
  const version = locked.match(/name = "wasm-bindgen"\s+version = "(.+)"/)?.[1];
  return ensureProgram(`wasm-bindgen-cli-${version}`, "wasm-bindgen-test-runner", [`wasm-bindgen-cli@${version}`]);
}
