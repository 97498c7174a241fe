// The models of examples/models on their real weights, against ONNX Runtime Web. ../page/models.mjs runs them.
// A result that is further from ONNX Runtime's than its bound fails the measurement.
import { readFileSync, rmSync, symlinkSync } from "node:fs";
import { gzipSync } from "node:zlib";
import * as gpt2Model from "../../examples/models/gpt2/model.mjs";
import { DOWNLOADS, locate, readTokenizer } from "../../examples/models/hub.mjs";
import * as minilmModel from "../../examples/models/minilm/model.mjs";
import * as resnet18Model from "../../examples/models/resnet18/model.mjs";
import { ensurePackages } from "../../scripts/lib/setup.mjs";
import { at, run } from "../../scripts/lib/system.mjs";
import { SENTENCES } from "../workloads/sentences.mjs";
import { median } from "./statistics.mjs";

/** @import { Engine, Extra, Figures, Tab } from "../types.ts" */
/** @typedef {{ weightBytes: number, stateBytes: number, memoryBytes: number }} Memory */

const MINILM_ONNX = "Xenova/all-MiniLM-L6-v2";
const PROMPT = "The history of the city begins with";
const TOKENS = 30;

/**
 * Downloads what is missing, and shows the downloads to the tabs.
 * @param {string} model
 * @param {string[]} files
 */
async function provide(model, ...files) {
  await ensurePackages(at("examples/models/libraries"));
  for (const file of files) await locate(model, file);
  rmSync(at("bench/out/models"), { force: true });
  symlinkSync(DOWNLOADS, at("bench/out/models"), "junction");
}

/** @returns {Promise<number[][]>} */
async function provideMinilm() {
  await provide(minilmModel.MODEL, "model.safetensors");
  await provide(MINILM_ONNX, "onnx/model.onnx", "onnx/model_quantized.onnx");
  const tokenizer = await readTokenizer(minilmModel.MODEL);
  return SENTENCES.map((sentence) => tokenizer.encode(sentence).ids);
}

/** @type {(tab: Tab, name: string, ...args: unknown[]) => Promise<any>} */
const call = (tab, name, ...args) => tab.callIn("models", name, ...args);
/** @param {number[]} values */
const total = (values) => values.reduce((sum, value) => sum + value, 0);
/** @type {(a: number[], b: number[]) => number} */
const largestDifference = (a, b) => Math.max(...a.map((value, i) => Math.abs(value - b[i])));
/** @param {number} threads */
const on = (threads) => `on ${threads} thread${threads === 1 ? "" : "s"}`;

/** @type {(label: string, value: number, bound: number) => number} */
function atMost(label, value, bound) {
  if (!(value <= bound)) throw new Error(`${label} is ${value}, which is above ${bound}`);
  return value;
}

/**
 * Lets jobs take turns, after a pass each to warm up. Gives for each the mean time of a step in each round, and the
 * mean of each step's best time.
 * @param {Engine} engine
 * @param {[Tab, string][]} jobs
 * @param {number} rounds
 */
async function alternate(engine, jobs, rounds) {
  const runs = jobs.map(([tab, name]) => ({ tab, name, passes: /** @type {number[][]} */ ([]) }));
  for (let round = -1; round < rounds; round++) {
    for (const { tab, name, passes } of round % 2 ? runs.toReversed() : runs) {
      await engine.idle();
      const times = await call(tab, "pass", name);
      if (round >= 0) passes.push(times);
    }
  }
  return runs.map(({ passes }) => ({
    byRound: passes.map((times) => total(times) / times.length),
    best: total(passes[0].map((_, step) => Math.min(...passes.map((times) => times[step])))) / passes[0].length,
  }));
}

/** @typedef {Awaited<ReturnType<typeof alternate>>[0]} Times */

/** @type {(label: string, ours: Times, other: string, theirs: Times) => Figures} */
const compared = (label, ours, other, theirs) => ({
  [`${label}, ms`]: median(ours.byRound),
  [`${label}, ms of ${other}`]: median(theirs.byRound),
  [`${label}, ratio to ${other}`]: median(theirs.byRound.map((ms, round) => ms / ours.byRound[round])),
  [`${label}, ratio to ${other} by the best samples`]: theirs.best / ours.best,
});

/** @type {(label: string, memory: Memory) => Figures} */
const memoryFigures = (label, { weightBytes, stateBytes, memoryBytes }) => ({
  [`${label}, weights MB`]: weightBytes / 1e6,
  [`${label}, memory ÷ weights`]: memoryBytes / weightBytes,
  ...(stateBytes > 0 && { [`${label}, the same without its cache`]: (memoryBytes - stateBytes) / weightBytes }),
});

/** @type {Extra} */
async function minilm(engine, { threads: counts, rounds }) {
  const sentences = await provideMinilm();
  /** @type {Figures} */
  const figures = { "MiniLM, mean tokens in a sentence": sentences.flat().length / sentences.length };
  for (const threads of counts) {
    const [ours, ort] = [await engine.tab("nestling", threads), await engine.tab("ort", threads)];
    const f32 = await call(ours, "ourMinilm", "minilm", sentences, threads);
    const q8 = await call(ours, "ourMinilm", "minilm-q8", sentences, threads);
    /** @type {number[][]} */
    const exact = await call(ort, "ortMinilm", "model", sentences);
    /** @param {number[][]} vectors */
    const distance = (vectors) =>
      total(vectors.map((vector, i) => Math.hypot(...vector.map((value, e) => value - exact[i][e])))) / exact.length;
    const theirDistance = distance(await call(ort, "ortMinilm", "model_quantized", sentences));
    const difference = atMost("the difference in f32", largestDifference(f32.vectors.flat(), exact.flat()), 1e-5);
    /** @type {[Tab, string][]} */
    const jobs = [
      [ours, "minilm"],
      [ort, "model"],
      [ours, "minilm-q8"],
      [ort, "model_quantized"],
    ];
    const times = await alternate(engine, jobs, rounds);
    Object.assign(figures, {
      "MiniLM f32, largest difference from ort, in millionths": 1e6 * difference,
      "MiniLM q8, mean distance from f32": atMost("the distance in 8 bits", distance(q8.vectors), theirDistance),
      "MiniLM q8, the same of ort's q8": theirDistance,
      ...memoryFigures("MiniLM f32", f32),
      ...memoryFigures("MiniLM q8", q8),
      ...compared(`MiniLM f32 ${on(threads)}, a sentence`, times[0], "ort", times[1]),
      ...compared(`MiniLM q8 ${on(threads)}, a sentence`, times[2], "ort's q8", times[3]),
    });
    await engine.closeTabs();
  }
  return figures;
}

