// Parses the command line into a `Call`, and writes the help from the same tables.
import { parseArgs } from "node:util";
import { messageOf, show } from "../base/show.ts";
import type { Options, Sizes } from "../base/types.ts";
import type { CsvOptions } from "../io/csv.ts";

/** A mistake in the command line, as opposed to one in the program or its data. */
export class UsageError extends Error {}

/** `value` names what a flag takes. */
const FLAGS: Record<string, { value?: string; repeats?: true; help: string }> = {
  size: { value: "NAME=N", repeats: true, help: "sets a size; repeat it for others" },
  threads: { value: "N", help: "a count, or auto (default 1; for build, the most: 8)" },
  strict: { help: "the same bits on every machine" },
  schedule: { value: "none", help: "plain scalar loops, with schedule blocks ignored" },
  out: { value: "DIR", help: "the folder to write to" },
  freeze: { help: "fixed inputs are written once, which frees memory" },
  json: { help: "prints JSON" },
  sample: { help: "fills missing inputs with sample data" },
  engine: { value: "interpreter", help: "runs the reference interpreter" },
  seconds: { value: "N", help: "how long to measure" },
  write: { help: "adds the schedule to FILE, and prints nothing" },
  port: { value: "N", help: "the port (default 4173, or a free one)" },
  header: { value: "yes|no", help: "CSV: whether the first row names the columns" },
  delimiter: { value: "C", help: "CSV: the character between cells, or tab" },
  decimal: { value: ".|,", help: "CSV: the decimal mark" },
  skip: { value: "N", help: "CSV: how many lines stand above the table" },
  footer: { value: "N", help: "CSV: how many rows at the end are no data" },
  blank: { value: "keep|skip", help: "CSV: whether a blank row is a row of missing values" },
  text: { value: "COLUMN", repeats: true, help: "CSV: a column that is text; repeat it for others" },
  encoding: { value: "NAME", help: "CSV: the encoding (default utf-8)" },
};
const COMMON = ["size", "threads", "strict", "schedule"];
const CSV = ["header", "delimiter", "decimal", "skip", "footer", "text", "encoding", "blank"];
const WITH_INPUTS = "FILE [NAME=VALUE ...]";

const COMMANDS = {
  run: { takes: WITH_INPUTS, help: "prints the outputs", flags: ["out", "json", "sample", "engine", ...CSV] },
  loops: { takes: "FILE", help: "prints the scheduled loop nest", flags: [] },
  backward: { takes: "FILE", help: "prints the program with the stages of each grad written out", flags: [] },
  wat: { takes: "FILE", help: "prints the wasm module as text", flags: [] },
  bench: { takes: WITH_INPUTS, help: "measures time, GFLOP/s and GB/s", flags: ["seconds", "json", ...CSV] },
  tune: {
    takes: "FILE",
    help: "searches for a faster schedule, and prints the program with it",
    flags: ["seconds", "write"],
  },
  build: { takes: "FILE --out DIR", help: "writes a kernel that needs no Nestling", flags: ["out", "freeze"] },
  play: { takes: "[FILE]", help: "serves the playground on this machine", flags: ["port"] },
};
export type CommandName = keyof typeof COMMANDS;

export interface Call {
  command: CommandName;
  /** Only `play` may have none. */
  file: string | undefined;
  /** The text after each `NAME=`. */
  inputs: Map<string, string>;
  options: Options & { sizes: Sizes };
  csv: CsvOptions;
  out: string | undefined;
  freeze: boolean;
  json: boolean;
  sample: boolean;
  write: boolean;
  seconds: number | undefined;
  port: number | undefined;
}

const table = (rows: string[][]) => rows.map(([left, right]) => `  ${left.padEnd(31)}${right}\n`).join("");
const flagTable = (names: string[]) =>
  table(names.map((name) => [`--${name} ${FLAGS[name].value ?? ""}`, FLAGS[name].help]));

export function helpFor(command: CommandName | undefined): string {
  if (!command) {
    const commands = table(Object.entries(COMMANDS).map(([name, { takes, help }]) => [`${name} ${takes}`, help]));
    const more = "nestling COMMAND --help tells more.\n";
    return `usage: nestling COMMAND ...\n\n${commands}\nAll take:\n${flagTable(COMMON)}\n${more}`;
  }
  const { takes, help, flags } = COMMANDS[command];
  const values =
    "A VALUE is a number, true, false, a list such as [1,2], x.npy, x.npz[:ARRAY],\nx.safetensors[:ARRAY] or x.csv[:COLUMN].\n";
  const about = `It ${help}.\n${takes === WITH_INPUTS ? values : ""}`;
  return `usage: nestling ${command} ${takes}\n\n${about}\n${flagTable([...flags, ...COMMON])}`;
}

