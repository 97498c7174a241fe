// A parsed program. `kernel` compiles it. `run` works out the sizes from its inputs, takes an engine for those that are
// not open from the cache or builds one, resizes it, and copies the inputs in and the outputs out.

import { NestlingError } from "../base/error.ts";
import { expectKeys } from "../base/expect.ts";
import type {
  Description,
  Diagnostic,
  Kernel,
  KernelOptions,
  Options,
  Program,
  Sizes,
  Tensor,
  TensorType,
} from "../base/types.ts";
import type { Compiler, Declaration, NamedType, OpenSize, Request } from "../compiler/compiler.ts";
import { type RawDiagnostic, toError, toWarning } from "../compiler/report.ts";
import { resetState } from "../runtime/buffers.ts";
import { evictEngines, putEngine, takeEngine } from "../runtime/cache.ts";
import { buildEngine, type Engine, sizesByName } from "../runtime/engine.ts";
import { knownSizes, readOptions, readSizes, type Settings } from "../runtime/options.ts";
import { type Argument, readArgument, writeArgument } from "../tensor/argument.ts";
import { copyOf, zeros } from "../tensor/dtype.ts";
import { UserKernel } from "./kernel.ts";
import { expectLength, knownShapes } from "./shapes.ts";

let lastId = 0;
/** Frees the cached engines of programs that are collected without `dispose`. */
let finalizer: FinalizationRegistry<number> | undefined;

const typesByName = (tensors: NamedType[]) =>
  Object.fromEntries(tensors.map(({ name, dtype, shape }) => [name, { dtype, shape }]));

function writeInput(input: Argument, buffer: Tensor): Tensor {
  expectLength(input, buffer);
  writeArgument(input, buffer);
  return buffer;
}

export class UserProgram implements Omit<Program, "tune"> {
  readonly compiler: Compiler;
  readonly source: string;
  readonly declarations: Declaration[];
  readonly warnings: Diagnostic[];
  readonly #openSizes: OpenSize[];
  /** Names its entries in the cache, which must not keep the program alive. */
  readonly #id = ++lastId;

  constructor(compiler: Compiler, source: string) {
    const parsed: { inputs: Declaration[]; openSizes: OpenSize[]; warnings: RawDiagnostic[] } = compiler.call(
      (glue) => glue.parse(source),
      source,
    );
    this.compiler = compiler;
    this.source = source;
    this.declarations = parsed.inputs;
    this.#openSizes = parsed.openSizes;
    this.warnings = parsed.warnings.map((warning) => toWarning(toError(source, warning)));
    finalizer ??= new FinalizationRegistry(evictEngines);
    finalizer.register(this, this.#id);
  }

  describe(options: Pick<Options, "sizes"> = {}): Description {
    expectKeys(options, ["sizes"], "option");
    const request = { source: this.source, sizes: readSizes(options.sizes), shapes: {} };
    const { sizes, ports, stages } = this.compiler.check(request);
    return {
      sizes: { ...sizesByName(sizes) },
      inputs: typesByName(ports.filter(({ input }) => input)),
      stages: typesByName(stages),
      outputs: typesByName(ports.filter(({ output }) => output)),
      state: typesByName(ports.filter(({ state }) => state)),
    };
  }

  async kernel(options?: KernelOptions): Promise<Kernel> {
    return this.#newKernel({}, readOptions(options, true), true);
  }

  /**
   * A kernel whose sizes also follow from the shapes of some inputs. It is in a memory pool, so keep its views from
   * users.
   */
  kernelFor(shapes: Request["shapes"], settings: Settings): Promise<UserKernel> {
    return this.#newKernel(shapes, settings, false);
  }

  async #newKernel(shapes: Request["shapes"], settings: Settings, exposed: boolean): Promise<UserKernel> {
    const request = { source: this.source, sizes: settings.sizes, shapes };
    const engine = buildEngine({ compiler: this.compiler, request, settings, exposed });
    return new UserKernel("ready" in engine ? await engine.ready : engine, settings.freeze);
  }

  async run(inputs: object = {}, options?: Options): Promise<Record<string, Tensor>> {
    const settings = readOptions(options);
    let given = this.#readInputs(inputs);
    const shapes = knownShapes(this.declarations, given, settings.sizes);
    const request = { source: this.source, sizes: settings.sizes, shapes };
    const known = new Map(Object.entries(knownSizes(this.declarations, request)));
    const open = sizesByName(this.#openSizes.map(({ name, value }) => ({ name, value: known.get(name) ?? value })));
    const key = JSON.stringify({ ...settings, sizes: [...known].filter(([name]) => !Object.hasOwn(open, name)) });
    let engine =
      takeEngine(this.#id, key) ?? buildEngine({ compiler: this.compiler, request, settings, exposed: false });
    if ("ready" in engine) {
      const types = new Map<string, TensorType>(this.compiler.check(request).ports.map((port) => [port.name, port]));
      try {
        // The caller may change its arrays while the workers start.
        given = given.map((input) =>
          readArgument(input.name, writeInput(input, zeros(types.get(input.name) as TensorType))),
        );
      } catch (error) {
        putEngine(this.#id, key, await engine.ready);
        throw error;
      }
      engine = await engine.ready;
    }
    try {
      this.#fit(engine, open, request);
      return runOnce(engine, given);
    } finally {
      putEngine(this.#id, key, engine);
    }
  }

  /** Gives an engine the shapes of a request. Where that cannot be done, the checker says why. */
  #fit(engine: Engine, open: Sizes, request: Request): void {
    const fits = ([name, shape]: [string, readonly number[]]) =>
      engine.buffers.inputs.get(name)?.shape.join() === shape.join();
    try {
      engine.resize(open);
    } catch (error) {
      this.compiler.check(request);
      throw error;
    }
    if (!Object.entries(request.shapes).every(fits)) this.compiler.check(request);
  }

  #readInputs(inputs: object): Argument[] {
    const names = this.declarations.map(({ name }) => name);
    expectKeys(inputs, names, "input");
    const values = new Map(Object.entries(inputs));
    return names.map((name) => {
      if (values.get(name) !== undefined) return readArgument(name, values.get(name));
      throw new NestlingError("input", `the input ${name} is missing`, { hint: `the inputs are ${names.join(", ")}` });
    });
  }

  dispose(): void {
    evictEngines(this.#id);
  }
}

function runOnce(engine: Engine, given: Argument[]): Record<string, Tensor> {
  const { inputs, outputs } = engine.buffers;
  for (const input of given) writeInput(input, inputs.get(input.name) as Tensor);
  resetState(engine.buffers);
  engine.prepare();
  engine.run();
  return Object.fromEntries([...outputs].map(([name, tensor]) => [name, copyOf(tensor)]));
}

export const openProgram = (compiler: Compiler, source: string) => new UserProgram(compiler, source);
