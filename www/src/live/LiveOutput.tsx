// Output for a live program: its controls, and either the moving picture or the outputs at the last pause.

import "./live.css";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { RecordButton } from "../figures/RecordButton.tsx";
import { Outputs } from "../output/OutputTab.tsx";
import { isEmbedded } from "../state/embedding.ts";
import { isPlaying } from "../state/live.ts";
import type { Version } from "../state/program.ts";
import { result } from "../state/run.ts";
import { hasPlayer } from "../state/view.ts";
import { countText, rounded, timeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { BindingSelect } from "./BindingSelect.tsx";
import { type Device, linksFor } from "./bindings.ts";
import { devices, isOn, MAX_VOLUME, setVolume, volume } from "./devices.ts";
import {
  bound,
  isLeftOver,
  isPausing,
  leave,
  moves,
  pause,
  paused,
  play,
  problem,
  progress,
  rate,
  reset,
  step,
  toggleDevice,
} from "./playback.ts";
import { Screen } from "./Screen.tsx";
import { Values } from "./Values.tsx";

const DEVICE_NAMES: Record<Device, string> = { camera: "Camera", microphone: "Microphone", speakers: "Speakers" };

function DeviceButton({ device }: { device: Device }) {
  const status = devices.value.get(device);
  return (
    <button
      type="button"
      class={`button device ${status ?? ""}`}
      aria-pressed={status !== undefined}
      onClick={() => toggleDevice(device)}
    >
      <i /> {DEVICE_NAMES[device]} {status === "asking" ? "…" : (status ?? "off")}
    </button>
  );
}

function Transport({ version }: { version: Version }) {
  const [isBinding, setBinding] = useState(false);
  const links = [...bound.value.bindings.values()];
  const bindable = version.compiled.tensors.filter((tensor) => linksFor(tensor).length > 0);
  return (
    <>
      <div class="toolbar">
        {moves.value && (
          <>
            <button type="button" class="button primary" onClick={isPlaying.value ? pause : play}>
              <Icon name={isPlaying.value ? "pause" : "play"} /> {isPlaying.value ? "Pause" : "Play"}
            </button>
            <button type="button" class="button" aria-label="Step" title="Step: one more run" onClick={step}>
              <Icon name="forward" />
            </button>
            <button
              type="button"
              class="button"
              aria-label="Reset"
              title="Reset the state and the clock"
              onClick={reset}
            >
              <Icon name="restart" />
            </button>
            <RecordButton />
          </>
        )}
        {(Object.keys(DEVICE_NAMES) as Device[])
          .filter((device) => links.includes(device))
          .map((device) => (
            <DeviceButton key={device} device={device} />
          ))}
        {bindable.length > 0 && (
          <button type="button" class="quiet bind" aria-expanded={isBinding} onClick={() => setBinding(!isBinding)}>
            Bind <Icon name={isBinding ? "open" : "right"} />
          </button>
        )}
      </div>
      {isBinding && (
        <div class="toolbar">
          {bindable.map((tensor) => (
            <BindingSelect key={tensor.name} tensor={tensor} />
          ))}
        </div>
      )}
    </>
  );
}

function Volume() {
  const percent = Math.round((100 * volume.value) / MAX_VOLUME);
  return (
    <label>
      Volume
      <input
        type="range"
        aria-label="Volume"
        value={percent}
        onInput={({ currentTarget }) => setVolume((currentTarget.valueAsNumber * MAX_VOLUME) / 100)}
      />
      <code>{percent}%</code>
    </label>
  );
}

function Status() {
  const [made, pace] = [progress.value, isPlaying.value ? rate.value : null];
  const parts = [
    made && `Run ${countText(made.runs)}`,
    pace && `${rounded(pace.frames, pace.frames < 10 ? 2 : 3).replace(/(?<=\d\d)\.\d+/, "")} frames a second`,
    pace && `kernel ${timeText(pace.kernel)}`,
    pace && `page ${timeText(pace.page)}`,
    ...(made?.numbers ?? []).slice(0, 3).map(([name, value]) => `${name} ${rounded(Number(value), 3)}`),
  ];
  return <p class="caption live-status">{parts.filter(Boolean).join(" · ") || "This is the first run."}</p>;
}

export function LiveOutput() {
  useEffect(() => {
    const sight = new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting || leave());
    if (isEmbedded) sight.observe(document.documentElement);
    return () => {
      sight.disconnect();
      leave();
    };
  }, []);
  useLayoutEffect(() => {
    hasPlayer.value = moves.value;
    return () => {
      hasPlayer.value = false;
    };
  }, [moves.value]);
  if (!result.value) return null;
  const { version, outputs } = result.value;
  const still = paused.value?.version === version ? paused.value : null;
  return (
    <>
      <div class={`live-controls ${isLeftOver.value ? "outdated" : ""}`} inert={isLeftOver.value}>
        <Transport version={version} />
        <div class="sliders">
          <Values version={version} />
          {isOn("speakers") && <Volume />}
        </div>
        {moves.value && <Status />}
        <div role="status" class="live-problems">
          {[problem.value ?? [], bound.value.refusals].flat().map((text) => (
            <p key={text}>
              <Prose text={text} />
            </p>
          ))}
        </div>
      </div>
      <Outputs
        outputs={still?.outputs ?? outputs}
        isFirstRun={!still}
        Moving={isPlaying.value || isPausing.value ? Screen : undefined}
      />
    </>
  );
}
