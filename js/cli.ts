#!/usr/bin/env node
import { isMainThread } from "node:worker_threads";
import { version } from "../package.json";
import { NestlingError } from "./base/error.ts";
import { backward, build, loops, wat } from "./command/artifacts.ts";
import { bench } from "./command/bench.ts";
import { type Call, type CommandName, helpFor, parseCall, UsageError } from "./command/call.ts";
import { play } from "./command/play.ts";
import { run } from "./command/run.ts";
import { serveSearch } from "./command/search.ts";
import { print, printDiagnostic } from "./command/terminal.ts";
import { tune } from "./command/tune.ts";

const COMMANDS: Record<CommandName, (call: Call) => Promise<void>> = {
  run,
  loops,
  backward,
  wat,
  bench,
  tune,
  build,
  play,
};

async function main(args: string[]): Promise<void> {
  let call: Call | undefined;
  try {
    const parsed = parseCall(args);
    if ("help" in parsed) {
      await print(helpFor(parsed.help));
    } else if ("version" in parsed) {
      await print(`${version}\n`);
    } else {
      call = parsed;
      await COMMANDS[call.command](call);
    }
  } catch (error) {
    if (error instanceof UsageError) {
      printDiagnostic("error", { reason: error.message, hint: "see nestling --help" });
      process.exitCode = 2;
      return;
    }
    if (!(error instanceof NestlingError)) throw error;
    printDiagnostic(`${error.kind} error`, error, call?.file);
    process.exitCode = 1;
  }
}

// A reader that has seen enough, as `head` does, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") printDiagnostic("error", { reason: `could not write the output: ${error.message}` });
  process.exit(error.code === "EPIPE" ? 0 : 1);
});
process.stderr.on("error", () => {});
await (isMainThread ? main(process.argv.slice(2)) : serveSearch());
