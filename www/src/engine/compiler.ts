// The compiler, as a worker uses it.

import { type FullCompiler, loadFull, NestlingError } from "../../../js/playground.ts";
import type { Budget, Problem, Request, Sizes } from "./protocol.ts";

type Glue = Parameters<Parameters<FullCompiler["call"]>[0]>[0];

let provide: (module: WebAssembly.Module) => void;

export const loading = new Promise<WebAssembly.Module>((resolve) => {
  provide = resolve;
}).then(loadFull);

/** The page compiles the module once, so a worker that was stopped is soon back, and as fast as before. */
export const load = (module: WebAssembly.Module) => provide(module);

/** Calls an export of src/bindings/playground.rs, all of which answer in JSON. */
export async function inspect<T>(call: (glue: Glue) => string): Promise<T> {
  return JSON.parse((await loading).call(call));
}

export const workBudget = (work: number): Budget => ({ work, elements: 2 ** 31, size: 2 ** 31 });

/** They keep the order of the request's own. */
export const sizesWithin = async (request: Request, budget: Budget): Promise<Sizes> => ({
  ...request.sizes,
  ...Object.fromEntries(
    await inspect<[string, number][]>((glue) => glue.sizesWithin(JSON.stringify(request), JSON.stringify(budget))),
  ),
});

export const areSame = (a: Sizes, b: Sizes) => Object.keys(a).every((name) => a[name] === b[name]);

/** One of the package's errors, underlining the word at its place. */
export function problemOf(error: unknown, source: string): Problem {
  if (!(error instanceof NestlingError)) throw error;
  const { kind, reason, hint = null, line, column = 1 } = error;
  if (line === undefined) return { severity: "error", kind, message: reason, hint, span: null };
  const lines = source.split("\n");
  const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")];
  const from = before.join("\n").length;
  const length = /^\p{XID_Continue}+/u.exec(source.slice(from))?.[0].length ?? 1;
  return { severity: "error", kind, message: reason, hint, span: [from, from + length] };
}
