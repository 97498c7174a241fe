// A lesson, as `format/read.ts` reads it from a Markdown file. A challenge is a step that has a goal.

import type { Token } from "marked";
import type { Sizes } from "../engine/protocol.ts";
import type { Tab } from "../state/view.ts";
import type { StepChange } from "./change.ts";

export interface Lesson {
  title: string;
  summary: string;
  steps: LessonStep[];
}

export interface Quiz {
  question: Token[];
  /** Each is a line of Markdown. Saved work holds the chosen one as it is written. */
  choices: string[];
  /** The right one of `choices`. */
  answer: string;
}

/** What a budget can limit, with the words that the page uses for it. */
export const MEASURES = {
  loads: "loads",
  stores: "stores",
  misses: "misses",
  recomputed: "recomputed values",
  bytes: "bytes stored",
};

export type Measure = keyof typeof MEASURES;
export type Limits = Partial<Record<Measure, number>>;

export interface Challenge {
  /** The counts that a schedule may not exceed. Null if the goal is to give the solution's outputs. */
  budget: Limits | null;
  hints: Token[][];
  /** The line of the file at which the solution is written. */
  line: number;
}

/** A step has a change to try or a challenge to solve, or it only shows a program. */
export interface LessonStep {
  title: string;
  text: Token[];
  /** The view that shows the answer. */
  tab: Tab;
  /** The sizes that the text's counts assume, for Trace. */
  traced: Sizes | null;
  /** Whether the times before and after the change are worth comparing. */
  isTimed: boolean;
  before: string;
  quiz: Quiz | null;
  change: StepChange | null;
  challenge: Challenge | null;
  /** The program with the change made, or the challenge's solution. */
  after: string;
  explanation: Token[];
}

export type ChangeStep = LessonStep & { change: StepChange };
export type ChallengeStep = LessonStep & { challenge: Challenge };

export const hasChange = (step: LessonStep | undefined): step is ChangeStep => Boolean(step?.change);
export const isChallenge = (step: LessonStep | undefined): step is ChallengeStep => Boolean(step?.challenge);
