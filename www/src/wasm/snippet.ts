// A script that uses an exported kernel.

import { type Description, DTYPES, type DType } from "../../../js/playground.ts";
import { typeText } from "../ui/format.ts";

/** The literal that stands for 1 in a dtype's typed array. */
function literalOne(dtype: DType): string {
  const { bits, range } = DTYPES[dtype];
  if (bits) return `0x${bits.encode(1).toString(16)}`;
  return typeof range?.[0] === "bigint" ? "1n" : "1";
}

/** Names in a program are identifiers in JavaScript too. */
export function snippetFor({ inputs, outputs }: Description): string {
  const fills = Object.entries(inputs).map(([name, type]) => {
    const remark = DTYPES[type.dtype].bits ? ", as bits" : "";
    return `kernel.inputs.${name}.data.fill(${literalOne(type.dtype)}); // ${typeText(type)}${remark}\n`;
  });
  const prints = Object.entries(outputs).map(
    ([name, type]) => `console.log("${name}", kernel.outputs.${name}.data); // ${typeText(type)}\n`,
  );
  const filling = `// Each tensor is a row-major typed array. Write your own data with set().\n${fills.join("")}\n`;
  return `import { load } from "./kernel.js";

const kernel = await load();

${fills.length > 0 ? filling : ""}kernel.run();
${prints.join("")}`;
}
