// Calls a kernel's module, alone or with the help of workers. The package and exported kernels both run through it.
import { NestlingError } from "../base/error.ts";
import { messageOf } from "../base/show.ts";
import { FAULT_VALUE, type KernelExports, OPEN } from "./abi.ts";
import type { MemoryRange } from "./memory.ts";

/** The error for the run-time check of this index, which `value` has failed. */
export type FaultReporter = (index: number, value: string) => NestlingError;

export class KernelInstance {
  readonly #exports: KernelExports;
  readonly #base: number;
  readonly #open: Int32Array;
  readonly #faultValue: BigInt64Array;
  readonly #report: FaultReporter;
  /** Set once workers know the kernel. */
  wakeWorkers: (() => void) | undefined;

  constructor(exports: KernelExports, { memory, base }: Omit<MemoryRange, "release">, report: FaultReporter) {
    this.#exports = exports;
    this.#base = base;
    this.#open = new Int32Array(memory.buffer, base + OPEN, 1);
    this.#faultValue = new BigInt64Array(memory.buffer, base + FAULT_VALUE, 1);
    this.#report = report;
    exports.init(base);
  }

  /** Unless it fails, it allocates nothing, so that no garbage collection interrupts an audio thread. */
  call(entry: "prepare" | "run"): void {
    if (this.wakeWorkers) {
      Atomics.store(this.#open, 0, 1);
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
    if (status > 0) throw this.#report(status - 1, String(this.#faultValue[0]));
  }
}
