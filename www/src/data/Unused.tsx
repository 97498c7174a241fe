// Data that was given but is not in use, so that a sample never takes its place unannounced.

import type { TensorInfo } from "../engine/protocol.ts";
import { given } from "../state/data.ts";
import { result } from "../state/run.ts";
import { Icon } from "../ui/Icon.tsx";
import { takeSample } from "./editing.ts";
import { offer } from "./offers.ts";

function Line({ name, inputs }: { name: string; inputs: TensorInfo[] }) {
  const data = given.value.get(name);
  if (!data) return null;
  const { tensor, remark, file } = data;
  const giveTo = (input: string) => offer(input, { tensor, remark }, name);
  if (inputs.some((input) => input.name === name)) {
    return (
      <p class="set-aside caption">
        <Icon name="alert" /> <code>{name}</code> has its sample in place of {file ?? "the typed values"}:{" "}
        {result.value?.setAside.get(name)}.{" "}
        <button type="button" class="link" onClick={() => giveTo(name)}>
          Fit the sizes to it
        </button>
      </p>
    );
  }
  const takers = inputs.filter((input) => !given.value.has(input.name) && input.shape.length === tensor.shape.length);
  return (
    <p class="set-aside caption">
      <Icon name="alert" /> The program has no input <code>{name}</code> any more, so {file ?? "what you typed"} is not
      in use.{" "}
      {takers.map((input) => (
        <button key={input.name} type="button" class="link" onClick={() => giveTo(input.name)}>
          Give it to {input.name}
        </button>
      ))}
      <button type="button" class="link" onClick={() => takeSample(name)}>
        Remove it
      </button>
    </p>
  );
}

export function Unused({ names, inputs }: { names: string[]; inputs: TensorInfo[] }) {
  return (
    <>
      {names.map((name) => (
        <Line key={name} name={name} inputs={inputs} />
      ))}
    </>
  );
}
