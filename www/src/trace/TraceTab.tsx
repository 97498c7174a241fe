import "./trace.css";
import { useState } from "preact/hooks";
import { usePair } from "../compare/schedules.ts";
import type { Sizes } from "../engine/protocol.ts";
import { current, isBroken, lastGood, type Version } from "../state/program.ts";
import { shownVersion, stepCaption } from "../state/steps.ts";
import { lazy } from "../ui/lazy.tsx";
import { Player } from "./Player.tsx";
import { SizesBar } from "./SizesBar.tsx";
import { isComparing } from "./settings.ts";
import { obstacleOf, useTraces } from "./traces.ts";

const Compare = lazy(async () => (await import("../compare/Compare.tsx")).Compare);

function Hatch() {
  return (
    <svg class="definitions" aria-hidden="true">
      <pattern id="hatch" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
        <rect width="1.8" height="5" />
      </pattern>
    </svg>
  );
}

/** Every step is traced at the sizes of the `last`, so that their counts can be compared. */
function Tracing({ version, last }: { version: Version; last: Version }) {
  const [chosen, setChosen] = useState<Sizes>({});
  const [isByThread, setByThread] = useState(false);
  const pair = usePair(last, isComparing.value);
  const compiling = pair?.sides.flatMap((side) => side.version ?? []);
  const compared = compiling?.length === 2 ? compiling : null;
  const answer = useTraces(compared ?? [version], compared ?? [last], chosen);

  const traces = answer.value?.traces ?? [];
  const [traced] = traces.length === 1 && !isComparing.value ? traces : [];
  const trace = traced?.trace;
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
      <SizesBar found={answer.value} onSize={(name, value) => setChosen({ ...chosen, [name]: value })}>
        {stepCaption.value && !isComparing.value && <code class="pill">{stepCaption.value}</code>}
        <span class="caption digits">{digits}</span>
        {hasThreads && (
          <button type="button" class="button" aria-pressed={isByThread} onClick={() => setByThread(!isByThread)}>
            Colour by thread
          </button>
        )}
      </SizesBar>
      {pair ? (
        <Compare pair={pair} traces={traces} error={answer.error} />
      ) : trace?.events.length ? (
        <Player trace={trace} threads={isColoured ? version.request.threads : null} />
      ) : (
        <p class="empty">{answer.error ?? (traced ? obstacleOf(traced) : "Tracing…")}</p>
      )}
    </div>
  );
}

export function TraceTab() {
  const [version, last] = [shownVersion.value, lastGood.value];
  if (!version || !last)
    return <p class="empty">{isBroken.value ? "The trace appears once the program compiles." : "Compiling…"}</p>;
  // Sizes chosen for one program mean nothing to the next.
  return <Tracing key={version.compiled.stages.map(({ name }) => name).join()} version={version} last={last} />;
}
