// The output while it plays, and the pointer on it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Legend } from "../output/Legend.tsx";
import type { ViewProps } from "../output/Probe.tsx";
import { colourBytes, NON_FINITE_COLOURS, type Scale, scaleOf } from "../output/paint.ts";
import { exact, rounded } from "../ui/format.ts";
import { px, useBox } from "../ui/hooks.ts";
import { clamp } from "../ui/shape.ts";
import { announceFrame } from "./frames.ts";
import { bound, pointer, progress, rate, screen } from "./playback.ts";

const LEGEND = { length: 240, height: 44 };
const LINE = { width: 1024, height: 512 };
/** A range widens at once, but gives up only this share of its slack in a frame, so that the colours do not flicker. */
const SETTLING = 0.02;
const KEY_STEP = 0.02;
const ARROWS: Record<string, [number, number] | undefined> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

interface Extremes {
  min: number;
  max: number;
}

function settle(range: Extremes, { min, max }: Extremes) {
  if (min > max) return;
  range.min = Math.min(min, range.min + SETTLING * (min - range.min));
  range.max = Math.max(max, range.max + SETTLING * (max - range.max));
}

function extremesOf(line: Float64Array, from = 0, to = line.length): Extremes {
  let [min, max] = [Infinity, -Infinity];
  for (let at = from; at < to; at++) {
    if (!Number.isFinite(line[at])) continue;
    min = Math.min(min, line[at]);
    max = Math.max(max, line[at]);
  }
  return { min, max };
}

function drawLine(context: CanvasRenderingContext2D, line: Float64Array, { min, max }: Extremes) {
  const { color, backgroundColor } = getComputedStyle(context.canvas);
  Object.assign(context, { fillStyle: backgroundColor, strokeStyle: color, lineWidth: 3, lineJoin: "round" });
  context.fillRect(0, 0, LINE.width, LINE.height);
  context.beginPath();
  // Many values to a pixel are drawn as their least and their largest.
  const group = Math.ceil(line.length / LINE.width);
  for (let at = 0; at < line.length; at += group) {
    const extremes = extremesOf(line, at, at + group);
    for (const value of (group > 1 ? [extremes.min, extremes.max] : [line[at]]).filter(Number.isFinite)) {
      const share = max > min ? (value - min) / (max - min) : 0.5;
      context.lineTo((at * LINE.width) / Math.max(1, line.length - 1), LINE.height * (0.95 - 0.9 * share));
    }
  }
  context.stroke();
}

const palettes = new Map<Scale["palette"], Uint8ClampedArray>();

function paletteOf({ palette }: Scale): Uint8ClampedArray {
  const bytes = palettes.get(palette) ?? colourBytes([...palette, NON_FINITE_COLOURS.nan]);
  palettes.set(palette, bytes);
  return bytes;
}

function press(isPressed: boolean) {
  pointer.isPressed = isPressed;
  pointer.wasPressed ||= isPressed;
}

/** Lets a finger, a mouse or the keys work the pointer. The keys move a mark, since they have no cursor. */
function usePointer() {
  const [mark, setMark] = useState<{ x: number; y: number } | null>(null);
  const moveTo = (x: number, y: number) => Object.assign(pointer, { x: clamp(x, 0, 1), y: clamp(y, 0, 1) });
  function follow({ currentTarget, clientX, clientY, buttons }: PointerEvent) {
    const { left, top, width, height } = (currentTarget as HTMLElement).getBoundingClientRect();
    moveTo((clientX - left) / width, (clientY - top) / height);
    press(buttons > 0);
    setMark(null);
  }
  const handlers = {
    tabIndex: 0,
    role: "application" as const,
    "aria-label": "Pointer on the output. The arrow keys move it, and Space presses.",
    onPointerDown(event: PointerEvent) {
      (event.currentTarget as HTMLElement).setPointerCapture(event.pointerId);
      follow(event);
    },
    onPointerMove: follow,
    onLostPointerCapture: () => press(false),
    onBlur: () => press(false),
    onKeyUp: ({ key }: KeyboardEvent) => key === " " && press(false),
    onKeyDown(event: KeyboardEvent) {
      const [across, down] = ARROWS[event.key] ?? [0, 0];
      if (event.key === " ") press(true);
      else if (!across && !down) return;
      event.preventDefault();
      const { x, y } = mark ?? { x: 0.5, y: 0.5 };
      const stride = KEY_STEP * (event.shiftKey ? 5 : 1);
      setMark({ ...moveTo(x + stride * across, y + stride * down) });
    },
  };
  useLayoutEffect(() => () => press(false), []);
  return { handlers, mark };
}

function Picture({ tensor, look, plane, cell }: ViewProps) {
  const { name, dtype, shape } = tensor;
  const canvas = useRef<HTMLCanvasElement>(null);
  const range = useRef<Extremes>({ min: tensor.min, max: tensor.max }).current;
  const isLine = shape.length === 1;
  const { width, height } = isLine ? LINE : { width: shape[plane.column], height: shape[plane.row] };
  const scale = () => scaleOf({ ...range, dtype }, look);

  useLayoutEffect(() => {
    screen.current = {
      brush() {
        const { low, high } = scale();
        return { output: name, plane, cell, low, high, palette: paletteOf(scale()) };
      },
      draw({ painted, line }) {
        const context = canvas.current?.getContext("2d");
        const extremes = painted ?? (line && extremesOf(line));
        if (!context || !extremes) return;
        settle(range, extremes);
        if (painted) context.putImageData(new ImageData(painted.pixels, painted.width, painted.height), 0, 0);
        else if (line) drawLine(context, line, range);
        announceFrame(context.canvas);
      },
    };
    return () => {
      screen.current = null;
    };
  });

  // The legend is drawn anew whenever the rate is, which is seldom enough to be read.
  void rate.value;
  const hasLegend = isLine || (shape[plane.channel] ?? 1) === 1;
  const room = useBox();
  const zoom = Math.max(0, Math.min(room.width / width, (room.height - (hasLegend ? LEGEND.height : 0)) / height));
  const { handlers, mark } = usePointer();
  const hasPointer = [...bound.value.bindings.values()].includes("pointer");
  return (
    <div class="plot-area">
      <div class="plot-room" ref={room.ref}>
        <div class="live-screen">
          <div style={{ width: px(zoom * width), height: px(zoom * height) }} {...(hasPointer && handlers)}>
            <canvas
              ref={canvas}
              class={zoom >= 2.5 && (dtype === "u8" || dtype === "bool") ? "crisp" : ""}
              role="img"
              aria-label={`${name}, playing`}
              {...{ width, height }}
            />
            {mark && <i style={{ left: `${100 * mark.x}%`, top: `${100 * mark.y}%` }} />}
          </div>
          {isLine ? (
            <p class="caption">
              from {rounded(range.min, 3)} to {rounded(range.max, 3)}
            </p>
          ) : (
            hasLegend && <Legend dtype={dtype} scale={scale()} isUpright={false} length={LEGEND.length} />
          )}
        </div>
      </div>
    </div>
  );
}

export function Screen(props: ViewProps) {
  const { name, dtype, shape, data } = props.tensor;
  if (shape.length > 0) return <Picture {...props} />;
  return (
    <div class="single">
      <strong>{exact(progress.value?.numbers.find(([other]) => other === name)?.[1] ?? data[0], dtype)}</strong>
    </div>
  );
}
