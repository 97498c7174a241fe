// Builds and runs an `Engine`: a program at known sizes, together with its buffers. Both `Kernel` and `program.run` are
// thin layers over one.
//
// There are two kinds, the reference interpreter and a compiled module. For a module, `buildEngine` compiles the
// program, allocates its buffers, instantiates it and, if it has parallel loops, registers it with the worker pool.
// Threads are never a reason to fail: if they cannot be had, the program is compiled for one thread, and a warning says
// why.

import type { NestlingError } from "../base/error.ts";
import type { Sizes } from "../base/types.ts";
import type { Compiled, Compiler, Glue, OpenSize, Request } from "../compiler/compiler.ts";
import { obstacleToWasm } from "../compiler/environment.ts";
import { type RawDiagnostic, toError } from "../compiler/report.ts";
import { bytesOf } from "../tensor/dtype.ts";
import type { KernelExports } from "./abi.ts";
import {
  type Buffers,
  type ModuleBuffers,
  moduleBuffers,
  type Ownership,
  plainBuffers,
  pooledRange,
  tensorOf,
} from "./buffers.ts";
import { type Cause, failureOfThreads, fewerThreads, NO_PARALLEL_LOOP, TOO_FEW_TASKS } from "./fewer-threads.ts";
import { type ErrorReporter, KernelInstance } from "./instance.ts";
import { allocateDedicated, MAX_BYTES, type MemoryRange } from "./memory.ts";
import type { Settings } from "./options.ts";
import { knownSizes } from "./options.ts";
import { nextValues, resizeInPlace } from "./resize.ts";
import { MAX_THREADS, obstacleToThreads, workerPool } from "./worker-pool.ts";

type KernelText = Pick<Compiled, "loops" | "schedule">;

/** Most kernels are never asked for their text, so it is made on request, by compiling again. */
type KernelCode = Omit<Compiled, keyof KernelText> & { text(): KernelText };

/** A program that is ready to run on buffers of its own. */
export interface Engine {
  /** `resize` replaces these. */
  readonly buffers: Buffers;
  readonly sizes: Sizes;
  readonly code: Pick<KernelCode, "wasm" | "text" | "threads" | "ports">;
  /** The memory that it holds, which the cache counts. */
  readonly bytes: number;
  readonly warnings: readonly NestlingError[];
  /** If it throws, the engine is as it was. */
  resize(sizes: Partial<Sizes>): void;
  prepare(): void;
  run(): void;
  release(): void;
}

/** An engine whose workers are still starting. */
interface PendingEngine {
  ready: Promise<Engine>;
}

interface EngineSpec {
  compiler: Compiler;
  request: Request;
  settings: Settings;
  /** Whether a user gets views of its buffers. */
  exposed: boolean;
  /** Makes the module in place of the compiler's `compile`, as the playground does to time one stage. */
  generate?: Glue["compile"];
}

export const sizesByName = (sizes: { name: string; value: number }[]): Sizes =>
  Object.freeze(Object.fromEntries(sizes.map(({ name, value }) => [name, value])));

const toErrors = ({ request }: EngineSpec, warnings: RawDiagnostic[]) =>
  warnings.map((warning) => toError(request.source, warning));

/** The request for the same kernel at other values of its open sizes. */
function requestAt({ compiler, request }: EngineSpec, openSizes: OpenSize[], values: number[]): Request {
  const { inputs } = compiler.call((glue) => glue.parse(request.source), request.source);
  const open = Object.fromEntries(openSizes.map(({ name }, i) => [name, values[i]]));
  return { source: request.source, sizes: { ...knownSizes(inputs, request), ...open }, shapes: {} };
}

class InterpreterEngine implements Engine {
  buffers: Buffers;
  sizes: Sizes;
  readonly code: Engine["code"];
  readonly warnings: NestlingError[];
  readonly #spec: EngineSpec;
  readonly #openSizes: OpenSize[];
  #request: Request;

  constructor(spec: EngineSpec) {
    const { ports, sizes, openSizes, warnings } = spec.compiler.check(spec.request);
    [this.#spec, this.#openSizes, this.#request] = [spec, openSizes, spec.request];
    [this.buffers, this.sizes] = [plainBuffers(ports), sizesByName(sizes)];
    this.code = { ports, wasm: new Uint8Array(), text: () => ({ loops: "", schedule: "" }), threads: 1 };
    this.warnings = toErrors(spec, warnings);
  }

  #bytesOf(role: "input" | "output"): Uint8Array[] {
    const ports = this.code.ports.filter((port) => port[role] || port.state || port.flag);
    return ports.map((port) => bytesOf(tensorOf(this.buffers, port).data));
  }

