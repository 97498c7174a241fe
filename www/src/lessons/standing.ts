// Whether a text solves a challenge, and if not, what it lacks.

import type * as Examine from "../engine/examine.ts";
import { definitionsOf, withSizes, writtenSizes } from "./change.ts";
import { type ChallengeStep, type Limits, MEASURES, type Measure } from "./step.ts";

export interface Standing {
  /** A sentence in which backticks set off code, or null if the challenge is solved. */
  miss: string | null;
  /** Those of the schedule, if there is a budget and they could be counted. */
  counts: Limits | null;
}

export const limitsIn = (budget: Limits) => Object.entries(budget) as [Measure, number][];

export async function standingOf(
  { challenge: { budget }, after, traced }: ChallengeStep,
  source: string,
  examiner: Pick<typeof Examine, "compare" | "count">,
): Promise<Standing> {
  if (!budget) return { miss: await examiner.compare(source, after), counts: null };
  // The learner may set other sizes, to time the schedule. It is counted at the challenge's.
  const [mine, wanted] = [source, after].map((text) => definitionsOf(withSizes(text, writtenSizes(after))));
  if (mine !== wanted) return { miss: "Only the schedule may change, and the program itself has.", counts: null };
  const counted = await examiner.count(source, after, traced ?? {});
  if ("obstacle" in counted) return { miss: counted.obstacle, counts: null };
  const over = limitsIn(budget).flatMap(([measure, limit]) =>
    counted.counts[measure] > limit ? MEASURES[measure] : [],
  );
  const miss = over.length > 0 ? `There are too many ${new Intl.ListFormat("en").format(over)}.` : null;
  return { miss, counts: counted.counts };
}
