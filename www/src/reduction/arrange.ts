// Places the boxes of a reduction's tree. Lengths are design pixels.

import type { ReductionStep, TreePart } from "../engine/protocol.ts";

const LINE = 16;
const PADDING = 8;
const STEP_GAP = 18;
const MERGE_GAP = 26;
export const COLUMN_GAP = 10;

export interface Box {
  kind: "title" | "step" | "gap" | "merge" | "collapsed";
  part: TreePart;
  step?: ReductionStep;
  /** How many steps a gap hides. */
  hidden?: number;
  /** Of its middle, and of its top. */
  x: number;
  y: number;
  height: number;
}

export interface Arrangement {
  boxes: Box[];
  links: { path: string; colour: number | null }[];
  /** Where the root's result goes. */
  end: { x: number; y: number };
  width: number;
}

export const columnsOf = (part: TreePart): number =>
  Math.max(
    1,
    part.children.reduce((sum, child) => sum + columnsOf(child), 0),
  );

/** Runs hang from the top, side by side, and each merge stands below all that it joins. */
export function arrange(root: TreePart, boxWidth: number): Arrangement {
  const boxes: Box[] = [];
  const links: Arrangement["links"] = [];
  const stateHeight = PADDING + LINE * root.state.length;
  let column = 0;

  function place(part: TreePart): { x: number; y: number } {
    const ends = part.children.map(place);
    const x = ends.length ? (ends[0].x + ends[ends.length - 1].x) / 2 : (column++ + 0.5) * (boxWidth + COLUMN_GAP);
    let y = ends.length ? Math.max(...ends.map((end) => end.y)) + MERGE_GAP : 0;
    ends.forEach((end, at) => {
      // A collapsed part has no rows to keep level with, so it comes down to its merge.
      const collapsed = boxes.find((box) => box.kind === "collapsed" && box.part === part.children[at]);
      if (collapsed) [collapsed.y, end.y] = [y - MERGE_GAP - collapsed.height, y - MERGE_GAP];
      const target = x + (at - (ends.length - 1) / 2) * Math.min(24, boxWidth / ends.length);
      const [bend, middle] = [y - MERGE_GAP, y - MERGE_GAP / 2];
      links.push({
        path: `M${end.x} ${end.y}V${bend}C${end.x} ${middle + 6} ${target} ${middle - 6} ${target} ${y}`,
        colour: part.children[at].colour,
      });
    });
    const add = (box: Pick<Box, "kind" | "step" | "hidden">, height: number) => {
      boxes.push({ ...box, part, x, y, height });
      y += height;
    };
    const connect = (length: number) => {
      links.push({ path: `M${x} ${y}v${length}`, colour: part.colour });
      y += length;
    };

    if (part.kind === "merge") add({ kind: "merge" }, stateHeight + 4);
    if (part.kind === "collapsed") add({ kind: "collapsed" }, stateHeight + 2 * LINE + 4);
    if (part.kind === "run") add({ kind: "title" }, LINE + 2);
    part.steps.forEach((step, at) => {
      const hidden = step.rank - (part.steps[at - 1]?.rank ?? -1) - 1;
      if (hidden > 0) {
        connect(STEP_GAP);
        add({ kind: "gap", hidden }, stateHeight + LINE);
      }
      if (at > 0 || ends.length > 0) connect(STEP_GAP);
      else y += STEP_GAP;
      add({ kind: "step", step }, stateHeight + LINE);
    });
    return { x, y };
  }

  const { x, y } = place(root);
  links.push({ path: `M${x} ${y}v${STEP_GAP}`, colour: null });
  return { boxes, links, end: { x, y: y + STEP_GAP }, width: column * (boxWidth + COLUMN_GAP) };
}
