// The full build of the compiler, which adds what only the playground and the command need. It is not public.

import newGlue from "../generated/full/glue.js";
import { type Compiler, type CompilerSource, loadCompiler } from "./compiler.ts";

export type FullCompiler = Compiler<ReturnType<typeof newGlue>>;

/** `from` gives js/generated/full/compiler_bg.wasm. */
export const loadFull = (from: CompilerSource): Promise<FullCompiler> => loadCompiler(from, newGlue);
