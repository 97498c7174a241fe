// Bundles js/ into dist/: one file for each entry point, the worker, the wasm modules and the type declarations.
import { cpSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeNotices } from "./notices.mjs";
import { at, filesUnder, root, runTool } from "./system.mjs";
import { writeText } from "./text-module.mjs";

const LIBRARIES = ["index", "slim", "builder", "io"];
const PLUGINS = ["vite", "webpack", "esbuild", "rollup"];
const PUBLIC_ENTRIES = [...LIBRARIES, ...PLUGINS];
/** The modules that this step writes, each with scripts as its text. */
export const TEXT_MODULES = ["worker", "loaders"].map((name) => `js/generated/${name}-text`);
/** The lists of `Parts` that an exported kernel can need. */
const LOADER_PARTS = ["", "resizeInPlace", "startThreads", "resizeInPlace, startThreads"];

/** @param {boolean} dev */
export async function buildPackage(dev) {
  const esbuild = await import("esbuild");
  /** @type {import("esbuild").BuildOptions} */
  const common = {
    absWorkingDir: root,
    bundle: true,
    format: "esm",
    target: "es2022",
    external: ["node:*", "unplugin"],
  };
  const [workerText, loadersText] = TEXT_MODULES;
  /** @param {string[]} names */
  const entries = (names) => ({ entryPoints: names.map((name) => `js/${name}.ts`), outdir: "dist" });
  /**
   * The loader that `nestling build` writes after a kernel's `MANIFEST`. It imports nothing.
   * @param {string} parts
   */
  async function loaderWith(parts) {
    const contents = `import { loadKernel, ${parts} } from "./js/loader.ts";
      export const load = (options) => loadKernel(MANIFEST, { ${parts} }, options);`;
    const stdin = { contents, resolveDir: root };
    return (await esbuild.build({ ...common, stdin, minify: true, write: false })).outputFiles[0].text;
  }

  for (const file of packageFiles()) rmSync(file);
  // The worker imports nothing, so that it works wherever a bundler puts it.
  await esbuild.build({ ...common, ...entries(["runtime/worker"]), minify: true });
  writeText(workerText, readFileSync(at("dist/worker.js"), "utf8"));
  const loaders = await Promise.all(LOADER_PARTS.map(async (parts) => [parts, await loaderWith(parts)]));
  writeText(loadersText, JSON.stringify(Object.fromEntries(loaders)));
  // Each entry is one file. A browser would ask for a shared one only after the entry had arrived.
  // The footer is for tools that tell a module by an `export` at the start of a statement, and miss a minified one.
  const output = { minify: !dev, footer: { js: "export {};" } };
  const builds = await Promise.all([
    esbuild.build({ ...common, ...output, ...entries([...LIBRARIES, "cli"]), metafile: true }),
    // It ships with every kernel, and Rollup by itself does not minify.
    esbuild.build({ ...common, ...entries(["loader"]), footer: output.footer, metafile: true, minify: true }),
    // The plugins run only in Node, so they can share a file.
    esbuild.build({
      ...common,
      ...output,
      ...entries(PLUGINS),
      metafile: true,
      platform: "node",
      splitting: true,
      chunkNames: "plugin",
    }),
  ]);
  const bundled = builds.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  cpSync(at("js/generated/core/compiler_bg.wasm"), at("dist/compiler.wasm"));
  cpSync(at("js/generated/full/compiler_bg.wasm"), at("dist/compiler-full.wasm"));
  cpSync(at("js/generated/printer/compiler_bg.wasm"), at("dist/printer.wasm"));
  await writeTypes();
  if (!dev) await writeNotices(bundled, at("dist/THIRD-PARTY-LICENSES.txt"));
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
