// What users could store with each release, as that release wrote it. A release's folder is never edited.
import { readdirSync, readFileSync } from "node:fs";

const folder = new URL("./", import.meta.url);

export const RELEASES = readdirSync(folder)
  .filter((name) => /^\d/.test(name))
  .map((version) => {
    const read = (name) => readFileSync(new URL(`${version}/${name}`, folder), "utf8");
    const programs = Object.entries(JSON.parse(read("results.json"))).map(([name, run]) => ({
      name: `${version}/${name}`,
      source: read(name),
      ...run,
    }));
    return { ...JSON.parse(read("browser.json")), programs };
  });

/** Runs in the page, and puts records in its database. JSON has `$array` for a typed array. */
export async function storeData(json) {
  const revived = (_key, value) => (value?.$array ? globalThis[value.$array].from(value.values) : value);
  const opening = indexedDB.open("nestling");
  opening.onupgradeneeded = () => opening.result.createObjectStore("data");
  await new Promise((resolve) => opening.addEventListener("success", resolve));
  const transaction = opening.result.transaction("data", "readwrite");
  for (const { key, record } of JSON.parse(json, revived)) transaction.objectStore("data").put(record, key);
  await new Promise((resolve) => transaction.addEventListener("complete", resolve));
}
