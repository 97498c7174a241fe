// Whether a text has a step's change in it. The resulting nest decides, so any spelling counts.

import type { Analysis } from "../engine/protocol.ts";
import { withSizes, writtenSizes } from "./change.ts";
import { outlineOf } from "./outline.ts";
import type { ChangeStep } from "./step.ts";

export interface Verdict {
  isMade: boolean;
  /** Whether its loops are those of the step's own program, before the change or after it. */
  stage: "before" | "after" | null;
}

/**
 * `earlier` is the learner's last text without the change. With it, a change counts though it was typed into a
 * program that the learner had already altered.
 */
export async function judge(
  step: ChangeStep,
  present: Analysis,
  earlier: string | null,
  analyze: (source: string) => Promise<Analysis>,
): Promise<Verdict> {
  const outline = outlineOf(present);
  if (outline === null) return { isMade: false, stage: null };
  const sizes = present.sizes.flatMap(({ name, value, isFormula }) => (isFormula ? [] : [[name, value] as const]));
  const matches = async (source: string) => outlineOf(await analyze(source)) === outline;

  // Only the sizes that differ are written, so that the change still finds a line such as `size N = 100_000`.
  const written = writtenSizes(step.before);
  const before = withSizes(step.before, Object.fromEntries(sizes.filter(([name, value]) => written[name] !== value)));
  const after = step.change.make(before);
  // Where the sizes are the change, `before` has them already, and so is no other program.
  if ((await matches(after)) && (after === before || !(await matches(before)))) {
    return { isMade: true, stage: "after" };
  }
  if (await matches(before)) return { isMade: false, stage: "before" };
  const isMade =
    earlier !== null &&
    present.compiled !== null &&
    (await matches(step.change.make(earlier))) &&
    !(await matches(earlier));
  return { isMade, stage: null };
}
