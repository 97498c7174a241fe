import "./trace.css";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Sizes } from "../engine/protocol.ts";
import { follower } from "../engine/workers.ts";
import { tracedSizes } from "../state/links.ts";
import { current, isBroken, lastGood, type Version } from "../state/program.ts";
import { shownVersion, stepCaption } from "../state/steps.ts";
import { useAnswer } from "../ui/hooks.ts";
import { NumberField } from "../ui/NumberField.tsx";
import { Prose } from "../ui/Prose.tsx";
import { Player } from "./Player.tsx";
import { hiddenLoops, sizesThatShow, withScheduleWrittenOut } from "./sizes.ts";

const MAX_TRACED_SIZE = 4096;

function Hatch() {
  return (
    <svg class="definitions" aria-hidden="true">
      <pattern id="hatch" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
        <rect width="1.8" height="5" />
      </pattern>
    </svg>
  );
}

/** Says so where the sizes hide a part of the schedule. */
function Hidden({ loops }: { loops: string[] }) {
  if (loops.length === 0) return null;
  const names = new Intl.ListFormat("en").format(loops.map((name) => `\`${name}\``));
  const fact = `At these sizes ${names} ${loops.length > 1 ? "run" : "runs"} only once, so not all of the schedule shows.`;
  return (
    <p class="caption hidden-loops" role="note">
      <Prose text={fact} /> That takes larger sizes, whose trace may be too long to follow to its end.
    </p>
  );
}

/** Every step is traced at the sizes of the `last`, so that their counts can be compared. */
function Traced({ version, last }: { version: Version; last: Version }) {
  const { request } = version;
  const [chosen, setChosen] = useState<Sizes>({});
  const [isByThread, setByThread] = useState(false);
  const search = useMemo(() => {
    const controller = new AbortController();
    return { controller, sizes: sizesThatShow(last, controller.signal) };
  }, [last]);
  useEffect(() => {
    // An answer that nobody awaits any more may fail.
    search.sizes.catch(() => {});
    return () => search.controller.abort();
  }, [search]);

  const wanted = { ...tracedSizes.value, ...chosen };
  const answer = useAnswer(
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
      return follower
        .ask((worker) => worker.trace({ ...withScheduleWrittenOut(version), sizes }))
        .then((trace) => ({ sizes, trace, hidden: hiddenLoops(version.compiled, trace.compiled), refusal: null }))
        .catch((error: Error) => ({ sizes, trace: null, hidden: [], refusal: `At these sizes: ${error.message}` }));
    },
    [version, search, chosen, tracedSizes.value],
  );

  const { sizes = {}, trace, hidden = [], refusal } = answer.value ?? {};
  const hasThreads = trace?.events.some(({ thread }) => thread !== null);
  const isColoured = hasThreads && isByThread;
  const digits = isColoured
    ? "Digits are threads, assigned round-robin here"
    : trace?.grids.some(({ kind }) => kind === "variable")
      ? "A variable shows its values"
      : trace?.events.some(({ isVector }) => isVector) && "Digits are the vector’s lanes";
  return (
    <div class={`trace ${current.value ? "" : "outdated"}`} aria-busy={answer.isPending}>
      <Hatch />
      <div class="toolbar trace-sizes">
        <span class="caption">
          {answer.value &&
            (Object.keys(sizes).length > 0
              ? "Traced at small sizes"
              : trace?.stopped
                ? "Name its dimensions with size, and it can be traced at small ones"
                : "Traced at its own sizes")}
        </span>
        {Object.entries(sizes).map(([name, value]) => (
          <NumberField
            key={name}
            name={name}
            label={`Traced size ${name}`}
            value={value}
            max={Math.max(value, MAX_TRACED_SIZE)}
            onChange={(next) => setChosen({ ...chosen, [name]: next })}
          />
        ))}
        {stepCaption.value && <code class="pill">{stepCaption.value}</code>}
        <span class="caption digits">{digits}</span>
        {hasThreads && (
          <button type="button" class="button" aria-pressed={isByThread} onClick={() => setByThread(!isByThread)}>
            Colour by thread
          </button>
        )}
      </div>
      <Hidden loops={hidden} />
      {trace?.events.length ? (
        <Player trace={trace} threads={isColoured ? request.threads : null} />
      ) : (
        <p class="empty">
          {answer.error ??
            refusal ??
            trace?.stopped ??
            (trace ? "Nothing runs: there is no element to work out." : "Tracing…")}
        </p>
      )}
    </div>
  );
}

export function TraceTab() {
  const [version, last] = [shownVersion.value, lastGood.value];
  if (!version || !last)
    return <p class="empty">{isBroken.value ? "The trace appears once the program compiles." : "Compiling…"}</p>;
  // Sizes chosen for one program mean nothing to the next.
  return <Traced key={version.compiled.stages.map(({ name }) => name).join()} version={version} last={last} />;
}
