// The tuner: it searches for a faster schedule by measuring.
//
// The automatic schedule comes with its alternatives: the choices that its cost model rated nearly as well, the most
// promising first. The tuner takes one at a time, checks that the results still agree, and times the kernel against the
// best so far. After a gain it goes on with the alternatives of the new best. It ends when the time is up, or when none
// is left.

import { NestlingError } from "../base/error.ts";
import { expectKeys, expectOption } from "../base/expect.ts";
import type { Kernel, Tensor, Tuned, TuneOptions } from "../base/types.ts";
import { fillInputs } from "../program/kernel.ts";
import { UserProgram } from "../program/program.ts";
import { sampleInputs } from "../program/sample.ts";
import { readOptions, type Settings } from "../runtime/options.ts";
import { MAX_THREADS, obstacleToThreads } from "../runtime/worker-pool.ts";
import { copyOf, DTYPES, elementAt } from "../tensor/dtype.ts";
import { median, timeKernel, warmUp } from "./timing.ts";

/** Long enough for the engine to optimize a new module. */
const WARM_UP_MS = 30;
/** A smaller gain may be noise. */
const WINNING_RATIO = 0.97;
/** A candidate that is this much slower gets only `MIN_ROUNDS` rounds. */
const HOPELESS_RATIO = 1.5;
const ROUNDS = 5;
const FINAL_ROUNDS = 15;
const MIN_ROUNDS = 3;
/** The rest of the time is for the final comparison. */
const SEARCH_SHARE = 0.9;

interface Candidate {
  /** The alternatives that lead to it from the automatic schedule, and how many it has itself. */
  picks: number[];
  alternatives: number;
  source: string;
  kernel: Kernel;
  /** How many runs make a batch that the clock can time. */
  batchSize: number;
  /** The time of one run, as it was last measured. It is never estimated from a ratio. */
  ms: number;
}

/** Floats may differ by rounding, since a schedule may regroup a sum. Other dtypes must be equal. */
function agrees(got: Tensor, expected: Tensor): boolean {
  const tolerance = DTYPES[expected.dtype].float?.tolerance.schedules;
  let largest = 0;
  let worst = 0;
  for (let i = 0; i < expected.data.length; i++) {
    const [a, b] = [elementAt(got, i), elementAt(expected, i)];
    if (Number.isFinite(b)) largest = Math.max(largest, Math.abs(b as number));
    if (Object.is(a, b)) continue;
    if (tolerance === undefined) return false;
    worst = Math.max(worst, Math.abs((a as number) - (b as number)));
  }
  return worst <= (tolerance ?? 0) * largest;
}

function readTuneOptions(options: TuneOptions) {
  expectKeys(options, ["sizes", "threads", "strict", "seconds", "onProgress", "signal"], "option");
  const { seconds = 5, onProgress = () => {}, signal, ...rest } = options;
  expectOption("seconds", seconds, typeof seconds === "number" && seconds > 0, "a number above 0");
  expectOption("onProgress", onProgress, typeof onProgress === "function", "a function");
  expectOption("signal", signal, signal === undefined || typeof signal?.aborted === "boolean", "an AbortSignal");
  return { seconds, onProgress, signal, settings: readOptions(rest) };
}

/** Builds kernels of one program under different schedules, and compares their speed. */
class Candidates {
  readonly automatic: Candidate;
  readonly #program: UserProgram;
  readonly #settings: Settings;
  readonly #samples: Record<string, Tensor>;
  readonly #expected: [string, Tensor][];
  /** The schedules that have been built, without their comments. */
  readonly #seen = new Set<string>();

  constructor(program: UserProgram, settings: Settings, kernel: Kernel) {
    this.#program = program;
    this.#settings = { ...settings, threads: obstacleToThreads() ? 1 : Math.min(settings.threads, MAX_THREADS) };
    this.#samples = sampleInputs(program, { sizes: settings.sizes });
    this.#runOnSamples(kernel);
    this.#expected = Object.entries(kernel.outputs).map(([name, output]) => [name, copyOf(output)]);
    const { schedule, alternatives } = this.#propose([]);
    this.automatic = this.#warmUp({ picks: [], alternatives, source: this.#sourceIfNew(schedule) as string, kernel });
  }

  #warmUp(cold: Omit<Candidate, "batchSize" | "ms">): Candidate {
    const time = (runs: number) => timeKernel(this.#program.compiler, cold.kernel, runs);
    return { ...cold, ...warmUp(time, WARM_UP_MS) };
  }

  #runOnSamples(kernel: Kernel): void {
    fillInputs(kernel, this.#samples);
    kernel.run();
  }

