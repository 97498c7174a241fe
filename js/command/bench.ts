// `nestling bench`: the time of a run, and the rates that follow from it.
import { measureAfterWarmUp, timeKernel } from "../tools/timing.ts";
import type { Call } from "./call.ts";
import { showTime, significant } from "./figures.ts";
import { readInputs } from "./inputs.ts";
import { Session, shapesOf } from "./session.ts";
import { print } from "./terminal.ts";

export async function bench(call: Call): Promise<void> {
  const session = await Session.open(call);
  const { compiler, program } = session;
  const inputs = await readInputs(program, call, true);
  const kernel = await session.kernel(inputs);
  const time = (runs: number) => timeKernel(compiler, kernel, runs);
  const { milliseconds: ms, batches } = measureAfterWarmUp(time, (call.seconds ?? 1) * 1000);
  const bestMs = batches.reduce((a, b) => Math.min(a, b));

  const request = { source: program.source, sizes: call.options.sizes, shapes: shapesOf(inputs) };
  const flops = compiler.call((glue) => glue.countFlops(request), program.source);
  const tensors = [...Object.values(kernel.inputs), ...Object.values(kernel.outputs)];
  const bytes = tensors.reduce((sum, { data }) => sum + data.byteLength, 0);
  const [gflops, gbs] = [flops === undefined ? null : flops / ms / 1e6, bytes / ms / 1e6];
  const { threads } = kernel;
  if (call.json) return print(`${JSON.stringify({ ms, bestMs, gflops, gbs, threads })}\n`);
  const lines = [
    `time     ${showTime(ms)} (median of ${batches.length} batches; best ${showTime(bestMs)})`,
    `GFLOP/s  ${gflops === null ? "depends on the data" : significant(gflops)}`,
    `GB/s     ${significant(gbs)} (inputs and outputs, once each)`,
    `threads  ${threads}`,
  ];
  await print(`${lines.join("\n")}\n`);
}
