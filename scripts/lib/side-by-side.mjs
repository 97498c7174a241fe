// Runs the build and several parts of the tests at once, so that no core idles.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { ensureBrowsers } from "./browser.mjs";
import { PARTS } from "./parts.mjs";
import { root, say } from "./system.mjs";

/** @typedef {{ name: string, passed: boolean, seconds: number }} Result */

/**
 * Runs a script in a process of its own, and prints its output in one piece when it ends.
 * @param {string} name
 * @param {string[]} args
 * @returns {Promise<Result>}
 */
async function runInChild(name, args) {
  say(`${name} started`);
  const start = performance.now();
  const child = spawn(process.execPath, args, { cwd: root, stdio: ["ignore", "pipe", "pipe"] });
  /** @type {Buffer[]} */
  const output = [];
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => output.push(chunk));
  const [status] = await once(child, "close");
  console.log(`\n===== ${name} =====\n${Buffer.concat(output)}`);
  return { name, passed: status === 0, seconds: (performance.now() - start) / 1000 };
}

/**
 * Rust's checks run in sequence, since Cargo locks its folder. The browsers are installed and the product is built
 * beside them. What needs the product then runs two at a time, and three once Rust is done: browser tests often wait.
 * @param {string[]} names
 * @param {string[]} flags
 */
export async function runSideBySide(names, flags) {
  const sourceParts = names.filter((name) => !PARTS[name].needs);
  const productParts = names.filter((name) => PARTS[name].needs);
  const site = productParts.some((name) => PARTS[name].needs === "site") ? ["--site"] : [];
  const building = productParts.length > 0 ? runInChild("build", ["scripts/build.mjs", ...flags, ...site]) : undefined;
  // A part that lacks its browser says so itself.
  const installing = ensureBrowsers([...new Set(names.flatMap((name) => PARTS[name].browsers ?? []))]).catch(() => {});
  /** @type {Result[]} */
  const results = [];

  /** @param {string[]} queue */
  async function workThrough(queue) {
    for (let name = queue.shift(); name; name = queue.shift()) {
      if (PARTS[name].browsers) await installing;
      results.push(await runInChild(name, ["scripts/test.mjs", ...flags, name]));
    }
  }
  const testProduct = async () => (await building)?.passed && workThrough(productParts);

  await Promise.all([workThrough(sourceParts).then(testProduct), testProduct(), testProduct()]);
  return building ? [await building, ...results] : results;
}
