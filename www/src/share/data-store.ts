// The data of saved work, in IndexedDB. A record never changes: other data gets another id. Entries of saved work
// name the records that they use, so a copy of an entry copies no data, and a record that none names is deleted.

import { signal } from "@preact/signals";
import type { Given } from "../state/data.ts";
import { isWork, newId, type Refusal, readAll, refusalOf, type SavedInput } from "./store.ts";

/** For all the inputs of one program. */
const MAX_DATA_BYTES = 256 << 20;

export type Data = ReadonlyMap<string, Given>;

const database = () => import("./database.ts");

const ids = new WeakMap<Given, string>();
/** What is still in memory need not be read again. */
const inMemory = new Map<string, WeakRef<Given>>();

type UnsavedState = "writing" | "large" | Refusal;

/** The data that is not in the database, and why. It lasts as long as the tab. */
export const unsavedData = signal<ReadonlyMap<Given, UnsavedState>>(new Map());

function mark(data: Given, state: UnsavedState | null) {
  const next = new Map(unsavedData.peek());
  if (state) next.set(data, state);
  else next.delete(data);
  unsavedData.value = next;
}

function register(data: Given, id: string): string {
  ids.set(data, id);
  inMemory.set(id, new WeakRef(data));
  return id;
}

const idOf = (data: Given) => ids.get(data) ?? register(data, newId());

/** In the order of their names, so that the same data always gives the same list. */
export const savedInputs = (data: Data, missing: readonly SavedInput[] = []): SavedInput[] =>
  [
    ...missing.filter(({ name }) => !data.has(name)),
    ...[...data].map(([name, given]) => ({ name, id: idOf(given), file: given.file })),
  ].sort((a, b) => (a.name < b.name ? -1 : 1));

async function put(given: Given, cleared: Promise<void>) {
  if (unsavedData.peek().get(given) === "writing") return;
  mark(given, "writing");
  try {
    await cleared;
    await (await database()).addRecord(idOf(given), given);
    mark(given, null);
  } catch (error) {
    mark(given, refusalOf(error));
  }
}

/** An entry that this release cannot read may name data too. */
const isUnused = (id: string) =>
  !readAll().some((entry) =>
    isWork(entry) ? entry.inputs.some((input) => input.id === id) : entry.stored.includes(id),
  );

/** Deletes the data that no entry names. An entry is written before its data, so none is deleted on its way in. */
async function deleteUnused() {
  for (const given of unsavedData.peek().keys()) if (isUnused(idOf(given))) mark(given, null);
  // A database that cannot be used is reported when something is to be stored in it.
  await database()
    .then(({ deleteRecords }) => deleteRecords(isUnused))
    .catch(() => {});
}

/** Stores a program's data as far as the limit allows, in the room that unused data leaves. */
export function saveData(data: Data) {
  const cleared = deleteUnused();
  let room = MAX_DATA_BYTES;
  for (const given of data.values()) {
    const bytes = given.tensor.data.byteLength + (given.table?.offer.file.size ?? 0);
    if (bytes > room) {
      mark(given, "large");
    } else {
      room -= bytes;
      void put(given, cleared);
    }
  }
}

async function load(id: string): Promise<Given | null> {
  const known = inMemory.get(id)?.deref();
  if (known) return known;
  const given = await (await database()).readRecord(id);
  if (given) register(given, id);
  return given;
}

/** The data of an entry's inputs, and the inputs whose data is not there. */
export async function loadData(inputs: readonly SavedInput[]): Promise<{ data: Data; missing: SavedInput[] }> {
  const found = await Promise.all(inputs.map(({ id }) => load(id).catch(() => null)));
  return {
    data: new Map(found.flatMap((given, at) => (given ? [[inputs[at].name, given]] : []))),
    missing: inputs.filter((_, at) => !found[at]),
  };
}
