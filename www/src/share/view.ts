// The part of the page's state that a link opens on.

import { effect } from "@preact/signals";
import { chosenStep, picked } from "../state/links.ts";
import { current, source } from "../state/program.ts";
import { steps } from "../state/steps.ts";
import { tab } from "../state/view.ts";
import type { View } from "./view-link.ts";

export const presentView = (): View => ({
  tab: tab.peek(),
  picked: picked.peek() ?? undefined,
  step: chosenStep.peek() ?? undefined,
});

let stopWaiting = () => {};

/** The steps are known only some time after the text, and an edit meanwhile makes them other steps. */
function chooseOnceOutlined(step: number, text: string) {
  stopWaiting = effect(function () {
    const isOutlined = current.value !== null && steps.value.at(-1)?.request === current.value.request;
    if (source.value === text && !isOutlined) return;
    if (source.value === text && step < steps.value.length - 1) chosenStep.value = step;
    this.dispose();
  });
}

/** Shows the view on the present text. */
export function showView(view: View) {
  stopWaiting();
  if (view.tab) tab.value = view.tab;
  picked.value = view.picked ?? null;
  chosenStep.value = null;
  if (view.step !== undefined) chooseOnceOutlined(view.step, source.peek());
}
