import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { content, progress } from "../share/autosave.ts";
import { go, savedWork } from "../share/session.ts";
import { given } from "../state/data.ts";
import { isLessonBeside } from "../state/view.ts";
import { reveal } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { isAltered, isTried, restoreStart, revealChange } from "./attempt.ts";
import { findLesson, LESSON_IDS } from "./catalog.ts";
import { AnswerButton, Outcome, Prediction, TryButton } from "./Experiment.tsx";
import { Goal, Help, Verdict } from "./Goal.tsx";
import { lessonLink } from "./link.ts";
import { Markdown } from "./Markdown.tsx";
import type { LessonPlace } from "./place.ts";
import { hasChange, isChallenge } from "./step.ts";
import "./lessons.css";

/** The whole pass is one entry of Your work, which each step goes on with. */
const goToStep = (id: string, at: number) => go(lessonLink(id, at), { work: savedWork() });

/** The program stays, without its lesson. The pass stays as it is, so an edit from here on is other work. */
async function leave() {
  await go("", { draft: content.peek() });
  document.querySelector<HTMLElement>(".menu-lessons button")?.focus();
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

const nounOf = ({ steps }: Pick<LessonPlace, "steps">) => (steps.every(isChallenge) ? "challenge" : "lesson");

function Footer({ id, steps, at, isDone }: LessonPlace & { isDone: boolean }) {
  const next = LESSON_IDS.includes(id) ? LESSON_IDS[LESSON_IDS.indexOf(id) + 1] : undefined;
  const [name, action] =
    at + 1 < steps.length
      ? ["Next", () => goToStep(id, at + 1)]
      : next
        ? [`Next ${nounOf(findLesson(next))}`, () => go(lessonLink(next))]
        : ["Finish", leave];
  return (
    <footer>
      {steps.length > 1 && (
        <button type="button" class="button" disabled={at === 0} onClick={() => goToStep(id, at - 1)}>
          Back
        </button>
      )}
      <button type="button" class={`button ${isDone ? "primary" : ""}`} onClick={action}>
        {name} <Icon name="right" />
      </button>
    </footer>
  );
}

export function LessonPanel({ place }: { place: LessonPlace }) {
  const { id, fileText, steps, at, step } = place;
  const heading = useRef<HTMLHeadingElement>(null);
  const outcome = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    heading.current?.focus({ preventScroll: true });
    heading.current?.parentElement?.parentElement?.scrollTo(0, 0);
    heading.current?.closest("section")?.scrollIntoView({ block: "nearest" });
    // The editor goes to the top of a new text in the next frame.
    if (hasChange(step)) requestAnimationFrame(() => revealChange(step));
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
  const hasBegun = Object.values(stepsDone).some((done) => done.isTried || done.prediction !== null || done.hints);
  const isDone = isTried.value || !(step.quiz || step.change || step.challenge);
  const noun = nounOf(place);

  return (
    <section id="lesson" class="panel" aria-label="Lesson">
      <header>
        <h2>{noun === "lesson" ? "Lesson" : "Challenge"}</h2>
        <span class="caption">{steps.length > 1 && `${at + 1} of ${steps.length}`}</span>
        {hasBegun && (
          <button
            type="button"
            class="quiet"
            title="Begin afresh. This pass stays in Your work."
            onClick={() => go(lessonLink(id), { isNewPass: true, lessonText: fileText })}
          >
            Start again
          </button>
        )}
        <button type="button" class="quiet" aria-label={`Close the ${noun}`} onClick={leave}>
          <Icon name="close" />
        </button>
      </header>
      {steps.length > 1 && (
        <nav aria-label="Steps of the lesson">
          {steps.map(({ title }, other) => (
            <button
              key={other}
              type="button"
              class={stepsDone[other]?.isTried ? "tried" : ""}
              title={title}
              aria-label={`Step ${other + 1}: ${title}${stepsDone[other]?.isTried ? " (tried)" : ""}`}
              aria-current={other === at ? "step" : undefined}
              onClick={() => goToStep(id, other)}
            />
          ))}
        </nav>
      )}
      <Scroller class="lesson-text" label={step.title}>
        <div>
          <h3 ref={heading} tabIndex={-1}>
            {step.title}
          </h3>
          <Markdown tokens={step.text} />
        </div>
        {step.quiz && <Prediction quiz={step.quiz} />}
        {isChallenge(step) && <Goal step={step} />}
        <div>
          {hasChange(step) ? <TryButton step={step} /> : step.quiz && <AnswerButton />}
          <div role="status" ref={outcome}>
            {isChallenge(step) ? <Verdict step={step} /> : isDone && <Outcome step={step} />}
          </div>
          {isChallenge(step) ? <Help step={step} /> : <Departures />}
        </div>
      </Scroller>
      <Footer {...place} isDone={isDone} />
    </section>
  );
}
