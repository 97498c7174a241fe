// Finds and installs the engines that only the part `engines` of the tests needs.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Failure, installWithApt, installWithConda, toolCache, which } from "./system.mjs";

/**
 * Makes sure that programs are on `PATH`.
 * @param {Record<string, string>} packages Debian's package of each program.
 */
export async function ensureDebianPrograms(packages) {
  const missing = () => Object.entries(packages).filter(([program]) => !which(program));
  await installWithApt(missing().map(([, name]) => name));
  const needs = missing().map(([program, name]) => `${program} (Debian's package ${name})`);
  if (needs.length > 0) throw new Failure(`These tests need ${needs.join(" and ")} on PATH.`);
}

export const ensureJavaScriptCore = () => ensureDebianPrograms({ jsc: "libjavascriptcoregtk-4.0-bin" });

/**
 * Gives the path of a Node of this major version.
 * @param {number} major
 */
export async function ensureNode(major) {
  const variable = `NODE${major}`;
  if (process.env[variable]) return process.env[variable];
  if (process.version.startsWith(`v${major}.`)) return process.execPath;
  const folder = join(toolCache, `node-${major}`);
  const path = join(folder, "bin", "node");
  if (existsSync(path) || (await installWithConda(folder, [`nodejs=${major}`]))) return path;
  throw new Failure(`Node ${major} was not found. Set ${variable} to its program, or install micromamba or conda.`);
}
