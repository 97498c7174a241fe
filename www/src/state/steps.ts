// The schedule, one directive at a time.

import { computed, signal } from "@preact/signals";
import type { Compiled, Directive, LoopNode, Request } from "../engine/protocol.ts";
import { inspector } from "../engine/workers.ts";
import { allOf, changedLoops, loopOrder } from "../nest/tree.ts";
import { stageMadeBy, steppedBlocks, withFirstDirectives } from "../source/edits.ts";
import { chosenStep } from "./links.ts";
import { lastGood, type Version } from "./program.ts";

export interface ScheduleStep {
  /** Null for the plain loops that come before any directive. */
  directive: Directive | null;
  stage: string;
  /** The cache or partial result that it makes. */
  made: string[];
  request: Request | null;
  compiled: Compiled | null;
  /** The stage's loops after it, and the names of those that it changed. */
  loops: LoopNode[];
  changed: ReadonlySet<string>;
  milliseconds: number | null;
  /** Why there is no time. */
  remark: string | null;
}

/** Each step is a whole compilation, so a very long schedule shows its first steps and its last. */
const MAX_STEPS = 120;
const MAX_MILLISECONDS = 5000;

export const steps = signal<ScheduleStep[]>([]);

/** The chosen step or, if that does not compile alone, the first after it that does. Null for the last step. */
export const shownStep = computed(() => {
  if (chosenStep.value === null) return null;
  return steps.value.slice(chosenStep.value, -1).find((step) => step.compiled) ?? null;
});

// A step is replaced when its time arrives. These two are not, so a time makes no view start again.
const stepRequest = computed(() => shownStep.value?.request);
const stepCompiled = computed(() => shownStep.value?.compiled);

/** What the nest, Trace, Reduction and Wasm show: the program as of the chosen step, or else the last good one. */
export const shownVersion = computed<Version | null>(() => {
  const [version, request, compiled] = [lastGood.value, stepRequest.value, stepCompiled.value];
  return version && request && compiled ? { ...version, request, compiled } : version;
});

/** Names the shown step, as in "after vectorize(j)". Null for the last step. */
export const stepCaption = computed(() => {
  const step = shownStep.value;
  return step && (step.directive ? `after ${step.directive.text}` : "as plain loops");
});

export function updateStep(at: number, change: Partial<ScheduleStep>) {
  steps.value = steps.peek().map((step, other) => (other === at ? { ...step, ...change } : step));
}

export const directivesOf = ({ blocks }: Compiled) =>
  steppedBlocks(blocks).flatMap(({ stage, directives }) => directives.map((directive) => ({ stage, directive })));

/** Compiles each prefix of the schedule. Gives up with null once the signal is aborted. */
export async function outlineSteps(
  { request, compiled }: Version,
  signal: AbortSignal,
): Promise<ScheduleStep[] | null> {
  const listed = directivesOf(compiled);
  const stages = compiled.stages.map(({ name }) => name);
  const plain = { stage: listed[0]?.stage ?? stages.at(-1) ?? "", directive: null };
  const outlined: ScheduleStep[] = [];
  const deadline = performance.now() + MAX_MILLISECONDS;
  for (const [count, { stage, directive }] of [plain, ...listed].entries()) {
    const isLast = count === listed.length;
    if ((count >= MAX_STEPS || (count > 0 && performance.now() > deadline)) && !isLast) continue;
    const prefix = isLast
      ? request
      : { ...request, source: withFirstDirectives(request.source, compiled.blocks, stages, count) };
    const found = isLast ? { compiled, problems: [] } : await inspector.ask((worker) => worker.analyze(prefix));
    if (signal.aborted) return null;
    const orderIn = (lowered?: Compiled | null) => (lowered ? loopOrder(allOf(lowered.nest), stage) : []);
    const loops = orderIn(found.compiled);
    outlined.push({
      directive,
      stage,
      made: directive ? stageMadeBy(directive.text) : [],
      request: found.compiled && prefix,
      compiled: found.compiled,
      loops,
      changed: directive
        ? changedLoops(orderIn(outlined.findLast((step) => step.compiled)?.compiled), loops)
        : new Set(),
      milliseconds: null,
      remark: found.compiled ? null : "needs the next",
    });
  }
  return outlined;
}
