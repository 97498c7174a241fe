// Turns the compiler's diagnostics, which hold byte offsets, into errors and warnings with a line, a column and an
// excerpt:
//
//   2 | output Y[i] = X[i] + Z[i]
//     |                      ^
//
// The package, the command and the playground all get their excerpts from here.
import { NestlingError } from "../base/error.ts";
import { printable } from "../base/show.ts";
import type { Diagnostic, ErrorKind } from "../base/types.ts";

/** UTF-8 offsets. `[0, 0]` is no place. */
export type Span = readonly [start: number, end: number];

export interface RawDiagnostic {
  kind: ErrorKind;
  message: string;
  span: Span;
  labels: { span: Span; text: string }[];
  hint: string | undefined;
}

/** How many characters of a long line an excerpt shows on each side of the place. */
const CONTEXT = 60;
const LINE_END = /\r\n?|\n/;
const WIDE = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Emoji_Presentation}]/gu;

/** How many cells of a terminal a text takes. */
const width = (text: string) => [...text.replace(/\p{Mn}/gu, "").replace(WIDE, "..")].length;

/** The place of a span, and its line with `mark` repeated under it. */
function locate(source: string, [start, end]: Span, mark: string) {
  const bytes = new TextEncoder().encode(source);
  const text = (from: number, to: number) => new TextDecoder().decode(bytes.subarray(from, to));
  const linesBefore = text(0, start).split(LINE_END);
  const before = [...(linesBefore.at(-1) ?? "")];
  const rest = [...(text(start, start + 8 * CONTEXT).split(LINE_END)[0] ?? "")];

  const left = printable((before.length > CONTEXT ? "…" : "") + before.slice(-CONTEXT).join(""));
  const right = printable(rest.slice(0, CONTEXT).join("") + (rest.length > CONTEXT ? "…" : ""));
  const marked = Math.max(1, Math.min(width(text(start, Math.min(end, start + 8 * CONTEXT))), width(right)));
  const number = String(linesBefore.length);
  const gutter = " ".repeat(number.length);
  const excerpt = `${number} | ${left}${right}\n${gutter} | ${" ".repeat(width(left))}${mark.repeat(marked)}`;
  return { line: linesBefore.length, column: before.length + 1, excerpt };
}

export function toError(source: string, { kind, message, span, labels, hint }: RawDiagnostic): NestlingError {
  if (span[1] === 0) return new NestlingError(kind, message, { hint });
  const place = locate(source, span, "^");
  const others = labels
    .filter((label) => label.span[1] > 0)
    .map((label) => `${locate(source, label.span, "-").excerpt} ${label.text}`);
  return new NestlingError(kind, message, { ...place, hint, excerpt: [place.excerpt, ...others].join("\n") });
}

export function toWarning({ kind, message, reason, hint, line, column, excerpt }: NestlingError): Diagnostic {
  return { kind, message, reason, hint, line, column, excerpt };
}
