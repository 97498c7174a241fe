// The inputs that fed the element, beside the result in which another can be picked.

import type { Operand, ReductionReport, StageInfo } from "../engine/protocol.ts";
import type { ShownTensor } from "../engine/tensor.ts";
import { useBox } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { cellAfterKey, cellAt, clamp, elementCount, positionOf } from "../ui/shape.ts";
import { Matrix, PICKED, UNUSED } from "./Matrix.tsx";
import { Trajectory } from "./Trajectory.tsx";

const PICKER_WIDTH = 120;
const MAX_BINS = 64;
const MAX_LIST_LENGTH = 2048;

interface Props {
  report: ReductionReport;
  stage: StageInfo;
  cell: number[];
  /** The kernel's own result, if the stage is an output. */
  output: ShownTensor | undefined;
  onPick(cell: number[]): void;
}

/** A vector stands upright, so that each of its elements is level with the row that it comes from. */
const sidesOf = (shape: number[]) =>
  shape.length < 2 ? [shape[0] ?? 1, 1] : [elementCount(shape.slice(0, -1)), shape[shape.length - 1]];

function resultMatrix({ report, stage: { shape }, cell, output }: Props): Operand {
  const [wholeRows, wholeColumns] = sidesOf(shape);
  const isListed = wholeRows <= MAX_LIST_LENGTH && wholeColumns === 1;
  const [rows, columns] = isListed ? [wholeRows, 1] : [Math.min(wholeRows, MAX_BINS), Math.min(wholeColumns, MAX_BINS)];
  const position = positionOf(cell, shape);
  const [row, column] = [Math.floor(position / wholeColumns), position % wholeColumns];
  const marks = new Array(rows * columns).fill(UNUSED);
  marks[Math.floor((row * rows) / wholeRows) * columns + Math.floor((column * columns) / wholeColumns)] = PICKED;
  const [{ name, dtype, value }] = report.results;
  const values = isListed
    ? marks.map((_, at) => (at === position ? value : output ? String(output.data[at]) : null))
    : null;
  return { name, dtype, shape, rows, columns, aspect: wholeColumns / wholeRows, marks, values };
}

export function Feeds(props: Props) {
  const { report, stage, cell, onPick } = props;
  const box = useBox();
  const [rows, columns] = sidesOf(stage.shape);
  const rank = stage.shape.length;
  const width = Math.max(
    120,
    box.width < 500
      ? box.width
      : (box.width - (report.trajectory.length > 0 ? 260 : 0) - (rows > 4 ? 190 : PICKER_WIDTH) - 44) /
          Math.max(1, report.operands.length) -
          20,
  );
  const at = (share: number, count: number) => clamp(Math.floor(share * count), 0, count - 1);
  return (
    <div class="feeds" ref={box.ref}>
      {report.operands.map((operand) => (
        <Matrix key={operand.name} operand={operand} width={width} cellWidth={54} />
      ))}
      <div class="fed-result">
        {report.operands.length > 0 && <Icon name="arrow" />}
        <div
          class="picker"
          role="application"
          // biome-ignore lint/a11y/noNoninteractiveTabindex: an application takes keys
          tabIndex={0}
          aria-label={`${stage.name}. The arrow keys pick an element.`}
          onKeyDown={(event) => {
            const next = cellAfterKey(event, cell, stage.shape, [Math.max(0, rank - 2), rank - 1]);
            if (next) onPick(next);
          }}
        >
          <Matrix
            operand={resultMatrix(props)}
            width={PICKER_WIDTH}
            cellWidth={96}
            onPick={(row, column) => onPick(cellAt(at(row, rows) * columns + at(column, columns), stage.shape))}
          />
        </div>
      </div>
      {box.width >= 500 && <Trajectory report={report} />}
    </div>
  );
}
