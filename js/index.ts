import { NestlingError } from "./base/error.ts";
import { expectKeys } from "./base/expect.ts";
import { show } from "./base/show.ts";
import type { CompileOptions, Program, Signature } from "./base/types.ts";
import { type Compiler, type CompilerSource, isLocation, loadCompiler } from "./compiler/compiler.ts";
import { unpackCompiler } from "./compiler/unpack.ts";
import newGlue from "./generated/core/glue.js";
import { openProgram, type UserProgram } from "./program/program.ts";
import { tune } from "./tools/tune.ts";

export type {
  CompileOptions,
  Description,
  Diagnostic,
  DType,
  ErrorKind,
  Input,
  Kernel,
  Options,
  Program,
  Progress,
  Signature,
  Tensor,
  Tuned,
  TuneOptions,
} from "./base/types.ts";
export { NestlingError };

const byLocation = new Map<string | undefined, Promise<Compiler>>();
const byObject = new WeakMap<object, Promise<Compiler>>();

/** Loads each compiler once. A load that fails is tried again by the next call. */
function compilerFrom(from: CompilerSource | undefined): Promise<Compiler> {
  const key = isLocation(from) ? String(from) : from;
  const loaded = (typeof key === "object" ? byObject : byLocation) as Map<unknown, Promise<Compiler>>;
  let compiler = loaded.get(key);
  if (!compiler) {
    compiler = loadCompiler(from ?? unpackCompiler(), newGlue);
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

/** Checks a program's syntax and names. The first call loads the compiler. */
export async function compile<S extends Signature = Signature>(
  source: string,
  options: CompileOptions = {},
): Promise<Program<S>> {
  if (typeof source !== "string") throw new NestlingError("input", `the source must be a string, not ${show(source)}`);
  expectKeys(options, ["compiler"], "option");
  return publicProgram(openProgram(await compilerFrom(options.compiler ?? undefined), source)) as Program<S>;
}
