// A script that uses an exported kernel.

import type { Description, DType } from "../../../js/playground.ts";
import { typeText } from "../ui/format.ts";

/** How a typed array spells 1, where that is not plain. */
const ONES: Partial<Record<DType, string>> = { i64: "1n", f16: "0x3c00" };

/** Names in a program are identifiers in JavaScript too. */
export function snippetFor({ inputs, outputs }: Description): string {
  const fills = Object.entries(inputs).map(([name, type]) => {
    const remark = type.dtype === "f16" ? ", as bits" : "";
    return `kernel.inputs.${name}.data.fill(${ONES[type.dtype] ?? 1}); // ${typeText(type)}${remark}\n`;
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
