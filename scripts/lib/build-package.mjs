// Bundles js/ into dist/: one file for each entry point, the worker, the wasm modules and the type declarations.
import { cpSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeNotices } from "./notices.mjs";
import { at, filesUnder, root, runTool } from "./system.mjs";
import { writeText } from "./text-module.mjs";

const PUBLIC_ENTRIES = ["index", "builder", "io"];

/** @param {boolean} dev */
export async function buildPackage(dev) {
  const esbuild = await import("esbuild");
  /** @type {import("esbuild").BuildOptions} */
  const common = { absWorkingDir: root, bundle: true, format: "esm", target: "es2022", external: ["node:*"] };
  const entryPoints = [...PUBLIC_ENTRIES, "cli"].map((name) => `js/${name}.ts`);
  for (const file of packageFiles()) rmSync(file);
  // The worker imports nothing, so that it works wherever a bundler puts it.
  await esbuild.build({ ...common, entryPoints: ["js/runtime/worker.ts"], minify: true, outdir: "dist" });
  writeText("js/generated/worker-text", readFileSync(at("dist/worker.js"), "utf8"));
  // Each entry is one file. A browser would ask for a shared one only after the entry had arrived.
  // The footer is for tools that tell a module by an `export` at the start of a statement, and miss a minified one.
  const output = { minifyWhitespace: !dev, minifySyntax: !dev, footer: { js: "export {};" } };
  const { metafile } = await esbuild.build({ ...common, ...output, entryPoints, outdir: "dist", metafile: true });
  cpSync(at("js/generated/core/compiler_bg.wasm"), at("dist/compiler.wasm"));
  cpSync(at("js/generated/full/compiler_bg.wasm"), at("dist/compiler-full.wasm"));
  cpSync(at("js/generated/printer/compiler_bg.wasm"), at("dist/printer.wasm"));
  await writeTypes();
  if (!dev) await writeNotices(Object.keys(metafile.inputs), at("dist/THIRD-PARTY-LICENSES.txt"));
}

/** Keeps only the declarations that the public entries reach. */
async function writeTypes() {
  const emit = ["--noEmit", "false", "--declaration", "--emitDeclarationOnly", "--stripInternal", "--noCheck"];
  await runTool("typescript", "tsc", [...emit, "--rootDir", "js", "--outDir", "dist/types"]);
  const reached = new Set(PUBLIC_ENTRIES.map((name) => at("dist/types", `${name}.d.ts`)));
  for (const file of reached) {
    for (const [, path] of readFileSync(file, "utf8").matchAll(/"(\.[^"]+)\.ts"/g)) {
      reached.add(join(dirname(file), `${path}.d.ts`));
    }
  }
  for (const file of filesUnder("dist/types")) if (!reached.has(file)) rmSync(file);
}

const packageFiles = () => filesUnder("dist").filter((file) => !file.startsWith(at("dist/playground")));
