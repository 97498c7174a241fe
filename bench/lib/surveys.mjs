// The measurements of Nestling alone that are taken on each of many workloads, at the listed sizes on one thread.
import { sizesOf, sourceOf } from "../workloads/index.mjs";
import { expectAllRight, race, ratioOf, timed } from "./race.mjs";
import { geometricMean, median, rankCorrelation } from "./statistics.mjs";

/** @import { Engine, Figures, Finding, Settings, Survey, Workload } from "../types.ts" */

/** Between two candidates, a correlation is 1 or -1, and says little. */
const MIN_RANKED = 3;

/** @type {(findings: Finding[], label: string) => number[]} */
const column = (findings, label) => findings.flatMap(({ figures }) => figures[label] ?? []);

/**
 * The largest figure with this label, under a label that names its workload.
 * @param {Finding[]} findings
 * @param {string} label
 * @returns {Figures}
 */
function worst(findings, label) {
  const [{ workload, figures }] = findings.toSorted((a, b) => b.figures[label] - a.figures[label]);
  return { [`${label}, worst of ${findings.length} (${workload})`]: figures[label] };
}

/**
 * Races a contender's spellings against each other. They share a tab, so short turns cost nothing.
 * @param {Engine} engine
 * @param {string} contender
 * @param {Workload} workload
 * @param {Settings} settings
 */
async function raceSpellings(engine, contender, workload, settings) {
  const entry = { tab: await engine.tab(contender, 1), workload, sizes: sizesOf(workload, "listed", settings.seed) };
  const [spellings] = await race([entry], {
    ...settings,
    roundMs: settings.roundMs / 4,
    warmUpMs: settings.warmUpMs / 2,
  });
  expectAllRight(spellings);
  return spellings;
}

const READY = "ready ms";

/** @type {Survey} */
const compiling = {
  async measure(engine, workload, { rounds, seed }) {
    const tab = await engine.tab("nestling", 1);
    const times = await tab.call("timeCompiles", sourceOf(workload), sizesOf(workload, "listed", seed), rounds);
    return { figures: { "first ms": times[0], [READY]: median(times) } };
  },
  summarize: (findings) => ({
    [`${READY}, median`]: median(column(findings, READY)),
    ...worst(findings, READY),
    ...worst(findings, "first ms"),
  }),
};

const OVER_NONE = "automatic time over unscheduled";

/** @type {Survey} */
const unscheduled = {
  async measure(engine, workload, settings) {
    const spellings = await raceSpellings(engine, "unscheduled", workload, settings);
    const [autoMs, noneMs] = spellings.map(({ trialMs }) => Number(trialMs));
    // If one was too slow to take part in the rounds, the warm-up has settled the matter.
    const [auto, none] = timed(spellings);
    const ratio = none ? ratioOf(auto, none) : autoMs / noneMs;
    return { figures: { "automatic ms": autoMs, "unscheduled ms": noneMs, [OVER_NONE]: ratio }, spellings };
  },
  summarize: (findings) => worst(findings, OVER_NONE),
};

const CORRELATION = "rank correlation";
const OVER_BEST = "first choice's time over the best";

/**
 * How well estimates agree with times. The first candidate is the model's choice.
 * @param {{ cost: number, time: number }[]} candidates
 * @returns {Figures}
 */
export function ranking(candidates) {
  const [costs, times] = [candidates.map(({ cost }) => cost), candidates.map(({ time }) => time)];
  const correlation = candidates.length >= MIN_RANKED ? rankCorrelation(costs, times) : undefined;
  return {
    candidates: candidates.length,
    ...(correlation !== undefined && { [CORRELATION]: correlation }),
    [OVER_BEST]: times[0] / Math.min(...times),
  };
}

/** @type {Survey} */
const model = {
  async measure(engine, workload, settings) {
    const spellings = timed(await raceSpellings(engine, "candidates", workload, settings));
    // Candidates lie close together, and one interruption spoils a short turn, so their best samples are compared.
    const candidates = spellings.map(({ candidate, bestMs }) => ({ cost: Number(candidate?.cost), time: bestMs }));
    return { figures: ranking(candidates), spellings };
  },
  summarize(findings) {
    const correlations = column(findings, CORRELATION);
    return {
      ...(correlations.length && { [`${CORRELATION}, median of ${correlations.length}`]: median(correlations) }),
      [`${OVER_BEST}, geometric mean`]: geometricMean(column(findings, OVER_BEST)),
      ...worst(findings, OVER_BEST),
    };
  },
};

/** @type {Record<string, Survey>} */
export const SURVEYS = { compiling, unscheduled, model };
