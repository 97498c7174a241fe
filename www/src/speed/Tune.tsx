// The search for a schedule, with a plot of what it has tried.

import { useEffect } from "preact/hooks";
import type { Progress } from "../../../js/playground.ts";
import { isTuneWanted } from "../state/links.ts";
import { current, source } from "../state/program.ts";
import { phase, timing } from "../state/run.ts";
import { threads } from "../state/threads.ts";
import { gainText, plural, timeParts, timeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { Select } from "../ui/Select.tsx";
import { Chart, type Scales } from "./Chart.tsx";
import { writeSource } from "./pinned.ts";
import { type Search, search, searchSeconds, startSearch, stopSearch } from "./search.ts";

const DURATIONS = [3, 10, 30].map((seconds) => [seconds, `up to ${seconds} s`] as const);
const MIN_ACROSS = 12;

function Plot({ tries, yours }: { tries: Progress[]; yours: number | null }) {
  const times = [...tries.flatMap(({ ms, bestMs }) => [ms, bestMs]), ...(yours ? [yours] : [])];
  const { unit, scale } = timeParts(Math.min(...times));
  const [low, high] = [(Math.min(...times) * scale) / 1.2, Math.max(...times) * scale * 1.25];
  const last = Math.max(MIN_ACROSS, tries.length) + 0.5;
  const draw = ({ x, y }: Scales) => (
    <>
      {yours && (
        <>
          <path class="roof memory" d={`M${x(0.5)} ${y(yours * scale)}H${x(last)}`} />
          <text x={x(last)} y={y(yours * scale) - 5} text-anchor="end">
            the written schedule
          </text>
        </>
      )}
      <path
        class="roof"
        d={`M${x(1)} ${y(tries[0].bestMs * scale)}${tries.map(({ tried, bestMs }) => `H${x(tried)}V${y(bestMs * scale)}`).join("")}`}
      />
      {tries.map(({ tried, ms, bestMs }) => (
        <circle key={tried} class={ms === bestMs ? "try best" : "try"} cx={x(tried)} cy={y(ms * scale)} r="3.5" />
      ))}
    </>
  );
  return (
    <Chart
      label={`The times of ${plural(tries.length, "schedule")}, and the best so far`}
      across={{
        title: "schedules tried, the automatic one first",
        low: 0.5,
        high: last,
        isLogarithmic: false,
        text: String,
      }}
      up={{ title: `${unit} a run`, low, high, isLogarithmic: true, text: String }}
      draw={draw}
    />
  );
}

function summary({ tries, state, best, obstacle }: Search): string {
  const latest = tries.at(-1);
  if (obstacle) return obstacle;
  if (!best) {
    if (state === "stopping") return "Stopping…";
    return latest
      ? `${plural(latest.tried, "schedule")} so far. The best takes ${timeText(latest.bestMs)}.`
      : "Starting…";
  }
  const tried = plural(best.tried, "schedule");
  if (best.ms >= best.automaticMs) return `Of ${tried}, none beats the automatic one’s ${timeText(best.ms)}.`;
  const saved = Math.round(100 * (1 - best.ms / best.automaticMs));
  const gain = gainText(best.automaticMs, best.ms) ?? `${saved}% less`;
  return `The best of ${tried} takes ${timeText(best.ms)}: ${gain} than the automatic one.`;
}

export function Tune() {
  useEffect(() => {
    if (isTuneWanted.value) void startSearch();
    isTuneWanted.value = false;
  }, [isTuneWanted.value]);

  const found = search.value;
  const isSearched = found?.version.request.source === source.value;
  const isUsed = found?.best?.source === source.value;
  // Both the times and the schedule are those of one count of threads.
  const shown = found?.version.request.threads === threads.value && (isSearched || isUsed) ? found : null;
  const isBusy = found !== null && found.state !== "ended";
  const isWritten =
    shown?.version === current.value && shown?.version.compiled.blocks.some((block) => !block.isAutomatic);
  return (
    <section class="tune" aria-label="Tune">
      <header>
        <h3 class="grows">Tune</h3>
        <Select
          label="How long to search"
          value={searchSeconds.value}
          options={DURATIONS}
          onChange={(seconds) => {
            searchSeconds.value = seconds;
          }}
        />
        <button
          type="button"
          class={`button ${isBusy ? "" : "primary"}`}
          disabled={!current.value || phase.value === "failed"}
          onClick={isBusy ? stopSearch : startSearch}
        >
          <Icon name={isBusy ? "stop" : "tune"} /> {isBusy ? "Stop tuning" : "Tune"}
        </button>
      </header>
      {isBusy && <progress aria-label="Time spent" value={found.tries.at(-1)?.fraction ?? 0} />}
      {shown?.tries.length ? (
        <Plot tries={shown.tries} yours={isWritten ? (timing.value?.milliseconds ?? null) : null} />
      ) : (
        <p class="chart placeholder caption">
          Tune tries other tiles, lanes and loop orders on this device, checks the result of each, and keeps the
          fastest. It starts from the automatic schedule, and changes nothing until you say so.
        </p>
      )}
      <div class="toolbar">
        <p class="grows" role="status" aria-busy={isBusy}>
          {shown && summary(shown)}
        </p>
        {shown?.best && (
          <button
            type="button"
            class="button"
            aria-disabled={isUsed}
            onClick={() => isUsed || writeSource(shown.best?.source ?? "")}
          >
            <Icon name={isUsed ? "check" : "edit"} /> {isUsed ? "In the source" : "Put it in the source"}
          </button>
        )}
      </div>
    </section>
  );
}
