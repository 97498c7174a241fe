// One followed element: its tree, which can be opened and replayed, beside the findings about it.

import { useEffect, useState } from "preact/hooks";
import type { StageInfo, TreePart } from "../engine/protocol.ts";
import type { Followed } from "../engine/runner.worker.ts";
import type { ShownTensor } from "../engine/tensor.ts";
import { follower } from "../engine/workers.ts";
import { FigureButton } from "../figures/FigureButton.tsx";
import { allOf, loopsIn } from "../nest/tree.ts";
import { visit } from "../state/links.ts";
import { elementText, exact, exactValue } from "../ui/format.ts";
import { useAnswer, useBox, useTicks } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { positionOf } from "../ui/shape.ts";
import { COLUMN_GAP } from "./arrange.ts";
import { Findings } from "./Findings.tsx";
import { minBoxWidth, Tree } from "./Tree.tsx";

const MORE_STEPS = 16;
const REPLAY_MILLISECONDS = 450;

/** The states that are drawn, in the order in which the nest made them. */
function statesOf(part: TreePart): { node: number; statement: number }[] {
  return [...(part.kind === "run" ? part.steps : [part]), ...part.children.flatMap(statesOf)].sort(
    (a, b) => a.node - b.node,
  );
}

/** Compares the followed result with the kernel's. Values are equal bit for bit if their shortest exact texts are. */
function KernelCheck({ followed: { report, cell }, outputs }: { followed: Followed; outputs: ShownTensor[] }) {
  const pairs = report.results.flatMap(({ name, dtype, value }) => {
    const output = outputs.find((found) => found.name === name);
    return output ? [[exactValue(value, dtype), exact(output.data[positionOf(cell, output.shape)], dtype)]] : [];
  });
  if (pairs.length === 0) return null;
  const isSame = pairs.every(([followed, kernel]) => followed === kernel);
  return (
    <p class="verdict">
      <b class={isSame ? "agrees" : "differs"}>
        <Icon name={isSame ? "check" : "alert"} />{" "}
        {isSame ? "The kernel’s own result, bit for bit" : `The kernel gave ${pairs.map((pair) => pair[1]).join(", ")}`}
      </b>
    </p>
  );
}

export function Explorer({
  followed,
  stage,
  outputs,
}: {
  followed: Followed;
  stage: StageInfo;
  outputs: ShownTensor[];
}) {
  const { report, request, cell } = followed;
  // Many merges, or states of several lines, leave less room for steps.
  const firstSteps = report.runs > 4 || report.fields.length > 1 ? 1 : 2;
  const [path, setPath] = useState<number[]>([]);
  const [head, setHead] = useState(firstSteps);
  const [pointed, setPointed] = useState<number | null>(null);
  const [replayed, setReplayed] = useState<number | null>(null);
  const room = useBox();
  // A few runs are worth scrolling for, to see them all.
  const columns = Math.max(report.runs <= 5 ? 5 : 3, Math.floor(room.width / (minBoxWidth(report) + COLUMN_GAP)));
  const node = path.at(-1) ?? report.root;

  const drawn = useAnswer(
    async () =>
      node === null ? null : follower.ask((worker) => worker.parts(request, stage.name, cell, { node, columns, head })),
    [followed, node, columns, head],
  );
  const states = drawn.value ? statesOf(drawn.value) : [];
  const now = replayed === null ? undefined : states[replayed];
  useTicks(replayed === null ? null : REPLAY_MILLISECONDS, () =>
    setReplayed(replayed !== null && replayed + 1 < states.length ? replayed + 1 : null),
  );

  const statement = now?.statement ?? pointed;
  useEffect(() => {
    const spatialLoops = loopsIn(allOf(report.compiled.nest)).filter(
      (loop) => loop.stage === stage.name && stage.axes.includes(loop.name),
    );
    const values = new Map(spatialLoops.map((loop) => [loop.id, String(cell[stage.axes.indexOf(loop.name)])]));
    visit.value = {
      compiled: report.compiled,
      caption: followed.outputs ? "at the smaller sizes" : "",
      statement,
      values,
    };
    return () => {
      visit.value = null;
    };
  }, [followed, statement]);

  /** The button that was pressed is about to go, so the focus stays with the tree. */
  function show(nextPath: number[], nextHead: number) {
    setPath(nextPath);
    setHead(nextHead);
    room.ref.current?.focus({ preventScroll: true });
  }

  const isLengthened = head > firstSteps;
  const result = report.results
    .map(({ name, dtype, value }) => `${elementText(name, cell)} = ${exactValue(value, dtype)}`)
    .join("\n");
  return (
    <div class="explorer">
      <Scroller class="tree-room" ref={room.ref} label="The tree of partial results" aria-busy={drawn.isPending}>
        {drawn.value && <FigureButton name="reduction tree" within=".tree-room" part=".tree" />}
        {(path.length > 0 || isLengthened) && (
          <button
            type="button"
            class="button back"
            onClick={() => show(isLengthened ? path : path.slice(0, -1), firstSteps)}
          >
            <Icon name="left" /> {isLengthened ? "Shorten the runs" : "Back up the tree"}
          </button>
        )}
        {drawn.value && (
          <Tree
            report={report}
            reducer={stage.reducer ?? ""}
            root={drawn.value}
            result={drawn.value.node === report.root ? result : null}
            width={room.width}
            reached={now?.node ?? null}
            onPoint={setPointed}
            onOpen={(opened) => show([...path, opened], firstSteps)}
            onLengthen={() => show(path, Math.max(head + MORE_STEPS, 2 * head))}
          />
        )}
        {report.root === null && (
          <p class="empty">
            No value takes part here, so the result is that of an empty reduction: <code>{result}</code>
          </p>
        )}
        {drawn.error && <p class="empty">{drawn.error}</p>}
      </Scroller>
      <Scroller class="findings" label="Findings">
        <KernelCheck followed={followed} outputs={outputs} />
        <Findings report={report} reducer={stage.reducer ?? ""} />
        {states.length > 1 && (
          <button type="button" class="button" onClick={() => setReplayed(replayed === null ? 0 : null)}>
            <Icon name={replayed === null ? "play" : "stop"} />{" "}
            {replayed === null ? "Replay this reduction" : "Stop the replay"}
          </button>
        )}
      </Scroller>
    </div>
  );
}
