// The times and the counts of both schedules, in one table.

import { useMemo } from "preact/hooks";
import type { Trace } from "../engine/protocol.ts";
import { current, type Version } from "../state/program.ts";
import { phase } from "../state/run.ts";
import { cacheShape } from "../trace/settings.ts";
import { totalsOf } from "../trace/totals.ts";
import { bytesText, countText, gainText, ratioText, timeText } from "../ui/format.ts";
import { useAnswer } from "../ui/hooks.ts";
import { Scroller } from "../ui/Scroller.tsx";
import { timeInTurns } from "./times.ts";

const COUNTS = {
  events: "events",
  loads: "loads",
  stores: "stores",
  recomputed: "recomputed",
  misses: "misses",
  bytes: "stored",
} as const;

function changeText(left: number, right: number, less: string): string {
  if (left === right) return "the same";
  const [low, high] = [Math.min(left, right), Math.max(left, right)];
  const amount = low > 0 && high / low >= 1.05 ? `${ratioText(high / low)}×` : countText(high - low);
  return `${amount} ${right < left ? less : "more"}`;
}

interface Props {
  present: Version;
  versions: Version[];
  titles: string[];
  traces: Trace[];
}

export function Scores({ present, versions, titles, traces }: Props) {
  const obstacle = current.value !== present || ["stopped", "failed"].includes(phase.value);
  const timed = useAnswer(async (signal) => (obstacle ? null : timeInTurns(versions, signal)), [...versions, obstacle]);
  const times = (!timed.isPending && timed.value) || versions.map(() => (timed.isPending ? "timing…" : "not timed"));
  const [before, after] = times;
  const totals = useMemo(
    () => traces.map((trace) => ({ ...totalsOf(trace, cacheShape.value), events: trace.events.length })),
    [...traces, cacheShape.value],
  );
  const names = Object.keys(COUNTS) as (keyof typeof COUNTS)[];
  const isCut = traces.some(({ stopped }) => stopped);
  return (
    <Scroller class="scores" label="Times and counts">
      <table>
        <thead>
          <tr>
            <td />
            <th scope="col">time at full size</th>
            {names.map((name) => (
              <th key={name} scope="col">
                {COUNTS[name]}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {times.map((time, side) => (
            <tr key={side}>
              <th scope="row">{titles[side]}</th>
              <td>{typeof time === "number" ? timeText(time) : time}</td>
              {names.map((name) => (
                <td key={name}>
                  {name === "bytes"
                    ? bytesText(totals[side].bytes)
                    : `${traces[side].stopped ? "≥ " : ""}${countText(totals[side][name])}`}
                </td>
              ))}
            </tr>
          ))}
          <tr class="muted">
            <th scope="row">Second against first</th>
            <td>
              {typeof before === "number" && typeof after === "number" && (gainText(before, after) ?? "about the same")}
            </td>
            {names.map((name) => (
              <td key={name}>
                {name === "bytes"
                  ? changeText(totals[0].bytes, totals[1].bytes, "less").replace(/^[\d,]+(?= )/, "$& B")
                  : !isCut && changeText(totals[0][name], totals[1][name], "fewer")}
              </td>
            ))}
          </tr>
        </tbody>
      </table>
    </Scroller>
  );
}
