// Keeps the editor, the inputs' data, the address and the saved work in step.

import { batch, signal } from "@preact/signals";
import { idOfFile, lessonLink } from "../lessons/link.ts";
import { notice, warn } from "../shell/notice.ts";
import { replaceSource } from "../source/editor.ts";
import { given, setGiven } from "../state/data.ts";
import { isEmbedded } from "../state/embedding.ts";
import { hasLesson } from "../state/view.ts";
import { type HistoryState, type Opened, resolve } from "./address.ts";
import { content, currentWork, missingInputs, progress, save, saveChange, startFrom, storedWork } from "./autosave.ts";
import { type Data, saveData, savedInputs } from "./data-store.ts";
import { isSameContent, isWork, latestPass, newId, readAll, readAllWork, remove, write } from "./store.ts";
import { isLessonFile, readProgram } from "./text.ts";
import { showView } from "./view.ts";

/** It changes whenever another program takes the editor, and not when that one is edited. */
export const opened = signal<Opened>({ source: "", origin: "new" });

const addressOf = (fragment: string) => location.pathname + location.search + fragment;

/** The fragment that opened the program, if it was not a damaged one. */
let openedBy = "";
/** Counts the openings, so that a slow one never replaces a later one. */
let openings = 0;

/** Once the program is edited, the address stops naming the link or the example, which it no longer is. */
function record() {
  const { lesson, example, origin } = opened.peek();
  const work = currentWork.peek()?.id;
  const draft = origin === "lesson" && !lesson ? content.peek() : undefined;
  const state: HistoryState = work
    ? { work }
    : { example, draft, isNewPass: lesson !== undefined, lessonText: lesson?.fileText };
  const fragment = !work ? openedBy : lesson ? lessonLink(lesson.id, lesson.at) : "";
  // Browsers limit how often a page may do this.
  if (fragment === location.hash && JSON.stringify(state) === JSON.stringify(history.state)) return;
  history.replaceState(state, "", addressOf(fragment));
}

const isSameData = (a: Data, b: Data) => a.size === b.size && [...a].every(([name, data]) => b.get(name) === data);

export function show(next: Opened) {
  const { data = new Map() } = next;
  batch(() => {
    opened.value = next;
    hasLesson.value = next.lesson !== undefined;
    progress.value = next.progress ?? null;
    missingInputs.value = next.missing ?? [];
    if (!isSameData(data, given.peek())) setGiven(data);
    replaceSource(next.source);
    showView(next.view ?? {});
    startFrom(next);
    if (next.warning) warn(next.warning);
  });
}

async function follow(fragment: string, state: HistoryState | null, isNew: boolean) {
  const opening = ++openings;
  try {
    const next = await resolve(fragment, state);
    if (opening !== openings) return;
    if (isNew) history.pushState(state, "", addressOf(fragment));
    notice.value = null;
    openedBy = fragment;
    show(next);
    record();
  } catch (error) {
    if (opening === openings) warn((error as Error).message);
  }
}

/** Opens what the fragment and the state name, as a new entry of the history. */
export const go = (fragment: string, state: HistoryState | null = null) => follow(fragment, state, true);

/** Saves a program as work, unless that is there already, and opens it. */
export function openAsWork(source: string, name: string | null = null, data: Data = new Map()) {
  const wanted = { source, inputs: savedInputs(data), progress: null };
  const same = readAllWork().find((work) => isSameContent(work, wanted) && work.name === name);
  const work = same ?? { ...wanted, id: newId(), name, saved: Date.now() };
  if (!same) write(work);
  if (data.size > 0) saveData(data);
  return go("", { work: work.id });
}

/** A file that was opened before goes on with its latest pass. */
function openLesson(lessonText: string) {
  const id = idOfFile(lessonText);
  return go(lessonLink(id, latestPass(id)?.progress?.at), { lessonText });
}

export async function openFile(file: File) {
  if (isEmbedded) return warn(`${file.name} was not opened. Choose “Open in the playground” first.`);
  try {
    const text = await readProgram(file, file.name);
    await (isLessonFile(file.name, text) ? openLesson(text) : openAsWork(text, file.name));
  } catch (error) {
    warn((error as Error).message);
  }
}

/** The id of the open program's entry. A program without one is saved first, even if it is unchanged. */
export function savedWork(): string {
  const { id } = storedWork.peek() ?? save();
  record();
  return id;
}

export async function deleteWork(id: string) {
  remove(id);
  if (id === currentWork.peek()?.id) await follow("", null, false);
}

/** What the address names. Back may be pressed while that is loaded, before the history is followed. */
async function resolveAddress(): Promise<Opened> {
  const address = () => JSON.stringify([location.hash, history.state]);
  const asked = address();
  const result = resolve(location.hash, history.state);
  await Promise.allSettled([result]);
  return address() === asked ? result : resolveAddress();
}

/** Opens what the page's address names, and follows the history from then on. */
export async function startSession() {
  const first = await resolveAddress().catch((error: Error) => warn(error.message));
  show(first ?? (await resolve("", null)));
  // A link that could not be opened stays in the address, where it can be mended or tried again.
  if (first) {
    openedBy = location.hash;
    record();
  }
  if (!notice.peek() && !readAll().every(isWork)) {
    warn("Some saved work is damaged, or from a newer Nestling. It is untouched, and Your work can download it.");
  }
  content.subscribe(() => {
    if (saveChange()) record();
  });
  addEventListener("popstate", ({ state }) => follow(location.hash, state, false));
}
