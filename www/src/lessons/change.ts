// The change that a step makes. It edits whatever text the learner has by then, and touches only what it names.

import {
  appendBlocks,
  appendDirective,
  applied,
  blockOf,
  blockText,
  removeDirective,
  setSize,
  type WrittenDirective,
  withoutSchedule,
  writtenBlocks,
} from "../source/edits.ts";

export interface StepChange {
  /** What it writes and what it takes out, as its button lists them. */
  adds: string[];
  removes: string[];
  make(source: string): string;
  takeBack(source: string): string;
  /** Whether the text has it in a form that `takeBack` can find. */
  isIn(source: string): boolean;
}

/** Directives, by their stage. */
export type Blocks = Record<string, readonly string[]>;

type Placed = readonly [stage: string, directive: string];

/** A program with a schedule block for each stage. */
export const scheduled = (program: string, blocks: Blocks) =>
  `${program}\n\n${Object.entries(blocks)
    .map(([stage, directives]) => blockText(stage, directives))
    .join("")}`.trimEnd();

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

const listed = (blocks: Blocks): Placed[] =>
  Object.entries(blocks).flatMap(([stage, directives]) => directives.map((directive) => [stage, directive] as const));

function exchanged(source: string, added: Placed[], removed: Placed[]): string {
  const isReplaced = ([stage, directive]: Placed) =>
    added.some((other) => other[0] === stage && settingOfText(other[1]) === settingOfText(directive));
  return removed.filter((placed) => !isReplaced(placed)).reduce(withoutDirective, added.reduce(withDirective, source));
}

export function directives(add: Blocks, remove: Blocks = {}): StepChange {
  const [added, removed] = [listed(add), listed(remove)];
  const hasStages = Object.keys({ ...add, ...remove }).length > 1;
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

export function sizes(before: Sizes, after: Sizes): StepChange {
  const takeBack = (source: string) => withSizes(source, before);
  const settings = Object.entries(after).map(([name, value]) => `${name} = ${value}`);
  return {
    adds: [`size ${settings.join(", ")}`],
    removes: [],
    make: (source) => withSizes(source, after),
    takeBack,
    isIn: (source) => takeBack(source) !== source,
  };
}

/** Writes `after` at the place that the pattern matches. */
export function replacing(place: RegExp, before: string, after: string): StepChange {
  const takeBack = (source: string) => source.replace(place, before);
  return {
    adds: [after],
    removes: [],
    make: (source) => source.replace(place, after),
    takeBack,
    isIn: (source) => takeBack(source) !== source,
  };
}

/** Leaves the schedule to the compiler. `blocks` are what the lesson has written by then. */
export const automatic = (blocks: Blocks): StepChange => ({
  adds: ["no schedule block"],
  removes: [],
  make: withoutSchedule,
  takeBack: (source) => scheduled(source.trimEnd(), blocks),
  isIn: (source) => writtenBlocks(source).length === 0,
});
