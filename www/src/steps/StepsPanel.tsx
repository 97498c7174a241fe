import { useEffect, useRef, useState } from "preact/hooks";
import { kindsOf } from "../nest/tree.ts";
import { Enlarge } from "../shell/Enlarge.tsx";
import { writtenBlocks } from "../source/edits.ts";
import { chosenStep, isTuneWanted, pointingAt } from "../state/links.ts";
import { analysis, current, isBroken, lastGood } from "../state/program.ts";
import { directivesOf, type ScheduleStep, steps } from "../state/steps.ts";
import { enlarged, layout, tab } from "../state/view.ts";
import { gainText, timeText } from "../ui/format.ts";
import { moveFocus, px, reveal, useTicks } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { range } from "../ui/shape.ts";

const PLAY_MILLISECONDS = 1400;
const CURVE = { top: 28, bottom: 76, height: 86 };
const KINDS: Record<string, string> = {
  vectorize: "vector",
  unroll: "unrolled",
  parallel: "parallel",
  rfactor: "reduction",
  contract: "reduction",
};

/** Each step's time on a log scale, from 0 for the fastest to 1 for the slowest. Less than 4× does not fill it. */
function heights(all: readonly ScheduleStep[]): (number | null)[] {
  const logs = all.flatMap(({ milliseconds }) => (milliseconds ? Math.log(milliseconds) : []));
  const slowest = Math.max(...logs);
  const spread = Math.max(slowest - Math.min(...logs), Math.log(4));
  return all.map(({ milliseconds }) => (milliseconds ? 1 - (slowest - Math.log(milliseconds)) / spread : null));
}

const curveY = (height: number | null) => CURVE.bottom - (height ?? 0) * (CURVE.bottom - CURVE.top);

function Curve({ height, next }: { height: number; next: number }) {
  const line = `M0 ${curveY(height)}H78C90 ${curveY(height)} 88 ${curveY(next)} 100 ${curveY(next)}`;
  return (
    <svg class="curve" viewBox={`0 0 100 ${CURVE.height}`} preserveAspectRatio="none" aria-hidden="true">
      <path class="area" d={`${line}V${CURVE.height}H0z`} />
      <path class="line" d={line} />
    </svg>
  );
}

/** Neighbouring steps that the automatic schedule took for one reason. */
function choicesIn(all: readonly ScheduleStep[]) {
  const choices: { first: number; count: number; reason: string | null }[] = [];
  all.forEach(({ directive }, at) => {
    const [last, reason] = [choices.at(-1), directive?.reason ?? null];
    if (reason && last?.reason === reason) last.count++;
    else choices.push({ first: at, count: 1, reason });
  });
  return choices;
}

function tune() {
  isTuneWanted.value = true;
  tab.value = "Speed";
  document.getElementById("tab-Speed")?.focus();
}

function choose(at: number) {
  chosenStep.value = at >= steps.value.length - 1 ? null : at;
}

function StepButton({ at, levels }: { at: number; levels: (number | null)[] }) {
  const all = steps.value;
  const step = all[at];
  if (!step) return null;
  const { directive, milliseconds } = step;
  const before = all[at - 1]?.milliseconds;
  const level = levels[at] ?? null;
  const isChosen = at === (chosenStep.value ?? all.length - 1);
  const hasStages = all.some((other) => other.stage !== step.stage);
  const isRepeated = all.some(
    (other) => other !== step && other.stage === step.stage && other.directive?.name === directive?.name,
  );
  const slowest = Math.max(...all.map((other) => other.milliseconds ?? 0));
  const note =
    directive && `\`${directive.text}\` on \`${step.stage}\`${directive.reason ? `: ${directive.reason}` : ""}`;
  return (
    <button
      type="button"
      class={`step kind-${KINDS[directive?.name ?? ""] ?? "serial"}`}
      style={{ "--y": px(curveY(level)), "--share": (milliseconds ?? 0) / (slowest || 1) }}
      aria-pressed={isChosen}
      title={directive?.reason?.replaceAll("`", "")}
      tabIndex={isChosen ? 0 : -1}
      onClick={() => choose(at)}
      {...pointingAt(() => current.value && { lines: directive?.span ? [directive.span] : [], words: [], note })}
    >
      {level !== null && <Curve height={level} next={levels[at + 1] ?? level} />}
      <span class="name">
        {directive ? (
          <code>
            {hasStages ? `${step.stage}: ${directive.name}` : directive.name}
            <span class={`arguments ${isRepeated ? "tells-apart" : ""}`}>
              {directive.text.slice(directive.name.length)}
            </span>
          </code>
        ) : (
          "plain loops"
        )}
        {step.made.map((name) => (
          <span key={name} class="chip filled kind-serial">
            +{name}
          </span>
        ))}{" "}
      </span>
      <span class="measure">
        <i class={level === null ? "unknown" : ""} />
        {milliseconds === null ? <span class="muted">{step.remark ?? "…"}</span> : <b>{timeText(milliseconds)}</b>}{" "}
        <span class="gain">{before && milliseconds ? (gainText(before, milliseconds) ?? "no gain") : ""} </span>
      </span>
      <span class="chips">
        {step.loops.map((loop) => (
          <span
            key={loop.name}
            class={`chip kind-${kindsOf(loop)[0]} ${step.changed.has(loop.name) ? "filled" : ""}`}
            title={kindsOf(loop).join(", ")}
          >
            <span class="word">{kindsOf(loop).join(" ")} </span>
            {loop.name}{" "}
          </span>
        ))}
      </span>
    </button>
  );
}

