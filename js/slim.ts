// `nestling` without the compiler inside it, for callers who supply their own.
import type { CompileOptions, Program, Signature } from "./base/types.ts";
import { compileProgram } from "./tools/compile.ts";

export * from "./base/public.ts";

/** Checks a program's syntax and names. The first call with each `compiler` loads it. */
export function compile<S extends Signature = Signature>(
  source: string,
  options: { compiler: NonNullable<CompileOptions["compiler"]> },
): Promise<Program<S>> {
  return compileProgram(source, options) as Promise<Program<S>>;
}
