import "./data.css";
import { useState } from "preact/hooks";
import type { TensorInfo } from "../engine/protocol.ts";
import { Thumbnail } from "../output/Thumbnail.tsx";
import { Enlarge } from "../shell/Enlarge.tsx";
import { given, revision } from "../state/data.ts";
import { isBroken, lastGood } from "../state/program.ts";
import { result } from "../state/run.ts";
import { enlarged, layout } from "../state/view.ts";
import { bytesText, typeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { lazy } from "../ui/lazy.tsx";
import { isDragging } from "./dragging.ts";
import { editing, inputsOf, reading, unplaced } from "./editing.ts";

const InputDialog = lazy(async () => (await import("./InputDialog.tsx")).InputDialog);
const Unused = lazy(async () => (await import("./Unused.tsx")).Unused);
const WhichInput = lazy(async () => (await import("./WhichInput.tsx")).WhichInput);

/** The user's data for an input, if there is some, with the reason why it is not in use, if it is not. */
function dataOf(name: string) {
  const userData = given.value.get(name);
  return (
    userData && { ...userData, label: userData.file ?? "Typed values", obstacle: result.value?.setAside.get(name) }
  );
}

function Card({ input }: { input: TensorInfo }) {
  const { name } = input;
  const [isUnder, setUnder] = useState(false);
  const userData = dataOf(name);
  const label = reading.value === name ? "Reading…" : userData && !userData.obstacle ? userData.label : "Sample";
  const thumbnail = result.value?.inputs.find((shown) => shown.name === name);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: its button leads to the same by keyboard
    <div
      class={`input ${isUnder && isDragging.value ? "under" : ""}`}
      onDragOver={() => setUnder(true)}
      onDragLeave={() => setUnder(false)}
      onDrop={() => setUnder(false)}
      data-input={name}
    >
      {thumbnail ? (
        <Thumbnail tensor={thumbnail} isPicture={Boolean(userData?.isPicture && !userData.obstacle)} />
      ) : (
        <div class="thumbnail" />
      )}
      <div>
        <code title={typeText(input)}>
          <b>{name}</b> {typeText(input)}
        </code>
        <p class="caption" title={userData?.remark ?? undefined}>
          {bytesText(input.bytes)}
          {userData?.remark && !userData.obstacle && ` · ${userData.remark}`}
        </p>
        <button
          type="button"
          aria-haspopup="dialog"
          aria-label={`Data for ${name}: ${label}`}
          onClick={() => {
            editing.value = { name };
          }}
        >
          <span>{label}</span> <Icon name="open" />
        </button>
      </div>
    </div>
  );
}

export function DataPanel() {
  const [isExpanded, setExpanded] = useState(false);
  const isRoomy = layout.value !== "two" || enlarged.value === "data";
  const inputs = inputsOf(lastGood.value);
  const { request, compiled } = lastGood.value ?? {};
  const isOrphan = (name: string) =>
    !compiled?.tensors.some((tensor) => tensor.name === name && ["input", "output"].includes(tensor.role));
  const isUnused = (name: string) => (isOrphan(name) ? request?.data === revision.value : dataOf(name)?.obstacle);
  const unused = [...given.value.keys()].filter(isUnused);
  const edited = inputs.find(({ name }) => name === editing.value?.name);
  const isShown = inputs.length > 0 && (isRoomy || isExpanded || isDragging.value);
  const summary = inputs.map(
    ({ name }) => `${name}: ${dataOf(name)?.obstacle ? "sample" : (dataOf(name)?.label ?? "sample")}`,
  );
  return (
    <section id="data" class={`panel ${isDragging.value ? "awaiting" : ""}`} aria-label="Data">
      <header>
        <h2>Data</h2>
        <span class="caption">
          {inputs.length === 0
            ? compiled && "No inputs"
            : isShown
              ? "Drop arrays, a CSV or a picture"
              : summary.join(", ")}
        </span>
        {!isRoomy && inputs.length > 0 && (
          <button
            type="button"
            class="quiet"
            aria-label="Show the inputs"
            aria-expanded={isExpanded}
            onClick={() => setExpanded(!isExpanded)}
          >
            <Icon name={isExpanded ? "open" : "right"} />
          </button>
        )}
        <Enlarge part="data" />
      </header>
      {isShown && (
        <div class={`inputs ${isBroken.value ? "outdated" : ""}`}>
          {inputs.map((input) => (
            <Card key={input.name} input={input} />
          ))}
        </div>
      )}
      <div role="status">{unused.length > 0 && <Unused names={unused} inputs={inputs} />}</div>
      {edited && editing.value && <InputDialog key={edited.name} input={edited} state={editing.value} />}
      {unplaced.value && <WhichInput {...unplaced.value} />}
    </section>
  );
}
