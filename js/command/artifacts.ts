// `nestling loops`, `wat` and `build`: the commands that print or write what the compiler makes.
import { join, parse } from "node:path";
import { loadPrinter } from "../compiler/printer.ts";
import { isStandaloneFile, standaloneFiles } from "../tools/standalone.ts";
import type { Call } from "./call.ts";
import { readBytes, readPackageFile } from "./files.ts";
import { Session } from "./session.ts";
import { print, printDiagnostic } from "./terminal.ts";
import { writeAll } from "./write.ts";

export async function loops(call: Call): Promise<void> {
  const kernel = await (await Session.open(call)).kernel();
  await print(`${kernel.loops.trimEnd()}\n`);
}

export async function wat(call: Call): Promise<void> {
  const session = await Session.open(call);
  const { wasm } = await session.kernel();
  const printer = await loadPrinter(await readPackageFile("printer.wasm"));
  await print(printer(wasm).text);
}

export async function build(call: Call): Promise<void> {
  const { program } = await Session.open(call);
  if ((call.options.threads ?? 1) !== 1) {
    printDiagnostic("warning", { reason: "a built kernel runs on one thread", hint: "for threads, use the package" });
  }
  const contents = standaloneFiles(program, parse(call.file as string).name, call.options);
  const foreign = { reason: "nestling build did not write it", hint: "move it, or give --out another folder" };
  const files = Object.entries(contents).map(([name, content]) => {
    const path = join(call.out as string, name);
    return { path, content, reasonToKeep: async () => (isStandaloneFile(await readBytes(path)) ? undefined : foreign) };
  });
  await writeAll(files);
  await print(files.map(({ path }) => `${path}\n`).join(""));
}
