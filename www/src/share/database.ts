// The records of data in IndexedDB. They must open for ever, so a change to them is a new version beside the old.

import { createStore, delMany, get, keys, set } from "idb-keyval";
import { type Tensor, viewOf } from "../../../js/playground.ts";
import type { FileOffer } from "../data/files.ts";
import type { TablePreview } from "../data/table.ts";
import type { Given } from "../state/data.ts";

const VERSION = 1;

const store = createStore("nestling", "data");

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

export async function readRecord(id: string): Promise<Given | null> {
  const record = await get<DataRecord>(id, store);
  return record?.version === VERSION ? givenOf(record) : null;
}

/** A record never changes, so one that is there is not written again. */
export async function addRecord(id: string, given: Given) {
  if (!(await keys(store)).includes(id)) await set(id, await recordOf(given), store);
}

export async function deleteRecords(isUnused: (id: string) => boolean) {
  await delMany((await keys<string>(store)).filter(isUnused), store);
}
