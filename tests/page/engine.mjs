// The page's compiler in Node, for tests of many programs, which a browser would make slow.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { root } from "../../scripts/lib/system.mjs";

const engine = await importPageCode(
  ...["checking", "compiler", "examine", "kernels"].map((name) => `engine/${name}.ts`),
);
engine.load(await WebAssembly.compile(readFileSync(join(root, "js/generated/full/compiler_bg.wasm"))));

export const { agree, withKernel } = engine;

export const examiner = engine;

export const analyze = (source) =>
  engine.inspect((glue) => glue.analyze(JSON.stringify({ source, sizes: {}, threads: 2 })));

/** As the page makes it, with the sizes that the text gives. */
export async function requestFor(source, sizes = {}) {
  const settable = (await analyze(source)).sizes.filter(({ isFormula }) => !isFormula);
  return {
    source,
    sizes: { ...Object.fromEntries(settable.map(({ name, value }) => [name, value])), ...sizes },
    threads: 1,
  };
}

export async function moduleText(source) {
  const { wasm } = await engine.inspect((glue) => glue.lowering(JSON.stringify({ source, sizes: {}, threads: 1 })));
  const { loadPrinter } = await importPageCode("../../js/compiler/printer.ts");
  const print = await loadPrinter(readFileSync(join(root, "js/generated/printer/compiler_bg.wasm")));
  return print(Uint8Array.from(wasm)).text;
}

export const trace = (source, sizes) =>
  engine.inspect((glue) => glue.trace(JSON.stringify({ source, sizes, threads: 2 }), {}));
