// What every script needs: places, running programs, and failing with a message.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { accessSync, constants, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const executableSuffix = process.platform === "win32" ? ".exe" : "";

const userCache =
  { darwin: join(homedir(), "Library", "Caches"), win32: process.env.LOCALAPPDATA }[process.platform] ??
  join(homedir(), ".cache");
/** Tools live here, so that every checkout shares them. */
export const toolCache = join(process.env.XDG_CACHE_HOME || userCache, "nestling");

/** A failure whose message says it all. */
export class Failure extends Error {}

/** Runs a script's body, and turns a `Failure` into a message and an exit status. */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    if (!(error instanceof Failure) && !error.code?.startsWith?.("ERR_PARSE_ARGS")) throw error;
    console.error(`\nerror: ${error.message}`);
    process.exit(1);
  }
}

/** Progress goes to stderr, since `npm pack --json` shares our stdout. */
export const say = (text) => console.error(`» ${text}`);

/** Runs a program in the checkout. With `capture`, it gives the program's stdout. */
export function run(program, args, { capture = false, silent = false, env, ...options } = {}) {
  return new Promise((done, fail) => {
    const stdio = ["ignore", capture || silent ? "pipe" : 2, silent ? "ignore" : 2];
    const child = spawn(program, args, { cwd: root, stdio, env: { ...process.env, ...env }, ...options });
    const chunks = [];
    child.stdout?.on("data", (chunk) => chunks.push(chunk));
    child.on("error", (error) => fail(new Failure(`could not run ${program}: ${error.message}`)));
    child.on("close", (status) => {
      if (status === 0) done(Buffer.concat(chunks).toString());
      else fail(new Failure(`this failed: ${[program, ...args].join(" ")}`));
    });
  });
}

export const succeeds = (program, args, options) =>
  run(program, args, options).then(
    () => true,
    () => false,
  );

/** Runs a command of one of the checkout's npm packages. */
export function runTool(packageName, command, args, options) {
  const folder = join(root, "node_modules", packageName);
  const { bin } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  return run(process.execPath, [join(folder, bin[command] ?? bin), ...args], options);
}

/** The first of these programs that is on `PATH`. */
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

/** The files at or under a path of the checkout, sorted. */
export function filesUnder(path) {
  const full = resolve(root, path);
  if (!existsSync(full)) return [];
  if (!statSync(full).isDirectory()) return [full];
  const names = readdirSync(full).filter((name) => name !== "node_modules" && name !== "target");
  return names.sort().flatMap((name) => filesUnder(join(full, name)));
}

/** A hash of the names and contents of the files under `paths`, but for those under `except`. */
export function fingerprint(paths, except = []) {
  const hash = createHash("sha256");
  const left = new Set(except.flatMap(filesUnder));
  for (const file of paths.flatMap(filesUnder).filter((path) => !left.has(path)))
    hash.update(relative(root, file)).update(readFileSync(file));
  return hash.digest("hex").slice(0, 16);
}
