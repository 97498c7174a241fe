// Giving an input its data. What is refused changes nothing.

import { batch, effect } from "@preact/signals";
import { Stoppable, Stopped } from "../engine/workers.ts";
import { changeSource } from "../source/editor.ts";
import { setSize } from "../source/edits.ts";
import { sizesOfData } from "../source/open-sizes.ts";
import { type Given, given, setGiven } from "../state/data.ts";
import { analysis, current, isBroken, resized, source, type Version } from "../state/program.ts";
import { drafts, editing, reading, without } from "./editing.ts";
import type { Answer, Offer, Reader } from "./reader.worker.ts";

export const reader = new Stoppable<Reader>(
  () => new Worker(new URL("./reader.worker.ts", import.meta.url), { type: "module" }),
);

const refused = (message: string): Answer => ({ refusal: { message, hint: null } });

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
  // An open size that is the extent of an axis follows the data without an edit, and so without a new kernel.
  const following = sizesOfData(
    source.peek(),
    new Map(answer.readings.map(({ name, tensor }) => [name, tensor.shape])),
  );
  const isSet = (size: string, value: number) =>
    value === version.request.sizes[size] && !Object.hasOwn(resized.peek(), size);
  const changed = Object.entries(answer.sizes).filter(
    ([size, value]) => !isSet(size, value) && following[size] !== value,
  );
  const added = answer.readings.map(({ name, tensor, remark }) => [name, { ...origin, tensor, remark }] as const);
  if ("text" in offered) drafts.delete(name);
  batch(() => {
    // A table stays in view, to be checked and corrected.
    editing.value = table ? { name } : null;
    setGiven(new Map([...without(from), ...added]));
    if (changed.length > 0) changeSource(changed.map(([size, value]) => setSize(source.peek(), size, value)));
  });
}
