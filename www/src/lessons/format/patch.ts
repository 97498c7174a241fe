// Applies a lesson's `diff` block to a program.
//
// A line that starts with `+` is added, one with `-` is removed, and any other says where. A line `...` or `@@` starts
// another place. Teachers write these by hand, so places are found by their text alone, whatever its spacing.

import { LessonError, quoted } from "./lines.ts";

interface DiffLine {
  mark: "+" | "-" | "";
  text: string;
  line: number;
}

const squeezed = (text: string) => text.replace(/\s/g, "");

function hunksOf(diff: string, firstLine: number): DiffLine[][] {
  const hunks: DiffLine[][] = [[]];
  for (const [at, written] of diff.split("\n").entries()) {
    const mark = written[0] === "+" || written[0] === "-" ? written[0] : "";
    if (/^\s*(@@|\.\.\.\s*$|…\s*$)|^(\+\+\+|---) /.test(written)) hunks.push([]);
    else hunks[hunks.length - 1].push({ mark, text: written.slice(mark.length).trimEnd(), line: firstLine + at });
  }
  return hunks.filter((hunk) => hunk.some(({ mark }) => mark));
}

/** The positions in `lines` of the lines that a hunk expects. Empty lines do not count. */
function placesOf(expected: DiffLine[], lines: string[]): number[] {
  const filled = [...lines.keys()].filter((at) => lines[at].trim());
  const texts = filled.map((at) => squeezed(lines[at]));
  let starts = [...filled.keys()];
  for (const [offset, { text, line }] of expected.entries()) {
    starts = starts.filter((start) => texts[start + offset] === squeezed(text));
    if (starts.length > 0) continue;
    const where = offset > 0 ? ` right after ${quoted(expected[offset - 1].text.trim())}` : "";
    throw new LessonError(line, `the step’s program has no line ${quoted(text.trim())}${where}.`);
  }
  if (starts.length > 1) {
    const { line, text } = expected[0];
    throw new LessonError(line, `${quoted(text.trim())} fits ${starts.length} places. Add a line from above or below.`);
  }
  return filled.slice(starts[0], starts[0] + expected.length);
}

function withHunk(lines: string[], hunk: DiffLine[]): string[] {
  const expected = hunk.filter(({ mark, text }) => mark !== "+" && text.trim());
  const places = expected.length > 0 ? placesOf(expected, lines) : [];
  let next = places[0] ?? lines.length;
  const result = lines.slice(0, next);
  for (const { mark, text } of hunk) {
    if (mark === "+") {
      // Programs are indented by twos, so an odd space is the one that people type after the mark.
      result.push(text.replace(/^ (?=( {2})*\S)/, ""));
    } else if (text.trim()) {
      const place = places.shift() as number;
      result.push(...lines.slice(next, mark === "-" ? place : place + 1));
      next = place + 1;
    } else if (lines[next]?.trim() === "") {
      if (mark === "") result.push("");
      next++;
    }
  }
  return [...result, ...lines.slice(next)];
}

/** `firstLine` is the line of the file at which the diff starts. Lines with no place given go at the end. */
export const patched = (program: string, diff: string, firstLine: number) =>
  hunksOf(diff, firstLine).reduce(withHunk, program.split("\n")).join("\n").trimEnd();
