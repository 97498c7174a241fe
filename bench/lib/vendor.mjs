// Writes the files that the tabs load beside the checkout's own.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { at } from "../../scripts/lib/system.mjs";
import { ceilingsModule } from "./ceilings.mjs";

/** The libraries that ship no file for a plain page. */
const BUNDLED = {
  jax: "@jax-js/jax",
  "tfjs-gradients": "@tensorflow/tfjs-core/dist/register_all_gradients",
  "onnx-proto": "onnx-proto",
  litert: "@litertjs/core",
  flatbuffers: "flatbuffers",
};

export async function writeVendorFiles() {
  const outdir = at("bench/out/vendor");
  mkdirSync(outdir, { recursive: true });
  /** @type {import("esbuild").BuildOptions} */
  const bundling = { bundle: true, splitting: true, minify: true, format: "esm", logLevel: "error" };
  await build({ ...bundling, absWorkingDir: at("bench"), entryPoints: BUNDLED, outdir });
  writeFileSync(join(outdir, "ceilings.wasm"), await ceilingsModule());
}
