// Cuts a lesson's file into its front matter and its blocks of Markdown, each with the line at which it starts.

import { Lexer, type MarkedToken } from "marked";
import { withPlainLineEnds } from "../../share/text.ts";
import { type Field, fieldsOf, LessonError, quoted } from "./lines.ts";

/** Files that were written must open for ever, so a change to the format is a new version beside the old. */
const VERSION = 1;
const MAX_CHARACTERS = 100_000;
const HOW_TO_START = `a lesson starts with the three lines “---”, “nestling: ${VERSION}” and “---”.`;

export type Block = MarkedToken & { line: number };

const newlinesIn = (text: string) => text.split("\n").length - 1;

/** It is checked before all else, since a later version may have any other form. */
function checkVersion(lines: string[], start: number) {
  const at = lines.findIndex((line) => /^\s*nestling\s*:/i.test(line));
  if (at < 0) throw new LessonError(start + 1, `the version is missing: ${HOW_TO_START}`);
  const [{ value, line }] = fieldsOf(lines[at].replace(/\s#.*/, ""), start + at + 2);
  if (Number(value) === VERSION) return;
  throw new LessonError(
    line,
    Number(value) > VERSION
      ? `this lesson is for a newer Nestling: it has version ${Number(value)}, and this page reads up to ${VERSION}.`
      : `${quoted(value)} is no version of the format. Write “nestling: ${VERSION}”.`,
  );
}

function lexed(text: string, firstLine: number): MarkedToken[] {
  try {
    return Lexer.lex(text) as MarkedToken[];
  } catch {
    throw new LessonError(firstLine, "the Markdown from here on is nested too deeply to be read.");
  }
}

/** Markdown lets such a block run on to the next fence or to the end, and the steps in it would be lost unnoticed. */
function checkIsClosed(block: Block) {
  if (block.type === "html" && /^\s*<!--/.test(block.raw) && !block.raw.includes("-->")) {
    throw new LessonError(block.line, "this comment is never closed with -->.");
  }
  const [opening, ...rest] = block.raw.trim().split("\n");
  const fence = block.type === "code" && /^(`{3,}|~{3,})/.exec(opening)?.[0];
  if (!fence) return;
  const fences = rest.map((line) => line.trim()).filter((line) => line.startsWith(fence));
  if (fences.length !== 1 || /[^`~]/.test(fences[0])) {
    throw new LessonError(block.line, `this block of code is never closed with ${fence}.`);
  }
}

export function blocksOf(file: string): { front: Field[]; blocks: Block[] } {
  if (file.length > MAX_CHARACTERS) throw new Error("It is too long: a lesson has up to 100,000 characters.");
  // Word processors and web pages leave no-break spaces where spaces were typed.
  const lines = withPlainLineEnds(file)
    .replaceAll("\u00a0", " ")
    .split("\n")
    .map((line) => (line.trim() === "" ? "" : line));
  const start = lines.findIndex(Boolean);
  if (start < 0) throw new Error("It is empty.");
  if (lines[start].trim() !== "---") throw new LessonError(start + 1, HOW_TO_START);
  const end = lines.findIndex((line, at) => at > start && line.trim() === "---");
  if (end < 0) throw new LessonError(start + 1, "this “---” has no second one to close it.");
  const head = lines.slice(start + 1, end);
  checkVersion(head, start);
  // Editors and site generators keep their own fields here, some of them over several lines.
  const ours = head.map((line) => (/^(summary|tab|trace|timed)\s*:/i.test(line) ? line : ""));

  const body = lines.slice(end + 1).join("\n");
  const blocks: Block[] = [];
  let [offset, line] = [0, end + 2];
  for (const token of lexed(body, line)) {
    // The tokens follow each other, but for what the lexer drops, such as a repeated definition of a link.
    const found = Math.max(offset, body.indexOf(token.raw.split("\n", 1)[0], offset));
    line += newlinesIn(body.slice(offset, found));
    const block = { ...token, line };
    checkIsClosed(block);
    const isComment = token.type === "html" && /^<!--((?!-->).)*-->$/s.test(token.raw.trim());
    if (token.type !== "space" && token.type !== "def" && !isComment) blocks.push(block);
    offset = found + (body.startsWith(token.raw, found) ? token.raw.length : 0);
    line += newlinesIn(body.slice(found, offset));
  }
  return { front: fieldsOf(ours.join("\n"), start + 2), blocks };
}
