// A slider or a switch for each input that has no axes.

import { isFloat } from "../../../js/playground.ts";
import type { TensorInfo } from "../engine/protocol.ts";
import { withoutSchedule } from "../source/edits.ts";
import type { Version } from "../state/program.ts";
import { result } from "../state/run.ts";
import { countText, rounded } from "../ui/format.ts";
import { useAnswer } from "../ui/hooks.ts";
import { clamp } from "../ui/shape.ts";
import { bound, player, setValue, values } from "./playback.ts";

const FLOAT_STEPS = 200;

const INTEGER_LIMITS: Partial<Record<TensorInfo["dtype"], [number, number]>> = {
  u8: [0, 2 ** 8 - 1],
  i8: [-(2 ** 7), 2 ** 7 - 1],
  u16: [0, 2 ** 16 - 1],
  i16: [-(2 ** 15), 2 ** 15 - 1],
  u32: [0, 2 ** 32 - 1],
  i32: [-(2 ** 31), 2 ** 31 - 1],
};

const startOf = (name: string) => Number(result.value?.inputs.find((shown) => shown.name === name)?.data[0] ?? 0);

function Slider({ input, version: { request } }: { input: TensorInfo; version: Version }) {
  const { name, dtype } = input;
  const start = startOf(name);
  const value = values.value.get(name) ?? start;
  const range = useAnswer(
    () => player.ask((worker) => worker.sliderRange(request, input)),
    [withoutSchedule(request.source), JSON.stringify(request.sizes)],
  ).value;
  // Data that was typed may lie outside the sample's range.
  const ends = [...(range ?? []), start].filter(Number.isFinite);
  const [least, most] = INTEGER_LIMITS[dtype] ?? [-Infinity, Infinity];
  const [low, high] = [Math.min(...ends), Math.max(...ends)].map((end) => clamp(end, least, most));
  // A float's slider counts steps, so that both ends can be reached exactly.
  const steps = isFloat(dtype) ? FLOAT_STEPS : high - low;
  const text = isFloat(dtype) ? rounded(value, 3) : countText(value);
  return (
    <label>
      <code>{name}</code>
      <input
        type="range"
        aria-label={`Value of ${name}`}
        aria-valuetext={text}
        disabled={!range || !(high > low)}
        max={steps}
        value={high > low ? Math.round(((value - low) / (high - low)) * steps) : 0}
        onInput={({ currentTarget: { valueAsNumber } }) => setValue(name, low + ((high - low) * valueAsNumber) / steps)}
      />
      <code>{text}</code>
    </label>
  );
}

function Switch({ name }: { name: string }) {
  const isOn = (values.value.get(name) ?? startOf(name)) !== 0;
  return (
    <label>
      <input
        type="checkbox"
        role="switch"
        aria-checked={isOn}
        checked={isOn}
        onChange={() => setValue(name, Number(!isOn))}
      />
      <code>{name}</code>
    </label>
  );
}

export function Values({ version }: { version: Version }) {
  const { bindings } = bound.value;
  const inputs = version.compiled.tensors.filter(
    ({ name, role, shape }) => role === "input" && shape.length === 0 && !bindings.has(name),
  );
  return inputs.map((input) =>
    input.dtype === "bool" ? (
      <Switch key={input.name} name={input.name} />
    ) : (
      <Slider key={input.name} input={input} version={version} />
    ),
  );
}
