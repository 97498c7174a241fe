// The builder's reducers. A custom one is traced: its functions are called once with symbolic arguments, and the
// expressions that they return become the lines of a `reducer` statement.
import { NestlingError } from "../base/error.ts";
import { show } from "../base/show.ts";
import type { DType } from "../base/types.ts";
import { Expr, type Operand, toExpr } from "./expr.ts";

type Combine = (accumulator: Expr, value: Expr) => Operand;

interface ReducerUse {
  /** What a reduction calls it. */
  name: string;
  /** Its `reducer` statement, unless it is built in. */
  statement?: Expr;
}

export class Reducer {
  /** Without a member, any value would pass for one in the published types. */
  declare protected readonly brand: never;
  /** @internal Gets the name of the stage that uses it. */
  readonly use: (stage: string) => ReducerUse;
  /** @internal What elements are cast to first. */
  readonly dtype: DType | undefined;

  /** @internal */
  constructor(use: (stage: string) => ReducerUse, dtype?: DType) {
    this.use = use;
    this.dtype = dtype;
  }
}

export const Sum = (): Reducer => new Reducer(() => ({ name: "sum" }));
/** Elements are cast to `dtype` first. */
export const Maximum = (dtype?: DType): Reducer => new Reducer(() => ({ name: "max" }), dtype);
/** Elements are cast to `dtype` first. */
export const Minimum = (dtype?: DType): Reducer => new Reducer(() => ({ name: "min" }), dtype);

/** @internal Every expression under `roots`, each once. A long chain is deep, so this does not recurse. */
export function allParts(roots: readonly Expr[]): Set<Expr> {
  const seen = new Set(roots);
  for (const { parts } of seen) for (const part of parts) seen.add(part);
  return seen;
}

interface Traced {
  lines: Map<string, Expr>;
  accumulator: Expr;
  value: Expr;
}

/** The lines of a reducer whose variables end in `suffix`. If one would shadow a user's name, the suffix grows. */
function trace(init: Expr, step: Combine, merge: Combine | undefined, suffix: string): Traced {
  const variables = [`acc${suffix}`, `x${suffix}`, `other.acc${suffix}`].map((name) => new Expr(name));
  const [accumulator, value, other] = variables;
  const lines = new Map([["init", init]]).set("step", toExpr(step(accumulator, value)));
  if (merge) lines.set("merge", toExpr(merge(accumulator, other)));
  const parts = [...allParts([...lines.values()])];
  const shadows = parts.some((part) => !variables.includes(part) && variables.some(({ text }) => text === part.text));
  return shadows ? trace(init, step, merge, `${suffix}_`) : { lines, accumulator, value };
}

/**
 * Applies `step` to each element, from `init`. Giving `merge`, which joins two accumulators, promises that order and
 * grouping do not matter, and lets the reduction use vectors and threads.
 */
export function reducer(init: Operand, step: Combine, merge?: Combine): Reducer {
  for (const combine of merge === undefined ? [step] : [step, merge]) {
    if (typeof combine !== "function") throw new NestlingError("type", `expected a function, not ${show(combine)}`);
  }
  const { lines, accumulator, value } = trace(toExpr(init), step, merge, "");
  const body = [...lines].map(([word, { text }]) => `  ${word} ${accumulator.text} = ${text}\n`).join("");
  return new Reducer((stage) => {
    const name = `${stage}_reducer`;
    return { name, statement: new Expr(`reducer ${name}(${value.text}) {\n${body}}`, [...lines.values()]) };
  });
}
