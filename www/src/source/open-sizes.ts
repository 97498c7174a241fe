// The open sizes that a text declares. Their numbers are always literals, so the text alone tells them.

import type { Sizes } from "../engine/protocol.ts";
import { withoutComments } from "./edits.ts";

export interface OpenSize {
  name: string;
  from: number;
  to: number;
}

const OPEN_SIZE = /(\p{XID_Continue}+)\s*=\s*\w+\s+from\s+(\w+)\s+to\s+(\w+)/gu;

export function openSizesIn(source: string): OpenSize[] {
  if (!source.includes("from")) return [];
  const numberOf = (literal: string) => Number(literal.replaceAll("_", ""));
  return [...withoutComments(source).matchAll(OPEN_SIZE)].map(([, name, from, to]) => ({
    name,
    from: numberOf(from),
    to: numberOf(to),
  }));
}

/** Those of the values that belong to an open size, and lie in its range. */
export function withinRanges(source: string, values: Sizes): Sizes {
  const open = openSizesIn(source);
  const fits = ([name, value]: [string, number]) =>
    open.some((size) => size.name === name && size.from <= value && value <= size.to);
  return Object.fromEntries(Object.entries(values).filter(fits));
}

/** The open sizes that are, by themselves, the extent of an axis of an input that has data. */
export function sizesOfData(source: string, shapes: ReadonlyMap<string, readonly number[]>): Sizes {
  if (shapes.size === 0) return {};
  const inputs = withoutComments(source).matchAll(/\binput\s+(\p{XID_Continue}+)\s*:\s*\w+\s*\[([^\]]*)\]/gu);
  const pairs = [...inputs].flatMap(([, name, extents]) => {
    const [axes, shape] = [extents.split(",").filter((text) => text.trim()), shapes.get(name)];
    return shape?.length === axes.length ? axes.map((text, axis) => [text.trim(), shape[axis]]) : [];
  });
  return withinRanges(source, Object.fromEntries(pairs));
}
