// Giving an input its data. What is refused changes nothing.

import { batch, effect, signal } from "@preact/signals";
import type { TensorInfo } from "../engine/protocol.ts";
import { Stoppable, Stopped } from "../engine/workers.ts";
import { opened } from "../share/session.ts";
import { changeSource } from "../source/editor.ts";
import { setSize } from "../source/edits.ts";
import { type Given, given, setGiven } from "../state/data.ts";
import { analysis, current, isBroken, source, type Version } from "../state/program.ts";
import { result } from "../state/run.ts";
import type { Choice, FileOffer } from "./files.ts";
import type { Answer, Offer, Reader, Refusal } from "./reader.worker.ts";
import type { TablePreview } from "./table.ts";

export const reader = new Stoppable<Reader>(
  () => new Worker(new URL("./reader.worker.ts", import.meta.url), { type: "module" }),
);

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

const refused = (message: string): Answer => ({ refusal: { message, hint: null } });

/** What is typed for each input and not yet used. It outlasts the dialog. */
export const drafts = new Map<string, string>();

/** The inputs that other files of the same drop are about to fill, so that their present data binds no size. */
export const awaited = new Set<string>();

function heldShapes({ compiled }: Version) {
  const fitting = compiled.tensors.filter(
    ({ name, shape }) => !awaited.has(name) && given.peek().get(name)?.tensor.shape.join() === shape.join(),
  );
  return new Map(fitting.map(({ name, shape }) => [name, shape]));
}

/** The present version once it is there, or null if the text has an error. */
export function compiled(): Promise<Version | null> {
  return new Promise((resolve) => {
    effect(function () {
      if (!current.value && !(isBroken.value && analysis.value?.source === source.value)) return;
      resolve(current.value);
      this.dispose();
    });
  });
}

async function read(version: Version | null, name: string, offered: Offer): Promise<Answer | null> {
  if (!version) return refused("the program has an error, so it is not known what the input takes");
  await reader.settle(0);
  reading.value = name;
  const answer = await reader
    .ask(async (worker) => await worker.read(version.request, name, offered, heldShapes(version)))
    .catch((error: Error) => (error instanceof Stopped ? null : refused(error.message)));
  if (!answer) return null;
  reading.value = null;
  return source.peek() === version.request.source ? answer : refused("the program changed meanwhile");
}

/** `from` names the input that has had the data so far, if it was read before. */
export async function offer(name: string, offered: Offer, from?: string) {
  const version = await compiled();
  const answer = await read(version, name, offered);
  if (!answer) return;
  const { table, isPicture } = answer;
  const file = table?.offer ?? ("file" in offered ? offered : undefined);
  if (!version || !("readings" in answer)) {
    editing.value = { name, file, ...answer };
    return;
  }
  const origin: Omit<Given, "tensor" | "remark"> = given.peek().get(from ?? "") ?? {
    file: file?.file.name ?? null,
    text: "text" in offered ? offered.text : null,
    table,
    isPicture,
  };
  const changed = Object.entries(answer.sizes).filter(([size, value]) => value !== version.request.sizes[size]);
  const added = answer.readings.map(({ name, tensor, remark }) => [name, { ...origin, tensor, remark }] as const);
  if ("text" in offered) drafts.delete(name);
  batch(() => {
    // A table stays in view, to be checked and corrected.
    editing.value = table ? { name } : null;
    setGiven(new Map([...without(from), ...added]));
    if (changed.length > 0) changeSource(changed.map(([size, value]) => setSize(source.peek(), size, value)));
  });
}

const without = (name: string | undefined) => [...given.peek()].filter(([other]) => other !== name);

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
