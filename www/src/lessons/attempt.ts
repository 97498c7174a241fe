// What the learner does at the open step, and what that step asks of the other parts of the page.

import { batch, computed, effect, signal } from "@preact/signals";
import { mismatchOf } from "../engine/mismatch.ts";
import type { Analysis, Span } from "../engine/protocol.ts";
import type { ShownTensor } from "../engine/tensor.ts";
import { examiner, inspector } from "../engine/workers.ts";
import { progress } from "../share/autosave.ts";
import { opened } from "../share/session.ts";
import type { StepProgress } from "../share/store.ts";
import { changeSource, editor } from "../source/editor.ts";
import { given, revision } from "../state/data.ts";
import { sourceMarks, tracedSizes } from "../state/links.ts";
import { analysis, current, source } from "../state/program.ts";
import { agreement, result, timing } from "../state/run.ts";
import { threads } from "../state/threads.ts";
import { bare, definitionsOf, writtenSizes } from "./change.ts";
import { judge, type Verdict } from "./judge.ts";
import { fittedTo, withStep } from "./place.ts";
import { type ChangeStep, hasChange, type LessonStep } from "./step.ts";

export const step = computed(() => opened.value.lesson?.step);

export const stepProgress = computed(() => progress.value?.steps[progress.value.at]);

/** Once the change has been made its explanation stays, whatever the learner tries next. */
export const isTried = computed(() => stepProgress.value?.isTried ?? false);

export function noteProgress(change: Partial<StepProgress>) {
  const pass = progress.peek();
  if (pass) progress.value = withStep(pass, pass.at, change);
}

/** What the open step has come to know. Another step starts afresh. */
const memory = computed(() => ({
  opened: opened.value,
  analyses: new Map<string, Promise<Analysis>>(),
  /** The last text that compiled without the change. */
  earlier: null as string | null,
  /** The text on both sides of the last Try it. */
  attempt: null as { from: string; to: string } | null,
}));

const MAX_ANALYSES = 16;

function analyze(text: string): Promise<Analysis> {
  const [{ analyses }, count] = [memory.peek(), threads.peek()];
  const key = `${count} ${text}`;
  if (analyses.size > MAX_ANALYSES) analyses.clear();
  const found =
    analyses.get(key) ??
    inspector.ask((worker) => worker.analyze({ source: text, sizes: {}, threads: count, data: 0 }));
  analyses.set(key, found);
  found.catch(() => analyses.delete(key));
  return found;
}

const judged = signal<(Verdict & { step: ChangeStep; source: string }) | null>(null);

/** The verdict on the present text, once there is one. */
const verdict = computed(() =>
  judged.value?.source === source.value && judged.value?.step === step.value ? judged.value : null,
);

effect(() => {
  const [open, present, known] = [step.value, analysis.value, memory.value];
  if (!hasChange(open) || present?.source !== source.value) return;
  judge(open, present, known.earlier, analyze).then(
    (found) => {
      if (known !== memory.peek() || present.source !== source.peek()) return;
      if (!found.isMade && present.compiled) known.earlier = present.source;
      judged.value = { ...found, step: open, source: present.source };
    },
    // The compiler's worker was ended for a newer text.
    () => {},
  );
});

const freshResult = computed(() => (result.value?.version === current.value ? result.value : null));

/** What the open step's change gives, if it gives something new. Such a change may leave the loops as they are. */
const changedOutputs = signal<{ step: LessonStep; outputs: ShownTensor[] | null } | null>(null);

effect(() => {
  const open = step.value;
  if (!hasChange(open) || definitionsOf(open.before) === definitionsOf(open.after)) return;
  examiner
    .settle()
    .then(() => examiner.ask((worker) => worker.changedOutputs(open.before, open.after)))
    .then(
      (outputs) => {
        changedOutputs.value = { step: open, outputs };
      },
      // The step was left, and the next one needed the worker.
      () => {},
    );
});

