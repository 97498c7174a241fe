// The actions that choose where a stage is computed and stored, and what is cached.

import type { Compiled } from "../../engine/protocol.ts";
import { stageMadeBy, type WrittenDirective, wordsIn } from "../../source/edits.ts";
import type { Version } from "../../state/program.ts";
import { AT_ROOT, INLINE } from "../dragging.ts";
import { keyOf } from "../editing.ts";
import { Draft, directiveText } from "./draft.ts";
import type { Action } from "./judge.ts";
import { cachesOf, type LoopTarget, orderOf } from "./loops.ts";

const PLACINGS = ["inline", "compute_root", "compute_at"];
const STORINGS = ["store_root", "store_at"];

const nameOf = (directive: string) => directive.slice(0, directive.indexOf("("));

const stageNamed = ({ stages }: Compiled, stage: string) => stages.find(({ name }) => name === stage);

/** Whether a stage is neither an output nor a cache, whose places are fixed. */
export const isMovable = (compiled: Compiled, stage: string) =>
  !cachesOf(compiled).includes(stage) &&
  !compiled.tensors.some(({ name, role }) => role === "output" && stageNamed(compiled, stage)?.results.includes(name));

/** The stage of the text that a stage is, or whose partial results it holds. */
function originOf(compiled: Compiled, stage: string): string {
  const maker = compiled.blocks.find(({ directives }) => directives.some(({ text }) => stageMadeBy(text)[0] === stage));
  return maker ? originOf(compiled, maker.stage) : stage;
}

/** The inputs and stages that a stage reads, also through inlined ones. */
function sourcesOf(compiled: Compiled, stage: string): string[] {
  const found = new Set(stageNamed(compiled, originOf(compiled, stage))?.reads);
  for (const name of found) {
    const source = stageNamed(compiled, name);
    for (const read of source?.isInlined ? source.reads : []) found.add(read);
  }
  return [...found];
}

/** The stages inside whose loops a stage might be computed: its direct and indirect consumers that have loops. */
export function consumersOf(compiled: Compiled, stage: string): string[] {
  const consumers = new Set([originOf(compiled, stage)]);
  for (const { name, reads } of compiled.stages) if (reads.some((read) => consumers.has(read))) consumers.add(name);
  const caches = cachesOf(compiled);
  return compiled.blocks
    .map((block) => block.stage)
    .filter((name) => name !== stage && !caches.includes(name) && (consumers.has(name) || !stageNamed(compiled, name)))
    .filter((name) => orderOf(compiled, name).length > 0);
}

/** Writes a directive in place of those of its kind. */
function rewritten(draft: Draft, stage: string, kind: readonly string[], directive: string): Draft {
  const earlier = draft.directivesOf(stage).filter(({ name }) => kind.includes(name));
  const last = earlier.pop();
  return last ? draft.replace(last, directive).remove(earlier) : draft.append(stage, directive);
}

function placing(
  { request }: Version,
  stage: string,
  directive: string,
): Pick<Action, "target" | "directive" | "drafts"> {
  const placed = rewritten(new Draft(request.source), stage, PLACINGS, directive);
  const unstored = placed.remove(placed.directivesOf(stage).filter(({ name }) => STORINGS.includes(name)));
  const drafts = directive.startsWith("compute_at") ? [placed, unstored] : [unstored];
  return {
    target: { stage },
    directive: nameOf(directive),
    drafts: () => (placed.text === request.source ? [] : drafts),
  };
}

export const computingAt = (version: Version, stage: string, site: LoopTarget): Action => ({
  icon: "place",
  label: `Compute in \`${site.loop}\` of \`${site.stage}\``,
  drop: keyOf(site),
  isOptional: true,
  ...placing(version, stage, directiveText("compute_at", [site.stage, site.loop])),
});

/** Every place for a stage, given the loops that might hold it. */
export const placements = (version: Version, stage: string, sites: readonly LoopTarget[]): Action[] => [
  { icon: "buffer", label: "Store it whole", drop: AT_ROOT, ...placing(version, stage, "compute_root()") },
  { icon: "arrow", label: "Inline it", drop: INLINE, ...placing(version, stage, "inline()") },
  ...sites.map((site) => computingAt(version, stage, site)),
];

/** For a stage that is computed inside a loop: keeping its values from one iteration to the next. */
export function storings({ request }: Version, stage: string, sites: readonly LoopTarget[]): Action[] {
  const draft = new Draft(request.source);
  if (!draft.directivesOf(stage).some(({ name }) => name === "compute_at")) return [];
  const storing = (label: string, directive: string): Action => ({
    icon: "buffer",
    label,
    directive: nameOf(directive),
    isOptional: true,
    target: { stage },
    drafts: () => [rewritten(draft, stage, STORINGS, directive)],
  });
  return [
    storing("Keep values for reuse", "store_root()"),
    ...sites.map((site) =>
      storing(
        `Keep values within \`${site.loop}\` of \`${site.stage}\``,
        directiveText("store_at", [site.stage, site.loop]),
      ),
    ),
  ];
}

/** The stages that might be computed inside one of this stage's loops. */
export const producersOf = (compiled: Compiled, stage: string) =>
  sourcesOf(compiled, stage).filter((name) => stageNamed(compiled, name) && isMovable(compiled, name));

function unusedName(source: string, wanted: string): string {
  for (let count = 1; ; count++) {
    const name = count === 1 ? wanted : `${wanted}${count}`;
    if (wordsIn(source, [0, source.length], [name]).length === 0) return name;
  }
}

/** A new cache at this loop for each tensor that has none, and for each that has one, moving it here. */
export function cachings({ request: { source }, compiled }: Version, target: LoopTarget): Action[] {
  const { stage, loop } = target;
  if (cachesOf(compiled).includes(stage)) return [];
  const draft = new Draft(source);
  const caching = (label: string, directive: string, parts: string[], replaced: WrittenDirective[] = []): Action => ({
    icon: "buffer",
    label,
    directive,
    target,
    drafts: () => [draft.remove(replaced).append(stage, directiveText(directive, [...parts, `at=${loop}`]))],
  });
  const caches = draft.directivesOf(stage).filter(({ name }) => name.startsWith("cache_"));
  const tensors = sourcesOf(compiled, stage).flatMap((name) => stageNamed(compiled, name)?.results ?? name);
  const reads = tensors
    .filter((name) => !name.includes(".") && !caches.some((cache) => cache.arguments[0] === name))
    .map((name) => caching(`Cache \`${name}\` here`, "cache_read", [name, unusedName(source, `${name}p`)]));
  const write = caching("Cache the results here", "cache_write", [unusedName(source, `${stage.replace(/\./g, "_")}l`)]);
  const moves = caches
    .filter((cache) => !namesLoop(cache, loop))
    .map((cache) => {
      const label = `Move the cache \`${stageMadeBy(source.slice(cache.from, cache.to))[0]}\` here`;
      const parts = cache.arguments.filter((part) => !/^at\s*=/.test(part));
      return caching(label, cache.name, parts, [cache]);
    });
  return [...(caches.some(({ name }) => name === "cache_write") ? [] : [write]), ...reads, ...moves];
}

export const namesLoop = (directive: WrittenDirective, loop: string) =>
  directive.arguments.some((part) => part.replace(/^at\s*=\s*/, "") === loop);
