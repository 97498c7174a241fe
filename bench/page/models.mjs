// The models of examples/models, in a tab of Nestling or of ONNX Runtime. lib/models.mjs says what is measured.
//
// A function that opens a model leaves a *job* under a name: the steps of one pass, such as a sentence each.
import * as gpt2 from "../../examples/models/gpt2/model.mjs";
import * as minilm from "../../examples/models/minilm/model.mjs";
import * as resnet18 from "../../examples/models/resnet18/model.mjs";
import { fill, quantizer } from "../../examples/models/weights.mjs";
import { importFile, inNode, readFile } from "./host.mjs";

/** @import { Kernel } from "/dist/index.js" */

/** @type {Map<string, { start?: () => unknown, steps: (() => unknown)[] }>} */
const jobs = new Map();

/**
 * The time of each step in one pass.
 * @param {string} name
 */
export async function pass(name) {
  const { start, steps = [] } = jobs.get(name) ?? {};
  start?.();
  const times = [];
  for (const step of steps) {
    const begin = performance.now();
    await step();
    times.push(performance.now() - begin);
  }
  return times;
}

/** @param {string} model */
async function checkpointOf(model) {
  const { readSafetensors } = await importFile("dist/io.js");
  return readSafetensors(await readFile(`bench/out/models/${model}/model.safetensors`));
}

/** @type {(source: string, options?: object) => Promise<Kernel>} */
const kernelOf = async (source, options) => (await (await importFile("dist/index.js")).compile(source)).kernel(options);

/** @param {string} name */
const sourceOf = async (name) => new TextDecoder().decode(await readFile(`examples/models/${name}.nest`));

/** @param {{ data: ArrayBufferView }[]} tensors */
const bytesOf = (tensors) => tensors.reduce((sum, { data }) => sum + data.byteLength, 0);

/**
 * @param {string} name
 * @param {{ MODEL: string, NAMES: Record<string, string[]>, TRANSPOSED?: string[] }} model
 * @param {number} threads
 */
async function openKernel(name, { MODEL, NAMES, TRANSPOSED }, threads) {
  const kernel = await kernelOf(await sourceOf(name), { threads, freeze: true });
  if (kernel.threads !== threads) throw new Error(kernel.warnings[0].message);
  const rounding = await kernelOf(await sourceOf("quantize"));
  fill(kernel, await checkpointOf(MODEL), NAMES, { transposed: TRANSPOSED, quantize: quantizer(rounding) });
  rounding.dispose();
  const weights = Object.entries(kernel.inputs).filter(([input]) => input.replace("_steps", "") in NAMES);
  const weightBytes = bytesOf(weights.map(([, tensor]) => tensor));
  const memory = () => ({
    weightBytes,
    stateBytes: bytesOf(Object.values(kernel.state)),
    memoryBytes: Object.values(kernel.outputs)[0].data.buffer.byteLength,
  });
  return { kernel, memory };
}

/** It is the module that ../contenders/ort.mjs has set up. */
const importOrt = () => importFile(`bench/node_modules/onnxruntime-web/dist/ort.${inNode ? "node" : "wasm"}.min.mjs`);

/** @param {Uint8Array} model */
const sessionOf = async (model) =>
  (await importOrt()).InferenceSession.create(model, { executionProviders: ["wasm"], logSeverityLevel: 3 });

/** @type {(model: Uint8Array) => Promise<Float32Array>} */
async function runOnce(model) {
  const session = await sessionOf(model);
  const { y } = await session.run({}, ["y"]);
  await session.release();
  return y.data;
}

/** @type {(name: string, sentences: number[][], threads: number) => Promise<object>} */
export async function ourMinilm(name, sentences, threads) {
  const { kernel, memory } = await openKernel(`minilm/${name}`, minilm, threads);
  const steps = sentences.map((ids) => () => minilm.embed(kernel, ids));
  jobs.set(name, { steps });
  return { vectors: steps.map((step) => [...step()]), ...memory() };
}

/**
 * A function from tokens to their vector, by the same pooling as sentence-transformers has.
 * @param {string} file
 */
async function ortEmbedder(file) {
  const [{ Tensor }, model] = await Promise.all([
    importOrt(),
    readFile(`bench/out/models/Xenova/all-MiniLM-L6-v2/onnx/${file}.onnx`),
  ]);
  const session = await sessionOf(model);
  return async (/** @type {number[]} */ ids) => {
    /** @param {number[]} values */
    const row = (values) => new Tensor("int64", BigInt64Array.from(values, BigInt), [1, ids.length]);
    const feeds = { input_ids: row(ids), attention_mask: row(ids.map(() => 1)), token_type_ids: row(ids.map(() => 0)) };
    const { data, dims } = (await session.run(feeds)).last_hidden_state;
    const sums = new Float64Array(dims[2]);
    for (let t = 0; t < ids.length; t++) for (let e = 0; e < sums.length; e++) sums[e] += data[t * sums.length + e];
    const length = Math.hypot(...sums);
    return sums.map((sum) => sum / length);
  };
}

