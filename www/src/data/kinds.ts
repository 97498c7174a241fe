// What kind of data a file holds.

import { isSafetensors, NestlingError } from "../../../js/playground.ts";

export type Kind = "npy" | "npz" | "safetensors" | "picture" | "table";

/** The kinds of file that hold several arrays by name. */
export type Archive = "npz" | "safetensors";

export const isArchive = (kind: Kind): kind is Archive => kind === "npz" || kind === "safetensors";

/** Files that people try, by their first bytes and their names, and what to do with each. */
const OTHERS = [
  [/^%PDF-/, /\.pdf$/i, "a PDF document", "save its table as CSV, or its picture as PNG"],
  [/^\xd0\xcf.\xe0/, /\.(xls[xmb]?|ods|numbers)$/i, "a spreadsheet in its own format", 'save it as "CSV UTF-8"'],
  [/^\p{Cc}\x8b/u, /\.(gz|bz2|xz|zst|7z|rar)$/i, "a compressed file", "unpack it first"],
  [
    /^PAR1\p{Cc}|^\x89HDF/u,
    /\.(parquet|h5|hdf5|mat|pkl|pickle|pt|pth)$/i,
    "a format that is not read",
    "save it as .npy, .safetensors or CSV",
  ],
  [/^RIFF....WAVE/s, /\.(wav|mp3|flac|ogg|m4a|mp4|mov|webm)$/i, "sound or video", "save its samples as .npy"],
  [/^<svg/, /\.svg$/i, "an SVG drawing, which has no pixels", "save it as PNG"],
  [/^\s*\[?\s*\{\s*"/, /\.json$/i, "a JSON file", "save it as CSV, or paste a list of numbers as typed values"],
] as const;

const headOf = async (file: Blob) => String.fromCharCode(...new Uint8Array(await file.slice(0, 12).arrayBuffer()));

/** The photos of an iPhone, which only Safari decodes. */
export const isHeic = async (file: File) => /^....ftyp(he[iv]|m[is]f1)/s.test(await headOf(file));

/** Its first bytes count for more than its name. */
export async function kindOf(file: File): Promise<Kind> {
  const head = await headOf(file).catch(() => {
    throw new NestlingError("input", "it cannot be opened: it is a folder, or it has been moved");
  });
  if (file.size === 0) throw new NestlingError("input", "it is empty");
  if (head.startsWith("\x93NUMPY")) return "npy";
  if (isSafetensors(Uint8Array.from(head, (character) => character.charCodeAt(0)))) return "safetensors";
  if (/^(\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP)/s.test(head) || (await isHeic(file))) return "picture";
  const other = OTHERS.find(([start]) => start.test(head)) ?? OTHERS.find(([, name]) => name.test(file.name));
  if (other) throw new NestlingError("input", `this is ${other[2]}`, { hint: other[3] });
  if (head.startsWith("PK\x03\x04")) return "npz";
  if (file.type.startsWith("image/")) return "picture";
  return (/\.(np[yz]|safetensors)$/i.exec(file.name)?.[1].toLowerCase() as Kind | undefined) ?? "table";
}
