// Exports a kernel, so that it runs without the compiler. For the name "blur", `standaloneFiles` gives:
//
//   blur.wasm       the module, which needs only SIMD
//   blur.fma.wasm   the same with fused multiply-adds, if that differs; the loader picks it where relaxed SIMD exists
//   blur.js         the kernel's manifest and the code of js/standalone, with no imports
//   blur.d.ts       its types
//
// A plugin makes one script instead, which holds the modules too and imports that code.

import { NestlingError } from "../base/error.ts";
import type { KernelOptions } from "../base/types.ts";
import type { Compiled, ModulePort } from "../compiler/compiler.ts";
import { type RawDiagnostic, toError } from "../compiler/report.ts";
import loadersText from "../generated/loaders-text.js";
import type { UserProgram } from "../program/program.ts";
import { type Cause, NO_PARALLEL_LOOP, TOO_FEW_TASKS } from "../runtime/fewer-threads.ts";
import { MAX_AUTOMATIC_THREADS, readOptions } from "../runtime/options.ts";
import { MAX_THREADS } from "../runtime/worker-pool.ts";
import type { Parts } from "../standalone/load.ts";
import type { Manifest } from "../standalone/manifest.ts";
import { withSharedMemory } from "../standalone/shared-flag.ts";
import { DTYPES } from "../tensor/dtype.ts";
import { isKernelTypes, kernelTypes } from "./standalone-types.ts";

/** `threads` is the most that `load` can give. `"auto"` is the most that it gives for `"auto"`, on any machine. */
export type ExportOptions = Pick<KernelOptions, "sizes" | "schedule" | "strict" | "threads" | "freeze">;

export interface Exported {
  manifest: Omit<Manifest, "ports" | "modules"> & { ports: ModulePort[] };
  modules: Uint8Array<ArrayBuffer>[];
  warnings: NestlingError[];
}

const HEADING = "// A kernel compiled by Nestling. It depends on nothing.";
/** The import and the exports of every kernel's module, as the binary format spells their names. */
const MODULE_NAMES = ["\x03env\x06memory", "\x04init", "\x07prepare", "\x03run"];

const literal = JSON.stringify;
const toHex = (bytes: Uint8Array) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Whether `standaloneFiles` wrote this file, so that `nestling build` may overwrite it. */
export function isStandaloneFile(bytes: Uint8Array): boolean {
  const text = new TextDecoder().decode(bytes);
  if (text.startsWith("\0asm")) return MODULE_NAMES.every((name) => text.includes(name));
  return text.startsWith(HEADING) || isKernelTypes(text);
}

function whyNoMore(maxThreads: number, allowed: number): Cause {
  if (maxThreads === allowed) return { reason: "it was built for no more", hint: "build it with a higher `threads`" };
  return maxThreads === 1 ? NO_PARALLEL_LOOP : TOO_FEW_TASKS;
}

