// What the tree shows: the rounding error, the winner and its ties, or a merge that disagrees with its step.

import { isFloat } from "../../../js/playground.ts";
import type { Counterexample, DType, ReductionReport, ScalarText } from "../engine/protocol.ts";
import { countText, exactValue, plural, rounded, shortValue, toNumber, ulp } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { clamp, range } from "../ui/shape.ts";

type Result = ReductionReport["results"][number];

/** A larger error is given as a percentage. */
const MAX_ULPS = 10_000;

const signed = (value: number) => `${value > 0 ? "+" : value < 0 ? "−" : ""}${Number(Math.abs(value).toPrecision(2))}`;

function Row({ name, value, style }: { name: string; value: string; style?: string }) {
  return (
    <div class={style}>
      <dt>{name}</dt>
      <dd>{value}</dd>
    </div>
  );
}

/** The three results on a line, with a tick at each value that the dtype can hold if those are few. */
function NumberLine({ result }: { result: Result }) {
  const [value, plain, wide] = [result.value, result.plain, result.wide].map(toNumber);
  const step = ulp(value, result.dtype);
  const [low, high] = [Math.min(value, plain, wide), Math.max(value, plain, wide)];
  const margin = Math.max(1.2 * step, (high - low) * 0.3);
  const xOf = (at: number) => (240 * (at - low + margin)) / (high - low + 2 * margin);
  const hasTicks = (high - low) / step < 24;
  const ticks = hasTicks
    ? range(81, -40)
        .map((count) => xOf(value + count * step))
        .filter((x) => x >= 0 && x <= 240)
    : [];
  // The two labels move away from each other until they no longer overlap.
  const middle = clamp((xOf(value) + xOf(plain)) / 2, 76, 164);
  const labelOffset =
    Math.min(Math.max(40, Math.abs(xOf(value) - xOf(plain)) / 2), middle - 36, 204 - middle) * (value < plain ? -1 : 1);
  return (
    <>
      <svg class="number-line" viewBox="0 0 240 74" aria-hidden="true">
        <path d={`M0 42H240${ticks.map((x) => `M${x} 37v10`).join("")}`} />
        <path class="truth" d={`M${xOf(wide)} 20v34`} />
        <circle class="plain" cx={xOf(plain)} cy="42" r="7" />
        <circle cx={xOf(value)} cy="42" r="4.5" />
        <text x={xOf(wide)} y="14">
          f64
        </text>
        <text x={middle + labelOffset} y="68">
          this schedule
        </text>
        <text class="plain" x={middle - labelOffset} y="68">
          plain loop
        </text>
      </svg>
      {hasTicks && <p class="caption">Each tick is a value that {result.dtype} can hold.</p>}
    </>
  );
}

/**
 * An error in units that suit it. Where terms cancel, the result is small and its ulp tiny, so ulps would say nothing.
 */
function distanceText(value: number, wide: number, dtype: DType): string {
  const reference = `the same reduction in ${dtype === "f64" ? "order" : "f64"}`;
  const error = Math.abs(value - wide);
  const [ulps, share] = [error / ulp(wide, dtype), error / Math.abs(wide)];
  if (share >= 1) return `from ${reference}: no digit agrees`;
  if (ulps > MAX_ULPS) return `${Number((100 * share).toPrecision(2))}% from ${reference}`;
  return `${countText(Number(ulps.toPrecision(2)))} ulp from ${reference}`;
}

function RoundingError({ result, isNamed }: { result: Result; isNamed: boolean }) {
  const [value, plain, wide] = [result.value, result.plain, result.wide].map(toNumber);
  const areFinite = [value, plain, wide].every(Number.isFinite);
  const isDouble = result.dtype === "f64";
  const text = (number: number) =>
    Number.isFinite(number) ? number.toPrecision(isDouble ? 17 : 10) : rounded(number, 1);
  return (
    <section>
      <h3>
        {isDouble ? "Effect of regrouping" : "Rounding error"} {isNamed && <code>of {result.name}</code>}
      </h3>
      <p class="figure">
        <strong>{areFinite ? signed(value - wide) : "–"}</strong>{" "}
        <span>{areFinite ? distanceText(value, wide, result.dtype) : "Not all of these are finite."}</span>
      </p>
      {areFinite && !isDouble && (value !== wide || plain !== wide) && <NumberLine result={result} />}
      <dl>
        {!isDouble && <Row name="In f64" value={text(wide)} />}
        <Row name="This schedule" value={text(value)} style="scheduled" />
        <Row name="Plain loop" value={text(plain)} />
      </dl>
    </section>
  );
}

