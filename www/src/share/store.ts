// Saved work: one entry of localStorage for each program, so that damage to one costs no other.
// Entries that were written must open for ever, so a change to them is a new version beside the old.

import { signal } from "@preact/signals";
import * as v from "valibot";
import { withPlainLineEnds } from "./text.ts";

const PREFIX = "nestling.work.";
const VERSION = 3;

/** An input that was given data. The values are in `data-store.ts` under `id`, and `file` is null if they were typed. */
const INPUT = v.object({ name: v.string(), id: v.string(), file: v.nullable(v.string()) });

/** `source` is the learner's text at that step, or null if it is the lesson's own. */
const STEP_PROGRESS = v.object({
  source: v.nullable(v.string()),
  prediction: v.nullable(v.string()),
  /** Of a challenge: whether it has been solved. */
  isTried: v.boolean(),
  /** How many hints have been shown. The solution counts as one more. */
  hints: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0))),
});

/** One pass through a lesson. Steps count from 0, and the entry's own `source` is the text of the step `at`. */
const PROGRESS = v.object({
  lesson: v.string(),
  at: v.pipe(v.number(), v.integer(), v.minValue(0)),
  steps: v.record(v.string(), STEP_PROGRESS),
  /** The Markdown of a lesson that is not built in. */
  text: v.optional(v.string()),
});

/** Version 1 had neither `inputs` nor `progress`, and version 2 had neither `hints` nor `text`. */
const STORED = v.object({
  version: v.picklist([1, 2, VERSION]),
  source: v.string(),
  name: v.fallback(v.nullable(v.string()), null),
  saved: v.fallback(v.number(), 0),
  inputs: v.optional(v.array(INPUT), []),
  progress: v.optional(v.nullable(PROGRESS), null),
});

export type SavedInput = v.InferOutput<typeof INPUT>;
export type StepProgress = v.InferOutput<typeof STEP_PROGRESS>;
export type Progress = v.InferOutput<typeof PROGRESS>;

/** What a user makes. */
export interface Content {
  source: string;
  inputs: SavedInput[];
  progress: Progress | null;
}

export interface Work extends Content {
  id: string;
  /** The name that the user gave it, or that of the file that it was opened from. */
  name: string | null;
  /** In milliseconds since 1970. */
  saved: number;
}

/** An entry that this release cannot read. It is listed, and never written over. */
export interface Unreadable {
  id: string;
  fault: "damaged" | "newer";
  stored: string;
}

export type Entry = Work | Unreadable;

export type Refusal = "full" | "denied";

/** What the browser refused to store, and why. It lasts as long as the tab. */
export const unsaved = signal<ReadonlyMap<string, { work: Work; cause: Refusal }>>(new Map());

/** It moves whenever this tab or another may have changed an entry. */
export const storeRevision = signal(0);

export const isWork = (entry: Entry): entry is Work => "source" in entry;
export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
export const refusalOf = (error: unknown): Refusal =>
  (error as Error | null)?.name === "QuotaExceededError" ? "full" : "denied";

const textOf = ({ source, inputs, progress }: Content) => JSON.stringify([source, inputs, progress]);
export const isSameContent = (a: Content, b: Content) => textOf(a) === textOf(b);

function parse(id: string, stored: string): Entry {
  try {
    const json = JSON.parse(stored);
    if (json.version > VERSION) return { id, fault: "newer", stored };
    const { version: _, source, ...rest } = v.parse(STORED, json);
    return { id, source: withPlainLineEnds(source), ...rest };
  } catch {
    return { id, fault: "damaged", stored };
  }
}

/** Where the browser forbids storage, merely naming it throws. */
function withStorage<T>(use: (storage: Storage) => T): T | null {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export function read(id: string): Entry | null {
  const stored = withStorage((storage) => storage.getItem(PREFIX + id));
  return unsaved.peek().get(id)?.work ?? (stored === null ? null : parse(id, stored));
}

export function readWork(id: string | undefined): Work | null {
  const entry = id === undefined ? null : read(id);
  return entry && isWork(entry) ? entry : null;
}

/** The newest first, and last those that cannot be read. */
export const newestFirst = (a: Entry, b: Entry) => (isWork(b) ? b.saved : -1) - (isWork(a) ? a.saved : -1);

export function readAll(): Entry[] {
  const keys = withStorage(Object.keys) ?? [];
  const stored = keys.filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
  return [...new Set([...stored, ...unsaved.peek().keys()])].flatMap((id) => read(id) ?? []).sort(newestFirst);
}

export const readAllWork = () => readAll().filter(isWork);

export const latestPass = (lesson: string) => readAllWork().find(({ progress }) => progress?.lesson === lesson);

function noteChange() {
  storeRevision.value = storeRevision.peek() + 1;
}

function forgetUnsaved(id: string) {
  if (unsaved.peek().has(id)) unsaved.value = new Map([...unsaved.peek()].filter(([other]) => other !== id));
}

let hasAskedToPersist = false;

export function write(entry: Entry) {
  const { id, ...fields } = entry;
  try {
    localStorage.setItem(PREFIX + id, isWork(entry) ? JSON.stringify({ version: VERSION, ...fields }) : entry.stored);
    forgetUnsaved(id);
    // Unless it grants this, a browser may clear the site's storage when the disk fills.
    if (!hasAskedToPersist) navigator.storage?.persist().catch(() => {});
    hasAskedToPersist = true;
  } catch (error) {
    if (isWork(entry)) unsaved.value = new Map(unsaved.peek()).set(id, { work: entry, cause: refusalOf(error) });
  }
  noteChange();
}

export function remove(id: string) {
  withStorage((storage) => storage.removeItem(PREFIX + id));
  forgetUnsaved(id);
  // There may be room now.
  for (const { work } of unsaved.peek().values()) write(work);
  noteChange();
}

// A tab that the browser had frozen has heard of no change.
for (const type of ["storage", "pageshow", "focus"]) addEventListener(type, noteChange);
