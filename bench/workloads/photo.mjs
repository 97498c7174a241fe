// The resize of examples/photo-editor, as that project ships it, against two libraries that resize photos.
import { readFile } from "../page/host.mjs";
import { list } from "./reference.mjs";

/** @import { WorkloadDefinition } from "../types.ts" */

/** @type {(t: number) => number} */
const sinc = (t) => (t === 0 ? 1 : Math.sin(Math.PI * t) / (Math.PI * t));

/**
 * For each of `to` new pixels along an axis, the old ones under its Lanczos-3 filter, with their weights.
 * @param {number} from
 * @param {number} to
 */
function tapsOf(from, to) {
  const lobe = Math.max(1, from / to);
  return list(to, (i) => {
    const centre = ((i + 0.5) * from) / to - 0.5;
    const first = Math.max(0, Math.ceil(centre - 3 * lobe));
    const count = Math.min(from - 1, Math.floor(centre + 3 * lobe)) - first + 1;
    const weights = list(count, (k) => (first + k - centre) / lobe).map((t) => sinc(t) * sinc(t / 3));
    const total = weights.reduce((sum, weight) => sum + weight);
    return weights.map((weight, k) => [first + k, weight / total]);
  });
}

/** @type {NonNullable<WorkloadDefinition["expected"]>} */
export function resized({ photo }, { H, W, H2, W2 }) {
  const [down, along] = [tapsOf(H, H2), tapsOf(W, W2)];
  return (position) => {
    const [pixel, channel] = [Math.floor(position / 4), position % 4];
    let sum = 0;
    for (const [y, wy] of down[Math.floor(pixel / W2)]) {
      for (const [x, wx] of along[pixel % W2]) sum += wy * wx * photo[4 * (y * W + x) + channel];
    }
    return Math.min(255, Math.max(0, Math.round(sum)));
  };
}

/** @type {WorkloadDefinition} */
export const PHOTO_RESIZE = {
  name: "photo-resize",
  peers: ["pica", "vips"],
  sizes: { H: 3000, W: 4000 },
  derived: ({ H, W }) => ({ H2: Math.ceil((3 * H) / 10), W2: Math.ceil((3 * W) / 10) }),
  inputs: {
    photo: {
      dims: "H W 4",
      dtype: "u8",
      range: [0, 16],
      // Opaque, as a photo is, and with waves under its noise, which alone would resize to a flat grey.
      plus(position, { W }) {
        const [x, y, channel] = [(position >> 2) % W, Math.floor(position / 4 / W), position % 4];
        return channel === 3 ? 255 : 120 + 50 * (Math.sin(x / 37 + channel) + Math.sin(y / 29 - channel));
      },
    },
  },
  program: new TextDecoder().decode(await readFile("examples/photo-editor/src/resize.nest")),
  declaresInputs: true,
  dtype: "u8",
  // The peers round their weights and their first pass, and treat the edges in their own ways.
  slack: 3,
  outputs: ({ H2, W2 }) => H2 * W2 * 4,
  expected: resized,
};
