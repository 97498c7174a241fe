// Your work: all that is saved in this browser, to reopen, rename, download or delete. It follows what other tabs do.

import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { findLesson } from "../lessons/catalog.ts";
import { given } from "../state/data.ts";
import { Dialog } from "../ui/Dialog.tsx";
import { download } from "../ui/download.ts";
import { plural } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { currentWork } from "./autosave.ts";
import { saveData } from "./data-store.ts";
import { downloadProgram } from "./download.ts";
import { deleteWork, go, openFile } from "./session.ts";
import {
  type Entry,
  isWork,
  newestFirst,
  read,
  readAll,
  readWork,
  storeRevision,
  unsaved,
  type Work,
  write,
} from "./store.ts";
import { titleOf } from "./text.ts";
import "./share.css";

const FAULTS = { damaged: "Damaged entry", newer: "Saved by a newer Nestling" };
const MAX_EXCERPT_LENGTH = 120;
const MAX_NAME_LENGTH = 100;

function defaultName({ progress, source }: Work): string {
  try {
    return progress ? findLesson(progress.lesson, progress.text).title : titleOf(source);
  } catch {
    // Its lesson is not in this release, and it opens as a program.
    return titleOf(source);
  }
}

const nameOf = (entry: Entry) => (isWork(entry) ? (entry.name ?? defaultName(entry)) : FAULTS[entry.fault]);

function Summary({ work: { id, source, saved, inputs, progress } }: { work: Work }) {
  const lines = source.split("\n");
  const time = new Date(saved).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const details = [
    progress ? `lesson, at step ${progress.at + 1}` : plural(lines.length, "line"),
    id === currentWork.value?.id && "open here",
    ...new Set(inputs.map(({ file }) => file ?? "typed values")),
  ];
  return (
    <>
      <span class="caption">
        {unsaved.value.has(id) ? <b class="written">Not saved</b> : time} · {details.filter(Boolean).join(" · ")}
      </span>
      <code class="caption">
        {(lines.find((line) => line.startsWith("output")) ?? lines[0]).slice(0, MAX_EXCERPT_LENGTH)}
      </code>
    </>
  );
}

/** Enter, or going elsewhere, takes the name. An empty one gives the entry its program's title back. */
function NameField({ work, onDone }: { work: Work; onDone(): void }) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
  }, []);

  function rename({ value }: HTMLInputElement) {
    const latest = readWork(work.id);
    if (latest && value.trim() !== nameOf(latest)) write({ ...latest, name: value.trim() || null });
    onDone();
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.isComposing || (event.key !== "Enter" && event.key !== "Escape")) return;
    // Escape would close the dialog too, and Enter would press the button that gets the focus.
    event.preventDefault();
    const input = event.currentTarget as HTMLInputElement;
    if (event.key === "Escape") input.value = nameOf(work);
    input.closest("li")?.querySelector("button")?.focus();
  }

  return (
    <div class="entry">
      <input
        ref={field}
        aria-label="Name"
        defaultValue={nameOf(work)}
        placeholder={defaultName(work)}
        maxLength={MAX_NAME_LENGTH}
        onKeyDown={onKeyDown}
        onBlur={({ currentTarget }) => rename(currentTarget)}
      />
      <Summary work={work} />
    </div>
  );
}

interface RowProps {
  entry: Entry;
  isDeleted: boolean;
  onOpen(): void;
  onDelete(): void;
  onRestore(): void;
}

function Row({ entry, isDeleted, onOpen, onDelete, onRestore }: RowProps) {
  const [isRenaming, setRenaming] = useState(false);
  const name = nameOf(entry);
  const work = isWork(entry) && !isDeleted ? entry : null;

  function downloadLatest() {
    const latest = read(entry.id) ?? entry;
    if (isWork(latest)) downloadProgram(latest);
    else download("saved-work.txt", latest.stored);
  }

  // The keys keep the focus on its button while the others come and go.
  return (
    <li>
      {!work ? (
        <div class="entry">
          {isDeleted ? <s>{name}</s> : <b>{name}</b>}
          <span class="caption">{isDeleted ? "Deleted" : "It can only be downloaded"}</span>
        </div>
      ) : isRenaming ? (
        <NameField work={work} onDone={() => setRenaming(false)} />
      ) : (
        <button key="open" type="button" class="entry" onClick={() => go("", { work: work.id }).then(onOpen)}>
          <b>{name}</b>
          <Summary work={work} />
        </button>
      )}
      {work && (
        <button
          key="rename"
          type="button"
          class="quiet"
          title="Rename"
          aria-label={`Rename ${name}`}
          onClick={() => setRenaming(true)}
        >
          <Icon name="edit" />
        </button>
      )}
      <button
        key="download"
        type="button"
        class="quiet"
        title="Download"
        aria-label={`Download ${name}`}
        onClick={downloadLatest}
      >
        <Icon name="download" />
      </button>
      <button
        key="delete"
        type="button"
        class="quiet"
        title={isDeleted ? undefined : "Delete"}
        aria-label={`${isDeleted ? "Restore" : "Delete"} ${name}`}
        onClick={isDeleted ? onRestore : onDelete}
      >
        {isDeleted ? "Restore" : <Icon name="trash" />}
      </button>
    </li>
  );
}

export function WorkDialog({ onClose: close }: { onClose(): void }) {
  const chooser = useRef<HTMLInputElement>(null);
  const stored = useMemo(readAll, [storeRevision.value]);
  /** As they were when they were deleted here. One that another tab has saved since is simply there again. */
  const [removed, setRemoved] = useState<ReadonlyMap<string, Entry>>(new Map());
  const deleted = [...removed.values()].filter(({ id }) => !stored.some((entry) => entry.id === id));
  const entries = [...stored, ...deleted].sort(newestFirst);
  // The data of what was deleted stays for as long as that can be restored. Its room may then be needed.
  useEffect(() => () => saveData(currentWork.peek() ? given.peek() : new Map()), []);

  function remove(entry: Entry) {
    const latest = read(entry.id) ?? entry;
    setRemoved((before) => new Map(before).set(entry.id, latest));
    void deleteWork(entry.id);
  }

  function restore(entry: Entry) {
    if (!read(entry.id)) write(entry);
    setRemoved((before) => new Map([...before].filter(([id]) => id !== entry.id)));
  }

  return (
    <Dialog class="work" heading="Your work" onClose={close}>
      {entries.length === 0 ? (
        <p class="empty">Nothing yet. Edit any program, and it is saved here as you type.</p>
      ) : (
        <ul aria-label="Saved programs">
          {entries.map((entry) => (
            <Row
              key={entry.id}
              entry={entry}
              isDeleted={deleted.includes(entry)}
              onOpen={close}
              onDelete={() => remove(entry)}
              onRestore={() => restore(entry)}
            />
          ))}
        </ul>
      )}
      <footer class="toolbar">
        <button type="button" class="button" onClick={() => go("#new").then(close)}>
          <Icon name="add" /> New program
        </button>
        <button type="button" class="button" onClick={() => chooser.current?.click()}>
          <Icon name="folder" /> Open a .nest file
        </button>
        <input
          ref={chooser}
          type="file"
          hidden
          onChange={({ currentTarget: { files } }) => files?.[0] && openFile(files[0]).then(close)}
        />
        <p class="caption">
          Programs are saved in this browser only, each with up to 256 MiB of data. Download what you must not lose.
        </p>
      </footer>
    </Dialog>
  );
}
