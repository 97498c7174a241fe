// Share links: `#v1=`, `#v2=` or `#v3=` and then a text, in UTF-8, as a zlib stream, in base64url without padding.
// In version 1 the text is a program, and in later ones it is the JSON of `view-link.ts`.
// Links that were made must open for ever, so a change to this is a new version beside the old.

import { MAX_BYTES, withPlainLineEnds } from "./text.ts";

const LATEST_VERSION = 3;
/** Safari's address bar takes little more. */
const MAX_CHARACTERS = 64_000;
/** The decompressor expands a piece whole, at most 1,032-fold, so small pieces stop a bomb early. */
const PIECE_BYTES = 1024;

export const DAMAGED = "This link is damaged, perhaps cut short when it was copied. Ask for it again.";
const OVERSIZED = "This link is too large: a link has up to 64,000 characters, and holds up to 1 MB of text.";

/** Throws if the program is too long for a link. */
export async function encodeLink(source: string, version = 1): Promise<string> {
  const text = new Blob([source]);
  if (text.size <= MAX_BYTES) {
    const packed = await new Response(text.stream().pipeThrough(new CompressionStream("deflate"))).arrayBuffer();
    const base64 = btoa(Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte)).join(""));
    const fragment = `#v${version}=${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
    if (fragment.length <= MAX_CHARACTERS) return fragment;
  }
  throw new Error("This program is too long for a link. Download it, and send the file.");
}

/** Null if it would take more than `MAX_BYTES`. The stream's checksum makes damage an error. */
async function inflate(packed: Uint8Array<ArrayBuffer>): Promise<Blob | null> {
  let at = 0;
  const pieces = new ReadableStream<BufferSource>({
    pull(controller) {
      if (at >= packed.length) return controller.close();
      controller.enqueue(packed.slice(at, at + PIECE_BYTES));
      at += PIECE_BYTES;
    },
  });
  const reader = pieces.pipeThrough(new DecompressionStream("deflate")).getReader();
  const parts: BlobPart[] = [];
  for (let size = 0; size <= MAX_BYTES; ) {
    const { done, value } = await reader.read();
    if (done) return new Blob(parts);
    parts.push(value);
    size += value.length;
  }
  await reader.cancel();
  return null;
}

async function unpack(payload: string): Promise<string | null> {
  const binary = atob(payload.replaceAll("-", "+").replaceAll("_", "/"));
  const text = await inflate(Uint8Array.from(binary, (character) => character.charCodeAt(0)));
  return text && new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await text.arrayBuffer());
}

/** The text that a link holds. Throws an error that is fit to show. */
export async function decodeLink(fragment: string): Promise<string> {
  const [, digits = "0", payload = ""] = /^#v(\d{1,9})=(.*)$/s.exec(fragment) ?? [];
  const version = Number(digits);
  if (version > LATEST_VERSION) {
    throw new Error(
      `This link is from a newer Nestling: it has version ${version}, and this page reads up to ${LATEST_VERSION}.`,
    );
  }
  if (version === 0) throw new Error(DAMAGED);
  if (fragment.length > MAX_CHARACTERS) throw new Error(OVERSIZED);
  const text = await unpack(payload).catch(() => {
    throw new Error(DAMAGED);
  });
  if (text === null) throw new Error(OVERSIZED);
  return withPlainLineEnds(text);
}
