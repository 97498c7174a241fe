// Opening a step of a lesson. Each step keeps the learner's own text, so going on or back loses nothing.

import type { Opened } from "../share/address.ts";
import type { Data } from "../share/data-store.ts";
import type { Progress, StepProgress } from "../share/store.ts";
import { withoutComments } from "../source/edits.ts";
import { LESSONS } from "./catalog.ts";
import { withSizes } from "./change.ts";
import type { LessonStep } from "./step.ts";

export interface LessonPlace {
  id: string;
  title: string;
  steps: readonly LessonStep[];
  at: number;
  step: LessonStep;
}

const UNTOUCHED: StepProgress = { source: null, prediction: null, isTried: false };

export const withStep = (progress: Progress, at: number, change: Partial<StepProgress>): Progress => ({
  ...progress,
  steps: { ...progress.steps, [at]: { ...UNTOUCHED, ...progress.steps[at], ...change } },
});

/** A text without what makes no difference to the compiler. */
export const bare = (source: string) => withoutComments(source).replace(/[\s;]/g, "");

/** A lesson's program at the sizes of the learner's data. Every axis of a lesson's input is a plain size. */
export function fittedTo(data: Data | undefined, source: string): string {
  const sizes = [...source.matchAll(/^input (\w+): \w+\[(.*?)\]/gm)].flatMap(([, name, axes]) => {
    const [names, shape] = [axes.split(", "), data?.get(name)?.tensor.shape];
    return shape?.length === names.length ? names.map((size, axis) => [size, shape[axis]]) : [];
  });
  return withSizes(source, Object.fromEntries(sizes));
}

/** `base` is the pass that goes on: its text is that of the step at which it was left. */
export async function openStep(id: string, wanted: number, base: Opened) {
  const lesson = LESSONS.find((other) => other.id === id);
  if (!lesson) throw new Error(`This link names a lesson that is not here: “${id.slice(0, 40)}”.`);
  const { STEPS: steps } = await lesson.load().catch(() => {
    throw new Error("The lesson could not be loaded. Check the connection, and reload the page.");
  });
  // A later release may have fewer steps.
  const within = (at: number) => Math.min(Math.max(at, 0), steps.length - 1);
  const startOf = (at: number) => fittedTo(base.data, steps[at].before);
  const at = within(wanted);

  let progress: Progress = { lesson: id, at, steps: base.progress?.steps ?? {} };
  if (base.progress) {
    const left = within(base.progress.at);
    progress = withStep(progress, left, { source: base.source === startOf(left) ? null : base.source });
  }
  // The learner's comments and spacing come along from the step before. Other edits would make this step's counts
  // false.
  const previous = progress.steps[at - 1]?.source;
  const isCarried = previous && base.progress?.at !== at && bare(previous) === bare(startOf(at));
  const source = progress.steps[at]?.source ?? (isCarried ? previous : startOf(at));
  const place: LessonPlace = { id, title: lesson.title, steps, at, step: steps[at] };
  return { source, progress, lesson: place, view: { tab: steps[at].tab } };
}
