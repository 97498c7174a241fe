// The module as text, and as files to take away. Only this worker loads the printer.

import { expose } from "comlink";
import { strToU8, zipSync } from "fflate";
import address from "../../../js/generated/printer/compiler_bg.wasm?url";
import { fetchBytes, loadPrinter, openProgram, standaloneFiles } from "../../../js/playground.ts";
import { inspect, load, loading } from "../engine/compiler.ts";
import type { Lowering, Request } from "../engine/protocol.ts";
import { snippetFor } from "./snippet.ts";

export interface Module extends Omit<Lowering, "wasm"> {
  bytes: number;
  lines: string[];
  /** For each line, its offset in the module and the index of its origin, or -1. */
  offsets: Int32Array;
  originOf: Int32Array;
}

export interface Exported {
  files: [name: string, bytes: number][];
  snippet: string;
  zip: Uint8Array<ArrayBuffer>;
}

let printer: Awaited<ReturnType<typeof loadPrinter>> | undefined;

const modules = {
  load,

  async print(request: Request): Promise<Module> {
    const { wasm, ...lowering } = await inspect<Lowering>((glue) => glue.lowering(JSON.stringify(request)));
    printer ??= await loadPrinter(await fetchBytes(address));
    const { text, offsets } = printer(Uint8Array.from(wasm));
    const { origins } = lowering;
    // Both ascend.
    let next = 0;
    const originOf = offsets.map((offset) => {
      while (origins[next]?.bytes[1] <= offset) next++;
      return origins[next]?.bytes[0] <= offset ? next : -1;
    });
    return { ...lowering, bytes: wasm.length, lines: text.trimEnd().split("\n"), offsets, originOf };
  },

  async export({ source, sizes }: Request): Promise<Exported> {
    const program = openProgram(await loading, source);
    const snippet = snippetFor(program.describe({ sizes }));
    const texts = {
      ...standaloneFiles(program, "kernel", { sizes, threads: "auto" }),
      "example.js": snippet,
      "kernel.nest": `${source}\n`,
      // Without it, Node would not take the scripts for modules.
      "package.json": '{ "type": "module" }\n',
    };
    const files = Object.entries(texts).map(
      ([name, data]) => [name, typeof data === "string" ? strToU8(data) : data] as const,
    );
    return {
      files: files.map(([name, { length }]) => [name, length]),
      snippet,
      zip: zipSync({ kernel: Object.fromEntries(files) }),
    };
  },
};

export type Modules = typeof modules;

expose(modules);
