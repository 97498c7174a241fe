// Traces of one or two versions of a program, at the same small sizes.

import { useEffect, useMemo } from "preact/hooks";
import type { Sizes, Trace } from "../engine/protocol.ts";
import { follower } from "../engine/workers.ts";
import { tracedSizes } from "../state/links.ts";
import type { Version } from "../state/program.ts";
import { useAnswer } from "../ui/hooks.ts";
import { elementCount } from "../ui/shape.ts";
import { hiddenLoops, sizesThatShow, withScheduleWrittenOut } from "./sizes.ts";

export interface Traced {
  trace: Trace | null;
  /** The loops that these sizes hide. */
  hidden: string[];
  refusal: string | null;
}

/** Why there is nothing to play, if there is not. */
export const obstacleOf = ({ trace, refusal }: Traced) =>
  trace?.events.length ? null : (refusal ?? trace?.stopped ?? "Nothing runs: there is no element to work out.");

async function largestThatShow(versions: Version[], signal: AbortSignal): Promise<Sizes> {
  const found: Sizes[] = [];
  for (const version of versions) found.push(await sizesThatShow(version, signal));
  return found.reduce((a, b) => (elementCount(Object.values(b)) >= elementCount(Object.values(a)) ? b : a));
}

/** The sizes are those that show the schedules of `sizedFor`, except for the `chosen` ones. */
export function useTraces(versions: Version[], sizedFor: Version[], chosen: Sizes) {
  const search = useMemo(() => {
    const controller = new AbortController();
    return { controller, sizes: largestThatShow(sizedFor, controller.signal) };
  }, [sizedFor[0], sizedFor[1]]);
  useEffect(() => {
    // An answer that nobody awaits any more may fail.
    search.sizes.catch(() => {});
    return () => search.controller.abort();
  }, [search]);

  const wanted = { ...tracedSizes.value, ...chosen };
  return useAnswer(
    async (signal) => {
      const sizes = Object.fromEntries(
        Object.entries(await search.sizes).map(([name, value]) => [
          name,
          Object.hasOwn(wanted, name) ? wanted[name] : value,
        ]),
      );
      await follower.settle();
      signal.throwIfAborted();
      // The sizes stay in view when they are what is wrong.
      const traceOf = (version: Version): Promise<Traced> =>
        follower
          .ask((worker) => worker.trace({ ...withScheduleWrittenOut(version), sizes }))
          .then((trace) => ({ trace, hidden: hiddenLoops(version.compiled, trace.compiled), refusal: null }))
          .catch((error: Error) => ({ trace: null, hidden: [], refusal: `At these sizes: ${error.message}` }));
      return { sizes, traces: await Promise.all(versions.map(traceOf)) };
    },
    [versions[0], versions[1], search, chosen, tracedSizes.value],
  );
}
