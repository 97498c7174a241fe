// Reads the manual's pages, for the tests of their examples.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../../scripts/lib/system.mjs";

export const pagePath = (name) => join(root, "docs", name);
export const readPage = (name) => readFileSync(pagePath(name), "utf8").replaceAll("\r", "");

export function codeBlocks(page, language) {
  const blocks = [...page.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(([, code]) => code);
  assert.ok(blocks.length > 0, `the page has no ${language} block`);
  return blocks;
}
