// The two ways to run a program at known sizes: a compiled module, and the interpreter.

import { NestlingError } from "../base/error.ts";
import { messageOf } from "../base/show.ts";
import type { Compiled, Compiler, Glue, Port, Request } from "../compiler/compiler.ts";
import { obstacleToWasm } from "../compiler/environment.ts";
import { type RawDiagnostic, toError } from "../compiler/report.ts";
import { bytesOf } from "../tensor/dtype.ts";
import { FAULT_VALUE, type KernelExports, OPEN } from "./abi.ts";
import { type Buffers, type ModuleBuffers, moduleBuffers, plainBuffers } from "./buffers.ts";
import { MAX_THREADS, obstacleToThreads, theCrew } from "./crew.ts";
import type { Range } from "./memory.ts";
import type { Settings } from "./options.ts";

type Text = Pick<Compiled, "loops" | "schedule">;

/** Most kernels are never asked for their text, so it is made on request, by compiling again. */
type Code = Omit<Compiled, keyof Text> & { text(): Text };

/** A program that is ready to run on buffers of its own. */
export interface Engine {
  readonly buffers: Buffers;
  readonly code: Pick<Code, "wasm" | "text" | "threads"> & { ports: Port[] };
  /** What it costs to keep. */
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

interface Order {
  compiler: Compiler;
  request: Request;
  settings: Settings;
  /** Whether a user gets views of its buffers. */
  exposed: boolean;
  /** Makes the module in place of the compiler's `compile`, as the playground does to time one stage. */
  generate?: Glue["compile"];
}

const toErrors = ({ request }: Order, warnings: RawDiagnostic[]) =>
  warnings.map((warning) => toError(request.source, warning));

function interpreterEngine(order: Order): Engine {
  const { compiler, request } = order;
  const { ports, warnings } = compiler.check(request);
  const buffers = plainBuffers(ports);
  const [inputs, outputs] = [buffers.inputs, buffers.outputs].map((tensors) =>
    [...tensors.values()].map(({ data }) => bytesOf(data)),
  );
  return {
    buffers,
    code: { ports, wasm: new Uint8Array(), text: () => ({ loops: "", schedule: "" }), threads: 1 },
    bytes: [...inputs, ...outputs].reduce((sum, { length }) => sum + length, 0),
    warnings: toErrors(order, warnings),
    prepare() {},
    run: () => compiler.call((glue) => glue.interpret(request, inputs, outputs), request.source),
    release: buffers.erase,
  };
}

function compileModule({ compiler, request, settings, generate }: Order, threads: number): Code {
  const options = { scheduled: settings.schedule === "auto", threads, strict: settings.strict };
  const compile = (text: boolean): Compiled =>
    compiler.call(
      (glue) => (generate ?? glue.compile)(request, { ...options, text, relaxed: glue.hasRelaxedSimd() }),
      request.source,
    );
  const textOf = ({ loops, schedule }: Compiled) => ({ loops, schedule });
  let text: Text | undefined;
  return { ...compile(false), text: () => (text ??= textOf(compile(true))) };
}

/** A module on its range of memory. */
class WasmEngine implements Engine {
  readonly buffers: ModuleBuffers;
  readonly code: Code;
  readonly bytes: number;
  readonly warnings: NestlingError[];
  readonly #source: string;
  readonly #range: Range;
  readonly #module: WebAssembly.Module;
  readonly #exports: KernelExports;
  readonly #open: Int32Array;
  #job: number | undefined;

  constructor(order: Order, code: Code) {
    this.buffers = moduleBuffers(code, order.exposed);
    this.#range = this.buffers.range;
    const { memory, base } = this.#range;
    try {
      const { module, exports } = order.compiler.call((glue) => glue.instantiate(code.wasm, memory));
      this.#module = module;
      this.#exports = exports;
      this.#exports.init(base);
    } catch (error) {
      this.#range.release();
      throw obstacleToWasm(error) ?? error;
    }
    this.code = code;
    this.bytes = code.memoryBytes + code.wasm.length;
    this.warnings = toErrors(order, code.warnings);
    this.#source = order.request.source;
    this.#open = new Int32Array(memory.buffer, base + OPEN, 1);
  }

  async enlistWorkers(): Promise<void> {
    const { memory, base } = this.#range;
    const { memoryBytes: bytes, threads } = this.code;
    this.#job = await theCrew().enlist({ module: this.#module, memory, base, bytes, threads });
  }

  prepare(): void {
    this.buffers.mirror?.beforePrepare();
    this.#call(this.#exports.prepare);
  }

  run(): void {
    const { mirror } = this.buffers;
    mirror?.beforeRun();
    this.#call(this.#exports.run);
    mirror?.afterRun();
  }

  #call(entry: (base: number) => number): void {
    const { base } = this.#range;
    if (this.#job !== undefined) {
      Atomics.store(this.#open, 0, 1);
      theCrew().wake(this.#job);
    }
    let status: number;
    try {
      status = entry(base);
    } catch (cause) {
      if (this.#job !== undefined) this.#exports.abandon(base, 0);
      throw new NestlingError("runtime", `the kernel trapped: ${messageOf(cause)}`, { cause });
    }
    if (status !== 0) throw this.#failure(status);
  }

  #failure(status: number): NestlingError {
    const fault = this.code.faults[status - 1];
    if (!fault) return new NestlingError("runtime", "a thread of the kernel trapped");
    const [value] = new BigInt64Array(this.#range.memory.buffer, this.#range.base + FAULT_VALUE, 1);
    return toError(this.#source, { ...fault, message: fault.message.replace("{value}", String(value)) });
  }

  release(): void {
    if (this.#job === undefined) this.#range.release();
    else theCrew().dismiss(this.#job).then(this.#range.release);
  }
}

/** Adds the warning that an engine has fewer threads than were asked for, if it has. */
function explainThreads(engine: WasmEngine, { settings }: Order, why: { reason: string; hint?: string }): Engine {
  const { threads } = engine.code;
  if (threads < settings.threads) {
    const count = threads === 1 ? "one thread" : `${threads} threads`;
    const reason = `the kernel runs on ${count}, not ${settings.threads}: ${why.reason}`;
    engine.warnings.push(new NestlingError("environment", reason, { hint: why.hint }));
  }
  return engine;
}

async function threadedEngine(order: Order, code: Code): Promise<Engine> {
  let engine: WasmEngine | undefined;
  try {
    engine = new WasmEngine(order, code);
    await engine.enlistWorkers();
    const reason = code.threads === MAX_THREADS ? "that is the most" : "its parallel loops have no work for more";
    return explainThreads(engine, order, { reason });
  } catch (error) {
    engine?.release();
    const reason = error instanceof NestlingError ? error.reason : `a worker failed: ${messageOf(error)}`;
    return explainThreads(new WasmEngine(order, compileModule(order, 1)), order, { reason });
  }
}

/** Synchronous unless workers are needed. */
export function buildEngine(order: Order): Engine | PendingEngine {
  const { engine, threads } = order.settings;
  if (engine === "interpreter") return interpreterEngine(order);
  const obstacle = threads > 1 ? obstacleToThreads() : undefined;
  const code = compileModule(order, obstacle ? 1 : Math.min(threads, MAX_THREADS));
  if (code.threads > 1) return { ports: code.ports, ready: threadedEngine(order, code) };
  const reason = "its schedule has no parallel loop, which the automatic one adds only where threads pay";
  return explainThreads(new WasmEngine(order, code), order, obstacle ?? { reason });
}
