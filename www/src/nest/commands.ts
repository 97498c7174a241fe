// Carrying out actions: from a menu, a key, a drop or a button.

import { changeSource } from "../source/editor.ts";
import { previewedEdit } from "../state/links.ts";
import { analysis, current, isBroken, source, type Version } from "../state/program.ts";
import { type Action, judge, judgeWhole } from "./actions/judge.ts";
import { dropsFor, offerFor } from "./actions/offers.ts";
import { isAutomatic, startingOver } from "./actions/starts.ts";
import { dragged, hoveredDrop, legalDrops } from "./dragging.ts";
import {
  controlFor,
  editable,
  focusAfterEdit,
  keyOf,
  openMenu,
  refuse,
  remark,
  type Start,
  type Subject,
} from "./editing.ts";

/** Makes the edit if the compiler accepts it. Gives the reason if it does not. */
export async function perform(version: Version, action: Action): Promise<string | null> {
  const verdict = await judgeWhole(version, action);
  if ("refusal" in verdict) return verdict.refusal;
  if (version.request.source !== source.peek()) return "The text has changed meanwhile.";
  // The menu is about to go, and until the new nest is drawn, keys go to what opened it.
  openMenu.peek()?.anchor.focus({ preventScroll: true });
  focusAfterEdit.value = keyOf(action.subject);
  changeSource(verdict.changes);
  if (verdict.remark) remark.value = { text: verdict.remark, isRefusal: false };
  return null;
}

async function performOrSay(version: Version, action: Action): Promise<boolean> {
  const refusal = await perform(version, action);
  if (refusal) refuse(`${action.label.replace(/ by$/, "")}: ${refusal[0].toLowerCase()}${refusal.slice(1)}`);
  return refusal === null;
}

/** The version to edit, once the present text is compiled. */
async function whenCompiled(): Promise<Version | null> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const stop = analysis.subscribe((found) => {
    if (current.peek() || (isBroken.peek() && found?.source === source.peek())) resolve();
  });
  await promise.finally(stop);
  return editable.peek();
}

/** An automatic stage has no directives to change, so its menu opens with the ways to get some. */
function offerStarts(subject: Subject) {
  const anchor = controlFor(keyOf(subject));
  if (anchor) openMenu.value = { subject, anchor };
}

async function pressOn(subject: Subject, shortcut: string): Promise<Subject> {
  const version = await whenCompiled();
  if (!version) return subject;
  if (isAutomatic(version.compiled, subject.stage)) offerStarts(subject);
  const actions = offerFor(version, subject).groups.flat();
  const action = actions.find((offered) => offered.shortcut === shortcut);
  return action && (await performOrSay(version, action)) ? action.subject : subject;
}

let lastPress: { pressed: string; version: Version | null; done: Promise<Subject> } | null = null;

/** Keys may come faster than nests. One that finds the focus not yet moved goes where the key before it leads. */
export function press(subject: Subject, shortcut: string) {
  const [pressed, earlier] = [keyOf(subject), lastPress];
  const isAhead = earlier?.pressed === pressed && (earlier.version === current.peek() || focusAfterEdit.peek());
  const turn = earlier?.done.then((next) => (isAhead ? next : subject)) ?? Promise.resolve(subject);
  lastPress = { pressed, version: current.peek(), done: turn.then((target) => pressOn(target, shortcut)) };
}

export async function startOver(start: Start) {
  const version = await whenCompiled();
  const stage = version?.compiled.stages.at(-1)?.name;
  if (version && stage) await performOrSay(version, startingOver(version, start, { stage }));
}

export async function findDrops(version: Version, subject: Subject) {
  for (const action of dropsFor(version, subject)) {
    const verdict = await judge(version, action);
    if (dragged.peek() !== subject) return;
    if ("changes" in verdict && action.drop) legalDrops.value = new Set(legalDrops.peek()).add(action.drop);
  }
}

const dropAt = (version: Version, subject: Subject, key: string) =>
  dropsFor(version, subject).find((action) => action.drop === key);

export async function previewDrop(version: Version, subject: Subject, key: string) {
  const action = dropAt(version, subject, key);
  const verdict = action && (await judge(version, action));
  if (hoveredDrop.peek() === key) previewedEdit.value = verdict && "changes" in verdict ? verdict.changes : null;
}

export async function drop(version: Version, subject: Subject, key: string) {
  const action = dropAt(version, subject, key);
  const [stage, loop] = key.split(" ");
  const automatic = [subject, { stage, loop }].find((end) => isAutomatic(version.compiled, end.stage));
  if (action) await performOrSay(version, action);
  else if (automatic) offerStarts(automatic);
  else if (stage !== subject.stage) refuse(`\`${subject.stage}\` cannot be computed there.`);
}
