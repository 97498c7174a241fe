import { useEffect, useMemo, useState } from "preact/hooks";
import type { Playhead } from "../trace/Transport.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { countText, plural } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { Select } from "../ui/Select.tsx";
import { range } from "../ui/shape.ts";
import { saveGif } from "./gif.ts";
import { type Take, traceFrames } from "./TraceFigure.tsx";

const SPANS = [
  ["whole", "the whole run"],
  ["onward", "each step from here"],
] as const;
const FRAMES = [12, 30, 60, 120].map((count) => [count, `up to ${count}`] as const);
const SCALES = [
  [1, "normal"],
  [2, "double"],
] as const;

type Span = (typeof SPANS)[number][0];

/** The places of the playhead that get a frame. A run with more steps than frames is sampled evenly. */
function placesOf({ at, last, next }: Playhead, span: Span, most: number): number[] {
  const steps = [span === "whole" ? 0 : at];
  while (steps[steps.length - 1] < last && (span === "whole" || steps.length < most)) {
    steps.push(next(1, steps[steps.length - 1]));
  }
  if (steps.length <= most) return steps;
  return range(most).map((frame) => steps[Math.round((frame * (steps.length - 1)) / (most - 1))]);
}

export function AnimationDialog({ playhead, takes, onClose }: { playhead: Playhead; takes: Take[]; onClose(): void }) {
  const [span, setSpan] = useState<Span>("whole");
  const [most, setMost] = useState(60);
  const [scale, setScale] = useState<1 | 2>(1);
  const [progress, setProgress] = useState<string | null>(null);
  const [problem, setProblem] = useState<string | null>(null);
  const controller = useMemo(() => new AbortController(), []);
  useEffect(() => () => controller.abort(), []);
  const places = useMemo(() => placesOf(playhead, span, most), [span, most, playhead.at, playhead.last]);

  async function* reportedFrames() {
    let count = 0;
    for await (const frame of traceFrames(takes, places, scale)) {
      setProgress(`Drawing frame ${++count} of ${places.length}…`);
      yield frame;
    }
    setProgress("Encoding…");
  }

  function save() {
    if (progress) return;
    setProblem(null);
    setProgress("Drawing…");
    saveGif("trace", reportedFrames(), controller.signal).then(onClose, (error: Error) => {
      setProgress(null);
      setProblem(`The animation could not be made: ${error.message}`);
    });
  }

  const events = `from event ${countText(places[0] + 1)} to ${countText(places[places.length - 1] + 1)}`;
  return (
    <Dialog class="animation-dialog" heading="Download as an animation" onClose={onClose}>
      <div class="toolbar">
        <Select label="Show" isLabelShown value={span} options={SPANS} onChange={setSpan} />
        <Select label="Frames" isLabelShown value={most} options={FRAMES} onChange={setMost} />
        <Select label="Size" isLabelShown value={scale} options={SCALES} onChange={setScale} />
      </div>
      <div class="toolbar">
        <p class="caption grows" role="status">
          {progress ?? problem ?? `${plural(places.length, "frame")}, ${events}.`}
        </p>
        <button type="button" class="button primary" aria-disabled={progress !== null} onClick={save}>
          <Icon name="download" /> Download trace.gif
        </button>
      </div>
    </Dialog>
  );
}
