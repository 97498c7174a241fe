// Runs one workload in several tabs, in interleaved rounds.
import { sizesOf, sourceOf } from "../workloads/index.mjs";
import { arithmeticRate } from "./ceilings.mjs";
import { least, median } from "./statistics.mjs";

/** A peer this much slower than the fastest cannot win, and runs in the first round only. */
const OUT_OF_REACH = 3;
const COMPILE_REPEATS = 5;
const AGAINST_CEILING = ["matmul-m", "matmul-l"];

/** For each tab, its spellings' reports. Those that were timed have `rounds`, `medianMs` and `bestMs`. */
export async function race(tabs, workload, sizes, { seed, rounds, turnMs, warmUpMs, threaded, eachRound }) {
  const entries = [];
  const bestTrial = (spellings) => Math.min(...spellings.map(({ trialMs }) => trialMs ?? Infinity));
  const peerMs = () => bestTrial(entries.filter(({ isPeer }) => isPeer).flatMap(({ spellings }) => spellings));
  for (const tab of tabs) {
    await tab.browserIdle();
    const spellings = await tab.call("enter", { name: workload.name, sizes, seed, warmUpMs, rivalMs: peerMs() });
    entries.push({ tab, spellings, isPeer: tab.contender !== "nestling" });
  }

  const contenders = entries.filter(
    ({ isPeer, spellings }) => !isPeer || bestTrial(spellings) <= OUT_OF_REACH * peerMs(),
  );
  for (let round = 0; round < rounds; round++) {
    const running = round === 0 ? entries : contenders;
    // The order rotates, so that no tab always follows the same one.
    for (const { tab, spellings } of running.map((_, i) => running[(i + round) % running.length])) {
      if (threaded || round === 0) await tab.browserIdle();
      for (const [form, times] of Object.entries(await tab.call("turn", turnMs))) {
        const spelling = spellings.find((spelling) => spelling.form === form);
        spelling.rounds = [...(spelling.rounds ?? []), median(times)];
        spelling.medianMs = median(spelling.rounds);
        spelling.bestMs = Math.min(spelling.bestMs ?? Infinity, ...times);
      }
    }
    await eachRound?.();
  }

  for (const { tab, spellings } of entries) {
    const failures = await tab.call("leave");
    for (const spelling of spellings) spelling.failure ??= failures[spelling.form];
  }
  return entries.map(({ spellings }) => spellings);
}

/** The fastest spelling that gave the right result. */
export const fastest = (spellings) =>
  least(
    spellings.filter(({ rounds, failure }) => rounds && !failure),
    ({ medianMs }) => medianMs,
  );

/** One line of the table. */
export async function measureRow(browser, workload, variant, threads, settings) {
  const sizes = sizesOf(workload, variant, settings.seed);
  const names = ["nestling", ...workload.peers.filter((peer) => settings.peers.includes(peer))];
  const tabs = [];
  for (const name of names) tabs.push(await browser.tab(name, threads));

  const ceilings = [];
  const withCeiling = threads === 1 && AGAINST_CEILING.includes(workload.name);
  const eachRound = async () => withCeiling && ceilings.push(await arithmeticRate(tabs[0], "fused", settings.turnMs));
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
    ofCeiling: withCeiling ? operations / ours.bestMs / 1e6 / Math.max(...ceilings) : undefined,
    readyAgainMs: median(await tabs[0].call("timeCompiles", sourceOf(workload), sizes, COMPILE_REPEATS)),
  };
}
