import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Compiled, NestNode } from "../engine/protocol.ts";
import { changeSource, editor } from "../source/editor.ts";
import { pasteAutomatic } from "../source/edits.ts";
import { chosenStep, codeLoop, pointedNode, sourcePlace, visit } from "../state/links.ts";
import { current, isBroken, type Version } from "../state/program.ts";
import { type Step, shownStep, shownVersion, stepCaption } from "../state/steps.ts";
import { layout, tab } from "../state/view.ts";
import { moveFocus, reveal } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { Blocks, type Scene, SceneContext } from "./Blocks.tsx";
import { loopToFocus } from "./editing.ts";
import { covers, loopsAt } from "./linking.ts";
import { StageGraph } from "./StageGraph.tsx";
import { allOf, loopsIn, nodesIn, statementsIn } from "./tree.ts";

const MOST_STAGES_DRAWN = 200;

function litNodes(source: string, compiled: Compiled): NestNode[] {
  const place = sourcePlace.value;
  const nodes = allOf(compiled.nest);
  if (!current.value) return [];
  if (codeLoop.value !== null) return loopsIn(nodes).filter(({ id }) => id === codeLoop.value);
  if (!place) return [];
  const buffers = nodesIn(nodes).filter((node) => node.type === "buffer" && node.name === place.word);
  const loops = buffers.length > 0 ? [] : loopsAt(source, compiled, loopsIn(nodes), place.offset);
  const statements = loops.length > 0 ? [] : statementsIn(nodes).filter(({ span }) => covers(span, place.offset));
  return [...buffers, ...loops, ...statements];
}

function changedNodes(step: Step | null, compiled: Compiled): NestNode[] {
  if (!step) return [];
  return nodesIn(allOf(compiled.nest)).filter((node) =>
    node.type === "loop"
      ? node.stage === step.stage && step.changed.has(node.name)
      : node.type === "buffer" && step.made.includes(node.name),
  );
}

function sceneOf(version: Version): { scene: Scene; caption: string | null } {
  const [step, visited] = [shownStep.value, visit.value];
  const compiled = visited?.compiled ?? version.compiled;
  const { source, threads } = version.request;
  const scene = {
    source,
    compiled,
    editable: step || !current.value ? null : { ...version, compiled },
    threads,
    lit: new Set(step ? [] : litNodes(source, compiled)),
    changed: new Set(changedNodes(step, compiled)),
    activeStatement: visited?.statement ?? null,
    values: visited?.values ?? new Map(),
  };
  return { scene, caption: [stepCaption.value, visited?.caption].filter(Boolean).join(", ") || null };
}

function WasmLink() {
  const node = pointedNode.value;
  if (layout.value !== "three" || node?.type !== "loop") return null;
  return (
    <button
      type="button"
      class="quiet wasm-link"
      onClick={() => {
        tab.value = "Wasm";
        document.getElementById("tab-Wasm")?.focus();
      }}
    >
      Show {node.name} in the wasm <Icon name="arrow" />
    </button>
  );
}

function Footer({ scene: { compiled, editable } }: { scene: Scene }) {
  const isAutomatic =
    !isBroken.value && chosenStep.value === null && compiled.blocks.some((block) => block.isAutomatic);
  const hasBlock = compiled.blocks.some((block) => !block.isAutomatic);
  if (layout.value === "two" && (!isAutomatic || hasBlock) && chosenStep.value === null) return null;
  return (
    <footer>
      <span class="key">
        <code class="written">written</code>
        <code class="read">read</code>
        <span>
          <Icon name="buffer" /> buffer
        </span>
        <span>
          <Icon name="right" /> folded loops
        </span>
      </span>
      {chosenStep.value !== null && (
        <button
          type="button"
          class="quiet"
          onClick={() => {
            chosenStep.value = null;
          }}
        >
          Back to the last step
        </button>
      )}
      {editable && <WasmLink />}
      {isAutomatic && (
        <button
          type="button"
          class="quiet"
          onClick={() => editable && changeSource([pasteAutomatic(editable.request.source, compiled.blocks)])}
        >
          <Icon name="edit" /> Edit this schedule
        </button>
      )}
    </footer>
  );
}

function Nest({ scene, isText }: { scene: Scene; isText: boolean }) {
  const { nest, stages } = scene.compiled;
  const names = new Set(stages.map(({ name }) => name));
  const ref = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const key = loopToFocus.peek();
    if (key === null || !scene.editable) return;
    const heads = [...(ref.current?.querySelectorAll<HTMLElement>(".loop-head") ?? [])];
    // After a refused directive, the next good nest may come from typing.
    if (!editor.hasFocus) heads.find((head) => head.dataset.loop === key)?.focus();
    loopToFocus.value = null;
  }, [nest]);

  useEffect(() => reveal(ref.current?.querySelector(".active, .changed > .loop-row")), [scene.activeStatement, nest]);
  useEffect(() => reveal(ref.current?.querySelector(".loop.lit > .loop-row, .statement.lit")), [[...scene.lit][0]]);

  return (
    <>
      {stages.some(({ reads }) => reads.some((name) => names.has(name))) &&
        stages.length <= MOST_STAGES_DRAWN &&
        !isText && <StageGraph compiled={scene.compiled} />}
      <Scroller
        class="nest"
        ref={ref}
        label="Loops"
        onKeyDown={(event) => isText || moveFocus(event, ".loop-head, .folded", ["ArrowUp", "ArrowDown"])}
      >
        {isText ? (
          <pre>{nest.text}</pre>
        ) : (
          <SceneContext.Provider value={scene}>
            {nest.prepare.length > 0 && (
              <>
                <h3>Once, before the first run</h3>
                <Blocks nodes={nest.prepare} />
                <h3>Every run</h3>
              </>
            )}
            <Blocks nodes={nest.run} />
            {statementsIn(allOf(nest)).length === 0 && <p class="empty">No loops: there is no element to work out.</p>}
          </SceneContext.Provider>
        )}
      </Scroller>
      <Footer scene={scene} />
    </>
  );
}

export function NestPanel() {
  const [isText, setText] = useState(false);
  const shown = shownVersion.value && sceneOf(shownVersion.value);
  const advice = { phone: "Tap a loop to change it", two: "", three: "Click a loop to change it, drag to reorder" };
  return (
    <section id="nest" class={`panel ${isBroken.value ? "stale" : ""}`} aria-label="Loop nest">
      <header>
        <h2>Loop nest</h2>
        <span class="caption">
          {isBroken.value && shown ? "of the last program that compiled" : (shown?.caption ?? advice[layout.value])}
        </span>
        <button type="button" class="quiet" onClick={() => setText(!isText)}>
          {isText ? "As blocks" : "As text"}
        </button>
      </header>
      {shown ? (
        <Nest key={shown.scene.compiled.stages.map(({ name }) => name).join()} scene={shown.scene} isText={isText} />
      ) : (
        <p class="empty">The loops appear once the program compiles.</p>
      )}
    </section>
  );
}
