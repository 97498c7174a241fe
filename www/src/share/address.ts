// What an address, and the state that the history keeps with it, stand for.

import firstExample from "../../../examples/matmul.nest?raw";
import { idOfFile } from "../lessons/link.ts";
import type { LessonPlace } from "../lessons/place.ts";
import { type Data, loadData } from "./data-store.ts";
import {
  type Content,
  latestPass,
  type Progress,
  read,
  readAllWork,
  readWork,
  type SavedInput,
  type Work,
} from "./store.ts";
import { readProgram, tidied } from "./text.ts";
import type { View } from "./view-link.ts";

/** A program as it was when it was opened. */
export interface Opened {
  source: string;
  origin: "example" | "lesson" | "link" | "file" | "new" | "work";
  /** Its entry, if it is saved work. */
  work?: Work;
  /** The example's name in links. */
  example?: string;
  lesson?: LessonPlace;
  progress?: Progress | null;
  data?: Data;
  /** The inputs whose data was saved with it, and is not there. */
  missing?: SavedInput[];
  view?: View;
  /** What the user must be told when it opens. */
  warning?: string;
}

/** It tells a reload, or Back, what this tab showed, whatever other tabs have saved since. */
export interface HistoryState {
  work?: string;
  example?: string;
  /** The program of a lesson that was closed, until an edit makes it work of its own. */
  draft?: Omit<Content, "progress">;
  /** Whether a lesson starts afresh, where it would go on with the latest pass. */
  isNewPass?: boolean;
  /** The Markdown of a lesson that is not built in, until a pass through it is saved. */
  lessonText?: string;
}

const NEW_PROGRAM = `# New program
size N = 256
input X: f32[N] ~ sin(arange(N) / 16)

output Y[i] = X[i] * X[i]`;

const FIRST_EXAMPLE: Opened = {
  source: tidied(firstExample),
  origin: "example",
  example: "matmul",
  view: { tab: "Output" },
};

const fetched = <T>(module: Promise<T>) =>
  module.catch(() => {
    throw new Error("A part of the page could not be loaded. Check the connection, and reload the page.");
  });

async function inLesson(base: Opened, id: string, at: number, text?: string): Promise<Opened> {
  const { openStep } = await fetched(import("../lessons/place.ts"));
  return { ...base, ...openStep(id, at, base, text) };
}

async function ofWork(work: Work): Promise<Opened> {
  return { source: work.source, origin: "work", work, progress: work.progress, ...(await loadData(work.inputs)) };
}

/** A pass through a lesson opens at its step. Without the lesson, its text is still the user's work. */
async function resumed(work: Work): Promise<Opened> {
  const base = await ofWork(work);
  if (!work.progress) return base;
  return inLesson(base, work.progress.lesson, work.progress.at).catch(({ message }) => ({ ...base, warning: message }));
}

/** `path` is a lesson's id, perhaps with a slash and a step's number. */
async function ofLesson(path: string, state: HistoryState | null): Promise<Opened> {
  const [id, number = "1"] = path.split("/");
  const work = readWork(state?.work) ?? (state?.isNewPass ? null : latestPass(id));
  if (work && work.progress?.lesson !== id) return resumed(work);
  const base: Opened = work ? await ofWork(work) : { source: "", origin: "lesson" };
  return inLesson(base, id, (Number.parseInt(number, 10) || 1) - 1, state?.lessonText);
}

async function ofLink(fragment: string, state: HistoryState | null): Promise<Opened> {
  const { readLink } = await fetched(import("./view-link.ts"));
  const { source, data, view, lesson, lessonText, omitted } = await readLink(fragment);
  const id = lessonText === undefined ? (lesson?.id ?? "") : idOfFile(lessonText);
  if (source === undefined) {
    return ofLesson(`${id}/${(latestPass(id)?.progress?.at ?? 0) + 1}`, { ...state, lessonText });
  }
  const warning =
    omitted.length > 0
      ? `This link does not hold the data that its sender gave to ${omitted.join(", ").slice(0, 80)}, so you see sample data there.`
      : undefined;
  const base: Opened = { source, origin: "link", data, view, warning };
  if (!lesson) return base;
  const { at, isTried } = lesson;
  const progress = { lesson: id, at, steps: { [at]: { source: null, prediction: null, isTried } }, text: lessonText };
  const opened = await inLesson({ ...base, progress }, id, at);
  return { ...opened, view: { ...opened.view, ...view } };
}

async function ofExample(id: string): Promise<Opened> {
  if (id === FIRST_EXAMPLE.example) return { ...FIRST_EXAMPLE };
  const { EXAMPLES } = await fetched(import("../shell/examples.ts"));
  const example = EXAMPLES.find((other) => other.id === id);
  if (!example) throw new Error(`This link names an example that is not here: “${id.slice(0, 40)}”.`);
  return { source: example.source, origin: "example", example: id, view: { tab: example.tab } };
}

/** `nestling play FILE` serves the file beside the page. */
async function served(): Promise<Opened> {
  const response = await fetch("./opened.nest").catch(() => null);
  if (!response?.ok) throw new Error("The file could not be read. Is `nestling play` still running?");
  return { source: await readProgram(await response.blob(), "The file"), origin: "file" };
}

/** The last work, or for a new visitor the first example. */
async function usual(): Promise<Opened> {
  const [work] = readAllWork();
  return work ? resumed(work) : { ...FIRST_EXAMPLE };
}

/** Mail and chat break long links, escape them, and add the sentence's punctuation. */
const asMeant = (fragment: string) =>
  fragment
    .replace(/%([0-7][\da-f])/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
    .replace(/\s/g, "")
    .replace(/[.,;:!?)\]>"']{1,4}$/, "");

/** Throws an error that is fit to show. */
export async function resolve(address: string, state: HistoryState | null): Promise<Opened> {
  const fragment = asMeant(address);
  const [, kind = "", value = ""] = /^#(\w+)(?:=(.*))?$/.exec(fragment) ?? [];
  if (kind === "lesson") return ofLesson(value, state);
  const work = readWork(state?.work);
  if (work) return resumed(work);
  if (/^#v\d/.test(fragment)) return ofLink(fragment, state);
  if (kind === "example") return ofExample(value);
  if (kind === "opened") return served();
  if (kind === "new") return { source: NEW_PROGRAM, origin: "new", view: { tab: "Output" } };
  if (fragment.length > 1) throw new Error("This link is damaged, or from a newer Nestling: it names no program.");
  if (state?.draft) return { source: state.draft.source, origin: "lesson", ...(await loadData(state.draft.inputs)) };
  if (state?.work && !read(state.work))
    throw new Error("The work that was open here is no longer saved in this browser.");
  return state?.example ? ofExample(state.example) : usual();
}