function Refusal() {
  const found = analysis.value;
  const problem = found?.problems.find(({ kind, severity }) => kind === "schedule" && severity === "error");
  if (!found || !problem) return null;
  const offset = problem.span?.[0] ?? -1;
  const directive = writtenBlocks(found.source)
    .flatMap((block) => block.directives)
    .find(({ from, to }) => from <= offset && offset < to);
  return (
    <div class="refused" role="note" aria-label="Refused directive">
      <p>
        <Icon name="alert" /> <b>Refused</b>{" "}
        {directive && <code>{found.source.slice(directive.from, directive.to)}</code>}
      </p>
      <p>
        <Prose text={problem.message} />
      </p>
      {problem.hint && (
        <p class="muted">
          <Prose text={problem.hint} />
        </p>
      )}
    </div>
  );
}

/** What the automatic schedule rated second for the chosen step's stage, or else for the first stage that had a rival. */
function RunnerUp() {
  const stage = chosenStep.value === null ? undefined : steps.value[chosenStep.value]?.stage;
  const rivalled = lastGood.value?.compiled.blocks.filter((block) => block.runnerUp) ?? [];
  const block = rivalled.find((block) => block.stage === stage) ?? rivalled[0];
  if (!block || isBroken.value) return null;
  return (
    <p class="runner-up" title={block.runnerUp ?? undefined}>
      <b>Runner-up</b> for <code>{block.stage}</code>: {block.runnerUp}.
    </p>
  );
}

export function StepsPanel() {
  const [isExpanded, setExpanded] = useState(false);
  const [isPlaying, setPlaying] = useState(false);
  const ref = useRef<HTMLDivElement>(null);
  const all = steps.value;
  const levels = heights(all);
  const isList = layout.value === "phone" || enlarged.value === "steps";
  const isCollapsible = !isList && (enlarged.value !== null || layout.value === "two");
  const form = isList ? "bars" : isCollapsible && !isExpanded ? "line" : "timeline";
  const left = lastGood.value && all.length > 1 ? directivesOf(lastGood.value.compiled).length + 1 - all.length : 0;

  useTicks(isPlaying ? PLAY_MILLISECONDS : null, () => {
    if (chosenStep.value !== null) choose(chosenStep.value + 1);
    if (chosenStep.value === null) setPlaying(false);
  });
  useEffect(
    () => reveal(chosenStep.value === null ? null : ref.current?.querySelector("[aria-pressed=true]")),
    [chosenStep.value],
  );

  const playLabel = isPlaying ? "Pause the steps" : "Play the steps";
  function play() {
    if (!isPlaying) choose(chosenStep.value ?? 0);
    setPlaying(!isPlaying);
  }

  return (
    <section id="steps" class={`panel steps-${form}`} aria-label="Steps">
      <header>
        <h2>Steps</h2>
        {form !== "line" && (
          <span class="caption">
            The time after each directive
            {form === "timeline" ? " (log scale) and its loops, outermost first. Filled ones changed." : "."}
            {all.length === 1 && " This schedule has none."}
            {left > 0 && isBroken.value === false && ` The last step stands for ${left + 1} directives.`}
          </span>
        )}
        {layout.value !== "phone" && all.length > 1 && (
          <button type="button" class="button" aria-label={playLabel} title={playLabel} onClick={play}>
            <Icon name={isPlaying ? "pause" : "play"} /> {form !== "line" && playLabel}
          </button>
        )}
        {layout.value === "three" && form === "timeline" && (
          <button type="button" class="button" disabled={isBroken.value} onClick={tune}>
            Tune for this device
          </button>
        )}
        {isCollapsible && (
          <button type="button" class="quiet" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
            {isExpanded ? "Collapse" : "Expand"} <Icon name={isExpanded ? "down" : "up"} />
          </button>
        )}
        <Enlarge part="steps" />
      </header>
      <div class="steps-body">
        <div
          class={`step-list scrolls ${isBroken.value ? "outdated" : ""}`}
          role="toolbar"
          aria-label="Directives"
          ref={ref}
          onKeyDown={(event) =>
            moveFocus(
              event,
              "button",
              form === "bars" ? ["ArrowUp", "ArrowDown"] : ["ArrowLeft", "ArrowRight"],
            )?.click()
          }
        >
          {choicesIn(all).map(({ first, count, reason }) => (
            <div key={first} class="choice" style={{ "--count": count, "--characters": reason?.length ?? 0 }}>
              {range(count, first).map((at) => (
                <StepButton key={at} at={at} levels={levels} />
              ))}
              {reason && (
                <p class="reason" title={reason.replaceAll("`", "")}>
                  <Prose text={reason} />
                </p>
              )}
            </div>
          ))}
        </div>
        <Refusal />
      </div>
      {form !== "line" && <RunnerUp />}
    </section>
  );
}
