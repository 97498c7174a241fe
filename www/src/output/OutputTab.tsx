import type { ComponentType } from "preact";
import { useEffect, useState } from "preact/hooks";
import { picturePlane, type ShownTensor } from "../engine/tensor.ts";
import { verbOf } from "../reduction/words.ts";
import { opened } from "../share/session.ts";
import { given } from "../state/data.ts";
import { picked } from "../state/links.ts";
import { isLive } from "../state/live.ts";
import { isBroken } from "../state/program.ts";
import { isStale, phase, result } from "../state/run.ts";
import { exact, typeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { lazy } from "../ui/lazy.tsx";
import { Select } from "../ui/Select.tsx";
import { cellWithin } from "../ui/shape.ts";
import { HeatMap } from "./HeatMap.tsx";
import { NonFiniteCounts } from "./Legend.tsx";
import { type Look, planeOf, usualLook } from "./look.ts";
import { Invitation, type ViewProps } from "./Probe.tsx";

const LinePlot = lazy(async () => (await import("./LinePlot.tsx")).LinePlot);
const Table = lazy(async () => (await import("./Table.tsx")).Table);
const LiveOutput = lazy(async () => (await import("../live/LiveOutput.tsx")).LiveOutput);
const saving = () => import("./save.ts");

const LOOKS = [
  ["heat", "Heat map"],
  ["grey", "Grey"],
  ["picture", "Picture"],
] as const;

function Single({ tensor, invitation }: ViewProps) {
  return (
    <div class="single">
      <strong>{exact(tensor.data[0] ?? 0, tensor.dtype)}</strong>
      {invitation && <Invitation text={invitation} />}
    </div>
  );
}

function Empty({ tensor, axes }: ViewProps) {
  return (
    <p class="empty">
      No elements: the extent of <code>{axes[tensor.shape.indexOf(0)]}</code> is 0.
    </p>
  );
}

function Sliders({ tensor, axes, plane, cell, onPick }: ViewProps) {
  if (tensor.data.length === 0) return null;
  return (
    <div class="sliders">
      {tensor.shape.slice(0, plane.channel < 0 ? -2 : -3).map((extent, axis) => (
        <label key={axis}>
          <code>{axes[axis]}</code>
          <input
            type="range"
            aria-label={`Index ${axes[axis]}`}
            max={extent - 1}
            value={cell[axis]}
            onInput={(event) => onPick(cell.with(axis, event.currentTarget.valueAsNumber))}
          />
          <code>{cell[axis]}</code>
        </label>
      ))}
    </div>
  );
}

export function NoResult() {
  const waiting = {
    stopped: "Stopped before the first result.",
    failed: "The run failed: see the error under the source.",
  };
  return (
    <p class="empty">
      {isBroken.value
        ? "The result appears once the program compiles."
        : (waiting[phase.value as "failed"] ?? "Running…")}
    </p>
  );
}

export const OutputTab = () =>
  result.value && isLive(result.value.version) ? (
    <LiveOutput />
  ) : (
    <Outputs outputs={result.value?.outputs ?? []} isFirstRun />
  );

interface OutputsProps {
  outputs: ShownTensor[];
  /** Reduction follows only the first run, with the inputs that Data shows. */
  isFirstRun: boolean;
  /** Takes the place of the plot while a live program plays. */
  Moving?: ComponentType<ViewProps>;
}

export function Outputs({ outputs, isFirstRun, Moving }: OutputsProps) {
  const [isTable, setTable] = useState(false);
  const [chosenLooks, setChosenLooks] = useState<ReadonlyMap<string, Look>>(new Map());
  useEffect(() => setChosenLooks(new Map()), [opened.value]);
  const tensor = outputs.find(({ name }) => name === picked.value?.tensor) ?? outputs[0];
  if (!tensor) return <NoResult />;

  const stage = result.value?.version.compiled.stages.find(({ results }) => results.includes(tensor.name));
  const pick = picked.value?.tensor === tensor.name ? picked.value.cell : [];
  const looks = LOOKS.filter(([look]) => look !== "picture" || picturePlane(tensor.shape));
  const isFromPicture = result.value?.inputs.some(
    ({ name }) => given.value.get(name)?.isPicture && !result.value?.setAside.has(name),
  );
  const look =
    looks.find(([look]) => look === chosenLooks.get(tensor.name))?.[0] ?? usualLook(tensor, Boolean(isFromPicture));
  const chooseLook = (next: Look) => setChosenLooks(new Map(chosenLooks).set(tensor.name, next));
  const props: ViewProps = {
    tensor,
    look,
    plane: planeOf(tensor, look),
    lookControl: (
      <div class={`look look-${look}`} title="Show as a heat map, in grey or as a picture">
        <Select label="Show as" value={look} options={looks} onChange={chooseLook} />
      </div>
    ),
    axes: tensor.shape.map((_, axis) => stage?.axes[axis] ?? `i${axis}`),
    cell: cellWithin(pick, tensor.shape),
    isPicked: pick.length > 0,
    invitation: isFirstRun && stage?.reducer ? `See how it was ${verbOf(stage.reducer)}` : null,
    onPick(cell) {
      picked.value = { tensor: tensor.name, cell };
    },
  };
  const rank = tensor.shape.length;
  const hasTable = rank > 0 && tensor.data.length > 0 && !Moving;
  const Plot = isTable ? Table : rank === 1 ? LinePlot : HeatMap;
  const View = tensor.data.length === 0 ? Empty : (Moving ?? (rank === 0 ? Single : Plot));

  return (
    <div class={`output ${isStale.value ? "outdated" : ""}`}>
      <div class="toolbar">
        {outputs.length > 1 && (
          <Select
            label="Which output"
            value={tensor.name}
            options={outputs.map(({ name }) => [name, name] as const)}
            onChange={(name) => {
              picked.value = { tensor: name, cell: [] };
            }}
          />
        )}
        <code class="grows">
          {outputs.length === 1 && <b>{tensor.name} </b>}
          {typeText(tensor)}
        </code>
        {hasTable && (
          <button type="button" class="button" aria-pressed={isTable} onClick={() => setTable(!isTable)}>
            Table
          </button>
        )}
        {hasTable && rank > 1 && (
          <button
            type="button"
            class="button"
            aria-label={`Download ${tensor.name}.png`}
            title="One pixel for each cell"
            onClick={async () => (await saving()).savePng(props)}
          >
            <Icon name="download" /> .png
          </button>
        )}
        <button
          type="button"
          class="button"
          aria-label={`Download ${tensor.name}.npy`}
          disabled={Moving !== undefined}
          onClick={async () => (await saving()).saveNpy(tensor)}
        >
          <Icon name="download" /> .npy
        </button>
      </div>
      <Sliders {...props} />
      <View key={`${tensor.name} ${tensor.shape}`} {...props} />
      {!Moving && <NonFiniteCounts tensor={tensor} />}
    </div>
  );
}
