// All that runs a kernel. The page ends this worker to stop one.

import { expose, transfer } from "comlink";
import { bytesOf } from "../../../js/dtype.ts";
import { NestlingError, openProgram, sampleInputs, timeKernel } from "../../../js/full.ts";
import type { Kernel, Tensor } from "../../../js/types.ts";
import { applied, writtenBlocks } from "../source/edits.ts";
import { cellWithin } from "../ui/shape.ts";
import { type Difference, difference } from "./agreement.ts";
import { areSame, inspect, load, loading, problemOf, sizesWithin } from "./compiler.ts";
import type { Budget, Fold, Part, Problem, Request, Sizes, TreeWindow } from "./protocol.ts";
import { type Shown, summarize, thumbnail } from "./tensor.ts";
import { BATCH_MILLISECONDS, measure, type Timing } from "./timing.ts";

const ANY = 2 ** 31;
const INTERPRETABLE: Budget = { work: 300_000, elements: ANY, size: ANY };
const FOLLOWABLE: Budget = { work: 300_000, elements: ANY, size: ANY };
/** Where fixed dimensions keep a program above this, the interpreter would take many seconds. */
const MOST_INTERPRETED_WORK = 40_000_000;
const THUMBNAIL_SIDE = 120;

export interface Outcome {
  /** Thumbnails. */
  inputs: Shown[];
  outputs: Shown[];
  warnings: string[];
  /** The first run's time, unless it was too short to tell. */
  first: Timing | null;
}

export interface Agreement {
  /** Those at which it was checked, if the program's own were too slow to interpret. */
  sizes: Sizes | null;
  difference: Difference | null;
  obstacle: string | null;
}

export interface Followed {
  fold: Fold;
  request: Request;
  cell: number[];
  /** The kernel's outputs, if it took smaller sizes than the program's own. */
  outputs: Shown[] | null;
}

/** The latest samples, newest first. A change to the schedule alone keeps them. */
let samples: { key: string; tensors: Record<string, Tensor> }[] = [];

async function samplesFor({ source, sizes }: Request): Promise<Record<string, Tensor>> {
  const blocks = writtenBlocks(source).map(({ from, close }) => ({ from, to: close + 1, insert: "" }));
  const key = JSON.stringify([
    applied(source, blocks)
      .replace(/\s*\n\s*/g, "\n")
      .trim(),
    sizes,
  ]);
  const entry = samples.find((kept) => kept.key === key) ?? {
    key,
    tensors: sampleInputs(openProgram(await loading, source), { sizes }),
  };
  samples = [entry, ...samples.filter((kept) => kept !== entry)].slice(0, 2);
  return entry.tensors;
}

async function withKernel<T>(request: Request, use: (kernel: Kernel) => T): Promise<T> {
  const inputs = await samplesFor(request);
  const { sizes, threads } = request;
  const kernel = await openProgram(await loading, request.source).kernel({ sizes, threads });
  try {
    for (const [name, { data }] of Object.entries(inputs)) bytesOf(kernel.inputs[name].data).set(bytesOf(data));
    return use(kernel);
  } finally {
    kernel.dispose();
  }
}

const outputsOf = (kernel: Kernel) =>
  Object.entries(kernel.outputs).map(([name, { dtype, shape, data }]) => {
    const copy = new (data.constructor as Uint8ArrayConstructor)(data.length);
    bytesOf(copy).set(bytesOf(data));
    return summarize(name, { dtype, shape, data: copy });
  });

function runOnce(kernel: Kernel): Shown[] {
  kernel.run();
  return outputsOf(kernel);
}

const runner = {
  load,

  async run(request: Request): Promise<Outcome | { problem: Problem }> {
    const compiler = await loading;
    try {
      const inputs = Object.entries(await samplesFor(request)).map(([name, tensor]) =>
        thumbnail(name, tensor, THUMBNAIL_SIDE),
      );
      const outcome = await withKernel(request, (kernel) => {
        const milliseconds = timeKernel(compiler, kernel, 1);
        const first = milliseconds >= BATCH_MILLISECONDS ? { milliseconds, spread: 0, runs: 1 } : null;
        // Only a refusal of threads is news: the program's own warnings are in the editor already.
        const isRefused = kernel.threads === 1 && /^ *parallel /m.test(kernel.loops);
        const warnings = kernel.warnings
          .filter(({ kind }) => isRefused && kind === "environment")
          .map(({ reason }) => reason);
        return { inputs, outputs: outputsOf(kernel), warnings, first };
      });
      return transfer(
        outcome,
        outcome.outputs.map(({ data }) => data.buffer as ArrayBuffer),
      );
    } catch (error) {
      return { problem: problemOf(error, request.source) };
    }
  },

  /** Times runs for about so many milliseconds. */
  async time(request: Request, budget: number): Promise<Timing> {
    const compiler = await loading;
    return withKernel(request, (kernel) => measure((runs) => timeKernel(compiler, kernel, runs), budget));
  },

  async agree(own: Request): Promise<Agreement> {
    const request = { ...own, sizes: await sizesWithin(own, INTERPRETABLE) };
    const sizes = areSame(request.sizes, own.sizes) ? null : request.sizes;
    if ((await inspect<number>((glue) => glue.work(JSON.stringify(request)))) > MOST_INTERPRETED_WORK) {
      return { sizes, difference: null, obstacle: "too large for the interpreter, and no size makes it smaller" };
    }
    try {
      const program = openProgram(await loading, request.source);
      const wanted = await program.run(await samplesFor(request), { sizes: request.sizes, engine: "interpreter" });
      program.dispose();
      const differences = await withKernel(request, (kernel) => {
        kernel.run();
        return Object.entries(wanted).map(([name, tensor]) => difference(name, kernel.outputs[name], tensor));
      });
      return { sizes, difference: differences.find(Boolean) ?? null, obstacle: null };
    } catch (error) {
      return {
        sizes,
        difference: null,
        obstacle: `${sizes ? "at smaller sizes, " : ""}${problemOf(error, request.source).message}`,
      };
    }
  },

  /** Follows one element of a reduction: at the program's own sizes if it can, or else at smaller ones. */
  async follow(own: Request, stage: string, cell: number[]): Promise<Followed> {
    const followAt = (request: Request, at: number[]) =>
      inspect<Fold>((glue) => glue.follow(JSON.stringify(request), stage, new Int32Array(at)));
    try {
      return { fold: await followAt(own, cell), request: own, cell, outputs: null };
    } catch (error) {
      if (!(error instanceof NestlingError && error.kind === "limit")) throw error;
      const request = { ...own, sizes: await sizesWithin(own, FOLLOWABLE) };
      if (areSame(request.sizes, own.sizes)) throw error;
      const { stages, outputs } = openProgram(await loading, own.source).describe({ sizes: request.sizes });
      const within = cellWithin(cell, (stages[stage] ?? outputs[stage]).shape);
      return {
        fold: await followAt(request, within),
        request,
        cell: within,
        outputs: await withKernel(request, runOnce),
      };
    }
  },

  parts: (request: Request, stage: string, cell: number[], window: TreeWindow) =>
    inspect<Part>((glue) => glue.parts(JSON.stringify(request), stage, new Int32Array(cell), JSON.stringify(window))),
};

export type Runner = typeof runner;

expose(runner);
