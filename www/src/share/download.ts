import { download } from "../ui/download.ts";
import { titleOf } from "./text.ts";

/** A title as the stem of a file's name, if it has any letters. */
export const fileNameOf = (title: string) => title.match(/[\p{L}\p{N}_]+/gu)?.join("-");

export function downloadProgram({ source, name }: { source: string; name?: string | null }) {
  const stem = fileNameOf(name?.replace(/\.nest$/i, "") ?? titleOf(source).toLowerCase());
  download(`${stem ?? "program"}.nest`, source.endsWith("\n") ? source : `${source}\n`);
}
