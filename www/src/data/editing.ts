// What the Data panel's dialogs show. The code that reads data is fetched only when some is offered.

import { signal } from "@preact/signals";
import type { TensorInfo } from "../engine/protocol.ts";
import { opened } from "../share/session.ts";
import { given, setGiven } from "../state/data.ts";
import type { Version } from "../state/program.ts";
import { result } from "../state/run.ts";
import type { Choice, FileOffer } from "./files.ts";
import type { Refusal } from "./reader.worker.ts";
import type { TablePreview } from "./table.ts";

/** The input whose dialog is open, and how the last offer for it fared. */
export interface Editing {
  name: string;
  file?: FileOffer;
  refusal?: Refusal;
  choice?: Choice;
  table?: TablePreview;
}

export const editing = signal<Editing | null>(null);

/** A dropped file that several inputs could take. */
export interface Unplaced {
  file: File;
  inputs: TensorInfo[];
  onAnswer(name: string | undefined): void;
}

export const unplaced = signal<Unplaced | null>(null);

/** A `+=` output is an input too. */
export const inputsOf = (version: Version | null) =>
  version?.compiled.tensors.filter(
    ({ name, role }) =>
      role === "input" || (role === "output" && result.value?.inputs.some((shown) => shown.name === name)),
  ) ?? [];

/** The input whose file is being read. */
export const reading = signal<string | null>(null);

/** What is typed for each input and not yet used. It outlasts the dialog. */
export const drafts = new Map<string, string>();

export const without = (name: string | undefined) => [...given.peek()].filter(([other]) => other !== name);

export function takeSample(name: string) {
  editing.value = null;
  if (given.peek().has(name)) setGiven(new Map(without(name)));
}

// Another program's input of the same name is another thing.
opened.subscribe(() => {
  drafts.clear();
  unplaced.peek()?.onAnswer(undefined);
  editing.value = null;
});
