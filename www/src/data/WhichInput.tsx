import "./dialog.css";
import { useEffect, useRef } from "preact/hooks";
import { Dialog } from "../ui/Dialog.tsx";
import { typeText } from "../ui/format.ts";
import type { Unplaced } from "./editing.ts";

export function WhichInput({ file, inputs, onAnswer }: Unplaced) {
  const choices = useRef<HTMLDivElement>(null);
  useEffect(() => choices.current?.querySelector("button")?.focus(), [file]);
  return (
    <Dialog
      class="input-dialog"
      heading={
        <>
          Which input takes <code>{file.name}</code>?
        </>
      }
      onClose={() => onAnswer(undefined)}
    >
      <div class="toolbar" ref={choices}>
        {inputs.map((input) => (
          <button key={input.name} type="button" class="button" onClick={() => onAnswer(input.name)}>
            <code>
              <b>{input.name}</b> {typeText(input)}
            </code>
          </button>
        ))}
      </div>
    </Dialog>
  );
}
