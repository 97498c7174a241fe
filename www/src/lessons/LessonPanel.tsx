import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { content, progress } from "../share/autosave.ts";
import { go, savedWork } from "../share/session.ts";
import { given } from "../state/data.ts";
import { source } from "../state/program.ts";
import { isLessonBeside } from "../state/view.ts";
import { timeText } from "../ui/format.ts";
import { reveal } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import {
  isAltered,
  isMade,
  isTried,
  noteProgress,
  restoreStart,
  revealChange,
  stepProgress,
  takeBack,
  timeOf,
  tryIt,
} from "./attempt.ts";
import { LESSONS, lessonLink } from "./catalog.ts";
import type { LessonPlace } from "./place.ts";
import type { LessonStep } from "./step.ts";
import "./lessons.css";

/** The whole pass is one entry of Your work, which each step goes on with. */
const goToStep = (id: string, at: number) => go(lessonLink(id, at), { work: savedWork() });

/** The program stays, without its lesson. The pass stays as it is, so an edit from here on is other work. */
async function leave() {
  await go("", { draft: content.peek() });
  document.querySelector<HTMLElement>(".menu-lessons button")?.focus();
}

function Prediction({ step }: { step: LessonStep }) {
  return (
    <fieldset disabled={isTried.value}>
      <legend>
        <b>Predict.</b> <Prose text={step.question} />
      </legend>
      {step.choices.map((choice) => (
        <label key={choice} class={isTried.value && choice === step.answer ? "answer" : ""}>
          <input
            type="radio"
            name="prediction"
            checked={choice === stepProgress.value?.prediction}
            onChange={() => noteProgress({ prediction: choice })}
          />
          <span>
            <Prose text={choice} />
          </span>
          {isTried.value && choice === step.answer && <Icon name="check" />}
        </label>
      ))}
    </fieldset>
  );
}

function TryButton({ step }: { step: LessonStep }) {
  const { change } = step;
  const canTakeBack = isTried.value && change.isIn(source.value);
  if (isMade.value && !canTakeBack) {
    return (
      <p class="right">
        <Icon name="check" /> You made this change in your own way.
      </p>
    );
  }
  return (
    <button
      type="button"
      class={`button try ${isTried.value ? "" : "primary"}`}
      onClick={() => (canTakeBack ? takeBack(step) : tryIt(step))}
    >
      {canTakeBack ? "Take back" : "Try it"} <code>{change.adds.join("\n")}</code>{" "}
      {change.removes.length > 0 && !canTakeBack && (
        <span class="replaced">
          in place of <code>{change.removes.join("\n")}</code>
        </span>
      )}
    </button>
  );
}

function Outcome({ step }: { step: LessonStep }) {
  const chosen = stepProgress.value?.prediction ?? null;
  const [before, after] = [timeOf(step, "before"), timeOf(step, "after")];
  const isRight = chosen === step.answer;
  return (
    <>
      <p>
        <b class={isRight ? "right" : ""}>
          {isRight ? "Right: " : `${chosen === null ? "" : "Not quite. "}The answer: `}
          <Prose text={step.answer} />
        </b>
        <br />
        <Prose text={step.explanation} />
      </p>
      {step.isTimed && (
        <p class="caption times">
          {before && after && (
            <>
              On this device: {timeText(before)} before the step’s change, <b>{timeText(after)}</b> after.
            </>
          )}
        </p>
      )}
    </>
  );
}

/** Why what the page shows may not be what the lesson says. */
function Departures() {
  const names = [...given.value.keys()].map((name) => `\`${name}\``);
  return (
    <>
      {names.length > 0 && (
        <p class="caption">
          <Prose
            text={`The lesson’s numbers are for its samples, and you have given data to ${names.join(" and ")}.`}
          />
        </p>
      )}
      {isAltered.value && (
        <p class="caption">
          Your own changes stay with this step, and its numbers do not allow for them.{" "}
          <button type="button" class="link" onClick={restoreStart}>
            Go back to the lesson’s program
          </button>
        </p>
      )}
    </>
  );
}

function Footer({ id, steps, at }: LessonPlace) {
  const nextLesson = LESSONS[LESSONS.findIndex((lesson) => lesson.id === id) + 1];
  const [name, action] =
    at + 1 < steps.length
      ? ["Next", () => goToStep(id, at + 1)]
      : nextLesson
        ? ["Next lesson", () => go(lessonLink(nextLesson.id))]
        : ["Finish", leave];
  return (
    <footer>
      <button type="button" class="button" disabled={at === 0} onClick={() => goToStep(id, at - 1)}>
        Back
      </button>
      <button type="button" class={`button ${isTried.value ? "primary" : ""}`} onClick={action}>
        {name} <Icon name="right" />
      </button>
    </footer>
  );
}

export function LessonPanel({ place }: { place: LessonPlace }) {
  const { id, steps, at, step } = place;
  const heading = useRef<HTMLHeadingElement>(null);
  const outcome = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    heading.current?.focus({ preventScroll: true });
    heading.current?.parentElement?.parentElement?.scrollTo(0, 0);
    heading.current?.closest("section")?.scrollIntoView({ block: "nearest" });
    // The editor goes to the top of a new text in the next frame.
    requestAnimationFrame(() => revealChange(step));
  }, [place]);
  // The explanation comes into view when it appears. On a phone that would take the editor from under a typist.
  const wasTried = useMemo(() => isTried.peek(), [place]);
  useLayoutEffect(() => {
    if (!isTried.value || wasTried) return;
    if (isLessonBeside.peek()) reveal(outcome.current);
    else if (outcome.current?.closest("section")?.matches(":focus-within"))
      outcome.current.scrollIntoView({ block: "nearest" });
  }, [isTried.value]);
  const stepsDone = progress.value?.steps ?? {};
  const hasBegun = Object.values(stepsDone).some((done) => done.isTried || done.prediction !== null);

  return (
    <section id="lesson" class="panel" aria-label="Lesson">
      <header>
        <h2>Lesson</h2>
        <span class="caption">
          {at + 1} of {steps.length}
        </span>
        {hasBegun && (
          <button
            type="button"
            class="quiet"
            title="Begin afresh. This pass stays in Your work."
            onClick={() => go(lessonLink(id), { isNewPass: true })}
          >
            Start again
          </button>
        )}
        <button type="button" class="quiet" aria-label="Close the lesson" onClick={leave}>
          <Icon name="close" />
        </button>
      </header>
      <nav aria-label="Steps of the lesson">
        {steps.map(({ title }, other) => (
          <button
            key={title}
            type="button"
            class={stepsDone[other]?.isTried ? "tried" : ""}
            title={title}
            aria-label={`Step ${other + 1}: ${title}${stepsDone[other]?.isTried ? " (tried)" : ""}`}
            aria-current={other === at ? "step" : undefined}
            onClick={() => goToStep(id, other)}
          />
        ))}
      </nav>
      <Scroller class="lesson-text" label={step.title}>
        <div>
          <h3 ref={heading} tabIndex={-1}>
            {step.title}
          </h3>
          {step.paragraphs.map((text) => (
            <p key={text}>
              <Prose text={text} />
            </p>
          ))}
        </div>
        <Prediction step={step} />
        <div>
          <TryButton step={step} />
          <div role="status" ref={outcome}>
            {isTried.value && <Outcome step={step} />}
          </div>
          <Departures />
        </div>
      </Scroller>
      <Footer {...place} />
    </section>
  );
}
