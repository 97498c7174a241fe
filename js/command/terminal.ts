// Results go to stdout, and everything else to stderr.
import { once } from "node:events";
import type { Diagnostic } from "../base/types.ts";

export async function print(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

const isTerminal = () => process.stderr.isTTY && process.env.TERM !== "dumb";

function paint(code: string, text: string): string {
  return isTerminal() && !process.env.NO_COLOR ? `\x1b[${code}m${text}\x1b[0m` : text;
}

/** Shows progress: on a terminal in one line, which no text clears, and elsewhere line by line. */
export function status(text = ""): void {
  if (isTerminal()) process.stderr.write(`\r${text.padEnd(60)}\r`);
  else if (text) process.stderr.write(`${text}\n`);
}

/** A message may quote a file, whose control characters must not act on the terminal. */
const withoutControls = (text: string) => text.replace(/[^\P{Cc}\n]/gu, "\ufffd");

/** Prints `file:line:column: title: reason`, then the line with its caret, and the hint. */
export function printDiagnostic(title: string, about: Partial<Diagnostic> & { reason: string }, file?: string): void {
  const { reason, line, column, excerpt, hint } = about;
  const place = line === undefined ? "nestling" : `${file}:${line}:${column}`;
  const colour = title.endsWith("error") ? "1;31" : "1;33";
  const lines = [
    `${paint("1", withoutControls(place))}: ${paint(colour, title)}: ${withoutControls(reason)}`,
    excerpt && withoutControls(excerpt).replace(/(?<=^ +\| +)\^+/m, (carets) => paint(colour, carets)),
    hint && `${paint("1;36", "hint")}: ${withoutControls(hint)}`,
  ];
  process.stderr.write(`${lines.filter(Boolean).join("\n")}\n`);
}
