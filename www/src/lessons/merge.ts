// Carries the difference between two texts over to a third, line by line, as a version control system merges.
//
//   base: a b c     target: a B c     text: a b x c     result: a B x c

import { withoutComments } from "../source/edits.ts";

/** Lines are the same if they differ only in spacing, or in a comment after their code. */
export const keyOf = (line: string) => withoutComments(line).replace(/\s/g, "") || line.trim();

/** For each line of `a`, its place in `b` along a longest common subsequence, or -1. */
function aligned(a: string[], b: string[]): number[] {
  const lengths = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      lengths[i][j] = a[i] === b[j] ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  let j = 0;
  return a.map((line, i) => {
    while (j < b.length && line !== b[j] && lengths[i][j + 1] > lengths[i + 1][j]) j++;
    return line === b[j] ? j++ : -1;
  });
}

/** Where `text` has its own version of a line that changes, the change wins. All its other lines stay. */
export function merged(base: string, target: string, text: string): string {
  const [baseLines, targetLines, lines] = [base, target, text].map((whole) => whole.split("\n"));
  const inTarget = [...aligned(baseLines, targetLines), targetLines.length];
  const inText = [...aligned(baseLines.map(keyOf), lines.map(keyOf)), lines.length];
  // From the end, so that the places of earlier lines stay as they are.
  for (let to = baseLines.length; to >= 0; to--) {
    if (inTarget[to] < 0) continue;
    const from = inTarget.slice(0, to).findLastIndex((place) => place >= 0) + 1;
    const added = targetLines.slice((inTarget[from - 1] ?? -1) + 1, inTarget[to]);
    const after = (inText.slice(0, from).findLast((place) => place >= 0) ?? -1) + 1;
    const before = inText.slice(to).find((place) => place >= 0) ?? lines.length;
    if (from === to) {
      lines.splice(inText[from - 1] < 0 ? before : after, 0, ...added);
    } else {
      const start = inText[from] < 0 ? after : inText[from];
      lines.splice(start, (inText[to - 1] < 0 ? before : inText[to - 1] + 1) - start, ...added);
    }
  }
  return lines.join("\n");
}
