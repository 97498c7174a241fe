// The measurements that are not a workload against the peers. Each gives figures by label.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { root } from "../../scripts/lib/system.mjs";
import { findWorkload, sizesOf } from "../workloads/index.mjs";
import { measureCeilings } from "./ceilings.mjs";
import { keystroke } from "./keystroke.mjs";
import { lesson } from "./lesson.mjs";
import { live } from "./live.mjs";
import { MODELS } from "./models.mjs";
import { expectAllRight, race, ratioOf, timed } from "./race.mjs";
import { median } from "./statistics.mjs";

/** @import { Engine, Entry, Extra, Figures, Settings, Tab } from "../types.ts" */

/** @type {(tab: Tab, name: string) => Entry} */
function entry(tab, name) {
  const workload = findWorkload(name);
  return { tab, workload, sizes: sizesOf(workload, "listed", 0) };
}

/**
 * Races two of Nestling's tabs, for more rounds than a row has, since the figure stands alone.
 * @param {Entry[]} pair
 * @param {Settings & { threaded?: boolean }} settings
 */
async function duel(pair, settings) {
  const reports = (await race(pair, { ...settings, rounds: 3 * settings.rounds })).flat();
  expectAllRight(reports);
  return timed(reports);
}

/** @type {Extra} */
async function scaling(engine, settings) {
  const tabs = [await engine.tab("nestling", 1), await engine.tab("nestling", 2)];
  /** @type {Figures} */
  const figures = {};
  for (const [label, name] of Object.entries({ "1024³": "matmul-l", "x[1, 2048] @ W[2048, 2048]": "f32-row" })) {
    const pair = tabs.map((tab) => entry(tab, name));
    const [single, dual] = await duel(pair, { ...settings, threaded: true });
    figures[`${label} on one thread, best ms`] = single.bestMs;
    figures[`${label} on two threads, best ms`] = dual.bestMs;
    figures[`${label}, speed-up`] = single.bestMs / dual.bestMs;
  }
  return figures;
}

/**
 * One of the pairs of ../workloads/pairs.mjs.
 * @param {Engine} engine
 * @param {string[]} names
 * @param {Settings} settings
 * @returns {Promise<Figures>}
 */
export async function measurePair(engine, [name, baselineName], settings) {
  const tabs = [await engine.tab("nestling", 1), await engine.tab("nestling", 1, "baseline")];
  const [measured, baseline] = await duel([entry(tabs[0], name), entry(tabs[1], baselineName)], settings);
  return {
    ms: measured.medianMs,
    "baseline ms": baseline.medianMs,
    "time ÷ baseline's": ratioOf(measured, baseline),
    "by the best samples": measured.bestMs / baseline.bestMs,
    "module kB": Number(measured.moduleBytes) / 1000,
    "baseline's kB": Number(baseline.moduleBytes) / 1000,
  };
}

/** @type {Extra} */
async function resizing(engine, { rounds, roundMs }) {
  const tab = await engine.tab("nestling", 1);
  /** @type {Figures} */
  const figures = {};
  for (const name of ["open-matmul-97x120x75", "open-blur-240x321", "open-blur-1080x1920", "open-encoder-128"]) {
    /** @type {Record<string, number[]>} */
    const { resizes, clears } = await tab.callIn("resizing", "timeResizes", name, rounds * roundMs);
    figures[`${name}: resize, µs`] = 1000 * Math.min(...resizes);
    figures[`${name}: clearing the inputs that it reshapes, µs`] = 1000 * Math.min(...clears);
  }
  return figures;
}

/**
 * Stencils, maps and row sums in rotation.
 * @param {number} count
 */
function chainOfStages(count) {
  /** @type {((x: string) => string)[]} */
  const forms = [
    (x) => `[i, j < N] = ${x}[i, j] + ${x}[i, (j + 1) % N]`,
    (x) => `[i, j] = tanh(${x}[i, j]) * 0.5`,
    (x) => `[i, j] = sum[k](${x}[i, k] * s0[k, j])`,
  ];
  const stages = Array.from({ length: count }, (_, i) => `s${i + 1}${forms[i % forms.length](`s${i}`)}`);
  return `size N = 64\ninput s0: f32[N, N]\n${stages.join("\n")}\noutput y = s${count}\n`;
}

/** @type {Extra} */
async function stages(engine, { rounds }) {
  const tab = await engine.tab("nestling", 1);
  /** @type {number[][]} */
  const [few, many] = [[], []];
  for (let round = 0; round < rounds; round++) {
    few.push(...(await tab.call("timeCompiles", chainOfStages(30), {}, 3)));
    many.push(...(await tab.call("timeCompiles", chainOfStages(300), {}, 1)));
  }
  return { "30 stages, ms": median(few), "300 stages, ms": median(many), growth: median(many) / median(few) };
}

/**
 * Every load is in a new browser context, so nothing is cached.
 * @type {Extra}
 */
async function loading(engine, { rounds, peers, seed }) {
  const names = ["nestling", ...findWorkload("matmul-s").peers.filter((peer) => peers.includes(peer))];
  /** @type {{ name: string, times: number[], paths: Set<string> }[]} */
  const loads = names.map((name) => ({ name, times: [], paths: new Set() }));
  for (let round = 0; round < rounds; round++) {
    for (const { name, times, paths } of loads) {
      const tab = await engine.freshTab(name);
      if (!tab.page) throw new Error("only Chromium tells what a page fetches");
      tab.page.on(
        "request",
        (request) => request.url().startsWith("http") && paths.add(new URL(request.url()).pathname),
      );
      times.push(await tab.call("firstResult", "matmul-s", seed));
      await tab.close();
    }
  }
  /** @param {Set<string>} paths */
  const gzipped = (paths) =>
    [...paths].reduce((sum, path) => sum + gzipSync(readFileSync(join(root, path)), { level: 9 }).length, 0);
  return Object.fromEntries(
    loads.flatMap(({ name, times, paths }) => [
      [`${name}: download, gzipped kB`, gzipped(paths) / 1000],
      [`${name}: import to a first 128³ product, ms`, median(times)],
    ]),
  );
}

/** @type {Record<string, Extra>} */
export const EXTRAS = {
  ceilings: async (engine, settings) => measureCeilings(await engine.tab("nestling", 1), settings),
  scaling,
  resizing,
  stages,
  loading,
  keystroke,
  lesson,
  live,
  ...MODELS,
};
