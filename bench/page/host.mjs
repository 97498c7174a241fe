// What differs between a tab in a browser and one in Node. Paths are from the root of the checkout.

export const inNode = typeof document === "undefined";

/** @param {string} path */
export const urlOf = (path) => new URL(`../../${path}`, import.meta.url);

/** @param {string} path */
export const importFile = (path) => import(urlOf(path).href);

/**
 * @param {string} path
 * @returns {Promise<Uint8Array<ArrayBuffer>>}
 */
export async function readFile(path) {
  if (inNode) return new Uint8Array(await (await import("node:fs/promises")).readFile(urlOf(path)));
  const response = await fetch(urlOf(path));
  if (!response.ok) throw new Error(`there is no ${path}`);
  return new Uint8Array(await response.arrayBuffer());
}

const HEADER = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
/** The sections of `(func (param v128) (result v128) (i32x4.relaxed_trunc_f32x4_s (local.get 0)))`. */
const RELAXED_FUNCTION = [
  [1, 6, 1, 0x60, 1, 0x7b, 1, 0x7b],
  [3, 2, 1, 0],
  [10, 9, 1, 7, 0, 0x20, 0, 0xfd, 0x81, 0x02, 0x0b],
];

/** The engine is asked, and not Nestling, so that the peers' instructions do not depend on it. */
export const hasRelaxedSimd = () => WebAssembly.validate(Uint8Array.from([HEADER, ...RELAXED_FUNCTION].flat()));

/** The processor time of a tab in Node, with all its threads. */
export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
