// Everything that runs a kernel happens in this worker. The page terminates it to stop a kernel.

import { expose, transfer } from "comlink";
import {
  type Kernel,
  MIN_BATCH_MS,
  measure,
  NestlingError,
  openProgram,
  singleRun,
  type Timing,
  timeKernel,
} from "../../../js/playground.ts";
import { cellWithin } from "../ui/shape.ts";
import { agree } from "./checking.ts";
import { areSame, inspect, load, loading, problemOf, sizesWithin, workBudget } from "./compiler.ts";
import { givenBytes, inputsFor, provide } from "./inputs.ts";
import { compilations, outputsOf, withKernel } from "./kernels.ts";
import type { Problem, ReductionReport, Request, Section, Sizes, Trace, TreePart, TreeWindow } from "./protocol.ts";
import { type ShownTensor, thumbnail } from "./tensor.ts";
import { endTuning, tuneProgram } from "./tuning.ts";

const FOLLOWABLE = workBudget(300_000);
const THUMBNAIL_SIDE = 120;

export interface Outcome {
  /** Thumbnails. */
  inputs: ShownTensor[];
  /** Why the data that was given for an input is not in use. */
  setAside: Map<string, string>;
  outputs: ShownTensor[];
  /** How many threads the kernel really uses. */
  threads: number;
  warnings: string[];
  /** The first run's time, unless it was too short to tell. */
  first: Timing | null;
  /** Whether the last kernel served again, at other values of its open sizes. */
  wasResized: boolean;
}

export interface Followed {
  report: ReductionReport;
  request: Request;
  cell: number[];
  /** The kernel's outputs, if following the element needed smaller sizes than the program's. */
  outputs: ShownTensor[] | null;
}

function runOnce(kernel: Kernel): ShownTensor[] {
  kernel.run();
  return outputsOf(kernel);
}

/** Only the Speed tab needs this module. */
const ceilings = () => import("./ceilings.ts");

/** Only lessons need this one. */
const examine = () => import("./examine.ts");

const runner = {
  load,
  provide,
  agree,
  multiplyAddRate: async (threads: number, dtype: "f32" | "f64") => (await ceilings()).multiplyAddRate(threads, dtype),
  readRate: async (threads: number, bytes: number) => (await ceilings()).readRate(threads, bytes),
  tune: tuneProgram,
  endTuning,
  caseOf: async (source: string) => (await examine()).caseOf(source),
  changedOutputs: async (before: string, after: string) => (await examine()).changedOutputs(before, after),
  compare: async (source: string, solution: string) => (await examine()).compare(source, solution),
  count: async (source: string, solution: string, traced: Sizes) => (await examine()).count(source, solution, traced),

  async run(request: Request): Promise<Outcome | { problem: Problem }> {
    const compiler = await loading;
    try {
      const { tensors, setAside } = await inputsFor(request);
      const inputs = [...tensors].map(([name, tensor]) => thumbnail(name, tensor, THUMBNAIL_SIDE));
      const compiledBefore = compilations();
      const outcome = await withKernel(
        request,
        (kernel) => {
          const milliseconds = timeKernel(compiler, kernel, 1);
          const first = milliseconds >= MIN_BATCH_MS ? singleRun(milliseconds) : null;
          // The program's warnings are in the editor already, so only report that threads were refused.
          const isRefused = () => kernel.threads === 1 && /^ *parallel /m.test(kernel.loops);
          const warnings = kernel.warnings
            .filter(({ kind }) => kind === "environment" && isRefused())
            .map(({ reason }) => reason);
          const wasResized = compilations() === compiledBefore;
          return { inputs, setAside, outputs: outputsOf(kernel), threads: kernel.threads, warnings, first, wasResized };
        },
        { keeps: true },
      );
      return transfer(
        outcome,
        outcome.outputs.map(({ data }) => data.buffer as ArrayBuffer),
      );
    } catch (error) {
      return { problem: problemOf(error, request.source) };
    }
  },

  /** Times runs for about so many milliseconds: whole ones, or those of one section. */
  async time(request: Request, budget: number, section?: number): Promise<Timing> {
    const compiler = await loading;
    return withKernel(request, (kernel) => measure((runs) => timeKernel(compiler, kernel, runs), budget), { section });
  },

  sections: (request: Request) => inspect<Section[]>((glue) => glue.sections(JSON.stringify(request))),

  /** Follows one element of a reduction: at the program's own sizes if it can, or else at smaller ones. */
  async follow(original: Request, stage: string, cell: number[]): Promise<Followed> {
    async function followAt(request: Request, at: number[]) {
      const given = await givenBytes(request);
      return inspect<ReductionReport>((glue) => glue.follow(JSON.stringify(request), given, stage, new Int32Array(at)));
    }
    try {
      return { report: await followAt(original, cell), request: original, cell, outputs: null };
    } catch (error) {
      if (!(error instanceof NestlingError && error.kind === "limit")) throw error;
      const request = { ...original, sizes: await sizesWithin(original, FOLLOWABLE) };
      if (areSame(request.sizes, original.sizes)) throw error;
      const { stages, outputs } = openProgram(await loading, original.source).describe({ sizes: request.sizes });
      const within = cellWithin(cell, (stages[stage] ?? outputs[stage]).shape);
      return {
        report: await followAt(request, within),
        request,
        cell: within,
        outputs: await withKernel(request, runOnce),
      };
    }
  },

  async trace(request: Request) {
    const given = await givenBytes(request);
    return inspect<Trace>((glue) => glue.trace(JSON.stringify(request), given));
  },

  async parts(request: Request, stage: string, cell: number[], window: TreeWindow) {
    const given = await givenBytes(request);
    return inspect<TreePart>((glue) =>
      glue.parts(JSON.stringify(request), given, stage, new Int32Array(cell), JSON.stringify(window)),
    );
  },
};

export type Runner = typeof runner;

expose(runner);
