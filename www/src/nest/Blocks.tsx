// The nest as nested blocks.

import { createContext } from "preact";
import { useContext, useMemo, useRef, useState } from "preact/hooks";
import type { BufferNode, Compiled, LoopNode, NestNode, Piece, StatementNode, TensorRole } from "../engine/protocol.ts";
import { pointedNode, type SourceMarks, sourceMarks } from "../state/links.ts";
import type { Version } from "../state/program.ts";
import { bytesText, countText, plural, typeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { dragSource, dropTarget, targetClass } from "./dragging.ts";
import { keyOf, openMenu, pressOnLoop, toggleMenu } from "./editing.ts";
import { marksOfLoop } from "./linking.ts";
import { isWork, kindsOf, loopsIn, namedExtent, rowsOf, stateBookkeeping, statementsIn } from "./tree.ts";

export interface Scene {
  source: string;
  /** What is drawn, which for Trace and Reduction may be at small sizes. */
  compiled: Compiled;
  /** What edits are made for: the present text at its own sizes. Null while an earlier text or step is shown. */
  editable: Version | null;
  threads: number;
  /** What the place in the source, or the chosen step, points at. */
  lit: ReadonlySet<NestNode>;
  changed: ReadonlySet<NestNode>;
  activeStatement: number | null;
  values: ReadonlyMap<number, string>;
  /** The buffers that have just changed places in a trace. */
  swapped: readonly string[];
}

const MAX_CHIPS = 3;
/** Drawing thousands of stages at each keystroke would stall the page. */
const ROWS_AT_A_TIME = 150;
/** A statement with more characters than this is cut to a few lines until it is asked for. */
const LONG_STATEMENT = 170;

export const SceneContext = createContext<Scene>(null as never);

/** The stage of the enclosing loop. */
const OwnerContext = createContext("");

function marking(marks: () => SourceMarks, node: NestNode | null) {
  const show = () => {
    pointedNode.value = node;
    sourceMarks.value = marks();
  };
  const hide = () => {
    if (!openMenu.peek()) sourceMarks.value = null;
  };
  return { onPointerEnter: () => openMenu.peek() || show(), onPointerLeave: hide, onFocus: show, onBlur: hide };
}

const markingLines = (node: StatementNode | BufferNode, note: string | null) =>
  marking(() => ({ lines: node.span ? [node.span] : [], words: [], note }), node.type === "buffer" ? null : node);

function Code({ pieces }: { pieces: Piece[] }) {
  // A line breaks between terms, not inside a subscript.
  let depth = 0;
  const glue = (mark: string) => {
    depth += Number(mark === "[") - Number(mark === "]");
    return mark === " " && depth > 0 ? "\u00a0" : mark;
  };
  return (
    <code>
      {pieces.map(({ text, role }, at) => (
        <span key={at} class={role}>
          {text.replace(/[[\] ]/g, glue)}
        </span>
      ))}
    </code>
  );
}

const PURPOSES = {
  compute: "computes one element of",
  init: "starts the reduction of",
  step: "takes one more value into the reduction of",
  merge: "joins partial results of",
  finish: "turns the final state into an element of",
  copy: "only moves data, for",
};

function Statement({ node }: { node: StatementNode }) {
  const { lit, activeStatement } = useContext(SceneContext);
  const [isWhole, setWhole] = useState(false);
  const isLong = node.pieces.reduce((length, { text }) => length + text.length, 0) > LONG_STATEMENT;
  return (
    <div
      class={`statement ${lit.has(node) ? "lit" : ""} ${activeStatement === node.id ? "active" : ""}`}
      {...markingLines(node, `This statement ${PURPOSES[node.purpose]} \`${node.stage}\`.`)}
    >
      <div class={isLong && !isWhole ? "cut" : ""}>
        <Code pieces={node.pieces} />
      </div>
      {isLong && (
        <button type="button" class="link caption" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? "Show less" : "Show all"}
        </button>
      )}
    </div>
  );
}

const BUFFER_REMARKS: Partial<Record<TensorRole, string>> = {
  output: "output",
  kept: "kept between runs",
  state: "state, for the next run",
};

