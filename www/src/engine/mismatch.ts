// How a learner's outputs differ from the wanted ones. Only values count: a count may be an `i32` or an `i64`.

import { DTYPES } from "../../../js/playground.ts";
import { elementText, exact, plural } from "../ui/format.ts";
import { cellAt } from "../ui/shape.ts";
import type { ShownTensor } from "./tensor.ts";

/** The positions at which two tensors of one shape differ by more than the rounding of the wanted one. */
export function wrongPositions(got: ShownTensor, wanted: ShownTensor): number[] {
  const allowed = (DTYPES[wanted.dtype].float?.tolerance.interpreter ?? 0) * Math.max(-wanted.min, wanted.max);
  const isRight = (a: number | bigint, b: number | bigint) =>
    typeof a === "bigint" && typeof b === "bigint"
      ? a === b
      : Object.is(Number(a), Number(b)) || Math.abs(Number(a) - Number(b)) <= allowed;
  const wrong: number[] = [];
  for (let at = 0; at < wanted.data.length; at++) if (!isRight(got.data[at], wanted.data[at])) wrong.push(at);
  return wrong;
}

/** A sentence on the first output that is not as wanted, in which backticks set off code. Null if all are. */
export function mismatchOf(outputs: ShownTensor[], wantedOutputs: ShownTensor[]): string | null {
  for (const wanted of wantedOutputs) {
    const { name, shape } = wanted;
    const got = outputs.find((output) => output.name === name);
    if (!got) return `There is no output named \`${name}\`.`;
    if (got.shape.join() !== shape.join()) {
      return `\`${name}\` has the shape [${got.shape.join(", ")}], and should have [${shape.join(", ")}].`;
    }
    const wrong = wrongPositions(got, wanted);
    if (wrong.length === 0) continue;
    const [is, should] = [got, wanted].map(({ data, dtype }) => exact(data[wrong[0]], dtype));
    const count = wrong.length > 1 ? ` In all, ${plural(wrong.length, "element")} differ.` : "";
    return `\`${elementText(name, cellAt(wrong[0], shape))}\` is ${is}, and should be ${should}.${count}`;
  }
  return null;
}
