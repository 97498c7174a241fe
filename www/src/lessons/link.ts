export const lessonLink = (id: string, at = 0) => `#lesson=${id}${at > 0 ? `/${at + 1}` : ""}`;

/** A lesson from a file is known by a hash of its text (FNV-1a), so the same file goes on with the same pass. */
export function idOfFile(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return `file-${hash.toString(36)}`;
}
