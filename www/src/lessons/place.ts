// Opening a step of a lesson. Each step keeps the learner's own text, so going on or back loses nothing.

import type { Opened } from "../share/address.ts";
import type { Data } from "../share/data-store.ts";
import type { Progress, StepProgress } from "../share/store.ts";
import { findLesson } from "./catalog.ts";
import { bare, withSizes, writtenSizes } from "./change.ts";
import type { Lesson, LessonStep } from "./step.ts";

export interface LessonPlace extends Lesson {
  id: string;
  /** The lesson's Markdown. */
  text: string;
  /** The same, unless the lesson is built in. Whatever names the lesson must then carry it along. */
  fileText: string | undefined;
  at: number;
  step: LessonStep;
}

const UNTOUCHED: StepProgress = { source: null, prediction: null, isTried: false };

export const withStep = (progress: Progress, at: number, change: Partial<StepProgress>): Progress => ({
  ...progress,
  steps: { ...progress.steps, [at]: { ...UNTOUCHED, ...progress.steps[at], ...change } },
});

/** A lesson's program at the sizes of the learner's data, as far as its inputs' axes are plain sizes. */
export function fittedTo(data: Data | undefined, source: string): string {
  const written = writtenSizes(source);
  const sizes = [...source.matchAll(/^(?:fixed +)?input +([^\s:]+) *: *\w+\[(.*?)\]/gm)].flatMap(([, name, axes]) => {
    const [names, shape] = [axes.split(",").map((axis) => axis.trim()), data?.get(name)?.tensor.shape];
    return shape?.length === names.length ? names.map((size, axis) => [size, shape[axis]] as const) : [];
  });
  return withSizes(source, Object.fromEntries(sizes.filter(([name]) => Object.hasOwn(written, name))));
}

/** `base` is the pass that goes on: its text is that of the step at which it was left. */
export function openStep(id: string, wanted: number, base: Opened, fileText = base.progress?.text) {
  const lesson = findLesson(id, fileText);
  const { steps } = lesson;
  // A later release may have fewer steps.
  const within = (at: number) => Math.min(Math.max(at, 0), steps.length - 1);
  const startOf = (at: number) => fittedTo(base.data, steps[at].before);
  const at = within(wanted);

  let progress: Progress = { lesson: id, at, steps: base.progress?.steps ?? {}, text: fileText };
  if (base.progress) {
    const left = within(base.progress.at);
    progress = withStep(progress, left, { source: base.source === startOf(left) ? null : base.source });
  }
  // The learner's comments and spacing come along from the step before. Other edits would make this step's counts
  // false.
  const previous = progress.steps[at - 1]?.source;
  const isCarried = previous && base.progress?.at !== at && bare(previous) === bare(startOf(at));
  const source = progress.steps[at]?.source ?? (isCarried ? previous : startOf(at));
  const place: LessonPlace = { ...lesson, id, fileText, at, step: steps[at] };
  return { source, progress, lesson: place, view: { tab: steps[at].tab } };
}
