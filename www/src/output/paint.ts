// Values to pixels.

import { DIVERGING, SEQUENTIAL } from "virtual:palettes";
import { type Grid, shrink } from "../engine/shrink.ts";
import { rangeOfMeans, type ShownTensor } from "../engine/tensor.ts";
import { clamp, range } from "../ui/shape.ts";
import type { Look } from "./look.ts";
import type { Pair } from "./viewport.ts";

const LEVELS = SEQUENTIAL.length;
const GREYS = range(LEVELS).map((level) => `rgb(${level},${level},${level})`);
export const NON_FINITE_COLOURS = { nan: "#ff2bd1", inf: "#ff3b1d", "-inf": "#2b6bff" };

export interface Scale {
  low: number;
  high: number;
  /** The colours from `low` to `high`. */
  palette: readonly string[];
  /** Whether it spans only the means that are drawn, and not the values. */
  isNarrowed?: true;
}

/** To two significant digits, so that a legend has round labels. */
function roundedUp(value: number): number {
  const unit = 10 ** (Math.floor(Math.log10(value)) - 1);
  const round = Number((Math.ceil(value / unit) * unit).toPrecision(2));
  return Number.isFinite(round) ? Math.max(round, value) : value;
}

/**
 * A heat map is brown to teal around zero if there are both signs. A picture's white is 1 or 255, if its values suit
 * that.
 */
export function scaleOf({ min, max, dtype }: Pick<ShownTensor, "min" | "max" | "dtype">, look: Look): Scale {
  if (look !== "heat") {
    const white = [1, 255].find((top) => top / 32 < max && max <= top) ?? (max > 0 ? max : min < 0 ? 0 : 1);
    return { low: Math.min(0, min), high: look === "picture" && dtype === "u8" ? 255 : white, palette: GREYS };
  }
  if (dtype === "bool" && min === max) return { low: 0, high: 1, palette: SEQUENTIAL };
  if (min >= 0 || max <= 0) return { low: min, high: max, palette: SEQUENTIAL };
  const reach = roundedUp(Math.max(-min, max));
  return { low: -reach, high: reach, palette: DIVERGING };
}

/** The same colours on a narrower range. */
function narrowed(scale: Scale, min: number, max: number): Scale {
  const reach = Math.max(-min, max);
  return {
    ...scale,
    isNarrowed: true,
    ...(scale.palette === DIVERGING ? { low: -reach, high: reach } : { low: min, high: max }),
  };
}

/** Halving first keeps the widest range of `f64` finite. */
export const shareOf = (value: number, low: number, high: number) =>
  high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5;

/** Four bytes for each colour. */
export function colourBytes(colours: readonly string[]): Uint8ClampedArray {
  const context = new OffscreenCanvas(colours.length, 1).getContext("2d", { willReadFrequently: true });
  if (!context) return new Uint8ClampedArray(4 * colours.length);
  colours.forEach((colour, at) => {
    context.fillStyle = colour;
    context.fillRect(at, 0, 1, 1);
  });
  return context.getImageData(0, 0, colours.length, 1).data;
}

export const partOf = (grid: Grid, [column, row]: Pair, [columns, rows]: Pair): Grid => ({
  ...grid,
  start: grid.start + row * grid.rowStride + column * grid.columnStride,
  rows,
  columns,
});

/** One grid, or those of a picture's channels, with a pixel for each cell up to the given size. */
export function paint(tensor: ShownTensor, look: Look, grids: Grid[], [maxWidth, maxHeight]: Pair) {
  const { rows, columns } = grids[0];
  const image = new ImageData(clamp(maxWidth, 1, columns), clamp(maxHeight, 1, rows));
  const { width, height, data: bytes } = image;
  const channels = grids.map((grid) => shrink(tensor.data, grid, height, width));
  let scale = scaleOf(tensor, look);
  if (look !== "picture" && width * height < rows * columns) {
    const { min, max } = rangeOfMeans(tensor, channels[0]);
    if (max - min < (tensor.max - tensor.min) / 2) scale = narrowed(scale, min, max);
  }
  const palette = colourBytes([...scale.palette, ...Object.values(NON_FINITE_COLOURS)]);

  bytes.fill(255);
  channels.forEach(({ values }, channel) => {
    // Opacity has no values below 0.
    const low = channel === 3 ? 0 : scale.low;
    for (let pixel = 0; pixel < values.length; pixel++) {
      const level = clamp(Math.round(shareOf(values[pixel], low, scale.high) * (LEVELS - 1)), 0, LEVELS - 1);
      if (channels.length > 1) bytes[4 * pixel + channel] = level;
      else for (let i = 0; i < 3; i++) bytes[4 * pixel + i] = palette[4 * level + i];
    }
  });
  for (const { nonFiniteShares, nonFiniteValues } of tensor.nans + tensor.infinities > 0 ? channels : []) {
    nonFiniteShares.forEach((share, pixel) => {
      if (share === 0) return;
      const odd = 4 * (LEVELS + (Number.isNaN(nonFiniteValues[pixel]) ? 0 : nonFiniteValues[pixel] > 0 ? 1 : 2));
      // The root keeps a thin line of them in sight.
      for (let i = 0; i < 4; i++) bytes[4 * pixel + i] += Math.sqrt(share) * (palette[odd + i] - bytes[4 * pixel + i]);
    });
  }
  return { image, scale };
}

export function showImage(canvas: HTMLCanvasElement | null, image: ImageData) {
  if (!canvas) return;
  canvas.width = image.width;
  canvas.height = image.height;
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}
