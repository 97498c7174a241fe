// What the page searches: the sentences in the paragraphs of four pages of the manual.
import files from "../../../docs/files.md?raw";
import language from "../../../docs/language.md?raw";
import reference from "../../../docs/package.md?raw";
import shipping from "../../../docs/shipping.md?raw";

const prose = [reference, shipping, files, language]
  .join("\n")
  .replace(/^```[\s\S]*?^```|^[#|].*/gm, "")
  .replace(/\[([^\]]*)\]\([^)]*\)/g, "$1")
  .replace(/[`*]|^- /gm, "");
const segments = new Intl.Segmenter("en", { granularity: "sentence" }).segment(prose);

export const SENTENCES = [...segments].map(({ segment }) => segment.trim()).filter((text) => /^.{30,}\.$/.test(text));
