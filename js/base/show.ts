// Formats values for error messages.

/** Tabs would misplace an excerpt's carets, and other controls would act on a terminal. */
export const printable = (text: string) => text.replace(/\p{Cc}/gu, " ");

export function show(value: unknown): string {
  if (typeof value === "string") return printable(JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value));
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  const name = Object.prototype.toString.call(value).slice("[object ".length, -1);
  return `${/^[AEIO]/.test(name) ? "an" : "a"} ${name}`;
}

export const showShape = (shape: readonly number[]) => `[${shape.join(", ")}]`;

const MAX_NAMES = 30;

/** The names may come from a file, and so be any text, and any number. */
export function showNames(names: readonly string[]): string {
  const shown = names.slice(0, MAX_NAMES).map((name) => show(name).slice(1, -1));
  return shown.join(", ") + (names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : "");
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));
