// The schedule that the matmul lesson ends on, against the automatic one.
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { median } from "./statistics.mjs";

/** @import { Extra, Figures } from "../types.ts" */

/**
 * In the tab: the samples of each program in each round. The programs alternate.
 * @param {{ sources: string[], threads: number, rounds: number, roundMs: number, warmUpMs: number }} request
 */
async function timeAlternately({ sources, threads, rounds, roundMs, warmUpMs }) {
  const { compile } = await import("/dist/index.js");
  const { samples } = await import("/bench/page/timing.mjs");
  /** @type {{ kernel: import("/dist/index.js").Kernel, times: number[][] }[]} */
  const runs = [];
  for (const source of sources) {
    const kernel = await (await compile(source)).kernel({ threads });
    // Small whole numbers, whose sums are exact in any order.
    for (const { data } of Object.values(kernel.inputs))
      data.set(Array.from({ length: data.length }, (_, at) => (at % 7) - 3));
    await samples(() => kernel.run(), warmUpMs);
    runs.push({ kernel, times: [] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { kernel, times } of round % 2 ? runs.toReversed() : runs) {
      times.push(await samples(() => kernel.run(), roundMs));
    }
  }
  const [first, second] = runs.map(({ kernel }) => kernel.read("C"));
  if (first.some((value, at) => value !== second[at])) throw new Error("the two schedules give different results");
  for (const { kernel } of runs) kernel.dispose();
  return runs.map(({ times }) => times);
}

/** @type {Extra} */
export async function lesson(browser, { threads, rounds, roundMs, warmUpMs }) {
  const { STEPS } = await importPageCode("lessons/matmul.ts");
  const { before: written, after: automatic } = STEPS.at(-1);
  /** @type {Figures} */
  const figures = {};
  for (const count of threads) {
    const { page } = await browser.tab("nestling", count);
    const request = { sources: [written, automatic], threads: count, rounds: 5 * rounds, roundMs, warmUpMs };
    const times = await page.evaluate(timeAlternately, request);
    const [ours, theirs] = times.map((byRound) => byRound.map(median));
    const on = `on ${count} thread${count === 1 ? "" : "s"}`;
    figures[`the lesson's schedule ${on}, ms`] = median(ours);
    figures[`the automatic schedule ${on}, ms`] = median(theirs);
    figures[`the lesson's time over the automatic one ${on}`] = median(ours.map((ms, round) => ms / theirs[round]));
    const [best, theirBest] = times.map((byRound) => Math.min(...byRound.flat()));
    figures[`the same, best against best, ${on}`] = best / theirBest;
  }
  return figures;
}