  #sourceIfNew(blocks: string): string | undefined {
    const directives = blocks.replace(/^ *#.*\n/gm, "");
    if (this.#seen.has(directives)) return undefined;
    this.#seen.add(directives);
    return `${this.#program.source.trimEnd()}\n${blocks && `\n${blocks}`}`;
  }

  #propose(picks: number[]): { schedule: string; alternatives: number } {
    const { sizes, threads, strict } = this.#settings;
    const request = { source: this.#program.source, sizes, shapes: {} };
    return this.#program.compiler.call((glue) => {
      const settings = { scheduled: true, threads, strict, target: "host", text: true } as const;
      const { schedule, alternatives } = glue.schedule(request, settings, Uint32Array.from(picks));
      return { schedule, alternatives: alternatives.length };
    });
  }

  /** A warm kernel, or nothing if the schedule was tried before, cannot be compiled, or changes the result. */
  async build(picks: number[]): Promise<Candidate | undefined> {
    let kernel: Kernel | undefined;
    try {
      const { schedule, alternatives } = this.#propose(picks);
      const source = this.#sourceIfNew(schedule);
      if (source === undefined) return undefined;
      kernel = await new UserProgram(this.#program.compiler, source).kernelFor({}, this.#settings);
      this.#runOnSamples(kernel);
      const { outputs } = kernel;
      if (this.#expected.every(([name, tensor]) => agrees(outputs[name], tensor))) {
        return this.#warmUp({ picks, alternatives, source, kernel });
      }
    } catch (error) {
      if (!(error instanceof NestlingError)) throw error;
    }
    kernel?.dispose();
    return undefined;
  }

  #time({ kernel, batchSize }: Candidate): number {
    return timeKernel(this.#program.compiler, kernel, batchSize) / batchSize;
  }

  /**
   * Times the two alternately, so that a drift in the machine's speed affects both. Returns whether `challenger` wins.
   */
  beats(
    challenger: Candidate,
    incumbent: Candidate,
    rounds: number,
    shouldContinue: (ratio: number) => boolean,
  ): boolean {
    const [ratios, incumbentTimes, challengerTimes]: number[][] = [[], [], []];
    while (ratios.length < MIN_ROUNDS || (ratios.length < rounds && shouldContinue(median(ratios)))) {
      const [incumbentMs, challengerMs] = [this.#time(incumbent), this.#time(challenger)];
      incumbentTimes.push(incumbentMs);
      challengerTimes.push(challengerMs);
      ratios.push(challengerMs / incumbentMs);
    }
    incumbent.ms = median(incumbentTimes);
    challenger.ms = median(challengerTimes);
    return Math.max(median(ratios), challenger.ms / incumbent.ms) < WINNING_RATIO;
  }
}

/** `onBest` gets the best so far after each candidate, for a caller that may end the search's thread by force. */
export async function tune(
  program: UserProgram,
  options: TuneOptions = {},
  onBest: (soFar: Tuned) => void = () => {},
): Promise<Tuned> {
  const start = performance.now();
  const { seconds, onProgress, signal, settings } = readTuneOptions(options);
  const spent = () => Math.min((performance.now() - start) / (seconds * 1000), 1);

  const kernel = await program.kernelFor({}, settings);
  let best: Candidate | undefined;
  try {
    const candidates = new Candidates(program, settings, kernel);
    const { automatic } = candidates;
    let tried = 0;
    const resultWith = ({ source, ms }: Candidate) => ({ source, ms, automaticMs: automatic.ms, tried });
    const report = async ({ ms }: Candidate) => {
      tried++;
      onBest(resultWith(best && best.ms < automatic.ms ? best : automatic));
      onProgress({ tried, fraction: spent(), ms, bestMs: (best ?? automatic).ms, automaticMs: automatic.ms });
      // A signal can only fire, and a page only paint, between tasks.
      await new Promise((resolve) => setTimeout(resolve));
    };
    await report(automatic);
    for (let next = 0; next < (best ?? automatic).alternatives && spent() < SEARCH_SHARE && !signal?.aborted; ) {
      const candidate = await candidates.build([...(best ?? automatic).picks, next++]);
      if (!candidate) continue;
      const wins = candidates.beats(candidate, best ?? automatic, ROUNDS, (ratio) => ratio < HOPELESS_RATIO);
      (wins ? best : candidate)?.kernel.dispose();
      if (wins) [best, next] = [candidate, 0];
      await report(candidate);
    }

    // The winner of many comparisons may only have been lucky, so it must beat the automatic schedule again.
    const hasTime = () => spent() < 1 && !signal?.aborted;
    return resultWith(best && candidates.beats(best, automatic, FINAL_ROUNDS, hasTime) ? best : automatic);
  } finally {
    kernel.dispose();
    best?.kernel.dispose();
  }
}
