// The state of working on the nest. The code that makes and judges edits is fetched when it is first needed.

import { computed, signal } from "@preact/signals";
import { pointedNode, previewedEdit, sourceMarks, sourcePlace } from "../state/links.ts";
import { current, isBroken, source } from "../state/program.ts";
import { shownStep } from "../state/steps.ts";
import { tab } from "../state/view.ts";

/** What an edit applies to: a stage, or one of its loops. Names are used because ids change with the sizes. */
export interface EditTarget {
  stage: string;
  loop?: string;
}

export type Start = "plain" | "automatic";

export interface Menu {
  /** Null for the list of all directives. */
  target: EditTarget | null;
  anchor: HTMLElement;
}

/** The version that the nest's controls edit. */
export const editable = computed(() => (shownStep.value ? null : current.value));

export const openMenu = signal<Menu | null>(null);

/** Why a key or a drop did nothing, or what an edit changed besides. */
export const remark = signal<{ text: string; isRefusal: boolean } | null>(null);

/** The key of the loop or stage that gets the focus once the edited nest is drawn. */
export const focusAfterEdit = signal<string | null>(null);

export const keyOf = ({ stage, loop }: EditTarget) => (loop === undefined ? stage : `${stage} ${loop}`);

/** The button of a loop or a stage, or else the nearest one that the nest has. */
export function controlFor(key: string): HTMLElement | undefined {
  const stage = CSS.escape(key.split(" ")[0]);
  const selectors = [`[data-loop="${CSS.escape(key)}"]`, `[data-loop^="${stage} "]`, `[data-stage="${stage}"]`];
  if (!key.includes(" ")) selectors.reverse();
  return [...selectors, "[data-loop]"].flatMap((selector) => document.querySelector<HTMLElement>(selector) ?? [])[0];
}

export function refuse(text: string) {
  remark.value = { text, isRefusal: true };
}

export async function withCommands(use: (commands: typeof import("./commands.ts")) => unknown) {
  const commands = await import("./commands.ts").catch(() => null);
  if (commands) await use(commands);
  else refuse("The controls could not be fetched. Reload the page once you are online.");
}

/** Says why the nest cannot be edited, unless that is only a compilation that is about to end. */
export function isLocked(): boolean {
  const reason = shownStep.peek()
    ? "This is an earlier step. Go back to the last step to change the loops."
    : isBroken.peek() && "The program has an error. Mend it, or undo, to change the loops.";
  if (reason) refuse(reason);
  return !!reason;
}

export function toggleMenu(target: EditTarget | null, anchor: HTMLElement) {
  remark.value = null;
  openMenu.value = openMenu.peek()?.anchor === anchor || isLocked() ? null : { target, anchor };
}

/** A key as `aria-keyshortcuts` spells it, if it is one that an action may have. */
export function shortcutOf({ key, altKey, ctrlKey, metaKey }: KeyboardEvent): string | null {
  const shortcut = altKey ? `Alt+${key}` : key.toUpperCase();
  return !ctrlKey && !metaKey && /^([STUVPW]|Alt\+Arrow(Up|Down))$/.test(shortcut) ? shortcut : null;
}

export function showWasm() {
  tab.value = "Wasm";
}

export function pressOnLoop(target: EditTarget, event: KeyboardEvent) {
  const shortcut = shortcutOf(event);
  if (!shortcut) return;
  event.preventDefault();
  if (shortcut === "W") showWasm();
  else if (!isLocked()) void withCommands(({ press }) => press(target, shortcut));
}

// All of these refer to the previous text.
source.subscribe(() => {
  openMenu.value = null;
  remark.value = null;
  previewedEdit.value = null;
  sourceMarks.value = null;
  pointedNode.value = null;
});

shownStep.subscribe(() => {
  openMenu.value = null;
  remark.value = null;
});

sourcePlace.subscribe((place) => {
  if (place) pointedNode.value = null;
});
