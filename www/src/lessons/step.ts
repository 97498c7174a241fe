import type { Sizes } from "../engine/protocol.ts";
import type { Tab } from "../state/view.ts";
import type { StepChange } from "./change.ts";

/** One step of a lesson: a program, a prediction, and a change that tests it. In its texts, backticks set off code. */
export interface LessonStep {
  title: string;
  paragraphs: string[];
  /** The view that shows the answer. */
  tab: Tab;
  /** The sizes that the text's counts assume, for Trace. */
  traced?: Sizes;
  /** Whether the times before and after the change are worth comparing. */
  isTimed?: boolean;
  before: string;
  question: string;
  choices: string[];
  /** The right one of `choices`. */
  answer: string;
  change: StepChange;
  /** The result by which the change is known, where it leaves the loops as they are. */
  result?: number;
  /** The program with the change made. */
  after: string;
  explanation: string;
}

export type StepPlan = Omit<LessonStep, "after">;

export const lessonOf = (plans: StepPlan[]): LessonStep[] =>
  plans.map((plan) => ({ ...plan, after: plan.change.make(plan.before) }));
