// Calls a kernel's module, alone or with the help of workers. The package and exported kernels both run through it.
import { NestlingError } from "../base/error.ts";
import { messageOf } from "../base/show.ts";
import type { Sizes } from "../base/types.ts";
import type { Compiled, Extent, ModulePort } from "../compiler/compiler.ts";
import {
  ADDRESSES,
  BUFFERS,
  BYTES,
  bitOfSize,
  FAULT_VALUE,
  FORMULAS,
  type KernelExports,
  OPEN,
  UNCHANGED,
} from "./abi.ts";
import type { MemoryRange } from "./memory.ts";

/** Makes the error of this index in one of a module's tables. `fill` puts the values into its message. */
export type ErrorReporter = (
  table: "faults" | "sizeErrors",
  index: number,
  fill: (message: string) => string,
) => NestlingError;

const EVERYTHING = -1;

export class KernelInstance {
  readonly #exports: KernelExports;
  readonly #memory: WebAssembly.Memory;
  readonly #base: number;
  readonly #report: ErrorReporter;
  #header: Uint32Array;
  /** Those of the open sizes. */
  #values: readonly number[] = [];
  /** The bits of `UNCHANGED` for what has changed since `prepare`. */
  #changed = EVERYTHING;
  /** Set once workers know the kernel. */
  wakeWorkers: (() => void) | undefined;

  constructor(exports: KernelExports, { memory, base }: Omit<MemoryRange, "release">, report: ErrorReporter) {
    this.#exports = exports;
    this.#memory = memory;
    this.#base = base;
    this.#header = new Uint32Array(memory.buffer, base);
    this.#report = report;
    exports.init(base);
  }

  #error(table: "faults" | "sizeErrors", status: number): NestlingError {
    const [value] = new BigInt64Array(this.#memory.buffer, this.#base + FAULT_VALUE, 1);
    const word = (_: string, formula: string) => String(formula ? this.#extent([Number(formula)]) : value);
    return this.#report(table, status - 1, (message) => message.replace(/\{(?:value|(\d+))\}/g, word));
  }

  #extent(extent: Extent): number {
    if (typeof extent === "number") return extent;
    // Adding 0 turns -0 into 0.
    return new Float64Array(this.#memory.buffer, this.#base + this.#header[FORMULAS / 4])[extent[0]] + 0;
  }

  /** Whether the next run has something to prepare. */
  get isStale(): boolean {
    return this.#changed !== 0;
  }

  sizes(formulas: Compiled["sizes"]): Sizes {
    return Object.freeze(Object.fromEntries(formulas.map(({ name, value }) => [name, this.#extent(value)])));
  }

  /** Where the ports lie. With open sizes the lengths in bytes are known too, and what `prepare` fills follows. */
  buffers(ports: readonly ModulePort[]): { address: number; length: number; shape: number[] }[] {
    const count = this.#header[BUFFERS / 4];
    return Array.from({ length: this.#exports.resize ? count : ports.length }, (_, i) => ({
      address: this.#header[ADDRESSES / 4 + i],
      length: this.#header[ADDRESSES / 4 + count + i],
      shape: ports[i]?.shape.map((extent) => this.#extent(extent)) ?? [],
    }));
  }

  /** Lays the buffers out anew, and has `makeRoom` find the bytes for them. If either fails, the old layout stays. */
  resize(values: readonly number[], makeRoom: (bytes: number) => void): void {
    const layOut = (sizes: readonly number[]) => this.#exports.resize?.(this.#base, ...sizes);
    try {
      const status = layOut(values);
      if (status) throw this.#error("sizeErrors", status);
      makeRoom(this.#header[BYTES / 4]);
    } catch (error) {
      layOut(this.#values);
      throw error;
    }
    // Growing a memory detaches its views.
    this.#header = new Uint32Array(this.#memory.buffer, this.#base);
    for (const [i, value] of values.entries()) if (value !== this.#values[i]) this.#changed |= bitOfSize(i);
    this.#values = values;
  }

  /**
   * `run` first prepares what depends on sizes that have changed. Unless it fails, it allocates nothing, so that no
   * garbage collection interrupts an audio thread.
   */
  call(entry: "prepare" | "run"): void {
    if (entry === "prepare") this.#changed = EVERYTHING;
    if (this.#changed !== 0) {
      this.#header[UNCHANGED / 4] = ~this.#changed;
      this.#enter("prepare");
      this.#changed = 0;
    }
    if (entry === "run") this.#enter("run");
  }

  #enter(entry: "prepare" | "run"): void {
    if (this.wakeWorkers) {
      Atomics.store(this.#header, OPEN / 4, 1);
      this.wakeWorkers();
    }
    let status: number;
    try {
      status = this.#exports[entry](this.#base);
    } catch (cause) {
      if (this.wakeWorkers) this.#exports.abandon(this.#base, 0);
      throw new NestlingError("runtime", `the kernel trapped: ${messageOf(cause)}`, { cause });
    }
    if (status < 0) throw new NestlingError("runtime", "a thread of the kernel trapped");
    if (status > 0) throw this.#error("faults", status);
  }
}
