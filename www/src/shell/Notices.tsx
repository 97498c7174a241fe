// The lines under the top bar: what could not be opened or saved, and a new release.

import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { isOutdated } from "../offline/release.ts";
import { currentWork, missingInputs, storedWork } from "../share/autosave.ts";
import { unsavedData } from "../share/data-store.ts";
import { downloadProgram } from "../share/download.ts";
import { savedWork } from "../share/session.ts";
import { unsaved } from "../share/store.ts";
import { given } from "../state/data.ts";
import { isEmbedded } from "../state/embedding.ts";
import { Icon } from "../ui/Icon.tsx";
import { notice } from "./notice.ts";

const CAUSES = {
  full: "this browser’s storage is full. Delete some of your work to make room",
  denied: "this browser allows the page no storage",
  large: "a program keeps at most 256 MiB of data",
};

interface LineProps {
  /** The text of its button, if it has one. */
  action?: string;
  onAction?(): void;
  /** Whether the page stays where it is when the line appears. */
  canWait?: boolean;
  children: ComponentChildren;
}

function Line({ action, onAction, canWait, children }: LineProps) {
  const ref = useRef<HTMLDivElement>(null);
  // On a phone the top of the page is mostly out of sight. An embed must not scroll the page around it.
  useEffect(() => {
    if (!canWait && !isEmbedded) ref.current?.scrollIntoView({ block: "nearest" });
  }, []);
  return (
    <div class="notice" role="alert" ref={ref}>
      <Icon name="alert" />
      <p class="grows">{children}</p>
      {action && (
        <button type="button" class="button" onClick={onAction}>
          {action}
        </button>
      )}
    </div>
  );
}

function UnsavedProgram() {
  const present = unsaved.value.get(currentWork.value?.id ?? "");
  const shown = present ?? [...unsaved.value.values()].at(-1);
  if (!shown) return null;
  return (
    <Line action="Download" onAction={() => downloadProgram(shown.work)}>
      {present ? "This program" : "An earlier edit"} is not saved: {CAUSES[shown.cause]}. Download it, or share a link,
      before you leave.
    </Line>
  );
}

const dataText = (name: string, file: string | null) => (
  <>
    The data for <code>{name}</code> ({file ?? "typed values"})
  </>
);

function UnsavedData() {
  return [...given.value].map(([name, data]) => {
    const state = unsavedData.value.get(data);
    if (!state || state === "writing") return null;
    return (
      <Line key={name}>
        {dataText(name, data.file)} is in use, but not saved: {CAUSES[state]}. It lasts until you reload or close this
        tab.
      </Line>
    );
  });
}

function MissingData() {
  const missing = missingInputs.value.filter(({ name }) => !given.value.has(name));
  return missing.map((input) => (
    <Line
      key={input.name}
      action="Keep the sample"
      onAction={() => {
        missingInputs.value = missing.filter((other) => other !== input);
      }}
    >
      {dataText(input.name, input.file)} was not kept in this browser, so the input has its sample. Give it the data
      again.
    </Line>
  ));
}

function dismiss() {
  notice.value = null;
}

export function Notices() {
  const isAllSaved = unsaved.value.size === 0 && unsavedData.value.size === 0;
  return (
    <div class="notices">
      {notice.value && (
        <Line action="Dismiss" onAction={dismiss}>
          {notice.value}
        </Line>
      )}
      <UnsavedProgram />
      <UnsavedData />
      <MissingData />
      {currentWork.value && !storedWork.value && (
        <Line action="Save it again" onAction={savedWork}>
          This program was deleted from Your work. It is gone once you leave it, unless you edit or save it.
        </Line>
      )}
      {isOutdated.value && (
        <Line canWait action="Reload" onAction={() => location.reload()}>
          A new release of Nestling is ready.{" "}
          {isAllSaved ? "Reloading keeps your work." : "Reloading loses what is not saved."}
        </Line>
      )}
    </div>
  );
}
