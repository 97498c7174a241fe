// Compiles the workloads' C to wasm. The compiler is the clang inside Zig, whose one package on PyPI also has the
// linker and the C library for wasm, and is the same version on every system.
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { at, executableSuffix, Failure, fingerprint, run, say, toolCache, which } from "../../scripts/lib/system.mjs";
import { modulePath, sourcePath } from "../contenders/c.mjs";
import { sizesOf } from "../workloads/index.mjs";

/** @import { Workload } from "../types.ts" */

export const ZIG_VERSION = "0.17.0";
const HOME = join(toolCache, `zig-${ZIG_VERSION}`);
const CACHE = join(toolCache, "bench-c");

const TARGET = ["--target=wasm32-wasi", "-mexec-model=reactor", "-s"];
/** Zig hands `-O3` on as `-O2`, so clang is also told directly. */
const OPTIMIZATION = ["-O3", "-Xclang", "-O3", "-ffast-math", "-msimd128"];

async function ensureZig() {
  if (process.env.ZIG) return process.env.ZIG;
  const path = join(HOME, "ziglang", `zig${executableSuffix}`);
  if (existsSync(path)) return path;
  const python = which("python3", "python");
  if (!python) throw new Failure(`The C kernels need Zig ${ZIG_VERSION}. Set ZIG to its program, or install Python.`);
  say(`Installing Zig's C compiler from PyPI, in ${HOME}`);
  const options = ["--quiet", "--disable-pip-version-check", "--upgrade", "--target", HOME];
  await run(python, ["-m", "pip", "install", ...options, `ziglang==${ZIG_VERSION}`]);
  return path;
}

/**
 * The files of the checkout that a C file includes, however indirectly.
 * @param {string} path
 * @returns {string[]}
 */
const headersOf = (path) =>
  [...readFileSync(at(path), "utf8").matchAll(/^#include "(.*)"/gm)]
    .map(([, name]) => posix.join(posix.dirname(path), name))
    .flatMap((header) => [header, ...headersOf(header)]);

/**
 * Puts each workload's module where the tabs look for it. Modules are kept in the tool cache, under a hash of all that
 * they were made from.
 * @param {Workload[]} workloads
 * @param {boolean} relaxedSimd
 */
export async function compileC(workloads, relaxedSimd) {
  for (const workload of workloads) {
    const sizes = Object.entries(sizesOf(workload, "listed", 0)).map(([name, value]) => `-D${name}=${value}`);
    const flags = [...TARGET, ...OPTIMIZATION, ...(relaxedSimd ? ["-mrelaxed-simd"] : []), ...sizes];
    const sources = fingerprint([sourcePath(workload), ...headersOf(sourcePath(workload))]);
    const recipe = JSON.stringify([process.env.ZIG ?? ZIG_VERSION, flags, sources]);
    const cached = join(CACHE, `${createHash("sha256").update(recipe).digest("hex").slice(0, 16)}.wasm`);
    if (!existsSync(cached)) {
      const zig = await ensureZig();
      say(`Compiling ${sourcePath(workload)}`);
      mkdirSync(CACHE, { recursive: true });
      const env = { ZIG_GLOBAL_CACHE_DIR: join(CACHE, "zig"), ZIG_LOCAL_CACHE_DIR: join(CACHE, "zig") };
      const unfinished = join(CACHE, `${process.pid}.wasm`);
      await run(zig, ["cc", ...flags, sourcePath(workload), "-o", unfinished], { env });
      renameSync(unfinished, cached);
    }
    const served = at(modulePath(workload, relaxedSimd));
    mkdirSync(dirname(served), { recursive: true });
    copyFileSync(cached, served);
  }
}
