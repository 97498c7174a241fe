// Builds the Rust code into js/generated: the `core` and `full` compilers and the printer, each with its JavaScript
// glue.
import { cpSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { ensureBindgen, ensureRust, WASM_TARGET } from "./setup.mjs";
import { at, run, runTool } from "./system.mjs";
import { writeText } from "./text-module.mjs";

/** Enough for the deepest nesting that the language allows. Pages that are never touched cost nothing. */
const STACK_BYTES = 8 << 20;
/**
 * LLVM would inline every function with one caller into it. Engines compile a function whole on its first call, and
 * take long to optimize a huge one. Not inlining those whose frame has more bytes than this costs 1% of the download,
 * and saves a fifth of the time of a page's next few compiles.
 */
const MAX_INLINED_FRAME_BYTES = 48;
/**
 * The line and column of every check that could panic add much to the download. The option that leaves them out is not
 * stable, so the variable allows it for this one crate. Builds that share a folder must agree on the variable.
 */
const WITHOUT_LINES = { flags: ["-Z", "location-detail=file"], env: { RUSTC_BOOTSTRAP: "nestling" } };
/** `-Oz` gains no more, takes a minute, and swells the frames of recursive functions by inlining. */
const SHRINKING_PASSES = [
  "optimize-added-constants-propagate",
  "simplify-locals-nostructure",
  "vacuum",
  "coalesce-locals",
  "reorder-locals",
  "duplicate-function-elimination",
  "reorder-functions-by-name",
];
/** Each stream wants a block with statistics of its own. */
const ZOPFLI = { numiterations: 2, blocksplittingmax: 200 };
/** What Rust's wasm32 target turns on. */
const WASM_FEATURES = ["bulk-memory", "nontrapping-float-to-int", "sign-ext", "reference-types", "multivalue"];

/**
 * Writes the bindings and the module of one compiler: `core`, or `full` with what the playground and command add.
 * @param {string} variant
 * @param {boolean} dev
 * @param {string} bindgen
 */
async function compileRust(variant, dev, bindgen) {
  const profile = dev ? "dev" : "release";
  const features = variant === "full" ? ["--features", "inspect"] : [];
  // Cargo locks its folder, so the two optimized builds, which each keep one core busy, have one each.
  const folder = dev ? "target" : `target/${variant}`;
  // As a `cdylib` alone: beside an `rlib`, Cargo would leave out link-time optimization.
  const target = ["--lib", "--crate-type", "cdylib", "--target", WASM_TARGET, "--target-dir", folder];
  const linker = ["-C", `link-arg=-zstack-size=${STACK_BYTES}`];
  const inliner = ["-C", `llvm-args=--inline-max-stacksize=${MAX_INLINED_FRAME_BYTES}`];
  const locations = dev ? [] : WITHOUT_LINES.flags;
  const command = ["rustc", ...target, "--profile", profile, ...features, "--", ...linker, ...inliner, ...locations];
  await run("cargo", command, { env: dev ? {} : WITHOUT_LINES.env });
  const module = at(folder, WASM_TARGET, dev ? "debug" : "release", "nestling.wasm");
  await run(bindgen, [module, at("js/generated", variant)]);
  await wrapGlue(`js/generated/${variant}`);
}

/**
 * The printer of modules as text. It shares the folder of the `full` compiler, whose dependencies it has too.
 * @param {boolean} dev
 * @param {string} bindgen
 */
async function compilePrinter(dev, bindgen) {
  const folder = dev ? "target" : "target/full";
  const target = ["--lib", "--crate-type", "cdylib", "--target", WASM_TARGET, "--target-dir", folder];
  const command = ["rustc", "--package", "nestling-printer", ...target, "--profile", dev ? "dev" : "release"];
  await run("cargo", command, { env: dev ? {} : WITHOUT_LINES.env });
  const module = at(folder, WASM_TARGET, dev ? "debug" : "release", "nestling_printer.wasm");
  await run(bindgen, [module, at("js/generated/printer")]);
}

/**
 * wasm-bindgen keeps its instance in module variables. Wrapped in a function, the glue can make a new one after a trap.
 * @param {string} folder
 */
async function wrapGlue(folder) {
  const { transform } = await import("esbuild");
  const { code } = await transform(readFileSync(at(folder, "compiler.js")), { format: "iife", globalName: "glue" });
  writeFileSync(at(folder, "glue.js"), `export default function newGlue() {\n${code}return glue;\n}\n`);
  writeFileSync(at(folder, "glue.d.ts"), 'export default function newGlue(): typeof import("./compiler.js");\n');
}

/** @param {string} variant */
async function shrink(variant) {
  const module = at("js/generated", variant, "compiler_bg.wasm");
  // The lowest addresses are the far end of the stack. Functions of one name are alike, and pack best side by side.
  const passes = ["--low-memory-unused", ...SHRINKING_PASSES.map((name) => `--${name}`), "--shrink-level", "2"];
  const flags = [...passes, "--strip-debug", "--strip-producers", ...WASM_FEATURES.map((name) => `--enable-${name}`)];
  await runTool("binaryen", "wasm-opt", [module, ...flags, "-o", `${module}.small`]);
  renameSync(`${module}.small`, module);
}

/**
 * A compiler as users download it, which js/compiler/unpack.ts undoes. Zopfli packs 5% smaller than zlib, in 15 s.
 * @param {string} variant
 * @param {boolean} isSmallest
 */
async function pack(variant, isSmallest) {
  const { toStreams } = await import("./streams.mjs");
  const { zlibAsync } = await import("@gfx/zopfli");
  const streams = Buffer.concat(toStreams(readFileSync(at("js/generated", variant, "compiler_bg.wasm"))));
  return Buffer.from(isSmallest ? await zlibAsync(streams, ZOPFLI) : deflateSync(streams));
}

/** @param {boolean} dev */
export async function buildCompilers(dev) {
  await ensureRust();
  const bindgen = await ensureBindgen();
  if (dev) {
    await compileRust("full", true, bindgen);
    await compilePrinter(true, bindgen);
    cpSync(at("js/generated/full"), at("js/generated/core"), { recursive: true });
  } else {
    const builds = ["core", "full"].map((variant) => compileRust(variant, false, bindgen).then(() => shrink(variant)));
    builds.push(builds[1].then(() => compilePrinter(false, bindgen)).then(() => shrink("printer")));
    await Promise.allSettled(builds);
    await Promise.all(builds);
  }
  writeText("js/generated/core/packed", (await pack("core", !dev)).toString("base64"));
  writeFileSync(at("js/generated/full/compiler.bin"), await pack("full", false));
}
