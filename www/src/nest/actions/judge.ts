// Whether an action is allowed. The rules of schedules are the compiler's, so each edit is compiled before it is
// offered.

import type { Analysis, Compiled, Problem } from "../../engine/protocol.ts";
import { inspector } from "../../engine/workers.ts";
import { applied, type Change, writtenBlocks } from "../../source/edits.ts";
import type { Version } from "../../state/program.ts";
import type { IconName } from "../../ui/Icon.tsx";
import type { EditTarget } from "../editing.ts";
import type { Draft } from "./draft.ts";

export type Factor = "split" | "unroll" | "rows" | "columns";

export interface Action {
  icon: IconName;
  /** Backticks set off code. */
  label: string;
  /** The numbers that follow the label, each with what a screen reader calls it. */
  factors?: Partial<Record<Factor, string>>;
  /** The directive that it writes, where the label does not say. */
  directive?: string;
  /** As `aria-keyshortcuts` spells it. */
  shortcut?: string;
  /** The key of the place at which a drag does the same. */
  drop?: string;
  /** One of many places, so it is listed only if it is allowed. */
  isOptional?: boolean;
  /** What it works on, and what has the focus afterwards. */
  target: EditTarget;
  /** The ways to write it, the smallest edit first. There are none if the schedule already says this. */
  drafts(): Draft[] | Promise<Draft[]>;
  /** Whether the result is what was asked for. Without this, any change to the nest is. */
  isAchieved?(compiled: Compiled): boolean;
}

export type Verdict = { changes: Change[]; remark: string | null } | { refusal: string };

const analyses = new WeakMap<Version, Map<string, Promise<Analysis>>>();

/** Compiles another text with the sizes and threads of a version. */
export function analyze(version: Version, source: string): Promise<Analysis> {
  const known = analyses.get(version) ?? new Map<string, Promise<Analysis>>();
  const analysis = known.get(source) ?? inspector.ask((worker) => worker.analyze({ ...version.request, source }));
  analyses.set(version, known.set(source, analysis));
  return analysis;
}

/** The compiler's words. If it objects to a directive that was there before, that one is named. */
function refusalOf(version: Version, text: string, { message, hint, span }: Problem): string {
  const offset = span?.[0] ?? -1;
  const directives = writtenBlocks(text).flatMap((block) => block.directives);
  const refused = directives.find(({ from, to }) => from <= offset && offset < to);
  const written = refused && text.slice(refused.from, refused.to);
  if (written && version.request.source.includes(written)) return `It would break \`${written}\`: ${message}.`;
  return `It would be refused: ${message}${hint ? `; ${hint}` : ""}.`;
}

/**
 * A cache takes its loops from its stage, so an edit to the stage can leave the cache's block without a meaning. That
 * block is then dropped, and the copy is scheduled automatically.
 */
async function judgeDraft(version: Version, action: Action, draft: Draft, dropped: string[] = []): Promise<Verdict> {
  const { compiled, problems } = await analyze(version, draft.text);
  if (compiled) {
    const isAchieved = action.isAchieved?.(compiled) ?? compiled.nest.text !== version.compiled.nest.text;
    if (!isAchieved) return { refusal: "It would change nothing." };
    const automatic = dropped.filter((name) => compiled.blocks.some(({ stage }) => stage === name));
    const remarks = automatic.map(
      (name) => `The block of \`${name}\` no longer fitted, so its loops are automatic now.`,
    );
    return { changes: draft.changes, remark: remarks.join(" ") || null };
  }
  const [problem] = problems;
  const offset = problem.span?.[0] ?? -1;
  const stage = writtenBlocks(draft.text).find(({ from, close }) => from <= offset && offset <= close)?.stage;
  if (!stage || stage === action.target.stage || version.compiled.stages.some(({ name }) => name === stage)) {
    return { refusal: refusalOf(version, draft.text, problem) };
  }
  return judgeDraft(version, action, draft.removeBlocks([stage]), [...dropped, stage]);
}

const failed = ({ message }: Error): Verdict => ({ refusal: `It could not be compiled: ${message}.` });

export async function judge(version: Version, action: Action): Promise<Verdict> {
  try {
    let verdict: Verdict = { refusal: "The schedule says that already." };
    for (const draft of await action.drafts()) {
      if (draft.text === version.request.source) continue;
      verdict = await judgeDraft(version, action, draft);
      if ("changes" in verdict) break;
    }
    return verdict;
  } catch (error) {
    return failed(error as Error);
  }
}

/**
 * As `judge`, but as far as the module. That is too slow for every item of a menu, so it is for the one that is chosen.
 */
export async function judgeWhole(version: Version, action: Action): Promise<Verdict> {
  const verdict = await judge(version, action);
  if ("refusal" in verdict) return verdict;
  const source = applied(version.request.source, verdict.changes);
  return inspector
    .ask((worker) => worker.loweringProblem({ ...version.request, source }))
    .then((problem) => (problem ? { refusal: refusalOf(version, source, problem) } : verdict), failed);
}
