// Cuts each font down to the characters that the page itself uses, a third of its size. The whole fonts stand behind
// these in the font stacks, and a browser fetches one only when a program or a file name needs it.

import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import subsetFont from "subset-font";
import type { Plugin } from "vite";

const ID = "virtual:common-characters.css";
const CHARACTERS = `${String.fromCharCode(...Array.from({ length: 95 }, (_, at) => 32 + at))}\u00a0×·±µ²–−’“”…›↑↓`;
/** Kerning and contextual alternates would add half to Inter's size. */
const FONTS = [
  { family: "Inter Common", name: "inter", keepFeatures: ["tnum"] },
  { family: "JetBrains Mono Common", name: "jetbrains-mono", keepFeatures: [] },
];

async function face({ family, name, keepFeatures }: (typeof FONTS)[number]): Promise<string> {
  const file = createRequire(import.meta.url).resolve(
    `@fontsource-variable/${name}/files/${name}-latin-wght-normal.woff2`,
  );
  const options = { targetFormat: "woff2", variationAxes: { wght: { min: 400, max: 600 } }, keepFeatures } as const;
  const subset = await subsetFont(await readFile(file), CHARACTERS, options);
  return `@font-face { font-family: "${family}"; font-weight: 400 600; src: url(data:font/woff2;base64,${subset.toString("base64")}); }`;
}

export function fonts(): Plugin {
  return {
    name: "fonts",
    resolveId: (id) => (id === ID ? `\0${ID}` : undefined),
    load: async (id) => (id === `\0${ID}` ? (await Promise.all(FONTS.map(face))).join("\n") : undefined),
  };
}
