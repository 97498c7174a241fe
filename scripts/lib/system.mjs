// What every script needs: paths, running programs, and failing with a message.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { accessSync, constants, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));
/**
 * A path in the checkout.
 * @param {string[]} parts
 */
export const at = (...parts) => join(root, ...parts);
export const executableSuffix = process.platform === "win32" ? ".exe" : "";

/** @type {Record<string, string | undefined>} */
const CACHES = { darwin: join(homedir(), "Library", "Caches"), win32: process.env.LOCALAPPDATA };
const userCache = CACHES[process.platform] ?? join(homedir(), ".cache");
/** Tools live here, so that every checkout shares them. */
export const toolCache = join(process.env.XDG_CACHE_HOME || userCache, "nestling");

/** An expected failure, which is shown as its message, with no stack trace. */
export class Failure extends Error {}

/**
 * Runs a script's body, and turns a `Failure` into a message and an exit status.
 * @param {() => Promise<unknown>} body
 */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    const isWrongCall =
      error instanceof TypeError && "code" in error && String(error.code).startsWith("ERR_PARSE_ARGS");
    if (!(error instanceof Failure) && !isWrongCall) throw error;
    console.error(`\nerror: ${error.message}`);
    process.exit(1);
  }
}

/**
 * Progress goes to stderr, since `npm pack --json` shares our stdout.
 * @param {string} text
 */
export const say = (text) => console.error(`» ${text}`);

/** @typedef {import("node:child_process").SpawnOptions & { capture?: boolean }} RunOptions */

/**
 * Runs a program in the checkout. With `capture`, it gives the program's stdout.
 * @param {string} program
 * @param {string[]} args
 * @param {RunOptions} options
 * @returns {Promise<string>}
 */
export function run(program, args, { capture = false, env, ...options } = {}) {
  return new Promise((done, fail) => {
    /** @type {import("node:child_process").StdioOptions} */
    const stdio = ["ignore", capture ? "pipe" : 2, 2];
    const child = spawn(program, args, { cwd: root, stdio, env: { ...process.env, ...env }, ...options });
    /** @type {Buffer[]} */
    const chunks = [];
    child.stdout?.on("data", (chunk) => chunks.push(chunk));
    child.on("error", (error) => fail(new Failure(`could not run ${program}: ${error.message}`)));
    child.on("close", (status) => {
      if (status === 0) done(Buffer.concat(chunks).toString());
      else fail(new Failure(`this failed: ${[program, ...args].join(" ")}`));
    });
  });
}

/** @param {Parameters<typeof run>} call */
export const succeeds = (...call) =>
  run(...call).then(
    () => true,
    () => false,
  );

/**
 * Runs a command of one of the checkout's npm packages.
 * @param {string} packageName
 * @param {string} command
 * @param {string[]} args
 * @param {RunOptions} [options]
 */
export function runTool(packageName, command, args, options) {
  const folder = join(root, "node_modules", packageName);
  const { bin } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  return run(process.execPath, [join(folder, bin[command] ?? bin), ...args], options);
}

/**
 * The first of these programs that is on `PATH`.
 * @param {string[]} names
 */
export function which(...names) {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const candidates = names.flatMap((name) => folders.map((folder) => join(folder, name + executableSuffix)));
  return candidates.find((path) => {
    try {
      accessSync(path, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/**
 * Installs Debian packages, where this user may. The caller looks again for what it needs.
 * @param {string[]} packages
 */
export async function installWithApt(packages) {
  if (packages.length === 0 || process.getuid?.() !== 0 || !which("apt-get")) return;
  say(`Installing ${packages.join(" and ")} with apt`);
  const env = { DEBIAN_FRONTEND: "noninteractive" };
  await succeeds("apt-get", ["update"]);
  await succeeds("apt-get", ["install", "-y", "--no-install-recommends", ...packages], { env });
}

/**
 * Installs packages of conda-forge in a folder of their own, and says whether it could.
 * @param {string} folder
 * @param {string[]} packages
 */
export async function installWithConda(folder, packages) {
  const conda = which("micromamba", "mamba", "conda");
  if (!conda) return false;
  say(`Installing ${packages.join(" and ")} from conda-forge, in ${folder}`);
  return succeeds(conda, ["create", "-y", "-p", folder, "-c", "conda-forge", ...packages]);
}

/**
 * The files at or under a path of the checkout, sorted.
 * @param {string} path
 * @returns {string[]}
 */
export function filesUnder(path) {
  const full = resolve(root, path);
  if (!existsSync(full)) return [];
  if (!statSync(full).isDirectory()) return [full];
  const names = readdirSync(full).filter((name) => name !== "node_modules" && name !== "target");
  return names.sort().flatMap((name) => filesUnder(join(full, name)));
}

/**
 * A hash of the names and contents of the files under `paths`, without those under `except`.
 * @param {string[]} paths
 * @param {string[]} except
 */
export function fingerprint(paths, except = []) {
  const hash = createHash("sha256");
  const excluded = new Set(except.flatMap(filesUnder));
  for (const file of paths.flatMap(filesUnder).filter((path) => !excluded.has(path)))
    hash.update(relative(root, file)).update(readFileSync(file));
  return hash.digest("hex").slice(0, 16);
}
