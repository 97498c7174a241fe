// The parts of a challenge: its goal, how near the learner is to it, and help.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { wrongPositions } from "../engine/mismatch.ts";
import type { ShownTensor } from "../engine/tensor.ts";
import { Thumbnail } from "../output/Thumbnail.tsx";
import { source } from "../state/program.ts";
import { result } from "../state/run.ts";
import { countText, rounded, typeText } from "../ui/format.ts";
import { reveal } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { range } from "../ui/shape.ts";
import { isTried, noteProgress, rewrite, stepProgress } from "./attempt.ts";
import { goal, standing } from "./challenge.ts";
import { Markdown, Program } from "./Markdown.tsx";
import { limitsIn } from "./standing.ts";
import { type ChallengeStep, type Limits, MEASURES } from "./step.ts";

/** A larger tensor is shown as a picture. */
const MAX_SIDE = 12;

/** `got` is the learner's output of that name. The cells in which it differs are marked. */
function Values({ tensor, label, got }: { tensor: ShownTensor; label: string; got?: ShownTensor }) {
  const { name, shape, dtype, data } = tensor;
  const [columns, rows] = [shape.at(-1) ?? 1, shape.at(-2) ?? 1];
  const fits = shape.length <= 2 && Math.max(rows, columns) <= MAX_SIDE;
  const wrong = new Set(fits && got?.shape.join() === shape.join() ? wrongPositions(got, tensor) : []);
  const textAt = (at: number) => (dtype === "bool" ? (data[at] ? "true" : "false") : rounded(Number(data[at]), 4));
  return (
    <figure class="values">
      <figcaption class="caption">
        {label} <b>{name}</b> {typeText(tensor)}
      </figcaption>
      {fits ? (
        <Scroller class="cells" label={`${label} ${name}`}>
          <table>
            {range(rows).map((row) => (
              <tr key={row}>
                {range(columns, row * columns).map((at) => (
                  <td key={at}>{wrong.has(at) ? <mark>{textAt(at)}</mark> : textAt(at)}</td>
                ))}
              </tr>
            ))}
          </table>
        </Scroller>
      ) : (
        <Thumbnail tensor={tensor} isPicture={false} />
      )}
    </figure>
  );
}

function Budget({ budget }: { budget: Limits }) {
  return (
    <table class="budget" aria-label="Budget">
      <thead>
        <tr>
          <td />
          <th scope="col">yours</th>
          <th scope="col">at most</th>
        </tr>
      </thead>
      <tbody>
        {limitsIn(budget).map(([measure, limit]) => {
          const count = standing.value?.counts?.[measure];
          return (
            <tr key={measure}>
              <th scope="row">{MEASURES[measure]}</th>
              <td class={count === undefined ? "" : count > limit ? "written" : "right"}>
                {count !== undefined && <Icon name={count > limit ? "alert" : "check"} />}{" "}
                {count === undefined ? "–" : countText(count)}
              </td>
              <td>{countText(limit)}</td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

export function Goal({ step: { challenge } }: { step: ChallengeStep }) {
  const { wanted, fault } = goal.value ?? {};
  const gotFor = ({ name }: ShownTensor) => result.value?.outputs.find((output) => output.name === name);
  return (
    <div class="goal">
      {challenge.budget && <Budget budget={challenge.budget} />}
      {wanted?.inputs.map((tensor) => (
        <Values key={tensor.name} label="Given" tensor={tensor} />
      ))}
      {wanted?.outputs.map((tensor) => (
        <Values key={tensor.name} label="Wanted" tensor={tensor} got={gotFor(tensor)} />
      ))}
      {fault && (
        <p class="written" role="alert">
          This challenge’s own solution, at line {challenge.line} of its file, fails. <Prose text={fault} />
        </p>
      )}
    </div>
  );
}

export function Verdict({ step }: { step: ChallengeStep }) {
  const found = standing.value;
  return (
    <>
      {found && (
        <p>
          {found.miss === null ? (
            <b class="right">
              <Icon name="check" /> Solved.
            </b>
          ) : (
            <>
              <b>{isTried.value ? "Solved before, but not now." : "Not yet."}</b> <Prose text={found.miss} />
            </>
          )}
        </p>
      )}
      {isTried.value && <Markdown tokens={step.explanation} />}
    </>
  );
}

/** One button gives each hint in turn, and then the solution. */
export function Help({ step }: { step: ChallengeStep }) {
  const { hints } = step.challenge;
  const shown = stepProgress.value?.hints ?? 0;
  const [presses, setPresses] = useState(0);
  const button = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    if (presses > 0) reveal(button.current);
  }, [presses]);

  function press() {
    if (shown > hints.length) rewrite(step.after);
    else noteProgress({ hints: shown + 1 });
    setPresses(presses + 1);
  }

  return (
    <div class="help">
      <div aria-live="polite">
        {hints.slice(0, shown).map((hint, at) => (
          <Markdown key={at} lead={<b>Hint {at + 1}.</b>} tokens={hint} />
        ))}
        {shown > hints.length && <Program source={step.after} />}
      </div>
      <button type="button" class="button" ref={button} onClick={press}>
        {shown < hints.length
          ? `Show hint ${shown + 1} of ${hints.length}`
          : shown === hints.length
            ? "Show a solution"
            : "Put it in the source"}
      </button>{" "}
      {source.value !== step.before && (
        <button type="button" class="quiet" onClick={() => rewrite(step.before)}>
          Reset the program
        </button>
      )}
    </div>
  );
}
