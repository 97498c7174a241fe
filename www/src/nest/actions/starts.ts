// The two schedules that editing can start from: plain loops, and the compiler's own, written out.

import type { Compiled } from "../../engine/protocol.ts";
import { appendBlocks, blockText, pasteAutomatic, writtenStages } from "../../source/edits.ts";
import type { Version } from "../../state/program.ts";
import type { EditTarget, Start } from "../editing.ts";
import { Draft } from "./draft.ts";
import { type Action, analyze } from "./judge.ts";

/** Whether the compiler chose a stage's loops. A view has none, and is inlined under plain loops too. */
export const isAutomatic = ({ blocks }: Compiled, stage: string) =>
  blocks.some((block) => block.stage === stage && block.isAutomatic && !block.isView);

function withPlainLoops(draft: Draft, stages: readonly string[]): Draft {
  const blocks = stages.map((stage) => blockText(stage, []));
  return draft.change(appendBlocks(draft.text, blocks));
}

const withAutomatic = (draft: Draft, { blocks }: Compiled) => draft.change(pasteAutomatic(draft.text, blocks));

const LOOKS = {
  plain: { icon: "serial", label: "Start from plain loops", isAchieved: () => true },
  automatic: { icon: "edit", label: "Start from the automatic schedule", isAchieved: () => true },
} as const;

/** Replaces the whole schedule. */
export function startingOver(version: Version, start: Start, target: EditTarget): Action {
  async function drafts() {
    const bare = new Draft(version.request.source).removeBlocks();
    const { compiled } = await analyze(version, bare.text);
    if (!compiled) return [bare];
    const names = compiled.stages.map(({ name }) => name);
    const stages = writtenStages(compiled.blocks, names).filter((name) => isAutomatic(compiled, name));
    return [start === "plain" ? withPlainLoops(bare, stages) : withAutomatic(bare, compiled)];
  }
  return { ...LOOKS[start], target, drafts };
}

/** Gives an automatic stage a block, and leaves the written blocks as they are. */
export function startings(version: Version, target: EditTarget): Action[] {
  const { request, compiled } = version;
  if (compiled.blocks.every((block) => block.isAutomatic)) {
    return [startingOver(version, "plain", target), startingOver(version, "automatic", target)];
  }
  const draft = new Draft(request.source);
  return [
    { ...LOOKS.plain, target, drafts: () => [withPlainLoops(draft, [target.stage])] },
    { ...LOOKS.automatic, target, drafts: () => [withAutomatic(draft, compiled)] },
  ];
}
