// The time with its spread, and the rates that follow from it.

import type { Timing } from "../../../js/playground.ts";
import { figure, plural, ratioText, timeParts, timeText } from "../ui/format.ts";
import type { Rates } from "./rates.ts";

/** Each timed batch as a tick, from the fastest to the slowest. */
function Spread({ timing: { batches, milliseconds } }: { timing: Timing }) {
  const [min, max] = [Math.min(...batches), Math.max(...batches)];
  const x = (time: number) => (100 * Math.log(time / min)) / Math.log(max / min);
  if (min === max) return null;
  return (
    <figure class="spread" aria-label="Spread of the runs">
      <svg viewBox="0 0 100 24" preserveAspectRatio="none" aria-hidden="true">
        {batches.map((time, at) => (
          <path key={at} d={`M${x(time)} 5v14`} />
        ))}
        <path class="median" d={`M${x(milliseconds)} 0v24`} />
      </svg>
      <figcaption class="caption">
        <span>best {timeText(min)}</span> <span>worst {timeText(max)}</span>
      </figcaption>
    </figure>
  );
}

export function Figures({ timing, rates, plain }: { timing: Timing; rates: Rates; plain: number | null }) {
  const { amount, unit, scale } = timeParts(timing.milliseconds);
  return (
    <div class="speed-figures">
      <div class="figure">
        <strong>
          {amount}
          <small> {unit}</small>
        </strong>
        <span>
          {timing.runs > 1 && `± ${Number((timing.spread * scale).toPrecision(1))} · `}
          {plural(timing.runs, "run")}
        </span>
      </div>
      <Spread timing={timing} />
      <div class="figure">
        <strong>
          {plain ? ratioText(plain / timing.milliseconds) : "–"}
          {plain && <small>×</small>}
        </strong>
        <span>as fast as plain loops</span>
      </div>
      {rates.gflops !== null && (
        <div class="figure">
          <strong>{figure(rates.gflops)}</strong>
          <span>GFLOP/s</span>
        </div>
      )}
      <div class="figure">
        <strong>{figure(rates.gigabytes)}</strong>
        <span>GB/s in and out</span>
      </div>
    </div>
  );
}
