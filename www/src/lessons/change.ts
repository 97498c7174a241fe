// The change that a step makes. It edits whatever text the learner has by then, and touches only what it names.
//
// A lesson gives only the program before and after. `changeBetween` finds out what was meant: other sizes, other
// directives, no schedule at all, or else other lines.

import {
  appendBlocks,
  appendDirective,
  applied,
  blockOf,
  blockText,
  removeDirective,
  setSize,
  type WrittenDirective,
  withoutComments,
  withoutSchedule,
  writtenBlocks,
} from "../source/edits.ts";
import { keyOf, merged } from "./merge.ts";

export interface StepChange {
  /** What it writes and what it takes out, as its button lists them. */
  adds: string[];
  removes: string[];
  make(source: string): string;
  takeBack(source: string): string;
  /** Whether the text has it in a form that `takeBack` can find. */
  isIn(source: string): boolean;
}

/** A text without what makes no difference to the compiler. */
export const bare = (source: string) => withoutComments(source).replace(/[\s;]/g, "");

export const definitionsOf = (source: string) => bare(withoutSchedule(source));

type Placed = readonly [stage: string, directive: string];

/** What a directive decides, such as where a stage is computed. Directives that decide the same replace each other. */
function settingOf({ name, arguments: [first] }: WrittenDirective): string {
  if (/^(inline|compute_)/.test(name)) return "compute";
  return name.startsWith("store_") ? "store" : `${name} ${first}`;
}

const settingOfText = (directive: string) => settingOf(writtenBlocks(blockText("stage", [directive]))[0].directives[0]);

const rivalsOf = (source: string, stage: string, directive: string) =>
  blockOf(source, stage)?.directives.filter((written) => settingOf(written) === settingOfText(directive)) ?? [];

function withDirective(source: string, [stage, directive]: Placed): string {
  const block = blockOf(source, stage);
  if (!block) return applied(source, [appendBlocks(source, [blockText(stage, [directive])])]);
  const rival = rivalsOf(source, stage, directive).at(-1);
  const change = rival
    ? { from: rival.from, to: rival.to, insert: directive }
    : appendDirective(source, block, directive);
  return applied(source, [change]);
}

function withoutDirective(source: string, [stage, directive]: Placed): string {
  const without = (text: string, rival: WrittenDirective) => applied(text, [removeDirective(text, rival)]);
  const text = rivalsOf(source, stage, directive).reduceRight(without, source);
  const { open = 0, close = 0 } = blockOf(text, stage) ?? {};
  return text.slice(open, close).trim() === "" ? applied(text, [{ from: open, to: close, insert: "" }]) : text;
}

const listed = (source: string): Placed[] =>
  writtenBlocks(source).flatMap(({ stage, directives }) =>
    directives.map(({ from, to }) => [stage, source.slice(from, to)] as const),
  );

function directivesOnlyIn(source: string, other: string): Placed[] {
  const others = new Set(listed(other).map((placed) => bare(placed.join())));
  return listed(source).filter((placed) => !others.has(bare(placed.join())));
}

function exchanged(source: string, added: Placed[], removed: Placed[]): string {
  const isReplaced = ([stage, directive]: Placed) =>
    added.some((other) => other[0] === stage && settingOfText(other[1]) === settingOfText(directive));
  return removed.filter((placed) => !isReplaced(placed)).reduce(withoutDirective, added.reduce(withDirective, source));
}

function directives(before: string, after: string): StepChange {
  const [added, removed] = [directivesOnlyIn(after, before), directivesOnlyIn(before, after)];
  const hasStages = new Set([...added, ...removed].map(([stage]) => stage)).size > 1;
  const label = ([stage, directive]: Placed) => (hasStages ? `${stage}: ${directive}` : directive);
  const takeBack = (source: string) => exchanged(source, removed, added);
  return {
    adds: added.map(label),
    removes: removed.map(label),
    make: (source) => exchanged(source, added, removed),
    takeBack,
    isIn: (source) => added.every((placed) => rivalsOf(source, ...placed).length > 0) && takeBack(source) !== source,
  };
}

type Sizes = Record<string, number>;

export const withSizes = (source: string, sizes: Sizes) =>
  Object.entries(sizes).reduce((text, [name, value]) => applied(text, [setSize(text, name, value)]), source);

/** The sizes that the text gives a plain number. */
export function writtenSizes(source: string): Sizes {
  const lists = withoutComments(source).match(/(?<=^[ \t]*size[ \t])[^;\n]*/gm) ?? [];
  const items = lists.flatMap((list) => [...list.matchAll(/([^\s,=]+)\s*=\s*(\d[\d_]*)(?=\s*(,|from\b|$))/g)]);
  return Object.fromEntries(items.map(([, name, digits]) => [name, Number(digits.replaceAll("_", ""))]));
}

function sizesOnlyIn(source: string, other: string): Sizes {
  const others = writtenSizes(other);
  return Object.fromEntries(Object.entries(writtenSizes(source)).filter(([name, value]) => others[name] !== value));
}

function sizes(before: string, after: string): StepChange {
  const [old, next] = [sizesOnlyIn(before, after), sizesOnlyIn(after, before)];
  const takeBack = (source: string) => withSizes(source, old);
  const settings = Object.entries(next).map(([name, value]) => `${name} = ${value}`);
  return {
    adds: [`size ${settings.join(", ")}`],
    removes: [],
    make: (source) => withSizes(source, next),
    takeBack,
    isIn: (source) => takeBack(source) !== source,
  };
}

/** Leaves the schedule to the compiler. */
function automatic(before: string): StepChange {
  const blocks = writtenBlocks(before).map(({ from, close }) => before.slice(from, close + 1));
  return {
    adds: ["no schedule block"],
    removes: [],
    make: withoutSchedule,
    takeBack: (source) => `${source.trimEnd()}\n\n${blocks.join("\n")}`,
    isIn: (source) => writtenBlocks(source).length === 0,
  };
}

function linesOnlyIn(source: string, other: string): string[] {
  const others = new Set(other.split("\n").map(keyOf));
  return source.split("\n").filter((line) => bare(line) && !others.has(keyOf(line)));
}

function lines(before: string, after: string): StepChange {
  const [adds, removes] = [linesOnlyIn(after, before), linesOnlyIn(before, after)];
  const hasAll = (source: string) =>
    linesOnlyIn(adds.join("\n"), source).length === 0 &&
    linesOnlyIn(removes.join("\n"), source).length === removes.length;
  return {
    adds,
    removes,
    make: (source) => merged(before, after, source),
    takeBack: (source) => merged(after, before, source),
    // A change that only moves or repeats lines has none by which to know it.
    isIn: (source) => (adds.length + removes.length > 0 ? hasAll(source) : bare(source) === bare(after)),
  };
}

export function changeBetween(before: string, after: string): StepChange {
  const squeezed = (source: string) => source.replace(/[\s;]/g, "");
  const isMeant = ({ make, takeBack, isIn }: StepChange) =>
    squeezed(make(before)) === squeezed(after) &&
    bare(takeBack(after)) === bare(before) &&
    isIn(after) &&
    !isIn(before);
  const change =
    [automatic(before), sizes(before, after), directives(before, after)].find(isMeant) ?? lines(before, after);
  // The lesson's own text keeps its author's layout.
  return {
    ...change,
    make: (source) => (source === before ? after : change.make(source)),
    takeBack: (source) => (source === after ? before : change.takeBack(source)),
  };
}
