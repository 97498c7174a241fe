// The package's runtime on the fuller compiler, for the playground and the command. It is not public.
import { type Compiler, type CompilerSource, loadCompiler } from "./compiler.ts";
import newGlue from "./generated/full/glue.js";

export { NestlingError } from "./error.ts";
export { fillInputs } from "./kernel.ts";
export { openProgram, type UserProgram } from "./program.ts";
export { sampleInputs } from "./sample.ts";
export { timeKernel } from "./timing.ts";

export type FullCompiler = Compiler<ReturnType<typeof newGlue>>;

/** `from` gives js/generated/full/compiler_bg.wasm. */
export const loadFull = (from: CompilerSource): Promise<FullCompiler> => loadCompiler(from, newGlue);
