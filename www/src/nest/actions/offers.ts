// Which actions each menu, and each drag, offers.

import type { Compiled } from "../../engine/protocol.ts";
import { type WrittenDirective, writtenBlocks } from "../../source/edits.ts";
import type { Version } from "../../state/program.ts";
import { plural } from "../../ui/format.ts";
import type { EditTarget } from "../editing.ts";
import { Draft } from "./draft.ts";
import type { Action } from "./judge.ts";
import {
  copiesOf,
  defaultFactors,
  type Factors,
  isMark,
  type LoopTarget,
  loopActions,
  moving,
  orderOf,
} from "./loops.ts";
import {
  cachings,
  computingAt,
  consumersOf,
  isMovable,
  namesLoop,
  placements,
  producersOf,
  storings,
} from "./stages.ts";
import { isAutomatic, startings } from "./starts.ts";

export interface Offer {
  /** Backticks set off code. */
  heading: string;
  /** The menu draws a line between groups. */
  groups: Action[][];
}

function removing({ request: { source } }: Version, target: EditTarget, written: WrittenDirective): Action {
  return {
    icon: "trash",
    label: `Remove \`${source.slice(written.from, written.to)}\``,
    target,
    drafts: () => [new Draft(source).remove([written])],
    isAchieved: () => true,
  };
}

/** An automatic stage's loops are left out, since they last only until a block names them. */
const sitesFor = (compiled: Compiled, stage: string): LoopTarget[] =>
  consumersOf(compiled, stage)
    .filter((consumer) => !isAutomatic(compiled, consumer))
    .flatMap((consumer) => orderOf(compiled, consumer).map((loop) => ({ stage: consumer, loop })));

function loopOffer(version: Version, target: LoopTarget, typed: Partial<Factors>): Offer {
  const { request, compiled } = version;
  const { stage, loop } = target;
  const copies = copiesOf(compiled, target);
  if (copies.length === 0) return { heading: `At its own sizes the program has no loop \`${loop}\`.`, groups: [] };
  const written = new Draft(request.source).directivesOf(stage);
  const producers = producersOf(compiled, stage).filter((producer) => !isAutomatic(compiled, producer));
  const [{ extent, range }] = copies;
  const isWhole = range === null && copies.every((copy) => copy.extent === extent);
  return {
    heading: `The loop \`${loop}\` of \`${stage}\`${isWhole ? `, with ${plural(extent, "iteration")}` : ""}`,
    groups: [
      loopActions(version, target, { ...defaultFactors(copies), ...typed }),
      cachings(version, target),
      written
        .filter((directive) => !isMark(directive.name) && namesLoop(directive, loop))
        .map((directive) => removing(version, target, directive)),
      producers.map((name) => ({ ...computingAt(version, name, target), label: `Compute \`${name}\` here`, target })),
    ],
  };
}

function stageOffer(version: Version, stage: string): Offer {
  const { request, compiled } = version;
  const removals = new Draft(request.source)
    .directivesOf(stage)
    .map((written) => removing(version, { stage }, written));
  if (!isMovable(compiled, stage)) {
    return { heading: `\`${stage}\` is an output, so it is always stored whole.`, groups: [removals] };
  }
  const sites = sitesFor(compiled, stage);
  const consumer = consumersOf(compiled, stage).find((name) => isAutomatic(compiled, name));
  const starts = consumer ? startings(version, { stage: consumer }) : [];
  return {
    heading: `Where \`${stage}\` is computed`,
    groups: [
      placements(version, stage, sites),
      storings(version, stage, sites),
      starts.map((start) => ({ ...start, label: start.label.replace("Start", `Start \`${consumer}\``) })),
      removals,
    ],
  };
}

function scheduleOffer(version: Version): Offer {
  const blocks = writtenBlocks(version.request.source).filter(({ directives }) => directives.length > 0);
  const groups = blocks.map(({ stage, directives }) =>
    directives.map((written) => {
      const action = removing(version, { stage }, written);
      return blocks.length > 1 ? { ...action, label: `${action.label} of \`${stage}\`` } : action;
    }),
  );
  const count = groups.flat().length;
  return { heading: `The text has ${count === 0 ? "no directives" : plural(count, "directive")}.`, groups };
}

/** The menu of a loop, of a stage or, without a target, of the whole schedule. */
export function offerFor(version: Version, target: EditTarget | null, typed: Partial<Factors> = {}): Offer {
  if (!target) return scheduleOffer(version);
  const { stage, loop } = target;
  // A `for` of the program belongs to no stage.
  if (stage === "") {
    const heading = `Each pass of \`for ${loop}\` needs the one before, so no directive changes it. Schedule the loops inside it.`;
    return { heading, groups: [] };
  }
  if (isAutomatic(version.compiled, stage)) {
    return {
      heading: `The compiler chose the loops of \`${stage}\`. To change them:`,
      groups: [startings(version, target)],
    };
  }
  return loop === undefined ? stageOffer(version, stage) : loopOffer(version, { stage, loop }, typed);
}

/** A loop moves among those of its stage. Dropped anywhere else, it takes its whole stage along. */
export function dropsFor(version: Version, { stage, loop }: EditTarget): Action[] {
  const { compiled } = version;
  if (isAutomatic(compiled, stage)) return [];
  const order = orderOf(compiled, stage);
  const others = loop && order.includes(loop) ? order.filter((name) => name !== loop) : [];
  return [
    ...others.map((destination) => moving(version, { stage, loop: loop as string }, destination)),
    ...(isMovable(compiled, stage) ? placements(version, stage, sitesFor(compiled, stage)) : []),
  ];
}
