import { choice, expectKeys } from "../base/expect.ts";
import { readThreads } from "../runtime/options.ts";

export interface PluginOptions {
  /** The most threads that `load` can give a kernel: 8 by default. With 1, kernels are smallest. */
  threads?: number | "auto" | undefined;
  /** The same bits on every machine and for every thread count. */
  strict?: boolean | undefined;
  /** Fixed inputs cannot be read or changed once they have been prepared, which frees memory. */
  freeze?: boolean | undefined;
  /** With `false`, no declaration file is written beside each `.nest` file. */
  types?: boolean | undefined;
}

/** @internal */
export function readPluginOptions(options: PluginOptions = {}) {
  expectKeys(options, ["threads", "strict", "freeze", "types"], "option");
  const { threads = "auto" } = options;
  return {
    threads: threads === "auto" ? threads : readThreads(threads),
    strict: choice("strict", options.strict, [false, true]),
    freeze: choice("freeze", options.freeze, [false, true]),
    types: choice("types", options.types, [true, false]),
  };
}
