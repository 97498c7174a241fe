// `nestling tune`: shows the progress of a search, and prints or saves the program with the best schedule.
import { fstatSync, statSync } from "node:fs";
import { NestlingError } from "../base/error.ts";
import type { Progress, Tuned } from "../base/types.ts";
import { type Call, UsageError } from "./call.ts";
import { showTime } from "./figures.ts";
import { isSameFile, readBytes } from "./files.ts";
import { search } from "./search.ts";
import { Session } from "./session.ts";
import { print, status } from "./terminal.ts";
import { writeAll } from "./write.ts";

const BAR_WIDTH = 24;
/** As a shell reports a command that Ctrl-C has ended. */
const INTERRUPTED_STATUS = 130;

function showProgress({ fraction, tried, bestMs }: Progress): void {
  const bar = "#".repeat(Math.round(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, ".");
  status(`[${bar}] ${tried} tried, best ${showTime(bestMs)}`);
}

function summary({ ms, automaticMs, tried }: Tuned): string {
  const outcome = ms < automaticMs ? `${showTime(ms)}, against the automatic one's` : "none beats the automatic one's";
  return `${tried} ${tried === 1 ? "schedule" : "schedules"} tried: ${outcome} ${showTime(automaticMs)}\n`;
}

function expectOutputElsewhere(file: string): void {
  const output = fstatSync(process.stdout.fd);
  if (!output.isFile() || !isSameFile(output, statSync(file, { throwIfNoEntry: false }))) return;
  const emptied = output.size === 0 ? ", which the shell has emptied" : "";
  throw new UsageError(`the output goes to ${file} itself${emptied}; use --write to tune a file in place`);
}

/** `before` is the file as it was read. What the search adds to its text takes the file's own line ends. */
async function writeBack(path: string, before: Buffer, tuned: string): Promise<void> {
  const original = before.toString().trimEnd();
  const added = tuned.slice(original.replace(/^\ufeff/, "").length);
  const content = original + (original.includes("\r\n") ? added.replaceAll("\n", "\r\n") : added);
  const changed = { reason: "it has changed since the search began", hint: "the tuned program is printed instead" };
  const reasonToKeep = async () => (before.equals(await readBytes(path)) ? undefined : changed);
  try {
    await writeAll([{ path, content, reasonToKeep }]);
  } catch (error) {
    if (error instanceof NestlingError) await print(tuned);
    throw error;
  }
}

export async function tune(call: Call): Promise<void> {
  const { sizes, threads, strict, schedule } = call.options;
  if (schedule === "none") throw new UsageError("--schedule none leaves nothing to tune");
  const file = call.file as string;
  expectOutputElsewhere(file);
  const { program, sourceBytes } = await Session.open(call);

  // The handler stays, since under `npx` one Ctrl-C arrives twice.
  const stop = new AbortController();
  process.on("SIGINT", () => stop.abort());
  const request = { source: program.source, options: { sizes, threads, strict, seconds: call.seconds } };
  const tuned = await search(request, showProgress, stop.signal).finally(() => status());
  if (!tuned) {
    process.stderr.write("stopped before any schedule was timed\n");
    process.exitCode = INTERRUPTED_STATUS;
    return;
  }
  process.stderr.write(summary(tuned));
  await (call.write ? writeBack(file, sourceBytes, tuned.source) : print(tuned.source));
}
