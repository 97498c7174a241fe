import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { LoopNode } from "../engine/protocol.ts";
import { inspector } from "../engine/workers.ts";
import { applied } from "../source/edits.ts";
import { previewedEdit } from "../state/links.ts";
import type { Version } from "../state/program.ts";
import { layout } from "../state/view.ts";
import { moveFocus, useAnswer } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { type Action, actionForKey, actionsFor, defaultFactors } from "./actions.ts";
import { commit, menuLoop } from "./editing.ts";

const keyText = (shortcut: string) => shortcut.replace("+ArrowUp", " ↑").replace("+ArrowDown", " ↓");

/** Beside the loop's head, and above or beside its first statement, so that it never covers what it is about. */
function place(menu: HTMLElement) {
  const block = menu.closest(".loop");
  const head = block?.querySelector(".loop-head")?.getBoundingClientRect();
  if (!block || !head) return;
  const statements = [...block.querySelectorAll(".statement code")].map((code) => code.getBoundingClientRect());
  const { width, height } = menu.getBoundingClientRect();
  const ceiling = Math.min(...statements.map((box) => box.top)) - 10;
  const top = Math.max(8, Math.min(head.top - 24, ceiling - height, innerHeight - height - 8));
  const covered = statements.filter((box) => box.top < top + height);
  const left = Math.max(head.right + 8, ...covered.map((box) => box.right + 8));
  menu.style.top = `${top}px`;
  menu.style.left = `${Math.min(left, innerWidth - width - 8)}px`;
}

export function LoopMenu({ version, loop }: { version: Version; loop: LoopNode }) {
  const [factors, setFactors] = useState(() => defaultFactors(loop));
  const [chosen, setChosen] = useState(0);
  const ref = useRef<HTMLDivElement>(null);
  const actions = actionsFor(version, loop, factors);
  const edit = actions[chosen]?.edit ?? null;
  const isInline = layout.value === "phone";

  const refusal = useAnswer(async () => {
    if (!edit) return null;
    const source = applied(version.request.source, edit.changes);
    const { problems } = await inspector.ask((worker) => worker.analyze({ ...version.request, source }));
    return problems.find((problem) => problem.severity === "error")?.message ?? null;
  }, [edit?.directive]);

  useLayoutEffect(() => {
    if (ref.current && !isInline) place(ref.current);
    ref.current?.querySelector("button")?.focus({ preventScroll: true });
  }, [isInline]);

  useEffect(() => {
    previewedEdit.value = isInline ? null : edit;
    return () => {
      previewedEdit.value = null;
    };
  }, [edit?.directive, isInline]);

  useEffect(() => {
    function closeOutside({ target }: Event) {
      if (!(target as Element).closest(".loop-menu, .loop-head")) menuLoop.value = null;
    }
    addEventListener("pointerdown", closeOutside);
    addEventListener("focusin", closeOutside);
    return () => {
      removeEventListener("pointerdown", closeOutside);
      removeEventListener("focusin", closeOutside);
    };
  }, []);

  const run = (action: Action | undefined) => action && commit(action.edit, loop.stage, action.next);

  function onKeyDown(event: KeyboardEvent) {
    event.stopPropagation();
    const isTyping = event.target instanceof HTMLInputElement;
    const action = event.key === "Enter" && isTyping ? actions[chosen] : actionForKey(actions, event);
    const factor = actions[chosen]?.factor;
    if (event.key === "Escape") {
      ref.current?.closest(".loop")?.querySelector<HTMLElement>(".loop-head")?.focus();
      menuLoop.value = null;
    } else if (action) {
      event.preventDefault();
      run(action);
    } else if (!isTyping && factor && /^\d$/.test(event.key)) {
      ref.current?.querySelector<HTMLInputElement>(`input[name=${factor}]`)?.select();
    } else if (!isTyping) {
      moveFocus(event, "button", ["ArrowUp", "ArrowDown"]);
    }
  }

  return (
    <div class="loop-menu" role="dialog" aria-label={`Change the loop ${loop.name}`} ref={ref} onKeyDown={onKeyDown}>
      {actions.map((action, at) => {
        const { factor } = action;
        return (
          <div
            key={action.shortcut}
            class={`action action-${action.icon} ${at === chosen ? "chosen" : ""}`}
            onPointerMove={() => setChosen(at)}
            onFocusIn={() => setChosen(at)}
          >
            <button
              type="button"
              aria-keyshortcuts={action.shortcut}
              disabled={!action.edit}
              onClick={() => run(action)}
            >
              <Icon name={action.icon} />
              {action.label} {action.target && <code>{action.target}</code>}
            </button>
            {factor && (
              <input
                name={factor}
                aria-label={`${action.label} how many`}
                inputMode="numeric"
                defaultValue={factors[factor]}
                onInput={({ currentTarget }) => {
                  currentTarget.value = currentTarget.value.replace(/\D/g, "").slice(0, 6);
                  setFactors({ ...factors, [factor]: Number(currentTarget.value) || defaultFactors(loop)[factor] });
                }}
              />
            )}
            <kbd>{keyText(action.shortcut)}</kbd>
          </div>
        );
      })}
      {refusal.value && !refusal.isPending && (
        <p class="refusal" role="status">
          This would be refused: <Prose text={refusal.value} />
        </p>
      )}
    </div>
  );
}
