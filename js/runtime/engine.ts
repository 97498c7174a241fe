// Builds and runs an `Engine`: a program at known sizes, together with its buffers. Both `Kernel` and `program.run` are
// thin layers over one.
//
// There are two kinds, the reference interpreter and a compiled module. For a module, `buildEngine` compiles the
// program, allocates its buffers, instantiates it and, if it has parallel loops, registers it with the worker pool.
// Threads are never a reason to fail: if they cannot be had, the program is compiled for one thread, and a warning says
// why.

import type { NestlingError } from "../base/error.ts";
import type { Compiled, Compiler, Glue, Port, Request } from "../compiler/compiler.ts";
import { obstacleToWasm } from "../compiler/environment.ts";
import { type RawDiagnostic, toError } from "../compiler/report.ts";
import { bytesOf } from "../tensor/dtype.ts";
import { type Buffers, type ModuleBuffers, moduleBuffers, plainBuffers, tensorOf } from "./buffers.ts";
import { type Cause, failureOfThreads, fewerThreads, NO_PARALLEL_LOOP, TOO_FEW_TASKS } from "./fewer-threads.ts";
import { type FaultReporter, KernelInstance } from "./instance.ts";
import type { MemoryRange } from "./memory.ts";
import type { Settings } from "./options.ts";
import { MAX_THREADS, obstacleToThreads, workerPool } from "./worker-pool.ts";

type KernelText = Pick<Compiled, "loops" | "schedule">;

/** Most kernels are never asked for their text, so it is made on request, by compiling again. */
type KernelCode = Omit<Compiled, keyof KernelText> & { text(): KernelText };

/** A program that is ready to run on buffers of its own. */
export interface Engine {
  readonly buffers: Buffers;
  readonly code: Pick<KernelCode, "wasm" | "text" | "threads"> & { ports: Port[] };
  /** The memory that it holds, which the cache counts. */
  readonly bytes: number;
  readonly warnings: readonly NestlingError[];
  prepare(): void;
  run(): void;
  release(): void;
}

/** An engine whose workers are still starting. */
interface PendingEngine {
  ports: Port[];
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

const toErrors = ({ request }: EngineSpec, warnings: RawDiagnostic[]) =>
  warnings.map((warning) => toError(request.source, warning));

function interpreterEngine(spec: EngineSpec): Engine {
  const { compiler, request } = spec;
  const { ports, warnings } = compiler.check(request);
  const buffers = plainBuffers(ports);
  const [inputs, outputs] = (["input", "output"] as const).map((role) =>
    ports.filter((port) => port[role] || port.state || port.flag).map((port) => bytesOf(tensorOf(buffers, port).data)),
  );
  return {
    buffers,
    code: { ports, wasm: new Uint8Array(), text: () => ({ loops: "", schedule: "" }), threads: 1 },
    bytes: [...inputs, ...outputs].reduce((sum, { length }) => sum + length, 0),
    warnings: toErrors(spec, warnings),
    prepare() {},
    run: () => compiler.call((glue) => glue.interpret(request, inputs, outputs), request.source),
    release: buffers.erase,
  };
}

function compileModule({ compiler, request, settings, generate }: EngineSpec, threads: number): KernelCode {
  const options = { scheduled: settings.schedule === "auto", threads, strict: settings.strict };
  const compile = (text: boolean): Compiled =>
    compiler.call((glue) => (generate ?? glue.compile)(request, { ...options, text, target: "host" }), request.source);
  const textOf = ({ loops, schedule }: Compiled) => ({ loops, schedule });
  let text: KernelText | undefined;
  return { ...compile(false), text: () => (text ??= textOf(compile(true))) };
}

function faultReporter(source: string, faults: RawDiagnostic[]): FaultReporter {
  return (index, value) =>
    toError(source, { ...faults[index], message: faults[index].message.replace("{value}", value) });
}

/** A module on its range of memory. */
class WasmEngine implements Engine {
  readonly buffers: ModuleBuffers;
  readonly code: KernelCode;
  readonly bytes: number;
  readonly warnings: NestlingError[];
  readonly #range: MemoryRange;
  readonly #module: WebAssembly.Module;
  readonly #instance: KernelInstance;
  /** Its id in the worker pool, if it uses threads. */
  #jobId: number | undefined;

  constructor(spec: EngineSpec, code: KernelCode) {
    this.buffers = moduleBuffers(code, spec.exposed);
    this.#range = this.buffers.range;
    const { memory } = this.#range;
    try {
      const { module, exports } = spec.compiler.call((glue) => glue.instantiate(code.wasm, memory));
      this.#module = module;
      this.#instance = new KernelInstance(exports, this.#range, faultReporter(spec.request.source, code.faults));
    } catch (error) {
      this.#range.release();
      throw obstacleToWasm(error) ?? error;
    }
    this.code = code;
    this.bytes = code.memoryBytes + code.wasm.length;
    this.warnings = toErrors(spec, code.warnings);
  }

  async registerWithWorkers(): Promise<void> {
    const { memory, base } = this.#range;
    const { memoryBytes: bytes, threads } = this.code;
    const id = await workerPool().register({ module: this.#module, memory, base, bytes, threads });
    this.#jobId = id;
    this.#instance.wakeWorkers = () => workerPool().wake(id);
  }

  prepare(): void {
    this.buffers.mirror?.beforePrepare();
    this.#instance.call("prepare");
  }

  run(): void {
    const { mirror } = this.buffers;
    mirror?.beforeRun();
    this.#instance.call("run");
    mirror?.afterRun();
  }

  release(): void {
    if (this.#jobId === undefined) this.#range.release();
    else workerPool().unregister(this.#jobId).then(this.#range.release);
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
  if (engine === "interpreter") return interpreterEngine(spec);
  const obstacle = threads > 1 ? obstacleToThreads() : undefined;
  const code = compileModule(spec, obstacle ? 1 : Math.min(threads, MAX_THREADS));
  if (code.threads > 1) return { ports: code.ports, ready: threadedEngine(spec, code) };
  return explainThreads(new WasmEngine(spec, code), spec, obstacle ?? NO_PARALLEL_LOOP);
}
