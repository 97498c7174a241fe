import { expose } from "comlink";
import { inspect, load, loading, problemOf, sizesWithin } from "./compiler.ts";
import type { Analysis, Budget, Builtin, Problem, Request, Sizes } from "./protocol.ts";

/** Few enough cells to tell apart, and few enough events to watch. */
const TRACEABLE: Budget = { work: 4400, elements: 780, size: 32 };
/** The cells of a variable must be large enough for its values. Each of those counts among the elements. */
const WITH_VALUES: Budget = { ...TRACEABLE, elements: 1300, size: 12 };

const inspector = {
  load,

  async analyze(request: Request): Promise<Analysis & { milliseconds: number }> {
    await loading;
    const start = performance.now();
    const analysis = await inspect<Analysis>((glue) => glue.analyze(JSON.stringify(request)));
    return { ...analysis, milliseconds: performance.now() - start };
  },

  /** What is refused only on the way from the nest to the module, where `analyze` does not go: too much unrolling, say. */
  loweringProblem: (request: Request): Promise<Problem | null> =>
    inspect((glue) => glue.lowering(JSON.stringify(request))).then(
      () => null,
      (error) => problemOf(error, request.source),
    ),

  builtins: () => inspect<Builtin[]>((glue) => glue.builtins()),

  traceableSizes: (request: Request, hasValues: boolean): Promise<Sizes> =>
    sizesWithin(request, hasValues ? WITH_VALUES : TRACEABLE),
};

export type Inspector = typeof inspector;

expose(inspector);
