// The data of saved work, in IndexedDB. A record never changes: other data gets another id. Entries of saved work
// name the records that they use, so a copy of an entry copies no data, and a record that none names is deleted.

import { signal } from "@preact/signals";
import { createStore, delMany, get, keys, set } from "idb-keyval";
import { viewOf } from "../../../js/dtype.ts";
import type { Tensor } from "../../../js/types.ts";
import type { FileOffer } from "../data/files.ts";
import type { TablePreview } from "../data/table.ts";
import type { Given } from "../state/data.ts";
import { isWork, newId, type Refusal, readAll, refusalOf, type SavedInput } from "./store.ts";

const VERSION = 1;

/** For all the inputs of one program. */
const MAX_DATA_BYTES = 256 << 20;

export type Data = ReadonlyMap<string, Given>;

const database = createStore("nestling", "data");

/** Where the browser forbids the database, opening it throws, and this rejects. */
const storedIds = async () => keys<string>(database);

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

/**
 * In a private window Chromium refuses a record of over 127 MiB, blobs aside, and WebKit refuses any blob or file.
 * So only a large tensor is a blob. This leaves room beside a small one for the largest CSV file.
 */
const MAX_ARRAY_BYTES = 60 << 20;

const withFile = <F>(table: Omit<TablePreview, "offer"> & { offer: Omit<FileOffer, "file"> }, file: F) => ({
  ...table,
  offer: { ...table.offer, file },
});

async function recordOf({ tensor, table, ...rest }: Given) {
  // A view would be stored with all the buffer around it, which may be a whole archive.
  const data = tensor.data.byteLength > MAX_ARRAY_BYTES ? new Blob([tensor.data as BlobPart]) : tensor.data.slice();
  const copy = table && withFile(table, new Uint8Array(await table.offer.file.arrayBuffer()));
  return { ...rest, version: VERSION, tensor: { ...tensor, data }, table: copy };
}

type DataRecord = Awaited<ReturnType<typeof recordOf>>;

async function givenOf({ version: _, tensor, table, ...rest }: DataRecord): Promise<Given> {
  return {
    ...rest,
    tensor: tensor.data instanceof Blob ? viewOf(tensor, await tensor.data.arrayBuffer(), 0) : (tensor as Tensor),
    table: table && withFile(table, new File([table.offer.file], rest.file ?? "")),
  };
}

async function put(given: Given, cleared: Promise<void>) {
  if (unsavedData.peek().get(given) === "writing") return;
  mark(given, "writing");
  try {
    await cleared;
    if (!(await storedIds()).includes(idOf(given))) await set(idOf(given), await recordOf(given), database);
    mark(given, null);
  } catch (error) {
    mark(given, refusalOf(error));
  }
}

/** Deletes the data that no entry names. An entry is written before its data, so none is deleted on its way in. */
async function deleteUnused() {
  const stored = await storedIds().catch(() => []);
  // An entry that this release cannot read may name data too.
  const named = readAll()
    .map((entry) => (isWork(entry) ? JSON.stringify(entry.inputs) : entry.stored))
    .join();
  const isUnused = (id: string) => !named.includes(id);
  for (const given of unsavedData.peek().keys()) if (isUnused(idOf(given))) mark(given, null);
  if (stored.some(isUnused)) await delMany(stored.filter(isUnused), database).catch(() => {});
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
  const record = await get<DataRecord>(id, database);
  if (record?.version !== VERSION) return null;
  const given = await givenOf(record);
  register(given, id);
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
