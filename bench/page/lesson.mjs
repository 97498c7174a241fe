// Times the two schedules of lib/lesson.mjs, in a tab.
import { importFile } from "./host.mjs";
import { samples } from "./timing.mjs";

/**
 * The samples of each program in each round. The programs alternate.
 * @param {{ sources: string[], threads: number, rounds: number, roundMs: number, warmUpMs: number }} request
 */
export async function timeAlternately({ sources, threads, rounds, roundMs, warmUpMs }) {
  /** @type {typeof import("/dist/index.js")} */
  const { compile } = await importFile("dist/index.js");
  /** @type {{ kernel: import("/dist/index.js").Kernel, times: number[][] }[]} */
  const runs = [];
  for (const source of sources) {
    const kernel = await (await compile(source)).kernel({ threads });
    // Small whole numbers, whose sums are exact in any order.
    for (const { data } of Object.values(kernel.inputs))
      data.set(Array.from({ length: data.length }, (_, at) => (at % 7) - 3));
    await samples(() => kernel.run(), warmUpMs);
    runs.push({ kernel, times: [] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { kernel, times } of round % 2 ? runs.toReversed() : runs) {
      times.push(await samples(() => kernel.run(), roundMs));
    }
  }
  const [first, second] = runs.map(({ kernel }) => kernel.read("C"));
  if (first.some((value, at) => value !== second[at])) throw new Error("the two schedules give different results");
  for (const { kernel } of runs) kernel.dispose();
  return runs.map(({ times }) => times);
}