/** Compiles for every machine, and not for this one. */
export function exportKernel(program: UserProgram, options: ExportOptions): Exported {
  const { sizes, schedule, strict, freeze, threads: count } = readOptions(options, true);
  const threads = options.threads === "auto" ? MAX_AUTOMATIC_THREADS : Math.min(count, MAX_THREADS);
  const { compiler, source } = program;
  const compile = (target: "simd" | "relaxed-simd"): Compiled => {
    const settings = { scheduled: schedule === "auto", threads, strict, freeze, target, text: false };
    return compiler.call((glue) => glue.compile({ source, sizes, shapes: {} }, settings), source);
  };
  let plain: Compiled;
  let fused: Compiled;
  try {
    [plain, fused] = [compile("simd"), compile("relaxed-simd")];
  } catch (error) {
    // Each thread has scratch memory of its own, so a kernel that is too large for many may fit with one.
    if (options.threads !== "auto" || !(error instanceof NestlingError) || error.kind !== "limit") throw error;
    return exportKernel(program, { ...options, threads: 1 });
  }
  // The manifest has one set of tables for both.
  const tables = ({ sizes, ports, faults, sizeErrors }: Compiled) => literal([sizes, ports, faults, sizeErrors]);
  const fuses = plain.wasm.join() !== fused.wasm.join() && tables(plain) === tables(fused);
  const template = (error: RawDiagnostic) => {
    const { kind, reason, hint, line, column } = toError(source, error);
    return { kind, reason, hint, line, column };
  };
  const modules = fuses ? [plain, fused] : [plain];
  const maxThreads = Math.max(...modules.map((module) => module.threads));
  const manifest = {
    sizes: plain.sizes,
    openSizes: plain.openSizes,
    ports: plain.ports,
    faults: plain.faults.map(template),
    sizeErrors: plain.sizeErrors.map(template),
    memoryBytes: Math.max(...modules.map(({ memoryBytes }) => memoryBytes)),
    freeze,
    maxThreads,
    whyNoMore: whyNoMore(maxThreads, threads),
  };
  return {
    manifest,
    modules: modules.map(({ wasm }) => withSharedMemory(wasm, false) ?? wasm),
    warnings: plain.warnings.map((warning) => toError(source, warning)),
  };
}

/** Declares `MANIFEST`. `modules` is the code of each entry of `Manifest.modules`. */
function manifestCode({ manifest: { ports, ...data } }: Exported, modules: string[]): string {
  const portCodes = ports.map(({ name, dtype, shape, input, output, fixed, state, flag }) => {
    const fields = literal({ name, dtype, shape, input, output, fixed, state, flag }).slice(1, -1);
    return `{${fields},"array":${DTYPES[dtype].arrayClass.name}}`;
  });
  const list = (items: string[]) => `[\n${items.map((item) => `    ${item},\n`).join("")}  ]`;
  const fields = [
    ...Object.entries(data).map(([key, value]) => `${key}: ${literal(value)}`),
    `ports: ${list(portCodes)}`,
    `modules: ${list(modules)}`,
  ];
  return `const MANIFEST = {\n${fields.map((field) => `  ${field},\n`).join("")}};\n`;
}

/** The parts of the loader that a kernel needs, as a list in code. */
function partsOf({ manifest: { openSizes, maxThreads } }: Exported): string {
  const needs: Record<keyof Parts, boolean> = { resizeInPlace: openSizes.length > 0, startThreads: maxThreads > 1 };
  return Object.entries(needs)
    .flatMap(([part, isNeeded]) => (isNeeded ? part : []))
    .join(", ");
}

/** The files by name. */
export function standaloneFiles(
  program: UserProgram,
  name: string,
  options: ExportOptions = {},
): Record<string, Uint8Array<ArrayBuffer> | string> {
  const exported = exportKernel(program, options);
  const files = [`${name}.wasm`, `${name}.fma.wasm`].slice(0, exported.modules.length);
  // Bundlers look for exactly this form, with a plain string.
  const urls = files.map((file) => `() => new URL(${literal(`./${encodeURIComponent(file)}`)}, import.meta.url)`);
  const loader: string = JSON.parse(loadersText)[partsOf(exported)];
  return {
    ...Object.fromEntries(files.map((file, i) => [file, exported.modules[i]])),
    [`${name}.js`]: `${HEADING}\n// The next build replaces this file.\n\n${manifestCode(exported, urls)}\n${loader}`,
    [`${name}.d.ts`]: kernelTypes(exported),
  };
}

/** One script that fetches nothing. `loader` is the specifier under which it finds js/loader.ts. */
export function standaloneScript(exported: Exported, loader: string): string {
  const parts = partsOf(exported);
  const modules = exported.modules.map((wasm) => literal(toHex(wasm)));
  return `import { loadKernel, ${parts} } from ${literal(loader)};
${manifestCode(exported, modules)}export const load = (options) => loadKernel(MANIFEST, { ${parts} }, options);
`;
}
