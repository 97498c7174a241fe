// The part of a step in which the learner predicts, and then tries.

import { source } from "../state/program.ts";
import { timeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { isMade, isTried, noteProgress, stepProgress, takeBack, timeOf, tryIt } from "./attempt.ts";
import { InlineMarkdown, Markdown } from "./Markdown.tsx";
import { type ChangeStep, hasChange, type LessonStep, type Quiz } from "./step.ts";

export function Prediction({ quiz: { question, choices, answer } }: { quiz: Quiz }) {
  return (
    <fieldset disabled={isTried.value} aria-labelledby="question">
      <div id="question">
        <Markdown lead={<b>Predict.</b>} tokens={question} />
      </div>
      {choices.map((choice) => (
        <label key={choice} class={isTried.value && choice === answer ? "answer" : ""}>
          <input
            type="radio"
            name="prediction"
            checked={choice === stepProgress.value?.prediction}
            onChange={() => noteProgress({ prediction: choice })}
          />
          <span>
            <InlineMarkdown text={choice} />
          </span>
          {isTried.value && choice === answer && <Icon name="check" />}
        </label>
      ))}
    </fieldset>
  );
}

export function TryButton({ step }: { step: ChangeStep }) {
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
          {change.adds.length > 0 ? "in place of" : "without"} <code>{change.removes.join("\n")}</code>
        </span>
      )}
    </button>
  );
}

/** For a question that no change tests. It stays once it is pressed, so that the focus does. */
export function AnswerButton() {
  return (
    <button
      type="button"
      class={`button try ${isTried.value ? "" : "primary"}`}
      aria-expanded={isTried.value}
      onClick={() => noteProgress({ isTried: true })}
    >
      Show the answer
    </button>
  );
}

function Times({ step }: { step: ChangeStep }) {
  const [before, after] = [timeOf(step, "before"), timeOf(step, "after")];
  return (
    <p class="caption times">
      {before && after && (
        <>
          On this device: {timeText(before)} before the step’s change, <b>{timeText(after)}</b> after.
        </>
      )}
    </p>
  );
}

export function Outcome({ step }: { step: LessonStep }) {
  const { quiz, explanation } = step;
  const chosen = stepProgress.value?.prediction ?? null;
  const isRight = chosen === quiz?.answer;
  const verdict = quiz && (
    <>
      <b class={isRight ? "right" : ""}>
        {isRight ? "Right: " : `${chosen === null ? "" : "Not quite. "}The answer: `}
        <InlineMarkdown text={quiz.answer} />
      </b>
      <br />
    </>
  );
  return (
    <>
      <Markdown lead={verdict ?? undefined} tokens={explanation} />
      {step.isTimed && hasChange(step) && <Times step={step} />}
    </>
  );
}
