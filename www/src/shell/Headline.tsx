// The time, the speed-up and the agreement with the interpreter.

import { useEffect, useState } from "preact/hooks";
import type { Agreement } from "../engine/checking.ts";
import { movedBytes } from "../speed/rates.ts";
import { isPlaying } from "../state/live.ts";
import { current } from "../state/program.ts";
import { agreement, isStale, phase, plainMilliseconds, result, start, stop, timing } from "../state/run.ts";
import { steps } from "../state/steps.ts";
import { elementText, exact, figure, plural, ratioText, sizesText, timeParts } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { cellAt } from "../ui/shape.ts";

/** A button that came and went with every keystroke would only flicker. */
const STOP_DELAY_MILLISECONDS = 600;

function StopButton() {
  const isBusy = phase.value === "running" || (phase.value === "measuring" && !isPlaying.value);
  const [isLong, setLong] = useState(false);
  useEffect(() => {
    setLong(false);
    const timer = setTimeout(() => setLong(true), STOP_DELAY_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [current.value]);
  const isStopped = phase.value === "stopped";
  if (!isStopped && !(isBusy && isLong)) return null;
  return (
    <button type="button" class="button stop" onClick={() => (isStopped ? start(current.value) : stop())}>
      <Icon name={isStopped ? "play" : "stop"} /> {isStopped ? "Run" : "Stop"}
    </button>
  );
}

function agreementText({ sizes, sampled, edges, difference, obstacle }: Agreement): string {
  if (obstacle) return obstacle;
  const where = [sampled !== null && `in ${plural(sampled, "sampled element")}`, sizes && `at ${sizesText(sizes)}`]
    .filter(Boolean)
    .join(" ");
  if (!difference) return edges ? `${where} (${plural(edges, "value")} on the edge of rounding)`.trim() : where;
  const { name, shape, dtype, count, position, kernel, interpreter } = difference;
  const element = elementText(name, cellAt(position, shape));
  return `in ${plural(count, "element")}: ${element} is ${exact(kernel, dtype)}, and ${exact(interpreter, dtype)} in the interpreter ${where}`;
}

function verdictOf({ obstacle, difference }: Agreement): [kind: string, short: string, long: string] {
  if (obstacle) return ["muted", "Not checked", "Not checked:"];
  if (!difference) return ["agrees", "Agrees", "Agrees with the interpreter"];
  return ["differs", "Differs", "Differs from the interpreter"];
}

function Verdict({ isCompact }: { isCompact: boolean }) {
  const found = agreement.value;
  if (!found || isStale.value) {
    const waiting = {
      running: "Running…",
      measuring: isPlaying.value ? "Timed once paused" : "Checking…",
      stopped: "Stopped",
      failed: "The run failed",
      done: "",
    };
    return (
      <p class="verdict muted">
        {current.value ? waiting[phase.value] : result.value && (isCompact ? "Outdated" : "From the last good program")}
      </p>
    );
  }
  const [kind, short, long] = verdictOf(found);
  return (
    <p class="verdict" title={`${long} ${agreementText(found)}`}>
      <b class={kind}>
        <Icon name={kind === "agrees" ? "check" : "alert"} /> {isCompact ? short : long}
      </b>{" "}
      {!isCompact && agreementText(found)}
    </p>
  );
}

function Rate({ milliseconds }: { milliseconds: number }) {
  const compiled = result.value?.version.compiled;
  const bytes = compiled ? movedBytes(compiled) : 0;
  if (bytes === 0) return null;
  const gigabytes = figure(bytes / milliseconds / 1e6);
  return (
    <div class="figure">
      <strong>{compiled?.flops ? figure(compiled.flops / milliseconds / 1e6) : gigabytes}</strong>
      <span>{compiled?.flops ? `GFLOP/s · ${gigabytes}\u00a0GB/s` : "GB/s in and out"}</span>
    </div>
  );
}

export function Headline({ isCompact = false }: { isCompact?: boolean }) {
  const time = timing.value;
  const parts = time && timeParts(time.milliseconds);
  const plain = plainMilliseconds.value;
  const warnings = [
    ...(crossOriginIsolated ? [] : ["This page is not cross-origin isolated, so kernels run on one thread."]),
    ...(result.value?.warnings ?? []),
  ];
  return (
    <section class={`headline ${isCompact ? "compact" : ""}`} aria-label="Time">
      <div class={`figures ${isStale.value ? "outdated" : ""}`}>
        <div class="figure time">
          <strong>
            {parts?.amount ?? "–"}
            <small> {parts?.unit}</small>
          </strong>
          {!isCompact && (
            <span>
              {time && parts && time.runs > 1 && `± ${Number((time.spread * parts.scale).toPrecision(1))} · `}
              {time ? plural(time.runs, "run") : "a run"}
            </span>
          )}
        </div>
        <div class="figure speed-up">
          <strong>
            {time && plain ? ratioText(plain / time.milliseconds) : "–"}
            {time && plain && <small>×</small>}
          </strong>
          <span>
            {steps.value[0]?.remark
              ? `plain loops: ${steps.value[0].remark}`
              : isCompact
                ? "as fast as plain"
                : "as fast as plain loops"}
          </span>
        </div>
        {!isCompact && time && <Rate milliseconds={time.milliseconds} />}
      </div>
      <div class="status">
        <Verdict isCompact={isCompact} />
        <StopButton />
      </div>
      {!isCompact &&
        warnings.map((warning) => (
          <p key={warning} class="caption">
            {warning}
          </p>
        ))}
    </section>
  );
}
