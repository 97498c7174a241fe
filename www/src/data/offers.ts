// Giving an input its data. What is refused changes nothing.

import { batch, effect, signal } from "@preact/signals";
import { Stoppable, Stopped } from "../engine/workers.ts";
import { opened } from "../share/session.ts";
import { changeSource } from "../source/editor.ts";
import { setSize } from "../source/edits.ts";
import { given, setGiven } from "../state/data.ts";
import { analysis, current, isBroken, source, type Version } from "../state/program.ts";
import type { Choice, FileOffer } from "./files.ts";
import type { Answer, Offer, Reader, Refusal } from "./reader.worker.ts";

const reader = new Stoppable<Reader>(
  () => new Worker(new URL("./reader.worker.ts", import.meta.url), { type: "module" }),
);

/** The input whose dialog is open, and how the last offer for it fared. */
export interface Editing {
  name: string;
  file?: FileOffer;
  refusal?: Refusal;
  choice?: Choice;
}

export const editing = signal<Editing | null>(null);

/** The input whose file is being read. */
export const reading = signal<string | null>(null);

const refused = (message: string): Answer => ({ refusal: { message, hint: null, isTable: false } });

function heldShapes({ compiled }: Version) {
  const fitting = compiled.tensors.filter(
    ({ name, shape }) => given.peek().get(name)?.tensor.shape.join() === shape.join(),
  );
  return new Map(fitting.map(({ name, shape }) => [name, shape]));
}

/** The present version once it is there, or null if the text has an error. */
function compiled(): Promise<Version | null> {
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

export async function offer(name: string, offered: Offer) {
  const version = await compiled();
  const answer = await read(version, name, offered);
  if (!answer) return;
  const file = "file" in offered ? offered : undefined;
  if (!version || !("readings" in answer)) {
    editing.value = { name, file, ...answer };
    return;
  }
  const origin =
    "tensor" in offered
      ? given.peek().get(name)
      : { file: file?.file.name, text: "text" in offered ? offered.text : null };
  const changed = Object.entries(answer.sizes).filter(([size, value]) => value !== version.request.sizes[size]);
  const added = answer.readings.map(
    ({ name, tensor, remark }) =>
      [name, { tensor, remark, file: origin?.file ?? null, text: origin?.text ?? null }] as const,
  );
  batch(() => {
    editing.value = null;
    setGiven(new Map([...given.peek(), ...added]));
    if (changed.length > 0) changeSource(changed.map(([size, value]) => setSize(source.peek(), size, value)));
  });
}

export function offerFiles(name: string, files: FileList | null | undefined) {
  if (files?.length === 1) void offer(name, { file: files[0] });
  else if (files?.length)
    editing.value = { name, ...refused(`these are ${files.length} files, and an input takes one`) };
}

export function takeSample(name: string) {
  editing.value = null;
  if (given.peek().has(name)) setGiven(new Map([...given.peek()].filter(([other]) => other !== name)));
}

// Another program's input of the same name is another thing.
opened.subscribe(() => {
  editing.value = null;
});