  get bytes(): number {
    return [...this.#bytesOf("input"), ...this.#bytesOf("output")].reduce((sum, { length }) => sum + length, 0);
  }

  resize(given: Partial<Sizes>): void {
    const values = nextValues(this.#openSizes, this.sizes, given);
    if (this.#openSizes.every(({ name }, i) => values[i] === this.sizes[name])) return;
    const request = requestAt(this.#spec, this.#openSizes, values);
    const { ports, sizes } = this.#spec.compiler.check(request);
    [this.buffers, this.sizes, this.#request] = [plainBuffers(ports, this.buffers), sizesByName(sizes), request];
  }

  prepare(): void {}

  run(): void {
    const [request, inputs, outputs] = [this.#request, this.#bytesOf("input"), this.#bytesOf("output")];
    this.#spec.compiler.call((glue) => glue.interpret(request, inputs, outputs), request.source);
  }

  release(): void {
    this.buffers.erase();
  }
}

function compileModule({ compiler, request, settings, generate }: EngineSpec, threads: number): KernelCode {
  const options = {
    scheduled: settings.schedule === "auto",
    threads,
    strict: settings.strict,
    freeze: settings.freeze,
  };
  const compile = (text: boolean): Compiled =>
    compiler.call((glue) => (generate ?? glue.compile)(request, { ...options, text, target: "host" }), request.source);
  const textOf = ({ loops, schedule }: Compiled) => ({ loops, schedule });
  let text: KernelText | undefined;
  return { ...compile(false), text: () => (text ??= textOf(compile(true))) };
}

/** A pooled range is given up for a smaller one once the kernel needs less than this share of it. */
const LEAST_SHARE_IN_USE = 1 / 4;
const SMALL_RANGE_BYTES = 1 << 20;

/** A module on its range of memory. */
class WasmEngine implements Engine {
  buffers!: ModuleBuffers;
  sizes!: Sizes;
  readonly code: KernelCode;
  readonly warnings: NestlingError[];
  readonly #spec: EngineSpec;
  readonly #ownership: Ownership;
  readonly #module: WebAssembly.Module;
  #range: MemoryRange;
  #rangeBytes: number;
  #instance: KernelInstance;
  /** Its id in the worker pool, if it uses threads. It is undefined if the workers could not take it. */
  #job: Promise<number | undefined> | undefined;

  constructor(spec: EngineSpec, code: KernelCode) {
    const { memoryBytes, threads, openSizes } = code;
    const maxBytes = openSizes.length > 0 ? MAX_BYTES : memoryBytes;
    const dedicated = spec.exposed ? allocateDedicated(memoryBytes, threads > 1, maxBytes) : undefined;
    [this.#spec, this.code, this.#rangeBytes] = [spec, code, memoryBytes];
    this.#ownership = dedicated ? "dedicated" : spec.exposed ? "mirrored" : "pooled";
    this.#range = dedicated ?? pooledRange(memoryBytes, threads > 1);
    try {
      const { module, exports } = spec.compiler.call((glue) => glue.instantiate(code.wasm, this.#range.memory));
      this.#module = module;
      this.#instance = new KernelInstance(exports, this.#range, this.#report);
      this.#layOut(openSizes.map(({ value }) => value));
    } catch (error) {
      this.#range.release();
      throw obstacleToWasm(error) ?? error;
    }
    this.warnings = toErrors(spec, code.warnings);
  }

  readonly #report: ErrorReporter = (table, index, fill) => {
    const error = this.code[table][index];
    return toError(this.#spec.request.source, { ...error, message: fill(error.message) });
  };

  get bytes(): number {
    return this.#rangeBytes + this.code.wasm.length;
  }

  async registerWithWorkers(): Promise<void> {
    const [{ memory, base }, instance, { threads }] = [this.#range, this.#instance, this.code];
    const bytes = this.#ownership === "dedicated" ? memory.buffer.byteLength : this.#rangeBytes;
    const job = workerPool().register({ module: this.#module, memory, base, bytes, threads });
    this.#job = job.catch(() => undefined);
    const id = await job;
    instance.wakeWorkers = () => workerPool().wake(id);
  }

  resize(given: Partial<Sizes>): void {
    const { openSizes } = this.code;
    const values = nextValues(openSizes, this.sizes, given);
    if (openSizes.every(({ name }, i) => values[i] === this.sizes[name])) return;
    try {
      this.#layOut(values);
    } catch (error) {
      // The checker words the error just as it does for a program with these sizes fixed.
      this.#spec.compiler.check(requestAt(this.#spec, openSizes, values));
      throw error;
    }
  }

  #layOut(values: number[]): void {
    const { ports, sizes } = this.code;
    if (values.length > 0 && this.#ownership === "dedicated") {
      resizeInPlace(this.#instance, this.#range.memory, this.code, values);
    } else if (values.length > 0) {
      this.#instance.resize(values, (bytes) => this.#fitRange(bytes, values));
    }
    const places = this.#instance.buffers(ports);
    const placed = ports.map((port, i) => ({ ...port, ...places[i] }));
    this.buffers = moduleBuffers(placed, this.#range.memory, this.#ownership, this.buffers);
    this.sizes = this.#instance.sizes(sizes);
    this.buffers.mirror?.beforePrepare();
  }

  /**
   * Moves a pooled kernel to a range that suits `bytes`, unless its own does. Nothing is copied, since no user sees
   * that range. The caller's thread does all the work until the workers know the new one.
   */
  #fitRange(bytes: number, values: number[]): void {
    const room = this.#rangeBytes;
    if (bytes <= room && (bytes >= room * LEAST_SHARE_IN_USE || room <= SMALL_RANGE_BYTES)) return;
    const wanted = Math.min(Math.ceil(bytes / 512) * 576, MAX_BYTES);
    const range = pooledRange(wanted, this.code.threads > 1);
    const { exports } = new WebAssembly.Instance(this.#module, { env: { memory: range.memory } });
    const instance = new KernelInstance(exports as unknown as KernelExports, range, this.#report);
    instance.resize(values, () => {});
    this.release();
    [this.#range, this.#rangeBytes, this.#instance] = [range, wanted, instance];
    if (this.#job) this.registerWithWorkers().catch(() => {});
  }

  prepare(): void {
    this.buffers.mirror?.beforePrepare();
    this.#instance.call("prepare");
  }

  run(): void {
    const { mirror } = this.buffers;
    // A resize has copied the fixed inputs in again, over what was made from them.
    if (mirror && this.#spec.settings.freeze && this.#instance.isStale) this.prepare();
    mirror?.beforeRun();
    this.#instance.call("run");
    mirror?.afterRun();
  }

  release(): void {
    const { release } = this.#range;
    if (!this.#job) release();
    else this.#job.then((id) => (id === undefined ? undefined : workerPool().unregister(id))).then(release);
  }
}

/** Adds the warning that an engine has fewer threads than were asked for, if it has. */
function explainThreads(engine: WasmEngine, { settings }: EngineSpec, why: Cause): Engine {
  const { threads } = engine.code;
  if (threads < settings.threads) engine.warnings.push(fewerThreads(threads, settings.threads, why));
  return engine;
}

async function threadedEngine(spec: EngineSpec, code: KernelCode): Promise<Engine> {
  let engine: WasmEngine | undefined;
  try {
    engine = new WasmEngine(spec, code);
    await engine.registerWithWorkers();
    return explainThreads(engine, spec, code.threads === MAX_THREADS ? { reason: "that is the most" } : TOO_FEW_TASKS);
  } catch (error) {
    engine?.release();
    return explainThreads(new WasmEngine(spec, compileModule(spec, 1)), spec, failureOfThreads(error));
  }
}

/** Returns the engine itself unless it needs workers, so that `program.run` can read its inputs before it returns. */
export function buildEngine(spec: EngineSpec): Engine | PendingEngine {
  const { engine, threads } = spec.settings;
  if (engine === "interpreter") return new InterpreterEngine(spec);
  const obstacle = threads > 1 ? obstacleToThreads() : undefined;
  const code = compileModule(spec, obstacle ? 1 : Math.min(threads, MAX_THREADS));
  if (code.threads > 1) return { ready: threadedEngine(spec, code) };
  return explainThreads(new WasmEngine(spec, code), spec, obstacle ?? NO_PARALLEL_LOOP);
}
