// Loads the compiler's wasm module, and makes all calls into it. The types here describe the data that crosses over.
//
// A trap or a panic can leave a wasm instance's memory in any state. The compiler keeps nothing between calls, so
// `Compiler.call` then throws the instance away, and the next call makes a new one. "Glue" is the JavaScript that
// wasm-bindgen generates for the module.

import { NestlingError } from "../base/error.ts";
import { fetchBytes } from "../base/platform.ts";
import { messageOf, show } from "../base/show.ts";
import type { CompileOptions, Sizes, TensorType } from "../base/types.ts";
import type * as CoreGlue from "../generated/core/compiler.js";
import { obstacleToWasm } from "./environment.ts";
import { type RawDiagnostic, toError } from "./report.ts";

export type Glue = typeof CoreGlue;

/** An input as declared. A `+=` output has no dimensions until the program is checked. */
export interface Declaration {
  name: string;
  /** Each is a constant, the name of a size that can be set, or undefined for a formula. */
  dimensions: (number | string | undefined)[] | undefined;
}

/** A program with what is known of its sizes. */
export interface Request {
  source: string;
  sizes: Sizes;
  shapes: Record<string, readonly number[]>;
}

export interface NamedType extends TensorType {
  name: string;
}

/** A `+=` tensor is both an input and an output. */
export interface Port extends NamedType {
  input: boolean;
  /** Whether it is a `fixed input`. */
  fixed: boolean;
  output: boolean;
  state: boolean;
  /** Whether it is the bool that says if the next port, a state, has had its first value. Users do not see it. */
  flag: boolean;
}

/** A size with a range, and the value at which it starts. */
export interface OpenSize {
  name: string;
  value: number;
  from: number;
  to: number;
}

/** A number, or `[n]` for the formula `n` of a module, which its `resize` works out. */
export type Extent = number | readonly [number];

export type ModulePort = Omit<Port, "shape"> & { shape: readonly Extent[] };

export interface Checked {
  sizes: { name: string; value: number }[];
  openSizes: OpenSize[];
  ports: Port[];
  stages: NamedType[];
  warnings: RawDiagnostic[];
}

export interface Compiled {
  wasm: Uint8Array<ArrayBuffer>;
  /** With open sizes, it is only what `resize` itself needs. */
  memoryBytes: number;
  threads: number;
  sizes: { name: string; value: Extent }[];
  openSizes: OpenSize[];
  /** In the order of the table of addresses in the kernel's header. */
  ports: ModulePort[];
  /** The error for each positive status, with `{value}` for the offending value and `{n}` for the formula `n`. */
  faults: RawDiagnostic[];
  /** The same for `resize`. */
  sizeErrors: RawDiagnostic[];
  warnings: RawDiagnostic[];
  /** Empty unless asked for. */
  loops: string;
  schedule: string;
}

/** A wasm memory never shrinks, so an instance that has grown beyond this is dropped after the call. */
const MAX_IDLE_BYTES = 128 << 20;

export class Compiler<G extends Glue = Glue> {
  readonly #module: WebAssembly.Module;
  readonly #newGlue: () => G;
  #instance: { glue: G; memory: WebAssembly.Memory } | undefined;

  constructor(module: WebAssembly.Module, newGlue: () => G) {
    this.#module = module;
    this.#newGlue = newGlue;
  }

  /** Makes the first instance ahead of its use: a main thread may refuse to make a large one synchronously. */
  async start(): Promise<this> {
    const glue = this.#newGlue();
    this.#instance = { glue, memory: (await glue.default({ module_or_path: this.#module })).memory };
    glue.reportPanics();
    return this;
  }

  /** Calls into the compiler. Whatever goes wrong is a `NestlingError`, whose place is in `source`. */
  call<T>(use: (glue: G) => T, source = ""): T {
    try {
      if (!this.#instance) {
        const glue = this.#newGlue();
        this.#instance = { glue, memory: glue.initSync({ module: this.#module }).memory };
        glue.reportPanics();
      }
      return use(this.#instance.glue);
    } catch (thrown) {
      if (thrown instanceof NestlingError) throw thrown;
      if (typeof thrown === "object" && thrown && "kind" in thrown) throw toError(source, thrown as RawDiagnostic);
      this.#instance = undefined;
      throw crashError(thrown);
    } finally {
      if (this.#instance && this.#instance.memory.buffer.byteLength > MAX_IDLE_BYTES) this.#instance = undefined;
    }
  }

  check(request: Request): Checked {
    return this.call((glue) => glue.check(request), request.source);
  }
}

function crashError(cause: unknown): NestlingError {
  // A panic throws a plain Error. The others are the engine's: a failed allocation, or the end of a stack.
  if (cause instanceof Error && ["RuntimeError", "RangeError", "InternalError"].includes(cause.name)) {
    const reason = `the compiler ran out of memory or stack on this program (${cause.message})`;
    return new NestlingError("limit", reason, { cause });
  }
  const hint = "this is a bug in Nestling; another spelling or schedule may avoid it";
  return new NestlingError("environment", `the compiler failed: ${messageOf(cause)}`, { hint, cause });
}

export type CompilerSource = NonNullable<CompileOptions["compiler"]>;

export const isLocation = (from: unknown): from is string | URL => typeof from === "string" || from instanceof URL;

async function moduleFrom(from: CompilerSource): Promise<WebAssembly.Module> {
  if (from instanceof WebAssembly.Module) return from;
  return WebAssembly.compile(isLocation(from) ? await fetchBytes(from) : from);
}

export async function loadCompiler<G extends Glue>(
  from: CompilerSource | Promise<CompilerSource>,
  newGlue: () => G,
): Promise<Compiler<G>> {
  try {
    return await new Compiler(await moduleFrom(await from), newGlue).start();
  } catch (cause) {
    const obstacle = obstacleToWasm(cause);
    if (obstacle) throw obstacle;
    const origin = from instanceof Promise ? "" : ` from ${isLocation(from) ? from : show(from)}`;
    throw new NestlingError("environment", `could not load the compiler${origin}: ${messageOf(cause)}`, { cause });
  }
}