/** @type {(file: string, sentences: number[][]) => Promise<number[][]>} */
export async function ortMinilm(file, sentences) {
  const embed = await ortEmbedder(file);
  jobs.set(file, { steps: sentences.map((ids) => () => embed(ids)) });
  const vectors = [];
  for (const ids of sentences) vectors.push([...(await embed(ids))]);
  return vectors;
}

/**
 * In a new tab, the time from the first import to the vector of a sentence.
 * @param {"nestling" | "ort"} contender
 * @param {number[]} ids
 */
export async function firstEmbedding(contender, ids) {
  const begin = performance.now();
  let vector;
  if (contender === "ort") {
    (await importOrt()).env.wasm.numThreads = 1;
    vector = await (await ortEmbedder("model"))(ids);
  } else {
    const loading = importFile("bench/out/exported/minilm.js").then(({ load }) => load());
    const [kernel, checkpoint] = await Promise.all([loading, checkpointOf(minilm.MODEL)]);
    fill(kernel, checkpoint, minilm.NAMES);
    vector = minilm.embed(kernel, ids);
  }
  return { ms: performance.now() - begin, vector: [...vector] };
}

/**
 * A step is a token after the first, which the prompt gives.
 * @type {(name: string, prompt: number[], count: number, threads: number) => Promise<object>}
 */
export async function ourGpt2(name, prompt, count, threads) {
  const { kernel, memory } = await openKernel(`gpt2/${name}`, gpt2, threads);
  let tokens = gpt2.generate(kernel, prompt);
  const next = () => tokens.next().value;
  const start = () => {
    tokens = gpt2.generate(kernel, prompt);
    next();
  };
  jobs.set(name, { start, steps: Array(count - 1).fill(next) });
  return { tokens: Array.from({ length: count }, next), ...memory() };
}

/**
 * A kernel that does nothing but read this many bytes.
 * @type {(bytes: number, threads: number) => Promise<void>}
 */
export async function ourReading(bytes, threads) {
  const source = `input X: f32[${Math.round(bytes / 4096)}, 1024]\noutput y = sum(X, axis=1)`;
  const kernel = await kernelOf(source, { threads });
  /** @type {Float32Array} */ (kernel.inputs.X.data).fill(1);
  jobs.set("reading", { steps: Array(10).fill(() => kernel.run()) });
}

/**
 * The likeliest token after each of `ids`.
 * @param {number[]} ids
 */
export async function ortGpt2(ids) {
  const graphs = await import("../contenders/ort-models.mjs");
  const logits = await runOnce(graphs.gpt2(await checkpointOf(gpt2.MODEL), ids));
  const width = logits.length / ids.length;
  return ids.map((_, t) =>
    logits.subarray(t * width, (t + 1) * width).reduce((best, value, at, row) => (value > row[best] ? at : best), 0),
  );
}

/** Waves of three colours, with sharp edges among them. */
function photo(height = 480, width = 640) {
  const data = new Uint8Array(height * width * 4).map((_, at) => {
    const [y, x, c] = [Math.floor(at / 4 / width), (at >> 2) % width, at % 4];
    return 100 + 90 * Math.sin(x / (9 + 7 * c) + Math.hypot(x - 200, y - 300) / 25) + 60 * (((x >> 5) + (y >> 6)) % 2);
  });
  return { height, width, data };
}

const PHOTOS_IN_PASS = 3;

/** @param {number} threads */
export async function ourResnet18(threads) {
  const [{ kernel, memory }, pixels] = [await openKernel("resnet18/resnet18", resnet18, threads), photo()];
  const step = () => resnet18.classify(kernel, pixels);
  jobs.set("resnet18", { steps: Array(PHOTOS_IN_PASS).fill(step) });
  return { classes: step().map(({ label }) => label), logits: [...kernel.outputs.logits.data], ...memory() };
}

/** Only the network is timed, and not the photo's preparation. */
export async function ortResnet18() {
  const graphs = await import("../contenders/ort-models.mjs");
  const image = await runOnce(graphs.preprocessing(photo()));
  const session = await sessionOf(graphs.resnet18(await checkpointOf(resnet18.MODEL), image));
  const step = () => session.run({}, ["y"]);
  jobs.set("resnet18", { steps: Array(PHOTOS_IN_PASS).fill(step) });
  return [...(await step()).y.data];
}
