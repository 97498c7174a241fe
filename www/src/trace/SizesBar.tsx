// What stands above a trace: its sizes, and the switches of the tab.

import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import type { Sizes } from "../engine/protocol.ts";
import { NumberField } from "../ui/NumberField.tsx";
import { Prose } from "../ui/Prose.tsx";
import { isCacheShown, isComparing } from "./settings.ts";
import type { Traced } from "./traces.ts";

const MAX_TRACED_SIZE = 4096;

/** Says so where the sizes hide a part of the schedule. */
function Hidden({ loops }: { loops: string[] }) {
  if (loops.length === 0) return null;
  const names = new Intl.ListFormat("en").format(loops.map((name) => `\`${name}\``));
  const fact = `At these sizes ${names} ${loops.length > 1 ? "run" : "runs"} only once, so not all of the schedule shows.`;
  return (
    <p class="caption hidden-loops" role="note">
      <Prose text={fact} /> That takes larger sizes, whose trace may be too long to follow to its end.
    </p>
  );
}

function Switch({ text, isOn }: { text: string; isOn: Signal<boolean> }) {
  return (
    <button
      type="button"
      class="button"
      aria-pressed={isOn.value}
      onClick={() => {
        isOn.value = !isOn.value;
      }}
    >
      {text}
    </button>
  );
}

interface Props {
  found: { sizes: Sizes; traces: Traced[] } | null;
  onSize(name: string, value: number): void;
  children?: ComponentChildren;
}

export function SizesBar({ found, onSize, children }: Props) {
  const { sizes = {}, traces = [] } = found ?? {};
  return (
    <>
      <div class="toolbar trace-sizes">
        <Switch text="Compare" isOn={isComparing} />
        <Switch text="Cache" isOn={isCacheShown} />
        <span class="caption">
          {found &&
            (Object.keys(sizes).length > 0
              ? "Traced at small sizes"
              : traces.some(({ trace }) => trace?.stopped)
                ? "Name its dimensions with size, and it can be traced at small ones"
                : "Traced at its own sizes")}
        </span>
        {Object.entries(sizes).map(([name, value]) => (
          <NumberField
            key={name}
            name={name}
            label={`Traced size ${name}`}
            value={value}
            max={Math.max(value, MAX_TRACED_SIZE)}
            onChange={(next) => onSize(name, next)}
          />
        ))}
        {children}
      </div>
      <Hidden loops={[...new Set(traces.flatMap(({ hidden }) => hidden))]} />
    </>
  );
}
