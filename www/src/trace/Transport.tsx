// The place in a trace, and the controls that move it.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Take } from "../figures/TraceFigure.tsx";
import { countText } from "../ui/format.ts";
import { useTicks } from "../ui/hooks.ts";
import { Icon, type IconName } from "../ui/Icon.tsx";
import { lazy } from "../ui/lazy.tsx";
import { Select } from "../ui/Select.tsx";
import { clamp, range } from "../ui/shape.ts";

const SPEEDS = [1, 4, 16, 60, 300].map((speed) => [speed, `${speed} a second`] as const);
const MAX_TICKS_A_SECOND = 30;

const AnimationDialog = lazy(async () => (await import("../figures/AnimationDialog.tsx")).AnimationDialog);

/** The event after or before another. Without one, a step is a single event. */
export type Stride = (way: 1 | -1, from: number) => number;

export function usePlayhead(count: number, stride: Stride | null = null) {
  const [wanted, setAt] = useState(0);
  const [isPlaying, setPlaying] = useState(() => !matchMedia("(prefers-reduced-motion: reduce)").matches);
  const [chosenSpeed, setSpeed] = useState<number | null>(null);
  const speed = chosenSpeed ?? (count > 6000 && stride === null ? 300 : count > 400 ? 16 : 4);
  const last = count - 1;
  const at = Math.min(wanted, last);
  const next: Stride = stride ?? ((way, from) => clamp(from + way, 0, last));

  const stridesATick = Math.ceil(speed / MAX_TICKS_A_SECOND);
  useTicks(isPlaying ? (1000 * stridesATick) / speed : null, () => {
    if (at === last) setPlaying(false);
    else setAt(range(stridesATick).reduce((from) => next(1, from), at));
  });

  function seek(to: number) {
    setPlaying(false);
    setAt(to);
  }
  function toggle() {
    if (!isPlaying && at === last) setAt(0);
    setPlaying(!isPlaying);
  }
  return { at, last, isPlaying, speed, next, seek, toggle, setSpeed };
}

export type Playhead = ReturnType<typeof usePlayhead>;

function Control({ icon, label, onClick }: { icon: IconName; label: string; onClick(): void }) {
  return (
    <button type="button" class="button" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

interface Props {
  playhead: Playhead;
  /** What an animation shows. */
  takes: Take[];
  children: ComponentChildren;
}

export function Transport({ playhead, takes, children }: Props) {
  const { at, last, isPlaying, speed, next, seek } = playhead;
  const [isSaving, setSaving] = useState(false);
  return (
    <div class="toolbar">
      <Control icon="restart" label="Back to the first event" onClick={() => seek(0)} />
      <Control icon="back" label="Step back" onClick={() => seek(next(-1, at))} />
      <button type="button" class="button primary" onClick={playhead.toggle}>
        <Icon name={isPlaying ? "pause" : "play"} /> {isPlaying ? "Pause" : "Play"}
      </button>
      <Control icon="forward" label="Step forward" onClick={() => seek(next(1, at))} />
      <p class="position">
        <b>Event {countText(at + 1)}</b> <span class="muted">of {countText(last + 1)}</span>
      </p>
      {children}
      <Select label="Speed" value={speed} options={SPEEDS} onChange={playhead.setSpeed} />
      <Control
        icon="download"
        label="Download as an animation"
        onClick={() => {
          seek(at);
          setSaving(true);
        }}
      />
      {isSaving && <AnimationDialog playhead={playhead} takes={takes} onClose={() => setSaving(false)} />}
    </div>
  );
}
