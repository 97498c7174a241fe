// `nestling loops`, `backward`, `wat` and `build`: the commands that print or write what the compiler makes.
import { join, parse } from "node:path";
import { loadPrinter } from "../compiler/printer.ts";
import { isStandaloneFile, standaloneFiles } from "../tools/standalone.ts";
import type { Call } from "./call.ts";
import { readBytes, readPackageFile } from "./files.ts";
import { Session } from "./session.ts";
import { print } from "./terminal.ts";
import { writeAll } from "./write.ts";

export async function loops(call: Call): Promise<void> {
  const kernel = await (await Session.open(call)).kernel();
  await print(`${kernel.loops.trimEnd()}\n`);
}

export async function backward(call: Call): Promise<void> {
  const { compiler, program } = await Session.open(call);
  const request = { source: program.source, sizes: call.options.sizes, shapes: {} };
  await print(`${compiler.call((glue) => glue.backward(request), request.source).trimEnd()}\n`);
}

export async function wat(call: Call): Promise<void> {
  const session = await Session.open(call);
  const { wasm } = await session.kernel();
  const printer = await loadPrinter(await readPackageFile("printer.wasm"));
  await print(printer(wasm).text);
}

export async function build(call: Call): Promise<void> {
  const { program } = await Session.open(call);
  const options = { ...call.options, threads: call.options.threads ?? "auto", freeze: call.freeze };
  const contents = standaloneFiles(program, parse(call.file as string).name, options);
  const foreign = { reason: "nestling build did not write it", hint: "move it, or give --out another folder" };
  const files = Object.entries(contents).map(([name, content]) => {
    const path = join(call.out as string, name);
    return { path, content, reasonToKeep: async () => (isStandaloneFile(await readBytes(path)) ? undefined : foreign) };
  });
  await writeAll(files);
  await print(files.map(({ path }) => `${path}\n`).join(""));
}
