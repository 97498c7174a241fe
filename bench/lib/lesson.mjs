// The schedule that the matmul lesson ends on, against the automatic one.
import { readFileSync } from "node:fs";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { at } from "../../scripts/lib/system.mjs";
import { median } from "./statistics.mjs";

/** @import { Extra, Figures } from "../types.ts" */

/** @type {Extra} */
export async function lesson(engine, { threads, rounds, roundMs, warmUpMs }) {
  const { readLesson } = await importPageCode("lessons/format/read.ts");
  const { steps } = readLesson(readFileSync(at("lessons/matmul.md"), "utf8"));
  const { before: written, after: automatic } = steps.at(-1);
  /** @type {Figures} */
  const figures = {};
  for (const count of threads) {
    const tab = await engine.tab("nestling", count);
    const request = { sources: [written, automatic], threads: count, rounds: 5 * rounds, roundMs, warmUpMs };
    /** @type {number[][][]} */
    const times = await tab.callIn("lesson", "timeAlternately", request);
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
