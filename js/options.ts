// Checks the options that callers pass.
import { NestlingError } from "./error.ts";
import { coreCount } from "./platform.ts";
import { show } from "./report.ts";
import type { Options, Sizes } from "./types.ts";

/** Options with every default filled in. */
export interface Settings {
  sizes: Sizes;
  schedule: "auto" | "none";
  threads: number;
  strict: boolean;
  engine: "wasm" | "interpreter";
}

/** Beyond this, kernels wait for memory and not for cores. */
const MOST_AUTOMATIC_THREADS = 8;

export function expectRecord(value: unknown, what: string): asserts value is object {
  if (typeof value !== "object" || value === null || Symbol.iterator in value || value instanceof Promise) {
    throw new NestlingError("input", `${what} must be a plain object, not ${show(value)}`);
  }
}

/** Refuses a key of `record` that is not among `known`. `noun` is what a key stands for. */
export function expectKeys(record: unknown, known: readonly string[], noun: string): void {
  expectRecord(record, `the ${noun}s`);
  const unknown = Object.keys(record).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  const hint = known.length > 0 ? `the ${noun}s are ${known.join(", ")}` : `there are no ${noun}s`;
  throw new NestlingError("input", `there is no ${noun} ${show(unknown)}`, { hint });
}

/** The value of an option that has a few, the first being its default. */
export function choice<const T>(name: string, value: unknown, allowed: readonly T[]): T {
  if (value === undefined) return allowed[0];
  if (allowed.includes(value as T)) return value as T;
  throw new NestlingError("input", `the option ${name} must be ${allowed.map(show).join(" or ")}, not ${show(value)}`);
}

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

function readThreads(threads: Options["threads"] = 1): number {
  if (threads === "auto") return Math.min(coreCount(), MOST_AUTOMATIC_THREADS);
  if (Number.isInteger(threads) && threads >= 1) return threads;
  throw new NestlingError("input", `the option threads must be a count from 1, or "auto", not ${show(threads)}`);
}

export function readOptions(options: Options = {}): Settings {
  expectKeys(options, ["sizes", "schedule", "threads", "strict", "engine"], "option");
  return {
    sizes: readSizes(options.sizes),
    schedule: choice("schedule", options.schedule, ["auto", "none"]),
    threads: readThreads(options.threads),
    strict: choice("strict", options.strict, [false, true]),
    engine: choice("engine", options.engine, ["wasm", "interpreter"]),
  };
}