function pairs(texts: string[], form: string): Map<string, string> {
  const found = new Map<string, string>();
  for (const text of texts) {
    const [, name, value] = text.match(/^([^=]+)=(.+)$/s) ?? [];
    if (!name) throw new UsageError(`expected ${form}, not ${show(text)}`);
    if (found.has(name)) throw new UsageError(`${name} is given twice`);
    found.set(name, value);
  }
  return found;
}

function parseFlags(command: CommandName, args: string[]) {
  const options = [...COMMON, ...COMMANDS[command].flags].map((name) => {
    const { value, repeats = false } = FLAGS[name];
    return [name, { type: value ? "string" : "boolean", multiple: repeats }];
  });
  try {
    const { values, positionals } = parseArgs({ args, allowPositionals: true, options: Object.fromEntries(options) });
    return { values: values as Record<string, unknown>, positionals };
  } catch (error) {
    // Node goes on to explain `--`, which is rarely what was meant.
    throw new UsageError(messageOf(error).replace(/\. To specify a positional.*/s, ` for nestling ${command}`));
  }
}

export function parseCall([name, ...args]: string[]): Call | { help: CommandName | undefined } | { version: true } {
  const isCommand = (word: string | undefined): word is CommandName => Object.hasOwn(COMMANDS, word ?? "");
  const asksHelp = (word: string) => word === "--help" || word === "-h";
  if (name === "--version") return { version: true };
  if (name === "help" || asksHelp(name)) return { help: isCommand(args[0]) ? args[0] : undefined };
  if (!isCommand(name)) {
    const wrong = name === undefined ? "no command was given" : `there is no command ${show(name)}`;
    throw new UsageError(`${wrong}; the commands are ${Object.keys(COMMANDS).join(", ")}`);
  }
  if (args.some(asksHelp)) return { help: name };

  const { values, positionals } = parseFlags(name, args);
  const [file, ...inputs] = positionals;
  const { takes } = COMMANDS[name];
  const lacksPart = (file === undefined && name !== "play") || (name === "build" && values.out === undefined);
  if (lacksPart || (inputs.length > 0 && takes !== WITH_INPUTS))
    throw new UsageError(`expected nestling ${name} ${takes}`);

  const flag = (key: string, form: RegExp, what: string) => {
    const value = values[key] as string | undefined;
    if (value === undefined || form.test(value)) return value;
    throw new UsageError(`--${key} must be ${what}, not ${show(value)}`);
  };
  const number = (key: string, form: RegExp, what: string) => {
    const value = flag(key, form, what);
    return value === undefined ? undefined : Number(value);
  };
  const sizeTexts = ((values.size ?? []) as string[]).flatMap((text) => text.split(","));
  const sizes = [...pairs(sizeTexts, "--size NAME=N")].map(([size, text]) => {
    if (/^-?\d+(_\d+)*$/.test(text)) return [size, Number(text.replaceAll("_", ""))];
    throw new UsageError(`the size ${size} must be an integer, not ${show(text)}`);
  });
  const port = number("port", /^\d+$/, "a number");
  if (port && port > 65535) throw new UsageError("--port must be below 65536");
  const header = flag("header", /^(yes|no)$/, "yes or no");
  return {
    command: name,
    file,
    inputs: pairs(inputs, "an input as NAME=VALUE"),
    options: {
      sizes: Object.fromEntries(sizes),
      threads: values.threads === "auto" ? "auto" : number("threads", /^[1-9]\d{0,8}$/, "a count from 1, or auto"),
      strict: values.strict === true,
      schedule: flag("schedule", /^(auto|none)$/, "auto or none") as Options["schedule"],
      engine: flag("engine", /^(wasm|interpreter)$/, "wasm or interpreter") as Options["engine"],
    },
    freeze: values.freeze === true,
    csv: {
      header: header === undefined ? undefined : header === "yes",
      delimiter: flag("delimiter", /^([^"\r\n]|tab)$/, "one character, or tab")?.replace("tab", "\t"),
      decimal: flag("decimal", /^[.,]$/, "a point or a comma") as CsvOptions["decimal"],
      skip: number("skip", /^\d+$/, "a count of lines"),
      footer: number("footer", /^\d+$/, "a count of rows"),
      blank: flag("blank", /^(keep|skip)$/, "keep or skip") as CsvOptions["blank"],
      text: values.text as string[] | undefined,
      encoding: values.encoding as string | undefined,
    },
    out: flag("out", /./, "a folder"),
    json: values.json === true,
    sample: values.sample === true,
    write: values.write === true,
    seconds: number("seconds", /^(?=.*[1-9])\d*\.?\d+$/, "a number above 0"),
    port,
  };
}
