// The `compile` of `nestling` and of `nestling/slim`, which differ only in that the first has a compiler inside it.
import { NestlingError } from "../base/error.ts";
import { expectKeys } from "../base/expect.ts";
import { show } from "../base/show.ts";
import type { CompileOptions, Program } from "../base/types.ts";
import { type Compiler, type CompilerSource, isLocation, loadCompiler } from "../compiler/compiler.ts";
import newGlue from "../generated/core/glue.js";
import { openProgram, type UserProgram } from "../program/program.ts";
import { tune } from "./tune.ts";

type Unpacker = () => Promise<CompilerSource>;

const byLocation = new Map<string, Promise<Compiler>>();
const byObject = new WeakMap<object, Promise<Compiler>>();

/** Loads each compiler once. A load that fails is tried again by the next call. */
function compilerFrom(from: CompilerSource | Unpacker): Promise<Compiler> {
  const key = isLocation(from) ? String(from) : from;
  const loaded = (Object(key) === key ? byObject : byLocation) as Map<unknown, Promise<Compiler>>;
  let compiler = loaded.get(key);
  if (!compiler) {
    compiler = loadCompiler(typeof from === "function" ? (from as Unpacker)() : from, newGlue);
    loaded.set(key, compiler);
    compiler.catch(() => loaded.delete(key));
  }
  return compiler;
}

/** Has only the members of the public type, so that users cannot come to rely on any other. */
const publicProgram = (program: UserProgram): Program => ({
  warnings: program.warnings,
  describe: (options) => program.describe(options),
  run: (inputs, options) => program.run(inputs, options),
  kernel: (options) => program.kernel(options),
  tune: (options) => tune(program, options),
  dispose: () => program.dispose(),
});

/** `embedded` gives the compiler if the options do not. */
export async function compileProgram(source: string, options: CompileOptions = {}, embedded?: Unpacker) {
  if (typeof source !== "string") throw new NestlingError("input", `the source must be a string, not ${show(source)}`);
  expectKeys(options, ["compiler"], "option");
  const from = options.compiler ?? embedded;
  if (from === undefined) {
    const hint = "pass nestling/compiler.wasm as a URL, as bytes or as a WebAssembly.Module";
    throw new NestlingError("input", "nestling/slim needs the option compiler", { hint });
  }
  return publicProgram(openProgram(await compilerFrom(from), source));
}
