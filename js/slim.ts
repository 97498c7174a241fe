// `nestling` without the compiler inside it, for callers who supply their own.
import type { CompileOptions, Program, Signature } from "./base/types.ts";
import { compileProgram } from "./tools/compile.ts";

export { NestlingError } from "./base/error.ts";
export type {
  CompileOptions,
  Description,
  Diagnostic,
  DType,
  ErrorKind,
  Input,
  Kernel,
  KernelOptions,
  Options,
  Program,
  Progress,
  Signature,
  Tensor,
  Tuned,
  TuneOptions,
} from "./base/types.ts";

/** Checks a program's syntax and names. The first call with each `compiler` loads it. */
export function compile<S extends Signature = Signature>(
  source: string,
  options: { compiler: NonNullable<CompileOptions["compiler"]> },
): Promise<Program<S>> {
  return compileProgram(source, options) as Promise<Program<S>>;
}
