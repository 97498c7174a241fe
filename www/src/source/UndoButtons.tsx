import { redo, undo } from "@codemirror/commands";
import { Icon } from "../ui/Icon.tsx";
import { canRedo, canUndo, editor } from "./editor.ts";

const BUTTONS = [
  { label: "Undo", icon: "undo", command: undo, isPossible: canUndo },
  { label: "Redo", icon: "redo", command: redo, isPossible: canRedo },
] as const;

/** They are never `disabled`, since the last undo would then drop the keyboard's focus. */
export function UndoButtons() {
  return (
    <>
      {BUTTONS.map(({ label, icon, command, isPossible }) => (
        <button
          key={label}
          type="button"
          class="quiet icon-only"
          aria-label={label}
          title={label}
          aria-disabled={!isPossible.value}
          onClick={() => command(editor)}
        >
          <Icon name={icon} />
        </button>
      ))}
    </>
  );
}
