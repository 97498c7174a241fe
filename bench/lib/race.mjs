// Runs several tabs against each other, in interleaved rounds.
import { sizesOf } from "../workloads/index.mjs";
import { arithmeticRate } from "./ceilings.mjs";
import { runsIn } from "./options.mjs";
import { median, minBy } from "./statistics.mjs";

/** @import { Engine, Entry, Report, Row, Settings, Tab, Timed, Workload } from "../types.ts" */

/** A peer this much slower than the fastest cannot win, and runs in the first round only. */
const MAX_RATIO_TO_FASTEST = 3;
const AGAINST_CEILING = ["matmul-m", "matmul-l"];

/**
 * For each entry, its spellings' reports. Those that were timed have `rounds`, `medianMs` and `bestMs`.
 * @param {Entry[]} field
 * @param {Settings & { threaded?: boolean, eachRound?: () => Promise<unknown> }} settings
 */
export async function race(field, { seed, rounds, roundMs, warmUpMs, threaded, eachRound }) {
  /** @type {{ tab: Tab, spellings: Report[], isPeer: boolean }[]} */
  const entries = [];
  /** @param {Report[]} spellings */
  const bestTrial = (spellings) => Math.min(...spellings.map(({ trialMs }) => trialMs ?? Infinity));
  const peerMs = () => bestTrial(entries.filter(({ isPeer }) => isPeer).flatMap(({ spellings }) => spellings));
  await Promise.all(field.map(({ tab, workload, sizes }) => tab.call("prepare", workload.name, sizes, seed)));
  for (const { tab } of field) {
    await tab.engineIdle();
    const spellings = await tab.call("setUp", { warmUpMs, rivalMs: peerMs() });
    entries.push({ tab, spellings, isPeer: tab.contender !== "nestling" });
  }

  const contenders = entries.filter(
    ({ isPeer, spellings }) => !isPeer || bestTrial(spellings) <= MAX_RATIO_TO_FASTEST * peerMs(),
  );
  for (let round = 0; round < rounds; round++) {
    const running = round === 0 ? entries : contenders;
    // The order rotates, so that no tab always follows the same one.
    for (const { tab, spellings } of running.map((_, i) => running[(i + round) % running.length])) {
      if (threaded || round === 0) await tab.engineIdle();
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
 * The spellings that took part in the rounds, and gave the right result.
 * @template {Report} R
 * @param {R[]} spellings
 */
export const timed = (spellings) =>
  /** @type {(R & Timed)[]} */ (spellings.filter(({ rounds, failure }) => rounds && !failure));

/**
 * @template {Report} R
 * @param {R[]} spellings
 */
export const fastest = (spellings) => minBy(timed(spellings), ({ medianMs }) => medianMs);

/**
 * One spelling's time over another's. Each round's ratio compares runs made moments apart, so the machine's drift
 * cancels.
 * @param {Timed} numerator
 * @param {Timed} denominator
 */
export const ratioOf = (numerator, denominator) =>
  median(numerator.rounds.map((ms, round) => ms / denominator.rounds[round]));

/**
 * Throws if a spelling failed.
 * @param {Report[]} spellings
 */
export function expectAllRight(spellings) {
  const failed = spellings.find(({ failure }) => failure);
  if (failed) throw new Error(`${failed.form}: ${failed.failure}`);
}

/**
 * One line of the table.
 * @param {Engine} engine
 * @param {Workload} workload
 * @param {string} variant
 * @param {number} threads
 * @param {Settings} settings
 * @returns {Promise<Row>}
 */
export async function measureRow(engine, workload, variant, threads, settings) {
  const sizes = sizesOf(workload, variant, settings.seed);
  const peers = workload.peers.filter((peer) => settings.peers.includes(peer) && runsIn(peer, engine.name));
  const names = ["nestling", ...peers];
  /** @type {Tab[]} */
  const tabs = [];
  for (const name of names) tabs.push(await engine.tab(name, threads));

  /** @type {number[]} */
  const ceilings = [];
  const withCeiling = threads === 1 && engine.hasRelaxedSimd && AGAINST_CEILING.includes(workload.name);
  const eachRound = async () => withCeiling && ceilings.push(await arithmeticRate(tabs[0], "fused", settings.roundMs));
  const field = tabs.map((tab) => ({ tab, workload, sizes }));
  const reports = await race(field, { ...settings, threaded: threads > 1, eachRound });
  const spellings = reports.flatMap((report, i) => report.map((spelling) => ({ contender: names[i], ...spelling })));

  const row = { engine: engine.title, name: workload.name, group: workload.group, variant, threads, sizes, spellings };
  const ours = fastest(spellings.filter(({ contender }) => contender === "nestling"));
  const rivals = spellings.filter(({ contender }) => contender !== "nestling");
  const peer = fastest(rivals);
  if (!ours) return { ...row, peer };
  const operations = workload.operations?.(sizes);
  return {
    ...row,
    ours,
    peer,
    ratio: peer && ratioOf(peer, ours),
    bestRatio: peer && Math.min(...timed(rivals).map(({ bestMs }) => bestMs)) / ours.bestMs,
    gflops: operations && operations / ours.medianMs / 1e6,
    ofCeiling: withCeiling && operations ? operations / ours.bestMs / 1e6 / Math.max(...ceilings) : undefined,
  };
}
