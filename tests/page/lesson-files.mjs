// The built-in lessons and challenges, as the page reads them.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { root } from "../../scripts/lib/system.mjs";

export const { readLesson } = await importPageCode("lessons/format/read.ts");

/** Their Markdown, by their names in links. */
export const LESSON_FILES = new Map(
  readdirSync(join(root, "lessons"), { recursive: true })
    .filter((path) => path.endsWith(".md"))
    .map((path) => [basename(path, ".md"), readFileSync(join(root, "lessons", path), "utf8")]),
);

export const stepsOf = (name) => readLesson(LESSON_FILES.get(name)).steps;
