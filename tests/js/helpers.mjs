import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { NestlingError } from "nestling";
import { root } from "../../scripts/lib/system.mjs";

export const MATMUL = `size M = 4, K = 3, N = 5
input A: f32[M, K]
input B: f32[K, N]
output C[i, j] = sum[k](A[i, k] * B[k, j])
`;

/** A tensor with its data as a plain array. */
export const plain = ({ dtype, shape, data }) => ({ dtype, shape: [...shape], data: [...data] });

/** For `assert.throws` and `assert.rejects`: a `NestlingError` of this kind, whose message matches. */
export const failure = (kind, pattern) => (error) => {
  assert.ok(error instanceof NestlingError, error);
  assert.equal(error.kind, kind, error.message);
  assert.match(error.message, pattern);
  return true;
};

/** Checks what `threadsScenario` reports. Gives the results, which are the same for every count. */
export function assertThreadsWork(reports) {
  const [alone] = reports;
  assert.equal(alone.results.length, 1);
  assert.match(alone.faults.join(), /^runtime: the subscript 99 is out of range[^,]*, whose extent is 48$/);
  let total = 0;
  for (let i = 0; i < 48 * 4099; i++) total += Math.fround(((i * 7919) % 1009) / 1009 - 0.3);
  assert.ok(Math.abs(alone.results[0].split(",").at(-1) / total - 1) < 1e-5);
  assert.deepEqual(
    reports,
    [1, 2, 3].map((threads) => ({ ...alone, threads, warnings: [] })),
  );
  return alone.results[0];
}

/** Runs a module's text in a Node of its own, in `cwd`, and gives what it prints. */
export async function inNode(code, { flags = [], cwd = root, timeout = 120_000 } = {}) {
  const args = [...flags, "--input-type=module", "--eval", code];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, timeout });
  return stdout.trim();
}

export const CLI = join(root, "dist/cli.js");

/** Gives a function that runs a command line in `cwd`. `flags` are Node's. */
export const commandIn =
  (cwd) =>
  (line, flags = []) =>
    new Promise((done) => {
      execFile(process.execPath, [...flags, CLI, ...line.split(" ")], { cwd }, (error, stdout, stderr) =>
        done({ status: error?.code ?? 0, stdout, stderr }),
      );
    });

const folders = [];
process.on("exit", () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

/** A new folder, which lasts as long as the process. */
export function temporaryFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "nestling-")));
  folders.push(folder);
  return folder;
}

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}
