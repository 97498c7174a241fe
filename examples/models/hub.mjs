// Reads the files of a model from a folder, or from huggingface.co through a cache.
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { toolCache } from "../../scripts/lib/system.mjs";

export const DOWNLOADS = join(toolCache, "models");

/**
 * The path of a model's file, which is downloaded unless it is there.
 * @param {string} model A folder, or a name such as "distilbert/distilgpt2".
 * @param {string} file
 */
export async function locate(model, file) {
  if (existsSync(model)) return join(model, file);
  if (!/^\w[\w.-]*\/\w[\w.-]*$/.test(model)) throw new Error(`${model} is neither a folder nor the name of a model`);
  const path = join(DOWNLOADS, model, file);
  if (existsSync(path)) return path;
  const url = `https://huggingface.co/${model}/resolve/main/${file}`;
  console.error(`Downloading ${url}`);
  const response = await fetch(url);
  if (!response.ok || !response.body) throw new Error(`${url} gave the status ${response.status}`);
  await mkdir(dirname(path), { recursive: true });
  // A download that is cut off must not pass for the file.
  const partial = `${path}.${process.pid}.partial`;
  await writeFile(partial, response.body);
  await rename(partial, path);
  return path;
}

/** @type {(model: string, file: string) => Promise<Uint8Array>} */
export const readBytes = async (model, file) => readFile(await locate(model, file));

/** @type {(model: string, file: string) => Promise<any>} */
export const readJson = async (model, file) => JSON.parse(await readFile(await locate(model, file), "utf8"));

/** @param {string} model */
export async function readTokenizer(model) {
  const { Tokenizer } = await import("./libraries/index.mjs");
  return new Tokenizer(await readJson(model, "tokenizer.json"), await readJson(model, "tokenizer_config.json"));
}
