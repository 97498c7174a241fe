// LiteRT.js on its wasm accelerator, which is XNNPACK. Inputs are resident, and a timed run does not read the result.
import { importFile, inNode, urlOf } from "../page/host.mjs";
import { encodeModel } from "./litert-model.mjs";
import { SPELLINGS } from "./litert-spellings.mjs";

/** @import { Problem, Runnable, Sizes, Workload } from "../types.ts" */
/** @import { Compute } from "./litert-spellings.mjs" */

const WASM_FOLDER = urlOf("bench/node_modules/@litertjs/core/wasm/");

/** @type {any} */
let litert;

/**
 * LiteRT.js loads its runtime as a page or a worker would, so Node poses as a worker. The runtime itself knows Node,
 * and expects to be CommonJS there. Gives the runtime's folder.
 */
async function poseAsWorker() {
  const { readFileSync } = await import("node:fs");
  const { createRequire } = await import("node:module");
  const { fileURLToPath } = await import("node:url");
  const { compileFunction } = await import("node:vm");
  const folder = fileURLToPath(WASM_FOLDER);
  /** @param {string} path */
  const importScripts = (path) => {
    const script = compileFunction(`${readFileSync(path)}\nself.ModuleFactory = ModuleFactory;`, [
      "require",
      "__dirname",
    ]);
    script(createRequire(path), folder);
  };
  Object.assign(globalThis, { self: globalThis, importScripts });
  return folder;
}

export async function start() {
  litert = await importFile("bench/out/vendor/litert.js");
  await litert.loadLiteRt(inNode ? await poseAsWorker() : WASM_FOLDER.href);
}

/**
 * @param {Workload} workload
 * @param {Sizes} sizes
 */
export const spellings = (workload, sizes) => SPELLINGS[workload.kind](sizes);

/**
 * @param {Problem & { compute: Compute }} spelling
 * @returns {Promise<Runnable>}
 */
export async function build({ inputs, compute }) {
  const { file, inputs: varying } = encodeModel(compute(inputs));
  const model = await litert.loadAndCompile(file, { accelerator: "wasm", cpuOptions: { numThreads: 1 } });
  const tensors = varying.map(({ data, shape }) => new litert.Tensor(data, shape));
  /** @type {any} */
  let result;
  return {
    async run() {
      result?.delete();
      [result] = await model.run(tensors);
    },
    read: () => result.toTypedArray(),
    dispose() {
      for (const owned of [result, model, ...tensors]) owned?.delete();
    },
  };
}