function ExactResult({ result }: { result: Result }) {
  return (
    <section>
      <h3>Result</h3>
      <p class="figure">
        <strong>{result.value}</strong>{" "}
        <span>
          {result.value === result.plain ? "The same as reducing in order" : `Reducing in order gives ${result.plain}`}
        </span>
      </p>
    </section>
  );
}

function Winner({ report: { ties, results }, reducer }: { report: ReductionReport; reducer: string }) {
  if (!ties) return null;
  const winner = Number(results[0].value);
  const isLast = winner === ties.positions.at(-1);
  return (
    <section>
      <h3>The winner</h3>
      <p class="figure">
        <strong>{exactValue(ties.value, ties.dtype)}</strong>{" "}
        <span>
          is the {reducer === "argmax" ? "greatest" : "least"} value, at {plural(ties.count, "position")}
        </span>
      </p>
      <ul class="ties" aria-label="Ties">
        {ties.positions.map((position, at) => (
          <li key={position} class={`chip kind-serial ${position === winner ? "filled" : ""}`}>
            {ties.count > ties.positions.length && at === ties.positions.length - 1 && "… "}
            {position}
          </li>
        ))}
      </ul>
      {ties.count > 1 && (isLast || winner === ties.positions[0]) && (
        <p class="caption">
          Of these {countText(ties.count)} ties the {isLast ? "last" : "first"} wins, whichever lane or thread met it.
        </p>
      )}
    </section>
  );
}

function WrongMerge({ example: { left, right, isSwapped, sequential, merged } }: { example: Counterexample }) {
  const list = (values: ScalarText[]) => values.map((value) => shortValue(value, 7)).join(", ");
  const group = (elements: ScalarText[][]) =>
    `[${elements.map((values) => (values.length > 1 ? `(${list(values)})` : list(values))).join(", ")}]`;
  const [first, second] = isSwapped ? [right, left] : [left, right];
  return (
    <section class="broken" aria-label="Counterexample">
      <h3>
        <Icon name="alert" /> This merge disagrees with its step
      </h3>
      <p>
        Reducing <code>{group([...left, ...right])}</code> in order gives <b>{list(sequential)}</b>. Merging the states
        of <code>{group(first)}</code> and <code>{group(second)}</code> gives <b>{list(merged)}</b>.
      </p>
      <p class="caption">
        So the result depends on the schedule. Correct the merge, or take it out to reduce in order.
      </p>
    </section>
  );
}

export function Findings({ report, reducer }: { report: ReductionReport; reducer: string }) {
  const { worst, results } = report;
  return (
    <>
      {report.counterexample && <WrongMerge example={report.counterexample} />}
      <Winner report={report} reducer={reducer} />
      {results.map((result) =>
        isFloat(result.dtype) ? (
          <RoundingError key={result.name} result={result} isNamed={results.length > 1} />
        ) : (
          <ExactResult key={result.name} result={result} />
        ),
      )}
      {worst && (
        <section>
          <h3>
            <i class="rounding" /> Largest: {worst.label}
          </h3>
          <dl>
            <Row name="Exactly" value={worst.exact.toPrecision(10)} />
            <Row name="Rounded" value={worst.rounded.toPrecision(10)} />
            <Row name="Error" value={signed(worst.rounded - worst.exact)} style="error" />
          </dl>
          <p class="caption">A dot marks a rounded state; bigger is worse.</p>
        </section>
      )}
    </>
  );
}