function Buffer({ node, isPerThread }: { node: BufferNode; isPerThread: boolean }) {
  const { compiled, editable, lit, changed } = useContext(SceneContext);
  const stage = node.role !== "output" && compiled.stages.find(({ results }) => results.includes(node.name));
  const remark = BUFFER_REMARKS[node.role] ?? (isPerThread && "per thread");
  return (
    <div
      class={`buffer ${lit.has(node) ? "lit" : ""} ${changed.has(node) ? "changed" : ""}`}
      {...markingLines(node, null)}
      {...(stage && dragSource(editable, { stage: stage.name }))}
    >
      <Icon name="buffer" />
      <code>
        {node.name} {node.formulas ? `${node.dtype}[${node.formulas.join(", ")}]` : typeText(node)}
      </code>
      <strong>{bytesText(node.bytes)}</strong>
      {remark && <span class="muted">{remark}</span>}
    </div>
  );
}

function remarkOn(loop: LoopNode, named: string | null, threads: number, isOwnerNamed: boolean): string {
  const steps = loop.lanes === null ? 0 : Math.floor(loop.extent / loop.lanes);
  const left = loop.lanes === null ? 0 : loop.extent % loop.lanes;
  return [
    isOwnerNamed && !loop.isWritten && `of ${loop.stage}`,
    loop.variable !== loop.name && `as ${loop.variable}`,
    named ? `now ${countText(loop.extent)}` : loop.range,
    loop.isWritten && (loop.condition ? "passes at most" : "passes, in order"),
    loop.isParallel && `on ${plural(Math.min(threads, Math.max(1, loop.extent)), "thread")}`,
    loop.lanes !== null &&
      (loop.extent <= loop.lanes
        ? plural(loop.extent, "lane")
        : `${plural(steps, "step")} of ${loop.lanes}${left ? `, then ${left}` : ""}`),
    typeof loop.unroll === "number" && `by ${loop.unroll}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function LoopBlock({
  loop,
  isPerThread,
  onCollapse,
}: {
  loop: LoopNode;
  isPerThread: boolean;
  onCollapse?: () => void;
}) {
  const { source, compiled, editable, threads, lit, changed, values } = useContext(SceneContext);
  const owner = useContext(OwnerContext);
  const kinds = kindsOf(loop);
  const target = { stage: loop.stage, loop: loop.name };
  const key = keyOf(target);
  const head = useRef<HTMLButtonElement>(null);
  const isOpen = openMenu.value?.anchor === head.current;
  const value = values.get(loop.id);
  const named = namedExtent(loop, compiled);

  const states = [(lit.has(loop) || isOpen) && "lit", changed.has(loop) && "changed", targetClass(key)];
  return (
    <div class={`loop kind-${kinds[0]} ${states.filter(Boolean).join(" ")}`} {...dropTarget(editable, key)}>
      <div class="loop-row" {...dragSource(loop.isWritten ? null : editable, target)}>
        <button
          type="button"
          class="loop-head"
          ref={head}
          data-loop={key}
          aria-haspopup="dialog"
          aria-expanded={isOpen}
          aria-disabled={!editable}
          onClick={(event) => toggleMenu(target, event.currentTarget)}
          onKeyDown={(event) => pressOnLoop(target, event)}
          {...marking(() => marksOfLoop(source, compiled, loop), loop)}
        >
          <span class="kinds">
            {kinds.map((kind) => (
              <span key={kind} class={`kind kind-${kind}`}>
                <Icon name={kind} />
                {kind}{" "}
              </span>
            ))}
          </span>
          <code>
            <b>{loop.name}</b> ×{named ?? countText(loop.extent)}{" "}
          </code>
          <span class="muted">
            {remarkOn(loop, named, threads, compiled.stages.length > 1 && owner !== loop.stage)}
          </span>
          {editable && !loop.isWritten && (
            <span class="handles">
              <Icon name="grip" />
              <Icon name="more" />
            </span>
          )}
        </button>
        {changed.has(loop) && <span class="pill">changed</span>}
        {value && (
          <code class="pill">
            {loop.name} = {value}
          </code>
        )}
        {onCollapse && (
          <button type="button" class="collapse" aria-label={`Collapse the loop ${loop.name}`} onClick={onCollapse}>
            <Icon name="open" />
          </button>
        )}
      </div>
      {loop.condition && (
        <div class="loop-condition">
          <b>while</b> <Code pieces={loop.condition} />
        </div>
      )}
      <OwnerContext.Provider value={loop.stage}>
        <Blocks nodes={loop.body} isPerThread={isPerThread || loop.isParallel} isExpanded={!!onCollapse} />
      </OwnerContext.Provider>
    </div>
  );
}

/** Loops that collapse to one line, which shows the loops around their main statement as chips, and that statement. */
function Collapsible({ loops, isPerThread }: { loops: LoopNode[]; isPerThread: boolean }) {
  const { source, compiled, lit, changed, activeStatement } = useContext(SceneContext);
  const [isOpen, setOpen] = useState(false);
  const ref = useRef<HTMLDivElement>(null);

  function toggle() {
    setOpen(!isOpen);
    // The button that was pressed is about to go.
    requestAnimationFrame(() => ref.current?.querySelector("button")?.focus({ preventScroll: true }));
  }

  const statements = statementsIn(loops);
  const shown = statements.find(({ id }) => id === activeStatement) ?? statements.find(isWork) ?? statements[0];
  const around = loopsIn(loops).filter((inner) => shown && statementsIn([inner]).includes(shown));
  const isRemainder = statements.some(isWork);
  return (
    <div class="blocks" ref={ref}>
      {isOpen ? (
        loops.map((loop) => <LoopBlock key={loop.id} loop={loop} isPerThread={isPerThread} onCollapse={toggle} />)
      ) : (
        <button
          type="button"
          class={`collapsed ${shown?.id === activeStatement ? "active" : ""}`}
          aria-expanded="false"
          onClick={toggle}
          {...marking(() => marksOfLoop(source, compiled, loops[0]), loops[0])}
        >
          <Icon name="right" />
          {around.slice(0, isRemainder ? 1 : MAX_CHIPS).map((inner) => (
            <span
              key={inner.id}
              class={`chip kind-${kindsOf(inner)[0]} ${lit.has(inner) ? "lit" : ""} ${changed.has(inner) ? "filled" : ""}`}
              title={kindsOf(inner).join(", ")}
            >
              <Icon name={kindsOf(inner)[0]} />
              <span class="word">{kindsOf(inner).join(" ")} </span>
              {inner.variable} ×{namedExtent(inner, compiled) ?? countText(inner.extent)}{" "}
            </span>
          ))}
          {isRemainder && <span class="muted">{loops[0].range ?? "again"} </span>}
          {loops.length > 1 && <span class="muted">{loops.length} rounds </span>}
          {shown && <Code pieces={shown.pieces} />}
        </button>
      )}
    </div>
  );
}

interface BlocksProps {
  nodes: readonly NestNode[];
  isPerThread?: boolean;
  /** Inside a loop that was opened by hand, nothing is collapsed. */
  isExpanded?: boolean;
}

export function Blocks({ nodes, isPerThread = false, isExpanded = false }: BlocksProps) {
  const { activeStatement, compiled, swapped } = useContext(SceneContext);
  const [count, setCount] = useState(ROWS_AT_A_TIME);
  const bookkeeping = useMemo(() => stateBookkeeping(compiled), [compiled]);
  const isBookkeeping = (node: NestNode) =>
    node.type === "buffer" ? bookkeeping.has(node.name) : node.type === "statement" && bookkeeping.has(node.stage);
  const rows = rowsOf(
    nodes.filter((node) => !isBookkeeping(node)),
    !isExpanded,
  );
  return (
    <div class="blocks">
      {" "}
      {rows.slice(0, count).map((row, at) => {
        switch (row.type) {
          case "buffers":
            return (
              <div key={at} class="buffers">
                {row.buffers.map((node) => (
                  <Buffer key={node.name} node={node} isPerThread={isPerThread} />
                ))}
              </div>
            );
          case "collapsed":
            return <Collapsible key={at} loops={row.loops} isPerThread={isPerThread} />;
          case "loop":
            return <LoopBlock key={at} loop={row} isPerThread={isPerThread} />;
          case "statement":
            return <Statement key={at} node={row} />;
          case "swap":
            return (
              <div key={at} class={`swap ${row.buffers.every((name) => swapped.includes(name)) ? "active" : ""}`}>
                <Icon name="swap" /> <b>swap</b> <code>{row.buffers.join(", ")}</code>{" "}
                <span class="muted">nothing is copied</span>
              </div>
            );
          default:
            return (
              <div key={at} class="condition">
                <div class={row.id === activeStatement ? "active" : ""}>
                  <b>if</b>{" "}
                  {bookkeeping.has(row.condition[0]?.text) ? "this is the first run" : <Code pieces={row.condition} />}
                </div>
                <Blocks nodes={row.body} isPerThread={isPerThread} isExpanded={isExpanded} />
              </div>
            );
        }
      })}
      {rows.length > count && (
        <button type="button" class="button" onClick={() => setCount(count + ROWS_AT_A_TIME)}>
          Show more of the {countText(rows.length - count)} blocks below
        </button>
      )}
    </div>
  );
}
