// The frames of a trace's animation. They are laid out off the screen, so they look the same from any device.

import "./figures.css";
import { render } from "preact";
import { Outline } from "../compare/Outline.tsx";
import { aligned, type Line, outlineOf } from "../compare/outline.ts";
import type { Trace } from "../engine/protocol.ts";
import { CacheLines } from "../trace/CacheView.tsx";
import { CountsLine } from "../trace/EventDetails.tsx";
import { Grids, Key, sharedCellSize } from "../trace/Grids.tsx";
import { type Moment, momentsOf } from "../trace/moment.ts";
import { cacheShape, isCacheShown } from "../trace/settings.ts";
import { px } from "../ui/hooks.ts";
import { clamp } from "../ui/shape.ts";
import { canvasFor, type Frame } from "./gif.ts";
import { svgOf } from "./svg.ts";

/** In design pixels. */
const [WIDTH, GAP, GRIDS_HEIGHT] = [840, 24, 330];
/** A longer nest would dwarf the cells, and is left out. */
const MAX_NEST_LINES = 16;
const FRAME_MILLISECONDS = 120;
const LAST_FRAME_MILLISECONDS = 1500;

/** One of the traces that an animation shows side by side. */
export interface Take {
  title: string | null;
  trace: Trace;
  /** Their number, if cells are coloured by thread. */
  threads: number | null;
  /** Its event at a place of the playhead. */
  eventAt(place: number): number;
}

function TraceFigure({ takes, moments, nests }: { takes: Take[]; moments: Moment[]; nests: (Line | null)[][] }) {
  const width = (WIDTH - GAP * (takes.length - 1)) / takes.length;
  const size = sharedCellSize(moments, width, GRIDS_HEIGHT);
  // The longest line fits, if that leaves it legible. A character is 0.6 of the size wide, and a level of depth 12.
  const fitting = nests.flat().map((line) => (line ? (width - 15 - 12 * line.depth) / (0.6 * line.text.length) : 12));
  const fontSize = clamp(
    fitting.reduce((a, b) => Math.min(a, b), 12),
    9,
    12,
  );
  return (
    <>
      <div class="takes" style={{ gap: px(GAP) }}>
        {moments.map((moment, side) => (
          <div key={side} style={{ width: px(width) }}>
            {takes[side].title && <h3>{takes[side].title}</h3>}
            {nests[side].length <= MAX_NEST_LINES && (
              <div class="figure-nest" style={{ "--size": px(fontSize) }}>
                <Outline lines={nests[side]} active={moment.trace.events[moment.at].statement} />
              </div>
            )}
            <div class="grids">
              <Grids moment={moment} size={size} isByThread={takes[side].threads !== null} />
            </div>
            {isCacheShown.value && <CacheLines moment={moment} label="In the cache" />}
            <CountsLine moment={moment} />
          </div>
        ))}
      </div>
      <Key threads={takes[0].threads} />
    </>
  );
}

async function imageOf(svg: string): Promise<HTMLImageElement> {
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  return image;
}

/** One frame for each place of the playhead, with `scale` pixels for each of the page's. */
export async function* traceFrames(takes: Take[], places: number[], scale: number): AsyncGenerator<Frame> {
  const replays = takes.map(({ trace }) => momentsOf(trace, cacheShape.value));
  const outlines = takes.map(({ trace }) => outlineOf(trace.compiled.nest));
  const nests = outlines.length === 2 ? aligned(outlines[0], outlines[1]) : outlines;
  const stage = Object.assign(document.createElement("div"), { className: "trace trace-figure", inert: true });
  document.body.append(stage);
  try {
    let canvas: ReturnType<typeof canvasFor> | undefined;
    for (const [count, place] of places.entries()) {
      const moments = replays.map((momentAt, side) => momentAt(takes[side].eventAt(place)));
      render(<TraceFigure {...{ takes, moments, nests }} />, stage);
      const box = stage.getBoundingClientRect();
      canvas ??= canvasFor(scale * Math.ceil(box.width), scale * Math.ceil(box.height), places.length);
      const image = canvas.pixelsOf(await imageOf(svgOf(stage, "A trace", box)));
      yield { image, milliseconds: count === places.length - 1 ? LAST_FRAME_MILLISECONDS : FRAME_MILLISECONDS };
    }
  } finally {
    render(null, stage);
    stage.remove();
  }
}
