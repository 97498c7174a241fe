// The range of a slider, which follows from its input's sample.

import { isFloat, openProgram, sampleInputs } from "../../../js/playground.ts";
import { loading } from "../engine/compiler.ts";
import type { Request, TensorInfo } from "../engine/protocol.ts";
import { withoutComments } from "../source/edits.ts";

export type Range = [low: number, high: number];

/** The arguments of a call whose opening bracket is just before `from`. */
function argumentsAt(code: string, from: number): string[] {
  const found = [""];
  let depth = 0;
  for (const character of code.slice(from)) {
    depth += Number("([".includes(character)) - Number(")]".includes(character));
    if (depth < 0) break;
    if (depth === 0 && character === ",") found.push("");
    else found[found.length - 1] += character;
  }
  return found.filter((text) => text.trim());
}

/** The compiler works out the expressions, as the samples of further inputs. */
async function evaluate({ source, sizes }: Request, expressions: string[]): Promise<number[]> {
  const names = expressions.map((_, at) => `slider_bound_${at}`);
  const inputs = expressions.map((text, at) => `input ${names[at]}: f64 ~ (${text})`);
  const samples = sampleInputs(openProgram(await loading, [source, ...inputs].join("\n")), { sizes, names });
  return names.map((name) => Number(samples[name].data[0]));
}

export async function sliderRange(request: Request, { name, dtype }: TensorInfo): Promise<Range> {
  const code = withoutComments(request.source);
  const sample = new RegExp(`\\binput\\s+${name}\\s*:[^~\\n;]*~[\\s(]*(?:(uniform|normal)\\s*\\()?`, "u").exec(code);
  if (!sample) return isFloat(dtype) ? [-1, 1] : [0, 9];
  if (!sample[1]) {
    const [value] = await evaluate(request, [name]);
    return value === 0 ? [0, isFloat(dtype) ? 1 : 9] : [Math.min(0, 2 * value), Math.max(0, 2 * value)];
  }
  // Arguments may be named, and then the second may come first.
  const texts = argumentsAt(code, sample.index + sample[0].length);
  if (/^\s*(hi|sd)\s*=(?!=)/.test(texts[0])) texts.reverse();
  const [first, second] = await evaluate(
    request,
    texts.map((text) => text.replace(/^\s*\w+\s*=(?!=)/, "")),
  );
  const [low, high] = sample[1] === "uniform" ? [first, second] : [first - 3 * second, first + 3 * second];
  return isFloat(dtype) ? [low, high] : [Math.ceil(low), Math.ceil(high) - Number(sample[1] === "uniform")];
}
