// Makes `import { load } from "./blur.nest"` work. `unplugin` turns the one hook here into a plugin for each bundler.
//
// The file becomes a script with the kernel's modules inside it. No bundler then has an asset to copy, and the script
// runs wherever it ends up: in a page, a worker, an AudioWorklet or a server.
import { dirname, isAbsolute, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { createUnplugin, type UnpluginContext, type UnpluginMessage } from "unplugin";
import { NestlingError } from "../base/error.ts";
import type { Diagnostic } from "../base/types.ts";
import { readPackageFile, readSource } from "../command/files.ts";
import { type Compiler, loadCompiler } from "../compiler/compiler.ts";
import newGlue from "../generated/core/glue.js";
import { openProgram } from "../program/program.ts";
import { exportKernel, standaloneScript } from "../tools/standalone.ts";
import { kernelTypes } from "../tools/standalone-types.ts";
import { writeDeclarations } from "./declarations.ts";
import { type PluginOptions, readPluginOptions } from "./options.ts";

/** An import with a query, such as `./blur.nest?raw`, is left to the bundler, and so is another plugin's virtual file. */
const NEST_FILE = /^[^\0?]*\.nest$/;

let compiler: Promise<Compiler> | undefined;

/** A path, since the package's name may not resolve from `file`, and Rollup by itself resolves no names. */
function loaderFrom(file: string): string {
  const path = relative(dirname(file), fileURLToPath(new URL("loader.js", import.meta.url)));
  return (isAbsolute(path) || path.startsWith(`..${sep}`) ? path : `./${path}`).replaceAll(sep, "/");
}

/** webpack shows only the text, so that names the place too. */
function toMessage(file: string, title: string, { reason, line, column = 1, excerpt, hint }: Diagnostic) {
  const place = line === undefined ? file : `${file}:${line}:${column}`;
  // A size can come only from the source here.
  const advice = hint?.replace(/^pass .*?, or (?=give it a default)/, "");
  const lines = [`${place}: ${title}: ${reason}`, excerpt, advice && `hint: ${advice}`];
  const message: UnpluginMessage = { message: lines.filter(Boolean).join("\n") };
  // Bundlers count columns from 0.
  if (line !== undefined) message.loc = { file, line, column: column - 1 };
  return message;
}

async function compileFile(context: UnpluginContext, file: string, settings: ReturnType<typeof readPluginOptions>) {
  const { types, ...options } = settings;
  compiler ??= loadCompiler(readPackageFile("compiler.wasm"), newGlue);
  const program = openProgram(await compiler, await readSource(file));
  const exported = exportKernel(program, options);
  const warnings = new Map([...program.warnings, ...exported.warnings].map((warning) => [warning.message, warning]));
  for (const warning of warnings.values()) context.warn(toMessage(file, "warning", warning));
  const isInstalled = file.split(/[\\/]/).includes("node_modules");
  const obstacle = types && !isInstalled && writeDeclarations(file, kernelTypes(exported));
  if (obstacle) context.warn(obstacle);
  return standaloneScript(exported, loaderFrom(file));
}

export const plugins = createUnplugin<PluginOptions | undefined, false>((options) => {
  const settings = readPluginOptions(options);
  return {
    name: "nestling",
    // Otherwise esbuild would ask about every file.
    esbuild: { onLoadFilter: /\.nest$/ },
    load: {
      filter: { id: NEST_FILE },
      async handler(file) {
        // webpack applies the filter to the path without its query.
        if (!NEST_FILE.test(file)) return undefined;
        this.addWatchFile(file);
        try {
          return { code: await compileFile(this, file, settings), map: null };
        } catch (error) {
          if (!(error instanceof NestlingError)) throw error;
          const message = toMessage(file, `${error.kind} error`, error);
          this.error(message);
          // In webpack and esbuild `error` returns. Without a script, they would parse the file as JavaScript.
          return `export const load = () => Promise.reject(new Error(${JSON.stringify(message.message)}));`;
        }
      },
    },
  };
});
