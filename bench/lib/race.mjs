// Runs one workload in several tabs, in interleaved rounds.
import { sizesOf, sourceOf } from "../workloads/index.mjs";
import { arithmeticRate } from "./ceilings.mjs";
import { median, minBy } from "./statistics.mjs";

/** @import { Browser, Report, Row, Settings, Sizes, Tab, Timed, Workload } from "../types.ts" */

/** A peer this much slower than the fastest cannot win, and runs in the first round only. */
const MAX_RATIO_TO_FASTEST = 3;
const COMPILE_REPEATS = 5;
const AGAINST_CEILING = ["matmul-m", "matmul-l"];

/**
 * For each tab, its spellings' reports. Those that were timed have `rounds`, `medianMs` and `bestMs`.
 * @param {Tab[]} tabs
 * @param {Workload} workload
 * @param {Sizes} sizes
 * @param {Settings & { threaded: boolean, eachRound?: () => Promise<unknown> }} settings
 */
export async function race(tabs, workload, sizes, { seed, rounds, roundMs, warmUpMs, threaded, eachRound }) {
  /** @type {{ tab: Tab, spellings: Report[], isPeer: boolean }[]} */
  const entries = [];
  /** @param {Report[]} spellings */
  const bestTrial = (spellings) => Math.min(...spellings.map(({ trialMs }) => trialMs ?? Infinity));
  const peerMs = () => bestTrial(entries.filter(({ isPeer }) => isPeer).flatMap(({ spellings }) => spellings));
  for (const tab of tabs) {
    await tab.browserIdle();
    const spellings = await tab.call("setUp", { name: workload.name, sizes, seed, warmUpMs, rivalMs: peerMs() });
    entries.push({ tab, spellings, isPeer: tab.contender !== "nestling" });
  }

  const contenders = entries.filter(
    ({ isPeer, spellings }) => !isPeer || bestTrial(spellings) <= MAX_RATIO_TO_FASTEST * peerMs(),
  );
  for (let round = 0; round < rounds; round++) {
    const running = round === 0 ? entries : contenders;
    // The order rotates, so that no tab always follows the same one.
    for (const { tab, spellings } of running.map((_, i) => running[(i + round) % running.length])) {
      if (threaded || round === 0) await tab.browserIdle();
      for (const [form, times] of Object.entries(await tab.call("sampleRound", roundMs))) {
        const spelling = spellings.find((spelling) => spelling.form === form);
        if (!spelling) throw new Error(`${tab.contender} timed ${form}, which it never reported`);
        spelling.rounds = [...(spelling.rounds ?? []), median(times)];
        spelling.medianMs = median(spelling.rounds);
        spelling.bestMs = Math.min(spelling.bestMs ?? Infinity, ...times);
      }
    }
    await eachRound?.();
  }

  for (const { tab, spellings } of entries) {
    const failures = await tab.call("tearDown");
    for (const spelling of spellings) spelling.failure ??= failures[spelling.form];
  }
  return entries.map(({ spellings }) => spellings);
}

/**
 * The fastest spelling that gave the right result.
 * @template {Report} R
 * @param {R[]} spellings
 */
export const fastest = (spellings) =>
  minBy(
    /** @type {(R & Timed)[]} */ (spellings.filter(({ rounds, failure }) => rounds && !failure)),
    ({ medianMs }) => medianMs,
  );

/**
 * One line of the table.
 * @param {Browser} browser
 * @param {Workload} workload
 * @param {string} variant
 * @param {number} threads
 * @param {Settings} settings
 * @returns {Promise<Row>}
 */
export async function measureRow(browser, workload, variant, threads, settings) {
  const sizes = sizesOf(workload, variant, settings.seed);
  const names = ["nestling", ...workload.peers.filter((peer) => settings.peers.includes(peer))];
  /** @type {Tab[]} */
  const tabs = [];
  for (const name of names) tabs.push(await browser.tab(name, threads));

  /** @type {number[]} */
  const ceilings = [];
  const withCeiling = threads === 1 && AGAINST_CEILING.includes(workload.name);
  const eachRound = async () => withCeiling && ceilings.push(await arithmeticRate(tabs[0], "fused", settings.roundMs));
  const reports = await race(tabs, workload, sizes, { ...settings, threaded: threads > 1, eachRound });
  const spellings = reports.flatMap((report, i) => report.map((spelling) => ({ contender: names[i], ...spelling })));

  const row = { name: workload.name, group: workload.group, variant, threads, sizes, spellings };
  const ours = fastest(spellings.filter(({ contender }) => contender === "nestling"));
  const peer = fastest(spellings.filter(({ contender }) => contender !== "nestling"));
  if (!ours) return { ...row, peer };
  const operations = workload.operations?.(sizes);
  return {
    ...row,
    ours,
    peer,
    // Each round's ratio compares runs made moments apart, so the machine's drift cancels.
    ratio: peer && median(peer.rounds.map((ms, round) => ms / ours.rounds[round])),
    gflops: operations && operations / ours.medianMs / 1e6,
    ofCeiling: withCeiling && operations ? operations / ours.bestMs / 1e6 / Math.max(...ceilings) : undefined,
    readyAgainMs: median(await tabs[0].call("timeCompiles", sourceOf(workload), sizes, COMPILE_REPEATS)),
  };
}
