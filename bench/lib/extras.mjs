// The measurements that are not a workload against the peers. Each gives figures by label.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { root } from "../../scripts/lib/system.mjs";
import { findWorkload } from "../workloads/index.mjs";
import { measureCeilings } from "./ceilings.mjs";
import { keystroke } from "./keystroke.mjs";
import { lesson } from "./lesson.mjs";
import { fastest, race } from "./race.mjs";
import { median } from "./statistics.mjs";

/** @import { Extra } from "../types.ts" */

/** @type {Extra} */
async function scaling(browser, settings) {
  const workload = findWorkload("matmul-l");
  const tabs = [await browser.tab("nestling", 1), await browser.tab("nestling", 2)];
  const reports = await race(tabs, workload, workload.sizes, {
    ...settings,
    rounds: 3 * settings.rounds,
    threaded: true,
  });
  const [single, dual] = reports.map(fastest);
  if (!single || !dual) throw new Error(reports.flat().find(({ failure }) => failure)?.failure);
  return {
    "1024³ on one thread, best ms": single.bestMs,
    "1024³ on two threads, best ms": dual.bestMs,
    "speed-up": single.bestMs / dual.bestMs,
  };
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
async function stages(browser, { rounds }) {
  const tab = await browser.tab("nestling", 1);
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
async function loading(browser, { rounds, peers, seed }) {
  const names = ["nestling", ...peers.filter((peer) => peer !== "loop")];
  /** @type {{ name: string, times: number[], paths: Set<string> }[]} */
  const loads = names.map((name) => ({ name, times: [], paths: new Set() }));
  for (let round = 0; round < rounds; round++) {
    for (const { name, times, paths } of loads) {
      const tab = await browser.freshTab(name);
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
  ceilings: async (browser, settings) => measureCeilings(await browser.tab("nestling", 1), settings),
  scaling,
  stages,
  loading,
  keystroke,
  lesson,
};
