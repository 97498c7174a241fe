// Each bundler behind one call, with the plugin that the installed package has for it.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import * as esbuild from "esbuild";
import { rollup } from "rollup";
import * as vite from "vite";
import webpack from "webpack";
import { filesUnder } from "../../scripts/lib/system.mjs";
import { folder } from "./support.mjs";

const { resolve } = createRequire(join(folder, "package.json"));

export async function pluginFor(name, options) {
  return (await import(pathToFileURL(resolve(`nestling/${name}`)))).default(options);
}

/** Each writes `out/main.js`, and gives its warnings or throws its first error as `{ message, line }`. */
const BUNDLERS = {
  async vite(root, plugins) {
    const warnings = [];
    const output = { entryFileNames: "main.js" };
    const rollupOptions = { input: join(root, "main.js"), output, onwarn: ({ message }) => warnings.push(message) };
    await vite
      .build({
        root,
        base: "./",
        configFile: false,
        logLevel: "silent",
        plugins,
        build: { outDir: "out", rollupOptions },
      })
      .catch(({ errors: [{ message, loc }] }) => Promise.reject({ message, line: loc?.line }));
    return warnings;
  },
  async webpack(root, plugins) {
    const config = { mode: "production", context: root, entry: "./main.js", plugins, performance: false };
    const stats = await new Promise((done, fail) =>
      webpack({ ...config, output: { path: join(root, "out") } }, (error, stats) =>
        error ? fail(error) : done(stats),
      ),
    );
    const { errors, warnings } = stats.toJson({ all: false, errors: true, warnings: true });
    if (errors.length > 0) throw { message: errors.map(({ message }) => message).join("\n"), count: errors.length };
    return warnings.map(({ message }) => message);
  },
  async esbuild(root, plugins) {
    const options = { absWorkingDir: root, entryPoints: ["main.js"], outdir: "out", logLevel: "silent" };
    const { warnings } = await esbuild
      .build({ ...options, bundle: true, minify: true, plugins })
      .catch(({ errors: [{ text, location }] }) => Promise.reject({ message: text, line: location?.line }));
    return warnings.map(({ text }) => text);
  },
  async rollup(root, plugins) {
    const warnings = [];
    const onwarn = ({ message }) => warnings.push(message);
    const bundle = await rollup({ input: join(root, "main.js"), plugins, onwarn }).catch(({ message, loc }) =>
      Promise.reject({ message, line: loc?.line }),
    );
    await bundle.write({ file: join(root, "out/main.js"), format: "iife" });
    return warnings;
  },
};

export const BUNDLER_NAMES = Object.keys(BUNDLERS);

/** Bundles `root/main.js`. Gives the warnings, and the contents of every file that was written. */
export async function bundle(name, root, options) {
  const warnings = await BUNDLERS[name](root, [await pluginFor(name, options)]);
  return { warnings, files: filesUnder(join(root, "out")).map((file) => readFileSync(file)) };
}
