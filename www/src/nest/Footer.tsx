// The controls of the whole schedule, below the nest.

import { UndoButtons } from "../source/UndoButtons.tsx";
import { chosenStep } from "../state/links.ts";
import { shownStep } from "../state/steps.ts";
import { layout } from "../state/view.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { AT_ROOT, dropTarget, INLINE, legalDrops, targetClass } from "./dragging.ts";
import { editable, isLocked, openMenu, remark, type Start, toggleMenu, withCommands } from "./editing.ts";

const STARTS: Record<Start, string> = { plain: "plain loops", automatic: "the automatic schedule" };

function Remark() {
  const shown = remark.value;
  return (
    <div class="remarks" role="status">
      {shown && (
        <p class={`nest-remark ${shown.isRefusal ? "refusal" : ""}`}>
          <span class="grows">
            <Prose text={shown.text} />
          </span>
          <button
            type="button"
            class="quiet icon-only"
            aria-label="Dismiss"
            onClick={() => {
              remark.value = null;
            }}
          >
            <Icon name="close" />
          </button>
        </p>
      )}
    </div>
  );
}

function DropZones() {
  const zones = Object.entries({ [AT_ROOT]: "Store it whole", [INLINE]: "Inline it" });
  if (!zones.some(([key]) => legalDrops.value.has(key))) return null;
  return (
    <div class="drop-zones">
      {zones.map(([key, text]) => (
        <span key={key} class={targetClass(key)} {...dropTarget(editable.value, key)}>
          {text}
        </span>
      ))}
    </div>
  );
}

function Starts() {
  return (
    <>
      <span class="muted starts">Start from</span>
      {(Object.keys(STARTS) as Start[]).map((start) => (
        <button
          key={start}
          type="button"
          class="quiet"
          aria-label={`Start from ${STARTS[start]}`}
          onClick={() => isLocked() || withCommands(({ startOver }) => startOver(start))}
        >
          {STARTS[start]}
        </button>
      ))}
      <button
        type="button"
        class="quiet icon-only"
        aria-label="Remove a directive"
        title="Remove a directive"
        aria-haspopup="dialog"
        aria-expanded={openMenu.value?.target === null}
        onClick={(event) => toggleMenu(null, event.currentTarget)}
      >
        <Icon name="trash" />
      </button>
    </>
  );
}

export function Footer() {
  return (
    <>
      <Remark />
      <footer>
        {layout.value !== "phone" && <UndoButtons />}
        <span class="key">
          <code class="written">written</code>
          <code class="read">read</code>
          <span>
            <Icon name="buffer" /> buffer
          </span>
          <span>
            <Icon name="right" /> collapsed loops
          </span>
        </span>
        {shownStep.value ? (
          <button
            type="button"
            class="quiet"
            onClick={() => {
              chosenStep.value = null;
            }}
          >
            Back to the last step
          </button>
        ) : (
          <Starts />
        )}
        <DropZones />
      </footer>
    </>
  );
}
