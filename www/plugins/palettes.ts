// The heat maps' colours as tables, which are a tenth of the size of the library that works them out.

import { interpolateBrBG, interpolateViridis } from "d3-scale-chromatic";
import type { Plugin } from "vite";

const ID = "virtual:palettes";
const LEVELS = 256;

/** A colour as d3 writes it: `#rrggbb` or `rgb(r, g, b)`. */
const channelsOf = (colour: string) =>
  (colour.match(/\d+(?=[,)])/g) ?? colour.match(/\w\w/g)?.map((hex) => `0x${hex}`) ?? []).map(Number);

/** For red, green and blue, the step from each level to the next. Such small numbers compress to a fifth. */
function table(colour: (share: number) => string): string {
  const levels = Array.from({ length: LEVELS }, (_, level) => channelsOf(colour(level / (LEVELS - 1))));
  const steps = [0, 1, 2].map((channel) => levels.map((rgb, at) => rgb[channel] - (levels[at - 1]?.[channel] ?? 0)));
  return `colours(${JSON.stringify(steps)})`;
}

export function palettes(): Plugin {
  const code = `function colours(steps) {
  const rgb = [0, 0, 0];
  return steps[0].map((_, level) => "rgb(" + steps.map((channel, at) => (rgb[at] += channel[level])) + ")");
}
export const SEQUENTIAL = ${table(interpolateViridis)};
export const DIVERGING = ${table((share) => interpolateBrBG(0.09 + 0.82 * share))};`;
  return {
    name: "palettes",
    resolveId: (id) => (id === ID ? `\0${ID}` : undefined),
    load: (id) => (id === `\0${ID}` ? code : undefined),
  };
}
