import type { Fold } from "../engine/protocol.ts";
import { countText, plural } from "../ui/format.ts";

const VERBS = new Map([
  ["sum", "summed"],
  ["mean", "averaged"],
  ["prod", "multiplied"],
  ...["max", "min", "argmax", "argmin"].map((name) => [name, "found"] as const),
]);

export const verbOf = (reducer: string) => VERBS.get(reducer) ?? "folded";

export function summaryOf({ elements, candidates, runs, lanes }: Fold): string {
  const taken =
    elements < candidates ? `${countText(elements)} of ${plural(candidates, "value")}` : plural(elements, "value");
  if (runs <= 1) return elements > 1 ? `${taken}, one after another` : taken;
  return `${taken}, in ${countText(runs)} partial results${lanes > 1 ? ` over ${lanes} lanes` : ""}`;
}
