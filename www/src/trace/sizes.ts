// Sizes that are small enough to watch, and large enough for the schedule to show.

import type { Compiled, NestNode, NestView, Request, Sizes } from "../engine/protocol.ts";
import { inspector } from "../engine/workers.ts";
import { allOf, loopsIn } from "../nest/tree.ts";
import { applied, pasteAutomatic } from "../source/edits.ts";
import type { Version } from "../state/program.ts";
import { elementCount } from "../ui/shape.ts";
import { MAX_CELLS } from "./corner.ts";

/** Where src/inspect/trace.rs ends a trace. */
const MAX_EVENTS = 20_000;
const WATCHABLE_EVENTS = 5000;
const SEARCH_MILLISECONDS = 2000;
const STEPS = [2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096];

/**
 * The request with its automatic schedule written out. Left to itself, the compiler would choose another for small
 * sizes.
 */
export const withScheduleWrittenOut = ({ request, compiled }: Version): Request => ({
  ...request,
  source: applied(request.source, [pasteAutomatic(request.source, compiled.blocks)]),
});

const writtenLoops = (nest: NestView) => loopsIn(allOf(nest)).filter(({ isWritten }) => isWritten);

/** The loops that go round more than once, each as its stage and its name. A remainder's copy counts as a round. */
function repeatingLoops({ nest }: Compiled): Set<string> {
  // Where a program has loops of its own, what comes before and after them is not worth larger sizes.
  const written = writtenLoops(nest);
  const loops = loopsIn(written.length > 0 ? written : allOf(nest)).filter(
    ({ extent, range }) => extent > 1 || /^[1-9]\d*\.\./.test(range ?? ""),
  );
  return new Set(loops.map(({ stage, name }) => `${stage} ${name}`));
}

/** The names of the loops that repeat at the program's own sizes, and not at the traced ones. */
export function hiddenLoops(real: Compiled, traced: Compiled): string[] {
  const shown = repeatingLoops(traced);
  const present = new Set(loopsIn(allOf(traced.nest)).map(({ stage, name }) => `${stage} ${name}`));
  const hidden = [...repeatingLoops(real)].filter((loop) => present.has(loop) && !shown.has(loop));
  return [...new Set(hidden.map((loop) => loop.split(" ")[1]))];
}

/** Each lane counts as an event, since the steps before `vectorize` are traced at the same sizes. */
const eventsIn = (nodes: readonly NestNode[]): number =>
  nodes.reduce((sum, node) => {
    if (node.type === "loop") return sum + node.extent * eventsIn(node.body);
    return sum + (node.type === "if" ? eventsIn(node.body) : Number(node.type === "statement"));
  }, 0);

interface Trial {
  sizes: Sizes;
  hidden: number;
  events: number;
  /** The number of elements of its largest tensor, or 0 if one has none. */
  cells: number;
}

/**
 * Starts from the sizes that the compiler finds easy to watch. While a loop is hidden, as the outer loop of a tile of
 * 32 is at a size of 16, each size in turn grows until it shows more, and the others shrink to pay for that.
 */
export async function sizesThatShow(version: Version, signal: AbortSignal): Promise<Sizes> {
  const request = withScheduleWrittenOut(version);
  const hasValues = writtenLoops(version.compiled.nest).length > 0;
  const small = await inspector.ask((worker) => worker.traceableSizes(request, hasValues));
  const deadline = performance.now() + SEARCH_MILLISECONDS;

  async function attempt(sizes: Sizes): Promise<Trial | null> {
    signal.throwIfAborted();
    if (performance.now() > deadline) return null;
    const { compiled } = await inspector.ask((worker) => worker.analyze({ ...request, sizes }));
    if (!compiled) return null;
    const counts = compiled.tensors.map(({ shape }) => elementCount(shape));
    const hidden = hiddenLoops(version.compiled, compiled).length;
    const cells = counts.includes(0) ? 0 : Math.max(...counts);
    return { sizes, hidden, events: eventsIn(allOf(compiled.nest)), cells };
  }

  /** As the compiler's small sizes do, they keep their remainder by 4, so that a margin is still there. */
  function valuesOf(name: string): number[] {
    const real = request.sizes[name];
    return [...new Set(STEPS.map((step) => Math.min(real, step + (real % 4))))];
  }

  async function grown(from: Trial, name: string): Promise<Trial | null> {
    const larger = valuesOf(name).filter((value) => value > from.sizes[name]);
    const largest = larger.length > 0 ? await attempt({ ...from.sizes, [name]: larger.at(-1) as number }) : null;
    if (largest && largest.hidden >= from.hidden) return null;
    for (const value of larger) {
      const trial = await attempt({ ...from.sizes, [name]: value });
      if (trial && trial.hidden < from.hidden) return trial;
    }
    return null;
  }

  const fits = ({ events, cells }: Trial, maxEvents: number) => events <= maxEvents && cells <= MAX_CELLS;

  async function shrunk(from: Trial): Promise<Trial> {
    if (fits(from, WATCHABLE_EVENTS)) return from;
    for (const name of Object.keys(small).sort((a, b) => from.sizes[b] - from.sizes[a])) {
      const value = valuesOf(name).findLast((smaller) => smaller < from.sizes[name]);
      const trial = value === undefined ? null : await attempt({ ...from.sizes, [name]: value });
      if (trial && trial.hidden <= from.hidden && trial.cells > 0) return shrunk(trial);
    }
    return from;
  }

  // Larger sizes would leave no room in the cells for the values of the variables.
  if (hasValues) return small;
  let best = await attempt(small);
  for (const name of Object.keys(small)) {
    // One size may have several tiles, each inside the last.
    while (best && best.hidden > 0) {
      const larger = await grown(best, name);
      const trial: Trial | null = larger && (await shrunk(larger));
      if (!trial || !fits(trial, MAX_EVENTS)) break;
      best = trial;
    }
  }
  return best?.sizes ?? small;
}
