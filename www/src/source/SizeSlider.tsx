import { resize } from "../state/program.ts";
import { countText } from "../ui/format.ts";
import { NumberField } from "../ui/NumberField.tsx";
import { clamp } from "../ui/shape.ts";
import type { OpenSize } from "./open-sizes.ts";

const MAX_STEPS = 100;

/** An open size. Ranges are often wide, so a wide one's slider moves by equal factors. */
export function SizeSlider({ size: { name, from, to }, value }: { size: OpenSize; value: number }) {
  const steps = Math.min(MAX_STEPS, to - from);
  // Each step adds at least 1, so that an arrow key always changes the size.
  const valueAt = (step: number) => from + step + Math.round((to - from - steps + 1) ** (step / steps)) - 1;
  const values = Array.from({ length: steps + 1 }, (_, step) => (steps ? valueAt(step) : from));
  return (
    <span class="open-size" title={`Open from ${countText(from)} to ${countText(to)}: one kernel serves every value`}>
      <NumberField
        name={name}
        label={`Size ${name}`}
        value={value}
        min={from}
        max={to}
        onChange={(next) => resize(name, next)}
      />
      <input
        type="range"
        aria-label={`Open size ${name}`}
        aria-valuetext={String(value)}
        max={steps}
        value={clamp(
          values.findIndex((other) => other >= value),
          0,
          steps,
        )}
        onInput={({ currentTarget }) => resize(name, values[currentTarget.valueAsNumber])}
      />
    </span>
  );
}
