import type { CompileOptions, Program, Signature } from "./base/types.ts";
import { unpackCompiler } from "./compiler/embedded.ts";
import { compileProgram } from "./tools/compile.ts";

export * from "./base/public.ts";

/** Checks a program's syntax and names. The first call loads the compiler. */
export function compile<S extends Signature = Signature>(
  source: string,
  options?: CompileOptions,
): Promise<Program<S>> {
  return compileProgram(source, options, unpackCompiler) as Promise<Program<S>>;
}
