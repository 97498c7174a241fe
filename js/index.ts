import type { CompileOptions, Program, Signature } from "./base/types.ts";
import { unpackCompiler } from "./compiler/embedded.ts";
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

/** Checks a program's syntax and names. The first call loads the compiler. */
export function compile<S extends Signature = Signature>(
  source: string,
  options?: CompileOptions,
): Promise<Program<S>> {
  return compileProgram(source, options, unpackCompiler) as Promise<Program<S>>;
}
