// `nestling run`: runs a program once, and prints its outputs or writes them as .npy files.
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { showShape } from "../base/show.ts";
import type { Tensor } from "../base/types.ts";
import { writeNpy } from "../io/npy.ts";
import { elementAt } from "../tensor/dtype.ts";
import type { Call } from "./call.ts";
import { isSameFile } from "./files.ts";
import { readInputs, splitPart } from "./inputs.ts";
import { formatTensor } from "./numpy.ts";
import { Session } from "./session.ts";
import { print } from "./terminal.ts";
import { writeAll } from "./write.ts";

const ELEMENTS_PER_WRITE = 1 << 16;
const NPY_MAGIC = "\x93NUMPY";

/** What a JSON number cannot hold, or most parsers would round, is a string. */
function jsonElement(tensor: Tensor, position: number): string {
  const value = elementAt(tensor, position);
  const number = Number(value);
  if (typeof value === "bigint" && !Number.isSafeInteger(number)) return `"${value}"`;
  if (!Number.isFinite(number)) return Number.isNaN(number) ? '"nan"' : number > 0 ? '"inf"' : '"-inf"';
  return Object.is(number, -0) ? "-0.0" : String(number);
}

/** In pieces, since the whole may be longer than a string can be. */
async function printJson(outputs: [string, Tensor][]): Promise<void> {
  for (const [index, [name, tensor]] of outputs.entries()) {
    const { dtype, shape, data } = tensor;
    await print(`${index === 0 ? "{" : ","}${JSON.stringify(name)}:{"dtype":"${dtype}","shape":[${shape}],"data":[`);
    for (let start = 0; start < data.length; start += ELEMENTS_PER_WRITE) {
      const length = Math.min(ELEMENTS_PER_WRITE, data.length - start);
      await print((start > 0 ? "," : "") + Array.from({ length }, (_, i) => jsonElement(tensor, start + i)).join(","));
    }
    await print("]}");
  }
  await print("}\n");
}

/**
 * An output replaces an array of its name, such as an earlier run's. A `+=` tensor replaces the one that it came from.
 */
async function reasonToKeep(path: string, output: string, { inputs }: Call) {
  const hint = "move it, or give --out another folder";
  const existing = await stat(path);
  for (const [name, text] of inputs) {
    const isRead = isSameFile(existing, await stat(splitPart(text)[0]).catch(() => undefined));
    if (isRead && name !== output) return { reason: `it holds the input ${name}`, hint };
  }
  const start = await createReadStream(path, { end: NPY_MAGIC.length - 1, encoding: "latin1" }).toArray();
  return NPY_MAGIC.startsWith(start.join("")) ? undefined : { reason: "it is not a NumPy array", hint };
}

/** Returns the paths of the files. */
async function writeOutputs(outputs: [string, Tensor][], folder: string, call: Call): Promise<string[]> {
  const files = outputs.map(([name, tensor]) => {
    const path = join(folder, `${name}.npy`);
    return { path, content: writeNpy(tensor), reasonToKeep: () => reasonToKeep(path, name, call) };
  });
  await writeAll(files);
  return files.map(({ path }) => path);
}

export async function run(call: Call): Promise<void> {
  const session = await Session.open(call);
  const kernel = await session.kernel(await readInputs(session.program, call, call.sample));
  kernel.run();
  const outputs: [string, Tensor][] = Object.entries(kernel.outputs);
  const paths = call.out === undefined ? undefined : await writeOutputs(outputs, call.out, call);
  if (call.json) return printJson(outputs);
  const texts = outputs.map(([name, tensor], i) => {
    const type = `${tensor.dtype}${showShape(tensor.shape)}`;
    return paths ? `${paths[i]}: ${type}\n` : `${name}: ${type}\n${formatTensor(tensor)}\n`;
  });
  await print(texts.join(paths ? "" : "\n"));
}
