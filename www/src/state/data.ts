// The data that the user has given for inputs.

import { batch, signal } from "@preact/signals";
import type { Tensor } from "../../../js/playground.ts";
import type { TablePreview } from "../data/table.ts";
import { share } from "../engine/workers.ts";

/** It is saved as it is, so its fields, and those of `TablePreview` and `FileOffer`, are part of a stored format. */
export interface Given {
  /** As it was read. Workers convert it to whatever dtype the input has by then. */
  tensor: Tensor;
  /** The file's name, or null for typed values. */
  file: string | null;
  /** What was typed. */
  text: string | null;
  /** What a user should know of how it was read. */
  remark: string | null;
  /** Of a CSV file: its first rows, and all that it takes to read it again with other options. */
  table?: TablePreview;
  isPicture?: boolean;
}

export const given = signal<ReadonlyMap<string, Given>>(new Map());
export const revision = signal(0);

export function setGiven(next: ReadonlyMap<string, Given>) {
  share(new Map([...next].map(([name, { tensor }]) => [name, tensor])));
  batch(() => {
    given.value = next;
    revision.value++;
  });
}
