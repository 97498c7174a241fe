// The text that the page opens on.

import { EXAMPLES, type Example, tidy } from "./examples.ts";

/** `nestling play FILE` serves the file beside the page, and says so in the address. */
async function served(): Promise<Example> {
  const response = await fetch("./opened.nest").catch(() => null);
  const source = response?.ok
    ? tidy(await response.text())
    : "# The file could not be read. Is `nestling play` still running?";
  return { title: "Your file", source };
}

export const OPENING = location.hash === "#opened" ? await served() : EXAMPLES[0];
