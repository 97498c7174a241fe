import type { TargetedMouseEvent } from "preact";
import type { Compiled, StageInfo } from "../engine/protocol.ts";
import { pointingAt } from "../state/links.ts";
import type { Version } from "../state/program.ts";
import { moveFocus, px, reveal } from "../ui/hooks.ts";
import { dragSource } from "./dragging.ts";
import { openMenu, toggleMenu } from "./editing.ts";
import { stateBookkeeping } from "./tree.ts";

const HEIGHT = 24;
const ROW = 30;
const GAP = 26;

interface Box {
  name: string;
  column: number;
  x: number;
  y: number;
  width: number;
}

/** A stage that reads a variable is drawn as reading the last assignment to it that comes before. */
function drawnStages(compiled: Compiled): StageInfo[] {
  const bookkeeping = stateBookkeeping(compiled);
  const latest = new Map<string, string>();
  return compiled.stages
    .filter(({ name }) => !bookkeeping.has(name))
    .map((stage) => {
      const reads = stage.reads.map((read) => latest.get(read) ?? read);
      const variable = /^(.*)\.set([_.]\d+)?$/.exec(stage.name)?.[1];
      if (variable) latest.set(variable, stage.name);
      return { ...stage, reads };
    });
}

/** Each stage stands one column past the last thing that it reads; an input, just before its first reader. */
function arrange(stages: StageInfo[], { tensors }: Compiled) {
  const columnOf = new Map<string, number>();
  for (const { name, reads } of stages)
    columnOf.set(name, 1 + Math.max(0, ...reads.map((read) => columnOf.get(read) ?? 0)));
  for (const { name } of tensors.filter(({ role }) => role === "input")) {
    const readers = stages.filter(({ reads }) => reads.includes(name));
    if (readers.length > 0) columnOf.set(name, Math.min(...readers.map((stage) => columnOf.get(stage.name) ?? 1)) - 1);
  }
  const columns: string[][] = [];
  for (const [name, column] of columnOf) columns[column] = [...(columns[column] ?? []), name];
  const rows = Math.max(...columns.flatMap((names) => names.length));
  const boxes = new Map<string, Box>();
  let x = 2;
  columns.forEach((names, column) => {
    const width = 18 + 7.3 * Math.max(...names.map((name) => name.length));
    names.forEach((name, row) => {
      boxes.set(name, { name, column, x, y: 12 + (row + (rows - names.length) / 2) * ROW, width });
    });
    x += width + GAP;
  });
  return { boxes, width: x - GAP + 2, height: rows * ROW + 10 };
}

function edge(from: Box, to: Box): string {
  const [x0, y0, x1, y1] = [from.x + from.width, from.y + HEIGHT / 2, to.x - 2, to.y + HEIGHT / 2];
  const head = `M${x1 - 4} ${y1 - 3}l4 3-4 3`;
  if (to.column - from.column === 1) return `M${x0} ${y0}C${x0 + 14} ${y0} ${x1 - 16} ${y1} ${x1} ${y1}${head}`;
  // It arches over the columns between.
  const top = Math.min(from.y, to.y) - 7;
  return `M${x0} ${y0}C${x0 + 12} ${y0} ${x0 + 6} ${top} ${x0 + 22} ${top}H${x1 - 22}C${x1 - 8} ${top} ${x1 - 16} ${y1} ${x1} ${y1}${head}`;
}

const ROLES = {
  input: "an input",
  output: "an output",
  stored: "a stage with loops of its own",
  inlined: "inlined: computed where it is read, and never stored",
  unused: "never computed, since no output needs it",
};

function roleOf({ stages, tensors, blocks }: Compiled, name: string): keyof typeof ROLES {
  const stage = stages.find((found) => found.name === name);
  if (!stage) return "input";
  if (tensors.some((tensor) => tensor.name === name && tensor.role === "output")) return "output";
  if (!stage.isInlined) return "stored";
  const directives = blocks.find((block) => block.stage === name)?.directives ?? [];
  return directives.some((directive) => directive.name === "inline") ? "inlined" : "unused";
}

export function StageGraph({ compiled, editable }: { compiled: Compiled; editable: Version | null }) {
  const stages = drawnStages(compiled);
  const { boxes, width, height } = arrange(stages, compiled);
  const edges = stages.flatMap(({ name, reads }) =>
    reads.flatMap((read) => {
      const [from, to] = [boxes.get(read), boxes.get(name)];
      return from && to ? edge(from, to) : [];
    }),
  );
  const ordered = [...boxes.values()].sort((a, b) => a.column - b.column);
  return (
    <div
      class="stage-graph"
      role="toolbar"
      aria-label="Stages"
      onKeyDown={(event) => moveFocus(event, "button", ["ArrowLeft", "ArrowRight"])}
    >
      <div style={{ width: px(width), height: px(height) }}>
        <svg viewBox={`0 0 ${width} ${height}`} aria-hidden="true">
          <path d={edges.join("")} />
        </svg>
        {ordered.map(({ name, x, y, width }, at) => {
          const stage = compiled.stages.find((found) => found.name === name);
          const tensor = compiled.tensors.find((found) => found.name === name);
          const role = roleOf(compiled, name);
          const span = stage?.span ?? tensor?.span;
          const note = `\`${name}\` is ${ROLES[role]}.`;
          return (
            <button
              key={name}
              type="button"
              class={`stage-${role}`}
              tabIndex={at === 0 ? 0 : -1}
              aria-label={`${name}, ${role}`}
              style={{ left: px(x), top: px(y), width: px(width), height: px(HEIGHT) }}
              {...pointingAt(() => ({ lines: span ? [span] : [], words: [], note }))}
              {...(stage && {
                "data-stage": name,
                "aria-haspopup": "dialog",
                "aria-expanded": openMenu.value?.anchor.dataset.stage === name,
                onClick({ currentTarget }: TargetedMouseEvent<HTMLButtonElement>) {
                  reveal(document.querySelector(`[data-loop^="${CSS.escape(name)} "]`)?.closest(".loop"));
                  toggleMenu({ stage: name }, currentTarget);
                },
                ...dragSource(editable, { stage: name }),
              })}
            >
              {name}
            </button>
          );
        })}
      </div>
    </div>
  );
}
