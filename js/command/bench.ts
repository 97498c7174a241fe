import type { Kernel } from "../base/types.ts";
import type { Compiler } from "../compiler/compiler.ts";
import { batchFor, timeKernel } from "../tools/timing.ts";
import type { Call } from "./call.ts";
import { showTime, significant } from "./figures.ts";
import { readInputs } from "./inputs.ts";
import { Session, shapesOf } from "./session.ts";
import { print } from "./terminal.ts";

const MIN_BATCHES = 3;

/** The milliseconds of one run in each batch, ascending. The first fifth of the time lets the engine optimize. */
function measure(compiler: Compiler, kernel: Kernel, seconds: number): number[] {
  const end = performance.now() + seconds * 1000;
  const { runs } = batchFor(compiler, kernel, seconds * 200);
  const times = [];
  while (times.length < MIN_BATCHES || performance.now() < end) times.push(timeKernel(compiler, kernel, runs) / runs);
  return times.sort((a, b) => a - b);
}

export async function bench(call: Call): Promise<void> {
  const session = await Session.open(call);
  const { compiler, program } = session;
  const inputs = await readInputs(program, call, true);
  const kernel = await session.kernel(inputs);
  const times = measure(compiler, kernel, call.seconds ?? 1);

  const ms = times[times.length >> 1];
  const request = { source: program.source, sizes: call.options.sizes, shapes: shapesOf(inputs) };
  const flops = compiler.call((glue) => glue.countFlops(request), program.source);
  const tensors = [...Object.values(kernel.inputs), ...Object.values(kernel.outputs)];
  const bytes = tensors.reduce((sum, { data }) => sum + data.byteLength, 0);
  const [gflops, gbs] = [flops === undefined ? null : flops / ms / 1e6, bytes / ms / 1e6];
  const { threads } = kernel;
  if (call.json) return print(`${JSON.stringify({ ms, bestMs: times[0], gflops, gbs, threads })}\n`);
  const lines = [
    `time     ${showTime(ms)} (median of ${times.length} batches; best ${showTime(times[0])})`,
    `GFLOP/s  ${gflops === null ? "depends on the data" : significant(gflops)}`,
    `GB/s     ${significant(gbs)} (inputs and outputs, once each)`,
    `threads  ${threads}`,
  ];
  await print(`${lines.join("\n")}\n`);
}
