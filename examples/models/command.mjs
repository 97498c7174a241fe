// What the three scripts share: their options, and the way from a program and a checkpoint to a ready kernel.
import { readFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { compile } from "nestling";
import { readSafetensors } from "nestling/io";
import { readBytes } from "./hub.mjs";
import { fill, quantizer } from "./weights.mjs";

/** @import { Names } from "./weights.mjs" */
/** @typedef {{ model: string, q8: boolean, threads: number }} Settings */

/**
 * Ends the process with the usage unless there are at least `least` arguments.
 * @param {string} usage
 * @param {string} model
 * @param {number} [least]
 */
export function readArguments(usage, model, least = 1) {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { model: { type: "string" }, threads: { type: "string" }, q8: { type: "boolean" } },
  });
  const { q8 = false, threads = 1 } = values;
  if (positionals.length < least || (q8 && !usage.includes("--q8"))) {
    console.error(`Usage: node main.mjs [--model NAME_OR_FOLDER] [--threads N] ${usage}`);
    process.exit(2);
  }
  return { positionals, model: values.model ?? model, q8, threads: Number(threads) };
}

/** @param {string} name */
const programOf = async (name) => compile(await readFile(new URL(`${name}.nest`, import.meta.url), "utf8"));

/**
 * @param {string} name Of a program, such as "gpt2/gpt2".
 * @param {{ NAMES: Names, TRANSPOSED?: string[] }} layout
 * @param {Settings} settings
 */
export async function loadModel(name, { NAMES, TRANSPOSED }, { model, q8, threads }) {
  const checkpoint = readSafetensors(await readBytes(model, "model.safetensors"));
  const kernel = await (await programOf(q8 ? `${name}-q8` : name)).kernel({ threads, freeze: true });
  const rounding = q8 ? await (await programOf("quantize")).kernel() : undefined;
  fill(kernel, checkpoint, NAMES, { transposed: TRANSPOSED, quantize: rounding && quantizer(rounding) });
  rounding?.dispose();
  return kernel;
}
