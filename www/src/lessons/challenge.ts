// How the learner's text stands against the open challenge. It is examined again after each edit that compiles.

import { computed, effect, signal } from "@preact/signals";
import type { Case } from "../engine/examine.ts";
import { examiner } from "../engine/workers.ts";
import { analysis, source } from "../state/program.ts";
import { isTried, noteProgress, step } from "./attempt.ts";
import { type Standing, standingOf } from "./standing.ts";
import { type ChallengeStep, isChallenge } from "./step.ts";

/** An examination that takes longer than this gives way to the next edit. */
const PATIENCE_MILLISECONDS = 2000;

interface Goal {
  /** The samples and the wanted outputs, unless the challenge has a budget. */
  wanted: Case | null;
  /** What its author must mend, if the challenge's own solution fails. */
  fault: string | null;
}

const prepared = signal<(Goal & { step: ChallengeStep }) | null>(null);
const examined = signal<(Standing & { step: ChallengeStep; source: string }) | null>(null);

export const goal = computed(() => (prepared.value?.step === step.value ? prepared.value : null));

/** The last standing. It stays while the next is awaited, so that nothing flickers. */
export const standing = computed(() => (examined.value?.step === step.value ? examined.value : null));

async function goalOf(open: ChallengeStep): Promise<Goal> {
  if (!open.challenge.budget) return { wanted: await examiner.ask((worker) => worker.caseOf(open.after)), fault: null };
  return { wanted: null, fault: (await examiner.ask((worker) => standingOf(open, open.after, worker))).miss };
}

effect(() => {
  const open = step.value;
  if (!isChallenge(open)) return;
  void examiner
    .settle()
    .then(() => goalOf(open))
    .catch((error: Error) => ({ wanted: null, fault: error.message.split("\n")[0] }))
    .then((found) => {
      if (open === step.peek()) prepared.value = { ...found, step: open };
    });
});

async function examine(open: ChallengeStep, text: string) {
  const isCurrent = () => open === step.peek() && text === source.peek();
  await examiner.settle(PATIENCE_MILLISECONDS);
  if (!isCurrent()) return;
  const found = await examiner
    .ask((worker) => standingOf(open, text, worker))
    .catch((error: Error) => ({ miss: `It could not be checked: ${error.message}`, counts: null }));
  if (!isCurrent()) return;
  examined.value = { ...found, step: open, source: text };
  if (found.miss === null && !isTried.peek()) noteProgress({ isTried: true });
}

effect(() => {
  const [known, present] = [goal.value, analysis.value];
  if (!known || present?.source !== source.value) return;
  const { step: open, wanted } = known;
  if (!present.compiled) {
    examined.value = { miss: "The program has an error.", counts: null, step: open, source: present.source };
  } else if (wanted || open.challenge.budget) {
    void examine(open, present.source);
  }
});
