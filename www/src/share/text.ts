// A program's text, as it comes from a link, a file or storage.

const MAX_TITLE_LENGTH = 60;

/** The most that a link or a file may hold. Browsers store about five times this for a site. */
export const MAX_BYTES = 1_000_000;

/** The editor has one kind of line end, and the compiler's places must count as it does. */
export const withPlainLineEnds = (text: string) => text.replace(/\r\n?/g, "\n");

/** A file's text as the editor shows it. */
export const tidied = (text: string) => withPlainLineEnds(text).trimEnd();

/** The first sentence of a comment on the first line, or else the first output's name. */
export function titleOf(source: string): string {
  const title =
    /^\s*#+ *(.+?)(\.(\s|$)|$)/m.exec(
      source
        .trimStart()
        .split("\n", 1)[0]
        .slice(0, 4 * MAX_TITLE_LENGTH),
    )?.[1] ??
    /^output +(\p{XID_Continue}+)/mu.exec(source)?.[0] ??
    "Untitled";
  const characters = [...title];
  return characters.length > MAX_TITLE_LENGTH ? `${characters.slice(0, MAX_TITLE_LENGTH).join("")}…` : title;
}

/** Notepad adds `.txt` to the name that it is given. No program starts as front matter does. */
export const isLessonFile = (name: string, text = "") =>
  /\.(md|markdown)(\.txt)?$/i.test(name) || /^\s*---\s*\n/.test(text);

/** The text of a `.nest` file or of a lesson. */
export async function readProgram(file: Blob, name: string): Promise<string> {
  if (file.size > MAX_BYTES) throw new Error(`${name} is too large: the playground opens files of up to 1 MB.`);
  const bytes = await file.arrayBuffer().catch((error: Error) => {
    throw new Error(`${name} could not be read: ${error.message}`);
  });
  try {
    return tidied(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch {
    throw new Error(`${name} is not UTF-8 text. Save it as UTF-8, and open it again.`);
  }
}
