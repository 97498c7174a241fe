// The values of the present event, and the totals so far.

import type { Access, Grid, Trace } from "../engine/protocol.ts";
import { bytesText, countText, elementText, exactValue, plural, shortValue } from "../ui/format.ts";
import { Scroller } from "../ui/Scroller.tsx";
import { cellAt } from "../ui/shape.ts";
import type { Moment } from "./moment.ts";
import { cacheShape } from "./settings.ts";

/** `[6, 4:8]` for the cells that the lanes touch. */
function subscriptsText({ cells }: Access, { shape }: Grid): string {
  const places = cells.filter((cell) => cell !== null).map((cell) => cellAt(cell, shape));
  if (places.length === 0) return " (padding)";
  const subscripts = shape.map((_, axis) => {
    const values = [...new Set(places.map((place) => place[axis]))];
    const isDense = values.every((value, at) => value === values[0] + at);
    return values.length === 1 ? values[0] : isDense ? `${values[0]}:${values[0] + values.length}` : "…";
  });
  return elementText("", subscripts);
}

const ROW_KINDS = ["load", "derived", "store"];

export function EventValues({ trace, at }: { trace: Trace; at: number }) {
  const { accesses, isVector } = trace.events[at];
  const lanes = [...new Set(accesses.flatMap((access) => access.lanes))].sort((a, b) => a - b);
  const rank = ({ isWrite, grid }: Access) => (!isWrite ? 0 : trace.grids[grid].kind === "inlined" ? 1 : 2);
  return (
    <Scroller class="event-values" label="This event">
      <table>
        <thead>
          <tr>
            <th scope="col">This event</th>
            {lanes.map((lane) => (
              <th key={lane} scope="col" class={isVector ? "lane" : ""}>
                {isVector ? `lane ${lane}` : "value"}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {accesses
            .toSorted((a, b) => rank(a) - rank(b))
            .map((access, row) => {
              const grid = trace.grids[access.grid];
              return (
                <tr key={row} class={ROW_KINDS[rank(access)]}>
                  <th scope="row">
                    {access.isWrite && "→ "}
                    <span class={access.isWrite ? "written" : "read"}>{grid.name}</span>
                    {subscriptsText(access, grid)}
                  </th>
                  {lanes.map((lane) => {
                    const value = access.values[access.lanes.indexOf(lane)];
                    return (
                      <td key={lane} title={value && exactValue(value, grid.dtype)}>
                        {value && shortValue(value, lanes.length > 2 ? 3 : 6)}
                      </td>
                    );
                  })}
                </tr>
              );
            })}
        </tbody>
      </table>
    </Scroller>
  );
}

const countsAt = ({ trace, at, cache }: Moment) => ({ ...trace.events[at].counts, misses: cache.misses });

/** The totals where there is room for only one line. */
export function CountsLine({ moment }: { moment: Moment }) {
  const { loads, stores, recomputed, misses } = countsAt(moment);
  const counts = [plural(loads, "load"), plural(stores, "store"), `${countText(recomputed)} recomputed`];
  return (
    <p class="counts-line">
      {[...counts, `${countText(misses)} ${misses === 1 ? "miss" : "misses"}`]
        .map((count) => count.replace(" ", "\u00a0"))
        .join(" · ")}
    </p>
  );
}

export function Totals({ moment }: { moment: Moment }) {
  const { trace } = moment;
  const counts = countsAt(moment);
  const last = trace.events[trace.events.length - 1].counts;
  const totals: [name: keyof typeof counts, singular: string, remark: string][] = [
    ["loads", "load", plural(counts.loadedValues, "value")],
    ["stores", "store", plural(counts.storedValues, "value")],
    ["recomputed", "recomputed", `values, ${countText(last.recomputed)} by the end`],
    ["misses", "miss", `in a ${bytesText(cacheShape.value.bytes)} model cache`],
  ];
  return (
    <ul class="totals" aria-label="Counts so far">
      {totals.map(([name, singular, remark]) => (
        <li key={name} class="figure">
          <strong>
            {countText(counts[name])} <small>{counts[name] === 1 ? singular : name}</small>
          </strong>{" "}
          <span>{remark}</span>
        </li>
      ))}
    </ul>
  );
}