/** @type {Extra} */
async function exported(engine, { rounds }) {
  const ids = (await provideMinilm())[3];
  const [source, folder] = [at("examples/models/minilm/minilm.nest"), at("bench/out/exported")];
  await run(process.execPath, [at("dist/cli.js"), "build", source, "--freeze", "--out", folder], { capture: true });
  /** @param {string} file */
  const kB = (file) => gzipSync(readFileSync(`${folder}/${file}`), { level: 9 }).length / 1000;
  /** @type {Record<string, { ms: number, vector: number[] }[]>} */
  const loads = { nestling: [], ort: [] };
  for (let round = 0; round < Math.ceil(rounds / 2); round++) {
    for (const [contender, results] of Object.entries(loads)) {
      const tab = await engine.freshTab(contender);
      results.push(await call(tab, "firstEmbedding", contender, ids));
      await tab.close();
    }
  }
  atMost("the exported kernel's difference", largestDifference(loads.nestling[0].vector, loads.ort[0].vector), 1e-5);
  return {
    "exported MiniLM, gzipped kB": kB("minilm.js") + Math.max(kB("minilm.wasm"), kB("minilm.fma.wasm")),
    "exported MiniLM, import to a first embedding, ms": median(loads.nestling.map(({ ms }) => ms)),
    "exported MiniLM, the same of ort": median(loads.ort.map(({ ms }) => ms)),
  };
}

/** @type {Extra} */
async function gpt2(engine, { threads: counts, rounds }) {
  await provide(gpt2Model.MODEL, "model.safetensors");
  const prompt = (await readTokenizer(gpt2Model.MODEL)).encode(PROMPT).ids;
  /** @type {Figures} */
  const figures = {};
  /** @type {number[] | undefined} */
  let expected;
  for (const threads of counts) {
    const ours = await engine.tab("nestling", threads);
    const f32 = await call(ours, "ourGpt2", "gpt2", prompt, TOKENS, threads);
    const q8 = await call(ours, "ourGpt2", "gpt2-q8", prompt, TOKENS, threads);
    // If each token is ONNX Runtime's choice after those before it, then it would have written the same text.
    expected ??= await call(await engine.tab("ort", 1), "ortGpt2", [...prompt, ...f32.tokens.slice(0, -1)]);
    const tokens = expected?.slice(-TOKENS) ?? [];
    if (f32.tokens.join() !== tokens.join()) throw new Error(`the tokens are ${f32.tokens}, and ort's are ${tokens}`);
    await call(ours, "ourReading", f32.weightBytes, threads);
    const jobs = ["gpt2", "reading", "gpt2-q8"].map((name) => /** @type {[Tab, string]} */ ([ours, name]));
    const times = await alternate(engine, jobs, rounds);
    Object.assign(figures, {
      "distilgpt2 f32, greedy tokens that equal ort's": tokens.length,
      "distilgpt2 q8, tokens before the first that differs": [...tokens, -1].findIndex((id, i) => id !== q8.tokens[i]),
      ...memoryFigures("distilgpt2 f32", f32),
      ...memoryFigures("distilgpt2 q8", q8),
      ...compared(`distilgpt2 f32 ${on(threads)}, a token`, times[0], "reading its weights", times[1]),
      ...compared(`distilgpt2 q8 ${on(threads)}, a token`, times[2], "f32", times[0]),
    });
    await engine.closeTabs();
  }
  return figures;
}

/** @type {Extra} */
async function resnet18(engine, { threads: counts, rounds }) {
  await provide(resnet18Model.MODEL, "model.safetensors");
  /** @type {Figures} */
  const figures = {};
  for (const threads of counts) {
    const [ours, ort] = [await engine.tab("nestling", threads), await engine.tab("ort", threads)];
    const result = await call(ours, "ourResnet18", threads);
    /** @type {number[]} */
    const logits = await call(ort, "ortResnet18");
    const difference = atMost("the difference of the logits", largestDifference(result.logits, logits), 1e-4);
    const classes = [...logits.keys()].sort((a, b) => logits[b] - logits[a]).slice(0, 5);
    if (result.classes.join() !== classes.join()) throw new Error(`the classes are ${result.classes}, not ${classes}`);
    const jobs = [ours, ort].map((tab) => /** @type {[Tab, string]} */ ([tab, "resnet18"]));
    const times = await alternate(engine, jobs, rounds);
    Object.assign(figures, {
      "ResNet-18, largest difference from ort, in millionths": 1e6 * difference,
      ...memoryFigures("ResNet-18", result),
      ...compared(`ResNet-18 ${on(threads)}, a photo`, times[0], "ort", times[1]),
    });
    await engine.closeTabs();
  }
  return figures;
}

/** @type {Record<string, Extra>} */
export const MODELS = { minilm, exported, gpt2, resnet18 };
