// The built-in lessons and challenges, which are the files of lessons/. Links hold their names, which never change.

import { readLesson } from "./format/read.ts";
import type { Lesson } from "./step.ts";

export const LESSON_GROUPS = {
  "Predict, then try": ["matmul", "blur", "sum", "bytes", "loops", "backward"],
  "Challenges: write the expression": [
    "outer",
    "column-sums",
    "slopes",
    "product",
    "pooling",
    "counting",
    "record",
    "nearest",
  ],
  "Challenges: meet the budget": [
    "rows",
    "lanes",
    "transpose",
    "no-buffer",
    "strip",
    "window",
    "pack",
    "reuse",
    "chain",
  ],
};

export const LESSON_IDS = Object.values(LESSON_GROUPS).flat();

const files = import.meta.glob<string>("../../../lessons/**/*.md", { query: "?raw", import: "default", eager: true });
const texts = new Map(Object.entries(files).map(([path, text]) => [path.replace(/.*\/|\.md$/g, ""), text]));

const read = new Map<string, Lesson>();

/** `fileText` is the Markdown of a lesson that is not built in. Throws an error that is fit to show. */
export function findLesson(id: string, fileText?: string): Lesson & { text: string } {
  const text = fileText ?? texts.get(id);
  if (text === undefined) {
    throw new Error(
      id.startsWith("file-")
        ? "This address names a lesson that is not saved in this browser. Ask for its file, or for the link that Share makes."
        : `This link names a lesson that is not here: “${id.slice(0, 40)}”.`,
    );
  }
  try {
    const lesson = read.get(text) ?? readLesson(text);
    read.set(text, lesson);
    return { ...lesson, text };
  } catch (error) {
    throw new Error(`The lesson could not be opened. ${(error as Error).message}`);
  }
}
