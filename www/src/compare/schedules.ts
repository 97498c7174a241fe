// The schedules that can be compared. Each is put on the present program, so only the schedule ever differs.

import { signal } from "@preact/signals";
import { inspector } from "../engine/workers.ts";
import { withFirstDirectives, withoutSchedule, writtenBlocks } from "../source/edits.ts";
import { isOfOpenProgram, pins } from "../speed/pinned.ts";
import type { Version } from "../state/program.ts";
import { directivesOf } from "../state/steps.ts";
import { withScheduleWrittenOut } from "../trace/sizes.ts";
import { useAnswer } from "../ui/hooks.ts";

const MAX_STEPS = 120;
const DEFAULTS = ["plain", "present"];

/** The keys of the choices for the two sides. One that is no longer on offer gives way to the default. */
export const chosenKeys = signal(DEFAULTS);

export interface Choice {
  key: string;
  title: string;
  source(): string;
}

export interface Side extends Choice {
  version: Version | null;
  /** Why the schedule does not compile. */
  refusal: string | null;
}

export interface Pair {
  present: Version;
  choices: Choice[];
  sides: Side[];
}

function blocksOf(version: Version): string {
  const { source } = withScheduleWrittenOut(version);
  return writtenBlocks(source)
    .map(({ from, close }) => source.slice(from, close + 1))
    .join("\n");
}

function choicesFor({ request: { source }, compiled }: Version): Choice[] {
  const stages = compiled.stages.map(({ name }) => name);
  const afterSteps = (count: number) => () => withFirstDirectives(source, compiled.blocks, stages, count);
  return [
    { key: "present", title: "This schedule", source: () => source },
    { key: "plain", title: "Plain loops", source: afterSteps(0) },
    { key: "automatic", title: "The automatic schedule", source: () => withoutSchedule(source) },
    ...pins.value.filter(isOfOpenProgram).map(({ number, version }) => ({
      key: `pin ${number}`,
      title: `Pin ${number}`,
      source: () => `${withoutSchedule(source)}\n${blocksOf(version)}`,
    })),
    ...directivesOf(compiled)
      .slice(0, -1)
      .slice(0, MAX_STEPS)
      .map(({ directive }, at) => ({
        key: `step ${at + 1}`,
        title: `Step ${at + 1}: ${directive.text}`,
        source: afterSteps(at + 1),
      })),
  ];
}

async function sideOf(choice: Choice, present: Version): Promise<Side> {
  const request = { ...present.request, source: choice.source() };
  if (request.source === present.request.source) return { ...choice, version: present, refusal: null };
  const { compiled, problems, milliseconds } = await inspector.ask((worker) => worker.analyze(request));
  if (compiled) return { ...choice, version: { request, compiled, milliseconds }, refusal: null };
  const reason = problems.find(({ severity }) => severity === "error")?.message;
  return { ...choice, version: null, refusal: `${choice.title} does not compile with this program: ${reason}.` };
}

/** The two chosen schedules, compiled. The last pair stays until the next is ready. */
export function usePair(present: Version, isWanted: boolean): Pair | null {
  const { value } = useAnswer(async () => {
    if (!isWanted) return null;
    const choices = choicesFor(present);
    const chosen = chosenKeys.value.flatMap(
      (key, side) =>
        choices.find((choice) => choice.key === key) ?? choices.filter(({ key }) => key === DEFAULTS[side]),
    );
    return { present, choices, sides: await Promise.all(chosen.map((choice) => sideOf(choice, present))) };
  }, [present, isWanted, chosenKeys.value, pins.value]);
  return isWanted ? value : null;
}
