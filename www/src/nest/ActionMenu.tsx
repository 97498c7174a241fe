// The menu of a loop, a stage or the whole schedule. Each item is enabled once the compiler has accepted its edit.

import "./menu.css";
import { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { isEmbedded } from "../state/embedding.ts";
import { previewedEdit } from "../state/links.ts";
import type { Version } from "../state/program.ts";
import { layout } from "../state/view.ts";
import { moveFocus } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { type Action, type Factor, judge, type Verdict } from "./actions/judge.ts";
import { copiesOf, defaultFactors, type Factors } from "./actions/loops.ts";
import { offerFor } from "./actions/offers.ts";
import { isMovable } from "./actions/stages.ts";
import { isAutomatic } from "./actions/starts.ts";
import { perform } from "./commands.ts";
import { type Menu, openMenu, shortcutOf, showWasm } from "./editing.ts";

const MARGIN = 8;

const keyText = (shortcut: string) => shortcut.replace("+ArrowUp", " ↑").replace("+ArrowDown", " ↓");

/** Beside what opened it, and past the nest where there is room, so that it covers neither the loops nor the source. */
function place(menu: HTMLElement, anchor: HTMLElement) {
  const { width, height } = menu.getBoundingClientRect();
  const head = anchor.getBoundingClientRect();
  const right = anchor.closest(".panel")?.getBoundingClientRect().right ?? head.right;
  const left = Math.min(
    Math.max(head.right + MARGIN, Math.min(right - 40, head.right + 160)),
    innerWidth - width - MARGIN,
  );
  // The room below is for a reason, which must not move the items when it appears.
  menu.style.top = `${Math.max(MARGIN, Math.min(head.top - 40, innerHeight - height - 96))}px`;
  menu.style.left = `${left}px`;
  menu.style.maxHeight = `calc(100dvh - ${menu.style.top} - ${MARGIN}px)`;
}

/** The verdicts so far, by label. They are asked for one at a time, so that an edit never waits behind them all. */
function useVerdicts(version: Version, actions: readonly Action[]) {
  const [verdicts, setVerdicts] = useState<ReadonlyMap<string, Verdict>>(new Map());
  const record = ({ label }: Action, verdict: Verdict) => setVerdicts((known) => new Map(known).set(label, verdict));
  useEffect(() => {
    let isWanted = true;
    void (async () => {
      for (const action of actions) {
        const verdict = await judge(version, action);
        if (!isWanted) return;
        record(action, verdict);
      }
    })();
    return () => {
      isWanted = false;
    };
  }, [actions]);
  return { verdicts, record };
}

function useClosingFromOutside(anchor: HTMLElement) {
  useEffect(() => {
    const listening = new AbortController();
    function close(event: Event) {
      const element = event.target as Element;
      if (!anchor.contains(element) && !element.closest(".nest-menu")) openMenu.value = null;
    }
    for (const type of ["pointerdown", "focusin"]) addEventListener(type, close, listening);
    return () => listening.abort();
  }, [anchor]);
}

export function ActionMenu({ version, menu: { target, anchor } }: { version: Version; menu: Menu }) {
  const [typed, setTyped] = useState<Partial<Factors>>({});
  const [chosenLabel, choose] = useState<string | null>(null);
  const ref = useRef<HTMLDivElement>(null);
  const reasonId = useId();
  const { heading, groups } = useMemo(() => offerFor(version, target, typed), [version, typed]);
  const actions = useMemo(() => groups.flat(), [groups]);
  const { verdicts, record } = useVerdicts(version, actions);
  // The bottom of an embed may be far out of sight.
  const isSheet = layout.value === "phone" && !isEmbedded;

  const isAllowed = ({ label }: Action) => "changes" in (verdicts.get(label) ?? {});
  const isRefused = ({ label }: Action) => "refusal" in (verdicts.get(label) ?? {});
  const listed = groups.map((group) => group.filter((action) => !action.isOptional || isAllowed(action)));
  const chosen = actions.find(({ label }) => label === chosenLabel);
  const verdict = chosen && verdicts.get(chosen.label);
  const reason = verdict && ("refusal" in verdict ? verdict.refusal : verdict.remark);

  useClosingFromOutside(anchor);
  useLayoutEffect(() => {
    if (ref.current && !isSheet) place(ref.current, anchor);
  }, [isSheet, listed.flat().length]);
  useLayoutEffect(() => {
    const first = ref.current?.querySelector<HTMLElement>(".action button") ?? ref.current;
    first?.focus({ preventScroll: true });
  }, []);
  useEffect(() => {
    previewedEdit.value = !isSheet && verdict && "changes" in verdict ? verdict.changes : null;
    return () => {
      previewedEdit.value = null;
    };
  }, [verdict, isSheet]);

  function close() {
    anchor.focus({ preventScroll: true });
    openMenu.value = null;
  }

  async function run(action: Action) {
    choose(action.label);
    const refusal = await perform(version, action);
    if (refusal) record(action, { refusal });
  }

  function goToWasm() {
    close();
    showWasm();
    if (isSheet) document.getElementById("result")?.scrollIntoView();
  }

  function onKeyDown(event: KeyboardEvent) {
    const isTyping = event.target instanceof HTMLInputElement;
    const shortcut = shortcutOf(event);
    const action = event.key === "Enter" && isTyping ? chosen : actions.find((item) => item.shortcut === shortcut);
    if (event.key === "Escape") {
      close();
    } else if (action || (shortcut === "W" && target?.loop)) {
      event.preventDefault();
      if (action) void run(action);
      else goToWasm();
    } else if (!isTyping && /^\d$/.test(event.key)) {
      ref.current?.querySelector<HTMLInputElement>(".chosen input")?.select();
    } else if (!isTyping || /^Arrow(Up|Down)$/.test(event.key)) {
      // From a number, the arrows go on from its item.
      if (isTyping) ref.current?.querySelector<HTMLElement>(".chosen button")?.focus();
      moveFocus(event, ".action button", ["ArrowUp", "ArrowDown"]);
    }
  }

  const factorField = (factor: Factor, name: string) => (
    <input
      key={factor}
      aria-label={name}
      inputMode="numeric"
      defaultValue={target ? defaultFactors(copiesOf(version.compiled, target))[factor] : undefined}
      onFocus={({ currentTarget }) => currentTarget.select()}
      onInput={({ currentTarget }) => {
        currentTarget.value = currentTarget.value.replace(/\D/g, "").slice(0, 6);
        setTyped({ ...typed, [factor]: Number(currentTarget.value) });
      }}
    />
  );

  const row = (label: string) => ({
    class: `action ${label === chosenLabel ? "chosen" : ""}`,
    // The focus follows the pointer, so that Enter does what the preview shows.
    onPointerMove({ currentTarget, pointerType }: PointerEvent) {
      if (label === chosenLabel || pointerType === "touch" || document.activeElement instanceof HTMLInputElement)
        return;
      (currentTarget as HTMLElement).querySelector("button")?.focus({ preventScroll: true });
    },
    onFocusIn: () => choose(label),
  });

  const isPlaceable =
    target?.loop && isMovable(version.compiled, target.stage) && !isAutomatic(version.compiled, target.stage);
  const name = target?.loop ? `the loop ${target.loop}` : target ? `the stage ${target.stage}` : "the schedule";
  return (
    <div class="nest-menu" role="dialog" aria-label={`Change ${name}`} tabIndex={-1} ref={ref} onKeyDown={onKeyDown}>
      <div class="menu-heading">
        <p class="caption grows">
          <Prose text={heading} />
        </p>
        {isSheet && (
          <button type="button" class="quiet" aria-label="Close" onClick={close}>
            <Icon name="close" />
          </button>
        )}
      </div>
      <div class="action-groups" aria-busy={actions.some(({ label }) => !verdicts.has(label))}>
        {listed.map((group, at) => (
          <div key={at} class="actions">
            {group.map((action) => (
              <div key={action.label} {...row(action.label)}>
                <button
                  type="button"
                  aria-keyshortcuts={action.shortcut}
                  aria-disabled={isRefused(action)}
                  aria-describedby={action === chosen ? reasonId : undefined}
                  onClick={() => run(action)}
                >
                  <Icon name={action.icon} />
                  <span>
                    <Prose text={action.label} />
                  </span>
                </button>
                {Object.entries(action.factors ?? {}).map(([factor, name]) => factorField(factor as Factor, name))}
                {action.directive && <code class="directive">{action.directive}</code>}
                {action.shortcut && <kbd>{keyText(action.shortcut)}</kbd>}
              </div>
            ))}
          </div>
        ))}
        {target?.loop && (
          <div class="actions">
            {isPlaceable && (
              <div {...row("place")}>
                <button
                  type="button"
                  onClick={() => {
                    openMenu.value = { target: { stage: target.stage }, anchor };
                  }}
                >
                  <Icon name="place" />
                  <span>
                    Place <code>{target.stage}</code>…
                  </span>
                </button>
              </div>
            )}
            <div {...row("wasm")}>
              <button type="button" aria-keyshortcuts="W" onClick={goToWasm}>
                <Icon name="arrow" />
                Show it in the wasm
              </button>
              <kbd>W</kbd>
            </div>
          </div>
        )}
      </div>
      <p id={reasonId} class={`menu-reason ${chosen && isRefused(chosen) ? "refusal" : ""}`} role="status">
        {reason && <Prose text={reason} />}
      </p>
    </div>
  );
}
