import type { Finish, ReductionReport } from "../engine/protocol.ts";
import { countText, elementText, exactValue, plural } from "../ui/format.ts";

const VERBS = new Map([
  ["sum", "summed"],
  ["mean", "averaged"],
  ["prod", "multiplied"],
  ...["max", "min", "argmax", "argmin"].map((name) => [name, "found"] as const),
]);

export const verbOf = (reducer: string) => VERBS.get(reducer) ?? "reduced";

/** The step from the final state to a result, with the state's own numbers, and then a line for what else it reads. */
export function finishLines({ formula, reads }: Finish, { state, fieldTypes }: ReductionReport): string[] {
  const step = formula.replace(/\{(\d+)\}/g, (_, field: number, at: number) => {
    const number = exactValue(state[field], fieldTypes[field]);
    return at > 0 && number.startsWith("-") && formula[at - 1] !== "(" ? `(${number})` : number;
  });
  const others = reads.map(
    ({ name, cell, dtype, value }) => `${elementText(name, cell)} = ${exactValue(value, dtype)}`,
  );
  return others.length > 0 ? [step, `with ${others.join(", ")}`] : [step];
}

export function summaryOf({ elements, candidates, runs, lanes }: ReductionReport): string {
  const taken =
    elements < candidates ? `${countText(elements)} of ${plural(candidates, "value")}` : plural(elements, "value");
  if (runs <= 1) return elements > 1 ? `${taken}, one after another` : taken;
  return `${taken}, in ${countText(runs)} partial results${lanes > 1 ? ` over ${lanes} lanes` : ""}`;
}
