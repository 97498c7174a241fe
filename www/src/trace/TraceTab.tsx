import "./trace.css";
import { useState } from "preact/hooks";
import type { Sizes } from "../engine/protocol.ts";
import { follower, inspector } from "../engine/workers.ts";
import { tracedSizes } from "../state/links.ts";
import { current, isBroken, type Version } from "../state/program.ts";
import { shownVersion } from "../state/steps.ts";
import { useAnswer } from "../ui/hooks.ts";
import { NumberField } from "../ui/NumberField.tsx";
import { Player } from "./Player.tsx";

const LARGEST_SIZE = 256;

function Hatch() {
  return (
    <svg class="definitions" aria-hidden="true">
      <pattern id="hatch" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
        <rect width="1.8" height="5" />
      </pattern>
    </svg>
  );
}

function Traced({ version: { request } }: { version: Version }) {
  const [chosen, setChosen] = useState<Sizes>({});
  const [isByThread, setByThread] = useState(false);
  const answer = useAnswer(
    async (signal) => {
      const small = await inspector.ask((worker) => worker.traceableSizes(request));
      const wanted = { ...tracedSizes.value, ...chosen };
      const sizes = Object.fromEntries(
        Object.entries(small).map(([name, value]) => [name, Object.hasOwn(wanted, name) ? wanted[name] : value]),
      );
      await follower.settle();
      signal.throwIfAborted();
      // The sizes stay in view when they are what is wrong.
      return follower
        .ask((worker) => worker.trace({ ...request, sizes }))
        .then((trace) => ({ sizes, trace, refusal: null }))
        .catch((error: Error) => ({ sizes, trace: null, refusal: `At these sizes: ${error.message}` }));
    },
    [request, chosen, tracedSizes.value],
  );

  const { sizes = {}, trace, refusal } = answer.value ?? {};
  const hasThreads = trace?.events.some(({ thread }) => thread !== null);
  const isColoured = hasThreads && isByThread;
  const digits = isColoured
    ? "Digits are threads, which take turns here"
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
            most={Math.max(value, LARGEST_SIZE)}
            onChange={(next) => setChosen({ ...chosen, [name]: next })}
          />
        ))}
        <span class="caption digits">{digits}</span>
        {hasThreads && (
          <button type="button" class="button" aria-pressed={isByThread} onClick={() => setByThread(!isByThread)}>
            Colour by thread
          </button>
        )}
      </div>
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
  const version = shownVersion.value;
  if (!version)
    return <p class="empty">{isBroken.value ? "The trace appears once the program compiles." : "Compiling…"}</p>;
  // Sizes chosen for one program mean nothing to the next.
  return <Traced key={version.compiled.stages.map(({ name }) => name).join()} version={version} />;
}
