import { useEffect, useRef } from "preact/hooks";
import type { ReductionReport, ScalarText, TreePart } from "../engine/protocol.ts";
import { zoom } from "../state/view.ts";
import { countText, exactValue, shortValue } from "../ui/format.ts";
import { px, reveal } from "../ui/hooks.ts";
import { clamp } from "../ui/shape.ts";
import { arrange, type Box, COLUMN_GAP, columnsOf } from "./arrange.ts";
import { finishLines } from "./words.ts";

const FINISH_LINE = 16;
/** Its padding, and the gap below it. */
const FINISH_MARGIN = 20;

const SIGNS = new Map([
  ["sum", "+ "],
  ["mean", "+ "],
  ["prod", "× "],
]);

const colourClass = (colour: number | null) => (colour === null ? "kind-serial" : `lane-${colour}`);

/** The narrowest that a box can be and still show its state. */
export const minBoxWidth = ({ fields }: ReductionReport) =>
  fields.length > 1 ? 84 + 7.2 * Math.min(8, Math.max(...fields.map((name) => name.length))) : 84;

interface Props {
  report: ReductionReport;
  reducer: string;
  root: TreePart;
  /** What the last box says, or null below the tree's own root. */
  result: string | null;
  width: number;
  /** While it is replayed, the last state that has been reached. */
  reached: number | null;
  onPoint(statement: number | null): void;
  onOpen(node: number): void;
  onLengthen(): void;
}

/** The indices are named where there is room. */
function placeText(axes: readonly string[], at: readonly number[], width: number): string {
  const named = at.map((index, axis) => `${axes[axis]}=${index}`).join(" ");
  return named.length * 7.2 <= width + 4 ? named : at.join(",");
}

function StateLines({ report, state, digits }: { report: ReductionReport; state: ScalarText[]; digits: number }) {
  return state.map((value, field) => (
    <span key={field} class="state" title={exactValue(value, report.fieldTypes[field])}>
      {state.length > 1 && <i>{report.fields[field]} </i>}
      {shortValue(value, digits)}{" "}
    </span>
  ));
}

function TreeBox({ box, boxWidth, tree }: { box: Box; boxWidth: number; tree: Props }) {
  const { report, reducer, reached, onPoint } = tree;
  const { kind, part, step } = box;
  const { node, state, error, statement } = step ?? part;
  const digits = clamp(Math.floor((boxWidth - minBoxWidth(report)) / 7.2) + 4, 4, 7);
  const style = { left: px(box.x - boxWidth / 2), top: px(box.y), width: px(boxWidth), height: px(box.height) };
  const isAhead = reached !== null && node > reached;

  if (kind === "title") {
    return (
      <b class={`box title ${colourClass(part.colour)}`} style={style}>
        <span>{part.label}</span>
      </b>
    );
  }
  if (kind === "gap") {
    return (
      <button type="button" class={`box gap ${colourClass(part.colour)}`} style={style} onClick={tree.onLengthen}>
        {countText(box.hidden ?? 0)} more
      </button>
    );
  }
  if (kind === "collapsed") {
    return (
      <button
        type="button"
        class={`box closed kind-serial ${isAhead ? "ahead" : ""}`}
        style={style}
        onClick={() => tree.onOpen(node)}
      >
        <span class="caption">{part.elements.toLocaleString("en-US", { notation: "compact" })} values </span>
        <StateLines report={report} state={state} digits={digits} />
        <span class="caption link">{part.label}</span>
      </button>
    );
  }
  const worst = Math.abs(report.worst ? report.worst.rounded - report.worst.exact : 1);
  const states = {
    last: step?.rank === part.length - 1,
    worst: node === report.worst?.node,
    ahead: isAhead,
    now: node === reached,
  };
  const classes = [
    step ? "run-step" : "merge",
    colourClass(part.colour),
    ...Object.entries(states).flatMap(([name, holds]) => (holds ? name : [])),
  ];
  return (
    <div
      class={`box ${classes.join(" ")}`}
      style={style}
      onPointerEnter={() => onPoint(statement)}
      onPointerLeave={() => onPoint(null)}
    >
      {step && <span class="at">{placeText(report.axes, step.at, boxWidth / 2)} </span>}
      {step && (
        <span class="taken">
          {SIGNS.get(reducer)}
          {step.values
            .map((value) => shortValue(value, Math.max(2, Math.floor(digits / step.values.length))))
            .join(", ")}{" "}
        </span>
      )}
      <StateLines report={report} state={state} digits={digits} />
      {error !== 0 && (
        <i
          class="rounding"
          title={`Rounded by ${error.toExponential(1)}`}
          style={{ "--size": px(3 + 6 * Math.min(1, Math.abs(error) / worst)) }}
        />
      )}
    </div>
  );
}

export function Tree(props: Props) {
  const { report, root, result, reached } = props;
  const minWidth = minBoxWidth(report);
  const boxWidth = clamp(
    props.width / columnsOf(root) - COLUMN_GAP,
    minWidth,
    minWidth + (columnsOf(root) > 1 ? 36 : 70),
  );
  const { boxes, links, end, width } = arrange(root, boxWidth);
  // An `argmax` only guards its position against an empty reduction, which is no step worth showing.
  const isPosition = (value: ScalarText) =>
    ["argmax", "argmin"].includes(props.reducer) && value === report.state.at(-1);
  const finishes = report.results.flatMap(({ finish, value }) =>
    result && finish && !isPosition(value) ? finishLines(finish, report) : [],
  );
  const resultY = end.y + (finishes.length > 0 ? FINISH_LINE * finishes.length + FINISH_MARGIN : 0);
  const height = resultY + 26 + 23 * report.results.length;
  // In Present a tree may shrink to fit, though never below its size outside it.
  const scale = clamp(props.width / width, 1 / zoom.value, 1);
  /** The middle of a box of text below the last state, as far as it can be without passing the tree's sides. */
  function middleOf(lines: string[], characterWidth: number) {
    const half = (characterWidth * Math.max(...lines.map((line) => line.length))) / 2 + 16;
    return Math.max(Math.min(end.x, Math.max(width / 2, width - half)), half - (props.width / scale - width) / 2);
  }
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => reveal(ref.current?.querySelector(".now")), [reached]);
  return (
    <div class="tree" ref={ref} style={{ width: px(width), height: px(height), zoom: scale }}>
      <svg viewBox={`0 0 ${width} ${height}`} aria-hidden="true">
        {links.map(({ path, colour }) => (
          <path key={path} class={colourClass(colour)} d={path} />
        ))}
        <path class="kind-serial" d={`M${end.x} ${end.y}V${resultY}`} />
      </svg>
      {boxes.map((box) => (
        <TreeBox key={`${box.kind} ${(box.step ?? box.part).node}`} box={box} boxWidth={boxWidth} tree={props} />
      ))}
      {finishes.length > 0 && (
        <code
          class={`finish ${reached === null ? "" : "ahead"}`}
          title="What the definition does with the result of the reduction"
          style={{ left: px(middleOf(finishes, 7.2)), top: px(end.y), lineHeight: px(FINISH_LINE) }}
        >
          {finishes.join("\n")}
        </code>
      )}
      <code
        class={`root ${result ? "" : "onward"} ${reached === null ? "" : "ahead"}`}
        style={{ left: px(middleOf((result ?? "").split("\n"), 9)), top: px(resultY) }}
      >
        {result ?? "to a later merge"}
      </code>
    </div>
  );
}
