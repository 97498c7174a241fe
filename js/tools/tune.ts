// Searches the automatic schedule's knobs by measuring, one knob at a time.

import { NestlingError } from "../base/error.ts";
import { expectKeys, expectOption } from "../base/expect.ts";
import type { DType, Kernel, Tensor, Tuned, TuneOptions } from "../base/types.ts";
import { fillInputs } from "../program/kernel.ts";
import { UserProgram } from "../program/program.ts";
import { sampleInputs } from "../program/sample.ts";
import { MAX_THREADS, obstacleToThreads } from "../runtime/crew.ts";
import { readOptions, type Settings } from "../runtime/options.ts";
import { copyOf, elementAt } from "../tensor/dtype.ts";
import { batchFor, timeKernel } from "./timing.ts";

/** How far a regrouped sum may be off, against the output's largest element. Other dtypes must be equal. */
const TOLERANCE: Partial<Record<DType, number>> = { f16: 2 ** -8, f32: 2 ** -13, f64: 2 ** -40 };
/** Long enough for the engine to optimize a new module. */
const WARM_UP_MS = 30;
/** A smaller gain may be noise. */
const WINNING_RATIO = 0.97;
const HOPELESS_RATIO = 1.5;
const ROUNDS = 5;
const FINAL_ROUNDS = 15;
const MIN_ROUNDS = 3;
/** The rest of the time is for the final comparison. */
const SEARCH_SHARE = 0.9;

interface Candidate {
  knobs: number[];
  source: string;
  kernel: Kernel;
  /** How many runs make a batch that the clock can time. */
  runs: number;
  /** One run, as it was last measured. No time is ever worked out from another. */
  ms: number;
}

function agrees(got: Tensor, expected: Tensor): boolean {
  const tolerance = TOLERANCE[expected.dtype];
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

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

function readTuneOptions(options: TuneOptions) {
  expectKeys(options, ["sizes", "threads", "strict", "seconds", "onProgress", "signal"], "option");
  const { seconds = 5, onProgress = () => {}, signal, ...rest } = options;
  expectOption("seconds", seconds, typeof seconds === "number" && seconds > 0, "a number above 0");
  expectOption("onProgress", onProgress, typeof onProgress === "function", "a function");
  expectOption("signal", signal, signal === undefined || typeof signal?.aborted === "boolean", "an AbortSignal");
  return { seconds, onProgress, signal, settings: readOptions(rest) };
}

/** Makes kernels of one program under other schedules, and races them. */
class Track {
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
    this.automatic = this.#warmUp([], this.#sourceIfNew(this.#blocksFor([])) as string, kernel);
  }

  #warmUp(knobs: number[], source: string, kernel: Kernel): Candidate {
    return { knobs, source, kernel, ...batchFor(this.#program.compiler, kernel, WARM_UP_MS) };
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

  #blocksFor(knobs: number[]): string {
    const { sizes, threads, strict } = this.#settings;
    const request = { source: this.#program.source, sizes, shapes: {} };
    return this.#program.compiler.call((glue) => {
      const settings = { scheduled: true, threads, strict, relaxed: glue.hasRelaxedSimd(), text: true };
      return glue.schedule(request, settings, Uint8Array.from(knobs));
    });
  }

  /** A warm kernel, or nothing if the schedule was tried before, cannot be compiled, or changes the result. */
  async build(knobs: number[]): Promise<Candidate | undefined> {
    let kernel: Kernel | undefined;
    try {
      const source = this.#sourceIfNew(this.#blocksFor(knobs));
      if (source === undefined) return undefined;
      kernel = await new UserProgram(this.#program.compiler, source).kernelFor({}, this.#settings);
      this.#runOnSamples(kernel);
      const { outputs } = kernel;
      if (this.#expected.every(([name, tensor]) => agrees(outputs[name], tensor))) {
        return this.#warmUp(knobs, source, kernel);
      }
    } catch (error) {
      if (!(error instanceof NestlingError)) throw error;
    }
    kernel?.dispose();
    return undefined;
  }

  #time({ kernel, runs }: Candidate): number {
    return timeKernel(this.#program.compiler, kernel, runs) / runs;
  }

  /** Measures two in turn, so that a change of the machine's speed meets both. Gives whether the challenger wins. */
  race(challenger: Candidate, holder: Candidate, rounds: number, goOn: (ratio: number) => boolean): boolean {
    const [ratios, holderTimes, challengerTimes]: number[][] = [[], [], []];
    while (ratios.length < MIN_ROUNDS || (ratios.length < rounds && goOn(median(ratios)))) {
      const [holderMs, challengerMs] = [this.#time(holder), this.#time(challenger)];
      holderTimes.push(holderMs);
      challengerTimes.push(challengerMs);
      ratios.push(challengerMs / holderMs);
    }
    holder.ms = median(holderTimes);
    challenger.ms = median(challengerTimes);
    return Math.max(median(ratios), challenger.ms / holder.ms) < WINNING_RATIO;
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
  const counts = [...program.compiler.call((glue) => glue.knobCounts())];
  const moves = counts.flatMap((count, knob) => Array.from({ length: count }, (_, setting) => [knob, setting]));

  const kernel = await program.kernelFor({}, settings);
  let best: Candidate | undefined;
  try {
    const track = new Track(program, settings, kernel);
    const { automatic } = track;
    let tried = 0;
    const resultWith = ({ source, ms }: Candidate) => ({ source, ms, automaticMs: automatic.ms, tried });
    const report = async ({ ms }: Candidate) => {
      tried++;
      onBest(resultWith(best && best.ms < automatic.ms ? best : automatic));
      onProgress({ tried, fraction: spent(), ms, bestMs: (best ?? automatic).ms, automaticMs: automatic.ms });
      // A signal can only fire, and a page only paint, between tasks.
      await new Promise((later) => setTimeout(later));
    };
    await report(automatic);
    // It goes round the moves until a whole round has brought no gain.
    for (let turn = 0, end = moves.length; turn < end && spent() < SEARCH_SHARE && !signal?.aborted; turn++) {
      const [knob, setting] = moves[turn % moves.length];
      const candidate = await track.build(
        counts.map((_, other) => (other === knob ? setting : (best?.knobs[other] ?? 0))),
      );
      if (!candidate) continue;
      const wins = track.race(candidate, best ?? automatic, ROUNDS, (ratio) => ratio < HOPELESS_RATIO);
      (wins ? best : candidate)?.kernel.dispose();
      if (wins) [best, end] = [candidate, turn + moves.length];
      await report(candidate);
    }

    // The winner of many races may only have been lucky, so it has to win afresh.
    const hasTime = () => spent() < 1 && !signal?.aborted;
    return resultWith(best && track.race(best, automatic, FINAL_ROUNDS, hasTime) ? best : automatic);
  } finally {
    kernel.dispose();
    best?.kernel.dispose();
  }
}
