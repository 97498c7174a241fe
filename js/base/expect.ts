// Checks of what callers pass, for every entry of the package.
import { NestlingError } from "./error.ts";
import { show, showNames } from "./show.ts";

export function expectRecord(value: unknown, what: string): asserts value is object {
  if (typeof value !== "object" || value === null || Symbol.iterator in value || value instanceof Promise) {
    throw new NestlingError("input", `${what} must be a plain object, not ${show(value)}`);
  }
}

/** Refuses a name that is not among `known`. `noun` is what a name stands for. */
export function expectKnown(names: Iterable<string>, known: readonly string[], noun: string): void {
  const unknown = [...names].find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const hint = known.length > 0 ? `the ${noun}s are ${showNames(known)}` : `there are no ${noun}s`;
  throw new NestlingError("input", `there is no ${noun} ${show(unknown)}`, { hint });
}

export function expectKeys(record: unknown, known: readonly string[], noun: string): void {
  expectRecord(record, `the ${noun}s`);
  expectKnown(Object.keys(record), known, noun);
}

export function expectOption(name: string, value: unknown, isRight: boolean, what: string): void {
  if (!isRight) throw new NestlingError("input", `the option ${name} must be ${what}, not ${show(value)}`);
}

/** The value of an option that has a few, the first being its default. */
export function choice<const T>(name: string, value: unknown, allowed: readonly T[]): T {
  if (value === undefined) return allowed[0];
  expectOption(name, value, allowed.includes(value as T), allowed.map(show).join(" or "));
  return value as T;
}
