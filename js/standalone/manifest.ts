// What an exported kernel tells its loader. tools/standalone.ts writes it as a literal.
import type { Diagnostic } from "../base/types.ts";
import type { Compiled, ModulePort } from "../compiler/compiler.ts";
import type { Cause } from "../runtime/fewer-threads.ts";
import type { Data } from "../tensor/dtype.ts";

/** Its reason has placeholders, as in `Compiled.faults`. */
export type ErrorTemplate = Pick<Diagnostic, "kind" | "reason" | "hint" | "line" | "column">;

export interface Manifest extends Pick<Compiled, "sizes" | "openSizes" | "memoryBytes"> {
  /** In the order of the table of addresses in the kernel's header. */
  ports: (ModulePort & { array: new (buffer: ArrayBufferLike, byteOffset: number, length: number) => Data })[];
  /** What a run and a resize can fail with. */
  faults: ErrorTemplate[];
  sizeErrors: ErrorTemplate[];
  /** Whether the fixed inputs are prepared only once. */
  freeze: boolean;
  /** The most threads that the kernel can use, and why it cannot use more. */
  maxThreads: number;
  whyNoMore: Cause;
  /**
   * The module, and then its form with fused multiply-adds if that differs. Each is its bytes in hexadecimal, or a
   * function that gives its address. An AudioWorklet has no `URL`, so an address is made only when it is needed.
   */
  modules: (string | (() => URL))[];
}