const isMadeByOutputs = computed(() => {
  const [wanted, got] = [changedOutputs.value, freshResult.value?.outputs];
  return Boolean(got && wanted?.outputs && wanted.step === step.value && mismatchOf(got, wanted.outputs) === null);
});

export const isMade = computed(() => isMadeByOutputs.value || (verdict.value?.isMade ?? false));

effect(() => {
  if (isMade.value && !isTried.value) noteProgress({ isTried: true });
});

/** The step's own program, at the sizes of the learner's data. */
const start = computed(() => fittedTo(given.value, step.value?.before ?? ""));

const hasOwnDefinitions = ({ change }: ChangeStep, text: string) =>
  [start.value, change.make(start.value)].some((own) => definitionsOf(own) === definitionsOf(text));

/** Whether the learner has made other changes than the step's, which its numbers do not allow for. */
export const isAltered = computed(() => {
  // While a verdict is awaited the last one stands, so that nothing flickers.
  const last = judged.value;
  if (!last || last.step !== step.value || isMadeByOutputs.value) return false;
  return last.stage === null || !hasOwnDefinitions(last.step, last.source);
});

function addedLines(before: string, after: string): Span[] {
  const old = new Set(before.split("\n"));
  return [...after.matchAll(/^.*\w.*$/gm)]
    .filter(([line]) => !old.has(line))
    .map(({ 0: line, index }) => [index, index + line.length]);
}

/** Makes the editor's text the given one, as one edit that undo takes back, and lights the new lines. */
export function rewrite(text: string) {
  const before = source.peek();
  if (text === before) return;
  changeSource([{ from: 0, to: before.length, insert: text }]);
  // The editor scrolls to the first of these.
  const marks = { lines: addedLines(before, text).reverse(), words: [], note: null };
  sourceMarks.value = marks;
  effect(function () {
    if (source.value === text) return;
    if (sourceMarks.peek() === marks) sourceMarks.value = null;
    this.dispose();
  });
}

/** Scrolls the editor, and never the page, to where the step's change goes. */
export function revealChange({ change }: ChangeStep) {
  const text = source.peek();
  const changed = change.isIn(text) ? change.takeBack(text) : change.make(text);
  const at = text.split("").findIndex((character, offset) => character !== changed[offset]);
  editor.scrollDOM.scrollTop = editor.lineBlockAt(at < 0 ? text.length : at).top - editor.scrollDOM.clientHeight / 2;
}

export function tryIt({ change }: ChangeStep) {
  const from = source.peek();
  const attempt = { from, to: change.make(from) };
  memory.peek().attempt = attempt;
  batch(() => {
    noteProgress({ isTried: true });
    rewrite(attempt.to);
  });
}

export function takeBack({ change }: ChangeStep) {
  const [text, { attempt }] = [source.peek(), memory.peek()];
  rewrite(attempt?.to === text && attempt.from !== text ? attempt.from : change.takeBack(text));
}

export const restoreStart = () => rewrite(start.peek());

/** The milliseconds of the steps' programs that have run on this device in this visit. */
const times = signal<ReadonlyMap<string, number>>(new Map());

/** Times compare only for the same threads, data and edits. A step ends with the program that the next starts from. */
const timeKey = (open: ChangeStep, stage: "before" | "after") =>
  [
    threads.value,
    revision.value,
    hasOwnDefinitions(open, source.value) || definitionsOf(source.value),
    bare(open[stage]),
  ].join();

effect(() => {
  // The agreement comes after the full timing, which replaces that of the first run.
  if (!verdict.value?.stage || !freshResult.value || !agreement.value || !timing.value) return;
  times.value = new Map(times.peek()).set(timeKey(verdict.value.step, verdict.value.stage), timing.value.milliseconds);
});

export const timeOf = (open: ChangeStep, stage: "before" | "after") => times.value.get(timeKey(open, stage));

effect(() => {
  const open = step.value;
  // Trace must show the very counts that a budget limits.
  tracedSizes.value = open?.challenge?.budget
    ? { ...writtenSizes(open.after), ...open.traced }
    : (open?.traced ?? null);
});
