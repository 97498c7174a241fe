// Where one input gets its sample, a file or typed values.

import "./dialog.css";
import { useEffect, useRef, useState } from "preact/hooks";
import type { CsvOptions } from "../../../js/playground.ts";
import type { TensorInfo } from "../engine/protocol.ts";
import { BindingSelect } from "../live/BindingSelect.tsx";
import { given } from "../state/data.ts";
import { Dialog } from "../ui/Dialog.tsx";
import { plural, typeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { takeFiles } from "./drops.ts";
import { drafts, type Editing, editing, reading, takeSample } from "./editing.ts";
import type { FileOffer } from "./files.ts";
import { offer } from "./offers.ts";
import { inPageWords, TableOptions } from "./TableOptions.tsx";
import { TableRows } from "./TableRows.tsx";

const EXAMPLES = ["0.5", "1 2 3 4", "1 2 3\n4 5 6"];
const MAX_CHOICES = 200;

function close() {
  editing.value = null;
}

/** Another delimiter or first line may give other columns, which then have to be chosen again. */
const withOptions = ({ file, columns, csv: old }: FileOffer, csv: CsvOptions): FileOffer => ({
  file,
  csv,
  columns: old?.delimiter === csv.delimiter && old?.skip === csv.skip ? columns : undefined,
});

function Refused({ name, file, refusal }: Editing) {
  if (!refusal) return null;
  const { message, hint, scaled } = refusal;
  return (
    <div class="problem error" role="alert">
      <Icon name="alert" />
      <div>
        <strong>Nothing was changed</strong>
        <p>
          {file && <code>{file.file.name}: </code>}
          {message}
        </p>
        {hint && <p class="muted">{inPageWords(hint)}</p>}
        {file && scaled && (
          <button type="button" class="button" onClick={() => offer(name, { ...file, scaled })}>
            Scale it to {scaled.width} by {scaled.height}
          </button>
        )}
      </div>
    </div>
  );
}

function WhichPart({ name, file, choice }: Editing) {
  const arrays = useRef<HTMLDivElement>(null);
  useEffect(() => arrays.current?.querySelector("button")?.focus(), [choice]);
  if (!file || !choice) return null;
  return (
    <div>
      <p role="alert">
        <code>{file.file.name}</code> has {plural(choice.names.length, choice.noun)} of numbers. Which one is{" "}
        <code>{name}</code>?
      </p>
      {choice.noun === "array" && (
        <Scroller class="toolbar choices" ref={arrays} label="The arrays">
          {choice.names.slice(0, MAX_CHOICES).map((array) => (
            <button key={array} type="button" class="button" onClick={() => offer(name, { ...file, array })}>
              <span>{array}</span>
            </button>
          ))}
        </Scroller>
      )}
    </div>
  );
}

function FileButton({ name, text }: { name: string; text: string }) {
  const chooser = useRef<HTMLInputElement>(null);
  return (
    <>
      <button type="button" class="button" onClick={() => chooser.current?.click()}>
        <Icon name="upload" /> {text}
      </button>
      <input
        ref={chooser}
        type="file"
        hidden
        onChange={({ currentTarget }) => {
          void takeFiles([...(currentTarget.files ?? [])], name);
          // Choosing the same file again, once it is mended, must count as a change.
          currentTarget.value = "";
        }}
      />
    </>
  );
}

export function InputDialog({ input, state }: { input: TensorInfo; state: Editing }) {
  const { name, shape } = input;
  const data = given.value.get(name);
  const [text, setText] = useState(drafts.get(name) ?? data?.text ?? "");
  /** The state in which the user left a table for typing. A new file brings its table back. */
  const [typingIn, setTypingIn] = useState<Editing | null>(null);
  const isUnused = Boolean(state.refusal ?? state.choice);
  const table = typingIn === state ? undefined : isUnused ? state.table : data?.table;
  const status = reading.value === name && "Reading…";
  return (
    <Dialog
      class={`input-dialog ${table ? "has-table" : ""}`}
      data-input={name}
      heading={
        <>
          Data for{" "}
          <code>
            {name} {typeText(input)}
          </code>
        </>
      }
      closedby={isUnused || text !== (data?.text ?? "") ? "closerequest" : "any"}
      onClose={close}
    >
      {data?.file && (
        <p class="muted">
          Its data {isUnused && "still "}comes from <code>{data.file}</code>
          {data.remark && !table && ` (${data.remark})`}.
        </p>
      )}
      <Refused {...state} />
      <WhichPart {...state} />
      {table ? (
        <>
          <TableRows preview={table} onChoose={(columns) => offer(name, { ...table.offer, columns })} />
          <TableOptions
            key={table.offer.file.name}
            options={table.offer.csv ?? {}}
            onChange={(csv) => offer(name, withOptions(table.offer, csv))}
          />
          <div class="toolbar">
            <FileButton name={name} text="Another file" />
            <button type="button" class="button" onClick={() => setTypingIn(state)}>
              Type values
            </button>
            <button type="button" class="button" onClick={() => takeSample(name)}>
              Use the sample
            </button>
            <p class="caption status" role="status">
              {status}
            </p>
            <button type="button" class={`button ${isUnused ? "" : "primary"}`} onClick={close}>
              {isUnused ? "Cancel" : "Done"}
            </button>
          </div>
        </>
      ) : (
        <>
          <div class="drop-zone">
            <FileButton name={name} text="Choose a file" />
            <p class="caption" role="status">
              {status || "or drop a .npy, .npz, .safetensors, CSV or picture here. The sizes follow it."}
            </p>
          </div>
          <div>
            <BindingSelect tensor={input} />
          </div>
          <label class="typed">
            <span>
              <b>Or type values</b>{" "}
              <span class="caption">in rows or in brackets, or paste them from a spreadsheet</span>
            </span>
            <textarea
              rows={5}
              spellcheck={false}
              wrap="off"
              value={text}
              placeholder={
                EXAMPLES[shape.length] ?? `${"[".repeat(shape.length)}1, 2], [3, 4${"]".repeat(shape.length)}`
              }
              onInput={({ currentTarget: { value } }) => {
                setText(value);
                drafts.set(name, value);
              }}
              onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && offer(name, { text })}
            />
          </label>
          <div class="toolbar">
            <p class="caption grows">
              It is saved with your work in this browser. A link holds typed values, but no file.
            </p>
            <button type="button" class="button" onClick={() => takeSample(name)}>
              Use the sample
            </button>
            <button type="button" class="button primary" onClick={() => offer(name, { text })}>
              Use these values
            </button>
          </div>
        </>
      )}
    </Dialog>
  );
}
