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
  type EditTarget,
  editable,
  focusAfterEdit,
  keyOf,
  openMenu,
  refuse,
  remark,
  type Start,
} from "./editing.ts";

/** Makes the edit if the compiler accepts it. Gives the reason if it does not. */
export async function perform(version: Version, action: Action): Promise<string | null> {
  const verdict = await judgeWhole(version, action);
  if ("refusal" in verdict) return verdict.refusal;
  if (version.request.source !== source.peek()) return "The text has changed meanwhile.";
  // The menu is about to go, and until the new nest is drawn, keys go to what opened it.
  openMenu.peek()?.anchor.focus({ preventScroll: true });
  focusAfterEdit.value = keyOf(action.target);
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
function offerStarts(target: EditTarget) {
  const anchor = controlFor(keyOf(target));
  if (anchor) openMenu.value = { target, anchor };
}

async function pressOn(target: EditTarget, shortcut: string): Promise<EditTarget> {
  const version = await whenCompiled();
  if (!version) return target;
  if (isAutomatic(version.compiled, target.stage)) offerStarts(target);
  const actions = offerFor(version, target).groups.flat();
  const action = actions.find((offered) => offered.shortcut === shortcut);
  return action && (await performOrSay(version, action)) ? action.target : target;
}

let lastPress: { pressed: string; version: Version | null; done: Promise<EditTarget> } | null = null;

/**
 * Handles a shortcut key on a loop. Keys can arrive before the previous edit has been drawn and has moved the focus.
 * Such a key waits for that edit, and then applies to the loop that the edit would have focused.
 */
export function press(target: EditTarget, shortcut: string) {
  const [pressed, earlier] = [keyOf(target), lastPress];
  const isAhead = earlier?.pressed === pressed && (earlier.version === current.peek() || focusAfterEdit.peek());
  const nextTarget = earlier?.done.then((next) => (isAhead ? next : target)) ?? Promise.resolve(target);
  lastPress = { pressed, version: current.peek(), done: nextTarget.then((resolved) => pressOn(resolved, shortcut)) };
}

export async function startOver(start: Start) {
  const version = await whenCompiled();
  const stage = version?.compiled.stages.at(-1)?.name;
  if (version && stage) await performOrSay(version, startingOver(version, start, { stage }));
}

export async function findDrops(version: Version, target: EditTarget) {
  for (const action of dropsFor(version, target)) {
    const verdict = await judge(version, action);
    if (dragged.peek() !== target) return;
    if ("changes" in verdict && action.drop) legalDrops.value = new Set(legalDrops.peek()).add(action.drop);
  }
}

const dropAt = (version: Version, target: EditTarget, key: string) =>
  dropsFor(version, target).find((action) => action.drop === key);

export async function previewDrop(version: Version, target: EditTarget, key: string) {
  const action = dropAt(version, target, key);
  const verdict = action && (await judge(version, action));
  if (hoveredDrop.peek() === key) previewedEdit.value = verdict && "changes" in verdict ? verdict.changes : null;
}

export async function drop(version: Version, target: EditTarget, key: string) {
  const action = dropAt(version, target, key);
  const [stage, loop] = key.split(" ");
  const automatic = [target, { stage, loop }].find((end) => isAutomatic(version.compiled, end.stage));
  if (action) await performOrSay(version, action);
  else if (automatic) offerStarts(automatic);
  else if (stage !== target.stage) refuse(`\`${target.stage}\` cannot be computed there.`);
}
