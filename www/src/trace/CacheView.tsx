// The model cache's size and line length, and the lines that are in it.

import { bytesText, countText, plural } from "../ui/format.ts";
import { Scroller } from "../ui/Scroller.tsx";
import { Select } from "../ui/Select.tsx";
import { elementCount, range } from "../ui/shape.ts";
import type { Moment } from "./moment.ts";
import { cacheShape } from "./settings.ts";

/** The grids mark the cells of all lines, however many are listed. */
const MAX_LISTED = 64;

const powersOfTwo = (first: number, last: number) =>
  range(Math.log2(last / first) + 1).map((step) => [first << step, bytesText(first << step)] as const);

/** A line holds a whole element of any dtype, and the cache at least one line. */
const [SIZES, LINE_LENGTHS] = [powersOfTwo(128, 32768), powersOfTwo(8, 128)];

export function CacheControls() {
  const { bytes, lineBytes } = cacheShape.value;
  return (
    <div class="toolbar cache-controls">
      <Select
        label="Cache size"
        isLabelShown
        value={bytes}
        options={SIZES}
        onChange={(next) => {
          cacheShape.value = { bytes: next, lineBytes };
        }}
      />
      <Select
        label="Line length"
        isLabelShown
        value={lineBytes}
        options={LINE_LENGTHS}
        onChange={(next) => {
          cacheShape.value = { bytes, lineBytes: next };
        }}
      />
      <span class="caption">{plural(bytes / lineBytes, "line")}, the latest used first</span>
    </div>
  );
}

export function CacheLines({ moment: { trace, cache, at }, label }: { moment: Moment; label: string }) {
  const lines = [...cache.lines.values()].reverse();
  return (
    <Scroller class="cache-lines" label={label}>
      {lines.slice(0, MAX_LISTED).map(({ grid, first, end, usedAt, loadedAt }, rank) => {
        const { name, storedShape } = trace.grids[grid];
        const last = Math.min(end, elementCount(storedShape)) - 1;
        const use = loadedAt === at ? "miss" : usedAt === at ? "hit" : "";
        return (
          <code key={rank} class={`pill ${use}`}>
            <b>{name}</b> {last > first ? `${first}…${last}` : first} {use}
          </code>
        );
      })}
      {lines.length > MAX_LISTED && <span class="caption">and {countText(lines.length - MAX_LISTED)} more</span>}
    </Scroller>
  );
}
