// How the page is laid out and coloured.

import { computed, effect, signal } from "@preact/signals";
import { isEmbedded } from "./embedding.ts";
import { storedTheme, storeTheme, type Theme } from "./preferences.ts";

export type Tab = "Output" | "Reduction" | "Trace" | "Speed" | "Wasm";
export type PanelName = "source" | "nest" | "result" | "steps" | "data";

export const tab = signal<Tab>("Output");
export const isPresenting = signal(false);
export const zoom = computed(() => (isPresenting.value ? 1.25 : 1));

const windowWidth = signal(innerWidth);
const windowHeight = signal(innerHeight);
addEventListener("resize", () => {
  windowWidth.value = innerWidth;
  windowHeight.value = innerHeight;
});

const LESSON_WIDTH = 308;
export const hasLesson = signal(false);
export const isLessonBeside = computed(() => hasLesson.value && windowWidth.value / zoom.value >= 1140);

/** Whether Output shows a program that can be played. Its controls and its picture need a wide column. */
export const hasPlayer = signal(false);

export const layout = computed(() => {
  // An embed has fewer parts, which fit the column of an article.
  if (isEmbedded) return windowWidth.value < 640 ? "phone" : "two";
  const width = windowWidth.value / zoom.value - (isLessonBeside.value ? LESSON_WIDTH : 0);
  if (width < 800) return "phone";
  return width < 1280 || tab.value !== "Output" || hasPlayer.value ? "two" : "three";
});

/** Whether Present is on a screen too low for the source and the nest to share a column. */
export const isLow = computed(
  () => isPresenting.value && layout.value === "two" && windowHeight.value / zoom.value < 720,
);

/** The part that has the room of the others. */
export const enlarged = signal<PanelName | null>(null);

const darkQuery = matchMedia("(prefers-color-scheme: dark)");
const isSystemDark = signal(darkQuery.matches);
darkQuery.addEventListener("change", (event) => {
  isSystemDark.value = event.matches;
});

export const chosenTheme = signal(isEmbedded ? null : storedTheme());
export const theme = computed<Theme>(() => chosenTheme.value ?? (isSystemDark.value ? "dark" : "light"));

export function chooseTheme(next: Theme) {
  chosenTheme.value = next;
  storeTheme(next);
}

// Whatever opens a tab wants it seen.
tab.subscribe(() => {
  if (enlarged.peek() !== "result") enlarged.value = null;
});

effect(() => {
  document.documentElement.dataset.theme = theme.value;
  document.documentElement.style.setProperty("--zoom", String(zoom.value));
});
