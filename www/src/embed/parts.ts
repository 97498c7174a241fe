// The parts that an embed can show beside its source, by their names in `view`.

import { TAB_NAMES } from "../shell/ResultPanel.tsx";

export const PARTS = ["nest", ...TAB_NAMES.map((tab) => tab.toLowerCase()), "steps", "data"];

/** The parts in a `view`, and the words in it that name none. The source is always shown. */
export function partsOf(view: string) {
  const words = new Set(view.toLowerCase().match(/[^\s,]+/g));
  words.delete("source");
  return {
    parts: [...words].filter((word) => PARTS.includes(word)),
    unknown: [...words].filter((word) => !PARTS.includes(word)),
    tabs: [...words].flatMap((word) => TAB_NAMES.filter((tab) => tab.toLowerCase() === word)),
  };
}
