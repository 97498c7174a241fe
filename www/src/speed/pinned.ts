// Results that are kept for comparison, for this visit.

import { batch, signal } from "@preact/signals";
import type { Timing } from "../../../js/playground.ts";
import type { Opened } from "../share/address.ts";
import { currentWork } from "../share/autosave.ts";
import type { Data } from "../share/data-store.ts";
import { openAsWork, opened } from "../share/session.ts";
import { readWork, type Work } from "../share/store.ts";
import { changeSource, editor } from "../source/editor.ts";
import { given } from "../state/data.ts";
import type { Version } from "../state/program.ts";
import { threads } from "../state/threads.ts";
import { type Rates, ratesOf } from "./rates.ts";

export interface Pin extends Rates {
  number: number;
  version: Version;
  /** How many it really used. */
  threads: number;
  /** The program that was open, its entry in Your work if it had one, and its inputs' data. */
  program: Opened;
  work: Work | null;
  data: Data;
}

export const pins = signal<readonly Pin[]>([]);

export function addPin(version: Version, { milliseconds }: Timing, used: number) {
  const number = (pins.peek().at(-1)?.number ?? 0) + 1;
  const origin = { program: opened.peek(), work: currentWork.peek(), data: given.peek() };
  const pin = { ...ratesOf(version.compiled, milliseconds), ...origin, number, version, threads: used };
  pins.value = [...pins.peek(), pin];
}

export function removePin(pin: Pin) {
  pins.value = pins.peek().filter((other) => other !== pin);
}

/** As an edit, which undo takes back. */
export const writeSource = (text: string) => changeSource([{ from: 0, to: editor.state.doc.length, insert: text }]);

/** Each step of a lesson is a program of its own, though all are in one entry. */
export const isOfOpenProgram = ({ program, work }: Pin) =>
  program === opened.value ||
  (work !== null && work.id === currentWork.value?.id && program.lesson?.at === opened.value.lesson?.at);

/** A pin of the open program comes back as an edit. Any other must leave that program as it is. */
export function restorePin(pin: Pin) {
  const { source, threads: count } = pin.version.request;
  batch(() => {
    threads.value = count;
    if (isOfOpenProgram(pin)) writeSource(source);
    else void openAsWork(source, readWork(pin.work?.id)?.name, pin.data);
  });
}
