// The options of a run.
import { NestlingError } from "../base/error.ts";
import { choice, expectKeys, expectOption, expectRecord } from "../base/expect.ts";
import { coreCount } from "../base/platform.ts";
import { show } from "../base/show.ts";
import type { KernelOptions, Options, Sizes } from "../base/types.ts";
import type { Declaration, Request } from "../compiler/compiler.ts";

/** Options with every default filled in. */
export interface Settings {
  sizes: Sizes;
  schedule: "auto" | "none";
  threads: number;
  strict: boolean;
  freeze: boolean;
  engine: "wasm" | "interpreter";
}

/** Beyond this, kernels wait for memory and not for cores. */
export const MAX_AUTOMATIC_THREADS = 8;

export function readSizes(sizes: unknown = {}): Sizes {
  expectRecord(sizes, "the option sizes");
  for (const [name, value] of Object.entries(sizes)) {
    if (!Number.isInteger(value)) {
      throw new NestlingError("input", `the size ${name} must be an integer, not ${show(value)}`);
    }
    if (!Number.isSafeInteger(value)) throw new NestlingError("limit", `the size ${name} is too large: ${value}`);
  }
  return { ...sizes };
}

/** The sizes that a request sets, by name or through the shape of an input. */
export function knownSizes(declarations: Declaration[], { sizes, shapes }: Omit<Request, "source">): Sizes {
  const ofInput = ({ name, dimensions = [] }: Declaration) =>
    dimensions.flatMap((size, axis) =>
      typeof size === "string" && Object.hasOwn(shapes, name) ? [[size, shapes[name][axis]]] : [],
    );
  return { ...Object.fromEntries(declarations.flatMap(ofInput).reverse()), ...sizes };
}

export function readThreads(threads: Options["threads"] = 1): number {
  if (threads === "auto") return Math.min(coreCount(), MAX_AUTOMATIC_THREADS);
  expectOption("threads", threads, Number.isInteger(threads) && threads >= 1, 'a count from 1, or "auto"');
  return threads;
}

/** Only a kernel that the user fills can be frozen. */
export function readOptions(options: KernelOptions = {}, canFreeze = false): Settings {
  expectKeys(options, ["sizes", "schedule", "threads", "strict", "engine", ...(canFreeze ? ["freeze"] : [])], "option");
  return {
    sizes: readSizes(options.sizes),
    schedule: choice("schedule", options.schedule, ["auto", "none"]),
    threads: readThreads(options.threads),
    strict: choice("strict", options.strict, [false, true]),
    freeze: choice("freeze", options.freeze, [false, true]),
    engine: choice("engine", options.engine, ["wasm", "interpreter"]),
  };
}
