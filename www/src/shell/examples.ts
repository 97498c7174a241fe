// The files of examples/, whose first line is "# Title. ...".

import { tidied, titleOf } from "../share/text.ts";
import type { Tab } from "../state/view.ts";

interface Example {
  /** Its file's name, which links hold: it may never change. */
  id: string;
  title: string;
  source: string;
  tab: Tab;
}

const GROUPS = {
  "Start here": ["matmul", "row-sum", "blur", "softmax"],
  "Whole tensors": ["broadcasting", "chunk-cat", "einsum", "rank5-sum"],
  Reductions: ["argmax", "argmax-last", "variance", "online-softmax"],
  "Tables and signals": ["histogram", "group-by", "scan", "spectrogram", "nearest", "hamming"],
  "Neural networks": ["layer-norm", "attention", "convolution", "max-pool", "embedding"],
  Pictures: ["sobel", "dither", "colours", "resize", "mandelbrot"],
  "Loops and state": ["heat", "edit-distance", "k-means", "fft", "filter-bank"],
  Live: ["ripples", "reaction-diffusion", "life", "zoom", "spiral", "fit"],
  "Camera and sound": ["camera", "microphone", "synthesizer"],
};

/** These give only a few numbers, so they open on the tab that shows how those were computed. */
const SHOWN_AS_REDUCTIONS = ["row-sum", "argmax"];

const files = import.meta.glob<string>("../../../examples/*.nest", { query: "?raw", import: "default", eager: true });

function exampleOf(id: string): Example {
  const source = tidied(files[`../../../examples/${id}.nest`]);
  return { id, title: titleOf(source), source, tab: SHOWN_AS_REDUCTIONS.includes(id) ? "Reduction" : "Output" };
}

export const EXAMPLE_GROUPS = Object.entries(GROUPS).map(([title, ids]) => ({ title, examples: ids.map(exampleOf) }));
export const EXAMPLES = EXAMPLE_GROUPS.flatMap(({ examples }) => examples);
