// Changes to a program's text. The text is the only state, so every control on the page works by making one of these.

import type { ScheduleBlock, Span } from "../engine/protocol.ts";

export interface Change {
  from: number;
  to: number;
  insert: string;
}

export interface WrittenDirective {
  name: string;
  arguments: string[];
  from: number;
  to: number;
}

export interface WrittenBlock {
  stage: string;
  from: number;
  /** Just past the opening brace. */
  open: number;
  /** At the closing brace. */
  close: number;
  directives: WrittenDirective[];
}

const NAME = /[\p{XID_Start}_]\p{XID_Continue}*/gu;

/** The text with its comments blanked, so that offsets stay as they are. */
export const withoutComments = (source: string) => source.replace(/#.*/g, (comment) => " ".repeat(comment.length));

const lineStart = (source: string, offset: number) => source.slice(0, offset).lastIndexOf("\n") + 1;

function lineEnd(source: string, offset: number): number {
  const end = source.indexOf("\n", offset);
  return end < 0 ? source.length : end;
}

function directivesIn(code: string, from: number, to: number): WrittenDirective[] {
  const found: WrittenDirective[] = [];
  let depth = 0;
  let start = from;
  for (let at = from; at < to; at++) {
    if (code[at] === "(") depth++;
    if (code[at] !== ")" || --depth > 0) continue;
    const text = code.slice(start, at + 1).replace(/^[\s;]+/, "");
    const open = text.indexOf("(");
    const parts = text
      .slice(open + 1, -1)
      .split(",")
      .map((part) => part.trim());
    start = at + 1;
    found.push({
      name: text.slice(0, open).trim(),
      arguments: parts.filter(Boolean),
      from: start - text.length,
      to: start,
    });
  }
  return found;
}

export function writtenBlocks(source: string): WrittenBlock[] {
  const code = withoutComments(source);
  return [...code.matchAll(/\bschedule[ \t]+([^\s{=;]+)\s*\{([^}]*)\}/g)].map((match) => {
    const close = match.index + match[0].length - 1;
    const open = close - (match[2] ?? "").length;
    return { stage: match[1] ?? "", from: match.index, open, close, directives: directivesIn(code, open, close) };
  });
}

export const blockOf = (source: string, stage: string) => writtenBlocks(source).find((block) => block.stage === stage);

/** Where one of `names` stands as a whole word within the span. */
export function wordsIn(source: string, [from, to]: Span, names: readonly string[]): Span[] {
  return [...withoutComments(source.slice(from, to)).matchAll(NAME)]
    .filter((match) => names.includes(match[0]))
    .map((match) => [from + match.index, from + match.index + match[0].length]);
}

export function applied(source: string, changes: readonly Change[]): string {
  return changes.reduceRight((text, { from, to, insert }) => text.slice(0, from) + insert + text.slice(to), source);
}

export function blockText(stage: string, directives: readonly string[]): string {
  if (directives.length === 0) return `schedule ${stage} {}\n`;
  return `schedule ${stage} {\n${directives.map((text) => `  ${text}\n`).join("")}}\n`;
}

export function appendBlocks(source: string, texts: readonly string[]): Change {
  const end = source.trimEnd().length;
  return { from: end, to: source.length, insert: `\n\n${texts.join("")}` };
}

/** Writes out every automatic block. They were chosen together, so pasting one alone could change the others. */
export function pasteAutomatic(source: string, blocks: readonly ScheduleBlock[]): Change {
  const automatic = blocks.filter((block) => block.isAutomatic);
  return appendBlocks(
    source,
    automatic.map((block) =>
      blockText(
        block.stage,
        block.directives.map(({ text }) => text),
      ),
    ),
  );
}

/**
 * The blocks whose directives are steps. A view is inlined from the start, and an automatic copy comes with its cache.
 */
export function steppedBlocks(blocks: readonly ScheduleBlock[]): ScheduleBlock[] {
  const texts = blocks.flatMap(({ directives }) => directives.map(({ text }) => text));
  const caches = new Set(texts.filter((text) => text.startsWith("cache_")).flatMap(stageMadeBy));
  return blocks.filter(({ stage, isAutomatic, isView }) => !(isAutomatic && (isView || caches.has(stage))));
}

/** Those of the stages that the program has without any directive. */
export function writtenStages(blocks: readonly ScheduleBlock[], stages: readonly string[]): string[] {
  const made = new Set(blocks.flatMap(({ directives }) => directives.flatMap(({ text }) => stageMadeBy(text))));
  return stages.filter((stage) => !made.has(stage));
}

/** The program with just the first `count` directives of its schedule. Stages not reached by then keep plain loops. */
export function withFirstDirectives(
  source: string,
  blocks: readonly ScheduleBlock[],
  stages: readonly string[],
  count: number,
): string {
  const blanks = writtenBlocks(source).map(({ from, close }) => ({
    from,
    to: close + 1,
    insert: source.slice(from, close + 1).replace(/[^\n]/g, " "),
  }));
  const made = new Set(writtenStages(blocks, stages));
  const texts = new Map<string, string>();
  let left = count;
  const stepped = new Set(steppedBlocks(blocks));
  for (const block of blocks) {
    const { stage, directives } = block;
    const taken = directives.slice(0, stepped.has(block) ? Math.max(0, left) : Infinity).map(({ text }) => text);
    if (stepped.has(block)) left -= directives.length;
    texts.set(stage, blockText(stage, taken));
    for (const name of taken.flatMap(stageMadeBy)) made.add(name);
  }
  return `${applied(source, blanks)}\n${[...texts].flatMap(([stage, text]) => (made.has(stage) ? text : [])).join("")}`;
}

/** The stage or cache that a directive brings into being, as a list of none or one. */
export function stageMadeBy(text: string): string[] {
  const [directive] = directivesIn(text, 0, text.length);
  const place = { cache_read: 1, cache_write: 0, rfactor: 1, precompute: 0, contract: 0 }[directive?.name ?? ""];
  return place === undefined ? [] : (directive?.arguments.slice(place, place + 1) ?? []);
}

/** Adds a directive at the end of a block, in the block's own style. */
export function appendDirective(source: string, block: WrittenBlock, directive: string): Change {
  const last = block.directives.at(-1);
  const end = lineEnd(source, last?.to ?? block.open);
  if (end < block.close) {
    const indent = last && /^[ \t]+/.exec(source.slice(lineStart(source, last.from), last.from));
    return { from: end, to: end, insert: `\n${indent?.[0] ?? "  "}${directive}` };
  }
  if (last) return { from: last.to, to: last.to, insert: `; ${directive}` };
  return { from: block.open, to: block.close, insert: `\n  ${directive}\n` };
}

/** Takes out a directive with its semicolon, or with its line if it has that to itself. */
export function removeDirective(source: string, { from, to }: WrittenDirective): Change {
  const [start, end] = [lineStart(source, from), lineEnd(source, to)];
  const [before, after] = [source.slice(start, from), source.slice(to, end)];
  if (/^[\s;]*$/.test(before + after)) return { from: start - 1, to: end, insert: "" };
  const following = /^[ \t]*;[ \t]*/.exec(after)?.[0];
  if (following) return { from, to: to + following.length, insert: "" };
  return { from: from - (/;[ \t]*$/.exec(before)?.[0].length ?? 0), to, insert: "" };
}

export function removeBlock(source: string, { from, close }: WrittenBlock): Change {
  return { from, to: close + 1 + (/^[ \t;]*\n*/.exec(source.slice(close + 1))?.[0].length ?? 0), insert: "" };
}

/** Gives a size a new number on its `size` line, or a line of its own above the first statement. */
export function setSize(source: string, name: string, value: number): Change {
  const code = withoutComments(source);
  for (const line of code.matchAll(/(?<=^|[\n;])[ \t]*size[ \t]((?:\([^)]*\)|[^\n;])*)/g)) {
    const list = line[1] ?? "";
    for (const item of list.matchAll(/([^\s,=]+)(\s*=\s*)([^,]*[^\s,])/g)) {
      if (item[1] !== name) continue;
      const from = line.index + line[0].length - list.length + item.index + item[0].length - item[3].length;
      // An open size keeps its range.
      return { from, to: from + item[3].replace(/\s+from\s.*/s, "").length, insert: String(value) };
    }
  }
  const first = lineStart(source, Math.max(0, code.search(/\S/)));
  return { from: first, to: first, insert: `size ${name} = ${value}\n` };
}

/** The program without its `schedule` blocks. */
export function withoutSchedule(source: string): string {
  const removals = writtenBlocks(source).map((block) => removeBlock(source, block));
  return applied(source, removals).trimEnd();
}
