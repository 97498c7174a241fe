import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Compiled, NestNode } from "../engine/protocol.ts";
import { FigureButton } from "../figures/FigureButton.tsx";
import { Enlarge } from "../shell/Enlarge.tsx";
import { editor } from "../source/editor.ts";
import { codeLoop, sourcePlace, visit } from "../state/links.ts";
import { current, isBroken, type Version } from "../state/program.ts";
import { type ScheduleStep, shownStep, shownVersion, stepCaption } from "../state/steps.ts";
import { enlarged, layout } from "../state/view.ts";
import { moveFocus, reveal } from "../ui/hooks.ts";
import { lazy } from "../ui/lazy.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { Blocks, type Scene, SceneContext } from "./Blocks.tsx";
import { dragged } from "./dragging.ts";
import { controlFor, editable, focusAfterEdit, openMenu } from "./editing.ts";
import { Footer } from "./Footer.tsx";
import { covers, loopsAt } from "./linking.ts";
import { allOf, loopsIn, nodesIn, statementsIn } from "./tree.ts";

const MAX_STAGES_DRAWN = 200;

const StageGraph = lazy(async () => (await import("./StageGraph.tsx")).StageGraph);
const ActionMenu = lazy(async () => (await import("./ActionMenu.tsx")).ActionMenu);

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

function changedNodes(step: ScheduleStep | null, compiled: Compiled): NestNode[] {
  if (!step) return [];
  return nodesIn(allOf(compiled.nest)).filter((node) =>
    node.type === "loop"
      ? node.stage === step.stage && step.changed.has(node.name)
      : node.type === "buffer" && step.made.includes(node.name),
  );
}

function sceneOf(version: Version): { scene: Scene; caption: string | null } {
  const step = shownStep.value;
  // Beside an enlarged part, Trace and Reduction are out of sight.
  const visited = enlarged.value ? null : visit.value;
  const compiled = visited?.compiled ?? version.compiled;
  const { source, threads } = version.request;
  const scene = {
    source,
    compiled,
    editable: editable.value,
    threads,
    lit: new Set(step ? [] : litNodes(source, compiled)),
    changed: new Set(changedNodes(step, compiled)),
    activeStatement: visited?.statement ?? null,
    values: visited?.values ?? new Map(),
    swapped: visited?.swapped ?? [],
  };
  return { scene, caption: [stepCaption.value, visited?.caption].filter(Boolean).join(", ") || null };
}

function Nest({ scene, isText }: { scene: Scene; isText: boolean }) {
  const { nest, stages } = scene.compiled;
  const names = new Set(stages.map(({ name }) => name));
  const ref = useRef<HTMLDivElement>(null);

  // The nest is drawn anew after an edit, so the loop that is to have the focus is found again by name.
  const focusedKey = (document.activeElement as HTMLElement | null)?.dataset.loop;
  useLayoutEffect(() => {
    const key = focusAfterEdit.peek() ?? focusedKey;
    focusAfterEdit.value = null;
    if (key !== undefined && !editor.hasFocus && !openMenu.peek()) (controlFor(key) ?? ref.current)?.focus();
  }, [nest]);

  useEffect(() => {
    // A trace that is playing must not scroll a loop away from under the pointer or its menu.
    if (ref.current?.matches(":hover") || openMenu.peek() || dragged.peek()) return;
    reveal(ref.current?.querySelector(".active") ?? ref.current?.querySelector(".changed > .loop-row"));
  }, [scene.activeStatement, nest]);
  useEffect(() => reveal(ref.current?.querySelector(".loop.lit > .loop-row, .statement.lit")), [[...scene.lit][0]]);

  return (
    <>
      {stages.some(({ reads }) => reads.some((name) => names.has(name))) &&
        stages.length <= MAX_STAGES_DRAWN &&
        !isText && <StageGraph compiled={scene.compiled} editable={scene.editable} />}
      <Scroller
        class="nest"
        ref={ref}
        label="Loops"
        onKeyDown={(event) => isText || moveFocus(event, ".loop-head, .collapsed", ["ArrowUp", "ArrowDown"])}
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
    </>
  );
}

export function NestPanel() {
  const [isText, setText] = useState(false);
  const shown = shownVersion.value && sceneOf(shownVersion.value);
  const what = (shown?.scene.compiled.stages.length ?? 0) > 1 ? "a loop or a stage" : "a loop to change it";
  const advice = `${layout.value === "phone" ? "Tap" : "Click or drag"} ${what}`;
  return (
    <section id="nest" class={`panel ${isBroken.value ? "stale" : ""}`} aria-label="Loop nest">
      <header>
        <h2>Loop nest</h2>
        <span class="caption">
          {isBroken.value && shown ? "of the last program that compiled" : (shown?.caption ?? advice)}
        </span>
        {shown && <FigureButton name="loop nest" within=".panel" part=".nest" />}
        <button type="button" class="quiet" onClick={() => setText(!isText)}>
          {isText ? "As blocks" : "As text"}
        </button>
        <Enlarge part="nest" />
      </header>
      {shown ? (
        <Nest key={shown.scene.compiled.stages.map(({ name }) => name).join()} scene={shown.scene} isText={isText} />
      ) : (
        <p class="empty">The loops appear once the program compiles.</p>
      )}
      {openMenu.value && editable.value && (
        <ActionMenu key={openMenu.value} version={editable.value} menu={openMenu.value} />
      )}
      <Footer />
    </section>
  );
}
