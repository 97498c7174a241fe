import type { ReductionReport } from "../engine/protocol.ts";
import { shareOf } from "../output/paint.ts";

const MIN_POINTS = 8;

/** How the state of a sequential reduction changes as it takes in its elements. */
export function Trajectory({ report: { trajectory, fields } }: { report: ReductionReport }) {
  const points = trajectory.filter((value) => value !== null);
  if (points.length < Math.max(MIN_POINTS, trajectory.length)) return null;
  const [low, high] = [Math.min(...points), Math.max(...points)];
  const line = points.map((value, at) => `${at / (points.length - 1)} ${1 - shareOf(value, low, high)}`).join("L");
  return (
    <figure class="trajectory">
      <figcaption>
        <b>The running {fields.length > 1 ? <code>{fields[0]}</code> : "state"}</b>{" "}
        <span class="caption">from the first step to the last</span>
      </figcaption>
      <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
        <path d={`M${line}`} />
      </svg>
    </figure>
  );
}
