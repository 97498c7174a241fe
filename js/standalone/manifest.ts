// What an exported kernel tells its loader. tools/standalone.ts writes it as a literal.
import type { Sizes } from "../base/types.ts";
import type { Port } from "../compiler/compiler.ts";
import type { Cause } from "../runtime/fewer-threads.ts";
import type { Data } from "../tensor/dtype.ts";

export interface Manifest {
  sizes: Sizes;
  /** In the order of the table of addresses in the kernel's header. */
  ports: (Port & { array: new (buffer: ArrayBufferLike, byteOffset: number, length: number) => Data })[];
  /** The run-time checks. A reason has `{value}` where the offending value goes. */
  faults: { reason: string; line: number | undefined; column: number | undefined }[];
  memoryBytes: number;
  /** The most threads that the kernel can use, and why it cannot use more. */
  maxThreads: number;
  whyNoMore: Cause;
  /**
   * The module, and then its form with fused multiply-adds if that differs. Each is its bytes in hexadecimal, or a
   * function that gives its address. An AudioWorklet has no `URL`, so an address is made only when it is needed.
   */
  modules: (string | (() => URL))[];
}
