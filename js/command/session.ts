// The steps that most commands start with.

import type { Diagnostic, Kernel, Tensor } from "../base/types.ts";
import { type FullCompiler, loadFull } from "../compiler/full.ts";
import { fillInputs } from "../program/kernel.ts";
import { openProgram, type UserProgram } from "../program/program.ts";
import { readOptions } from "../runtime/options.ts";
import type { Call } from "./call.ts";
import { decodeSource, readBytes, readPackageFile } from "./files.ts";
import { printDiagnostic } from "./terminal.ts";

export const shapesOf = (tensors: Record<string, Pick<Tensor, "shape">>) =>
  Object.fromEntries(Object.entries(tensors).map(([name, { shape }]) => [name, shape]));

export const loadCompiler = async () => loadFull(await readPackageFile("compiler-full.wasm"));

export class Session {
  readonly compiler: FullCompiler;
  readonly program: UserProgram;
  readonly sourceBytes: Buffer;
  readonly #call: Call;
  readonly #warned = new Set<string>();

  private constructor(call: Call, compiler: FullCompiler, sourceBytes: Buffer) {
    this.#call = call;
    this.compiler = compiler;
    this.sourceBytes = sourceBytes;
    this.program = openProgram(compiler, decodeSource(call.file as string, sourceBytes));
    this.#warn(this.program.warnings);
  }

  static async open(call: Call): Promise<Session> {
    const sourceBytes = await readBytes(call.file as string);
    return new Session(call, await loadCompiler(), sourceBytes);
  }

  #warn(warnings: readonly Diagnostic[]): void {
    for (const warning of warnings) {
      if (!this.#warned.has(warning.message)) printDiagnostic("warning", warning, this.#call.file);
      this.#warned.add(warning.message);
    }
  }

  /** A kernel for these inputs, with them in place. */
  async kernel(inputs: Record<string, Tensor> = {}): Promise<Kernel> {
    const kernel = await this.program.kernelFor(shapesOf(inputs), readOptions(this.#call.options));
    this.#warn(kernel.warnings);
    fillInputs(kernel, inputs);
    return kernel;
  }
}
