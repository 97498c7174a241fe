// Saves each edit. The first edit of an example, a link or another tab's work starts a new entry, so none is lost.

import { computed, signal } from "@preact/signals";
import { given } from "../state/data.ts";
import { source } from "../state/program.ts";
import type { Opened } from "./address.ts";
import { saveData, savedInputs, unsavedData } from "./data-store.ts";
import {
  type Content,
  isSameContent,
  isWork,
  newId,
  type Progress,
  read,
  readWork,
  remove,
  type SavedInput,
  storeRevision,
  unsaved,
  type Work,
  write,
} from "./store.ts";

/** What the learner has done in the open lesson. */
export const progress = signal<Progress | null>(null);

/** The inputs whose saved data could not be found. The entry goes on naming it, in case it was only out of reach. */
export const missingInputs = signal<readonly SavedInput[]>([]);

export const content = computed<Content>(() => ({
  source: source.value,
  inputs: savedInputs(given.value, missingInputs.value),
  progress: progress.value,
}));

/** The entry of the open program, as this tab last read or wrote it. Null until that program is edited. */
export const currentWork = signal<Work | null>(null);

/** That entry as it is now, which another tab may have renamed, changed or deleted. */
export const storedWork = computed(() => {
  storeRevision.value;
  return readWork(currentWork.value?.id);
});

/** The program as it was opened, unless it was saved work then. */
let original: Content | null = null;
/** What needs no saving: the program as it was opened or last saved. */
let settled = content.peek();

/** Whether this tab may write to its entry. */
let isOwner = false;
let release = new AbortController();

/** Holds the entry's lock until the tab moves on. A second tab waits for it, and until then saves to a copy. */
function adopt(work: Work | null, isNew: boolean) {
  release.abort();
  release = new AbortController();
  const { signal } = release;
  isOwner = isNew;
  if (!work) return;
  const hold = () => {
    if (signal.aborted) return;
    isOwner = true;
    return new Promise((resolve) => signal.addEventListener("abort", resolve));
  };
  // A page served without TLS has no locks, and so saves to a copy once in each visit.
  navigator.locks?.request(`nestling.work.${work.id}`, { signal }, hold).catch(() => {});
}

/** Call it once `content` is that of the program that has opened. */
export function startFrom({ work }: Opened) {
  const isSameEntry = work !== undefined && work.id === currentWork.peek()?.id;
  if (!isSameEntry) adopt(work ?? null, work !== undefined && unsaved.peek().has(work.id));
  currentWork.value = work ?? null;
  original = work ? null : content.peek();
  // Going to another step of a lesson is progress, but not worth a copy of the entry.
  settled = isSameEntry && isOwner ? work : content.peek();
}

/** Whether another tab has saved to the entry since this one saw it. */
function hasMoved({ id, source, saved }: Work): boolean {
  const entry = read(id);
  return entry !== null && !(isWork(entry) && entry.source === source && entry.saved === saved);
}

/** Saves the open program, whether or not it has changed. */
export function save(): Work {
  const [last, stored] = [currentWork.peek(), storedWork.peek()];
  const isInPlace = last !== null && isOwner && !hasMoved(last);
  settled = content.peek();
  const work = {
    ...settled,
    id: isInPlace ? last.id : newId(),
    name: (stored ?? last)?.name ?? null,
    saved: Date.now(),
  };
  if (!isInPlace) adopt(work, true);
  write(work);
  currentWork.value = work;
  const dataBefore = isInPlace ? (stored?.inputs ?? []) : [];
  if (JSON.stringify(work.inputs) !== JSON.stringify(dataBefore)) saveData(given.peek());
  return work;
}

/** Saves the open program if it has changed, and says whether it had. */
export function saveChange(): boolean {
  if (isSameContent(content.peek(), settled)) return false;
  const work = save();
  const isUndone = original !== null && work.name === null && isSameContent(work, original);
  if (isUndone) {
    adopt(null, false);
    currentWork.value = null;
    remove(work.id);
  }
  return true;
}

addEventListener("beforeunload", (event) => {
  // A file that could not be saved is still where it came from.
  const wouldLoseData = [...unsavedData.peek()].some(([{ file }, state]) => file === null || state === "writing");
  if (unsaved.peek().size > 0 || wouldLoseData) event.preventDefault();
});
