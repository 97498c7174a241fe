/** A fault in a lesson's file. Lines count from 1. */
export class LessonError extends Error {
  constructor(line: number, message: string) {
    super(`Line ${line}: ${message}`);
  }
}

/** A piece of the file in a message, which must stay short whatever the file holds. */
export const quoted = (text: string) => `“${text.length > 40 ? `${text.slice(0, 40)}…` : text}”`;

export const oneOf = (names: readonly string[]) => new Intl.ListFormat("en", { type: "disjunction" }).format(names);

export interface Field {
  name: string;
  value: string;
  line: number;
}

/** The lines `name: value` of a text that starts at `firstLine`, with or without the bullets of a list. */
export function fieldsOf(text: string, firstLine: number): Field[] {
  const fields: Field[] = [];
  for (const [at, written] of text.split("\n").entries()) {
    const [line, content] = [firstLine + at, written.trim().replace(/^([-*+•]|\d+[.)])\s+/, "")];
    if (content === "" || content.startsWith("#")) continue;
    const colon = content.indexOf(":");
    if (colon < 0) throw new LessonError(line, `${quoted(content)} should have the form “name: value”.`);
    const [name, value] = [content.slice(0, colon).replace(/[*`]/g, ""), content.slice(colon + 1).replace(/^\*+/, "")];
    const field = { name: name.trim().toLowerCase(), value: value.trim().replace(/^(["'`])(.*)\1$/, "$2"), line };
    if (fields.some((other) => other.name === field.name)) {
      throw new LessonError(line, `${quoted(field.name)} is given twice.`);
    }
    fields.push(field);
  }
  return fields;
}
