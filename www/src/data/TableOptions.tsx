// The options of the CSV reader, under the names that its hints use.

import type { CsvOptions } from "../../../js/playground.ts";
import { Select } from "../ui/Select.tsx";

const AS_FOUND = [undefined, "as found"] as const;
const CHOICES = {
  header: [AS_FOUND, [true, "yes"], [false, "no"]],
  delimiter: [AS_FOUND, [",", "comma"], [";", "semicolon"], ["\t", "tab"], ["|", "bar"], [" ", "space"]],
  decimal: [AS_FOUND, [".", "point"], [",", "comma"]],
  blank: [AS_FOUND, ["keep", "keep"], ["skip", "skip"]],
  encoding: [
    [undefined, "UTF-8"],
    ["windows-1252", "Western (windows-1252)"],
    ["utf-16", "UTF-16"],
    ["windows-1250", "Central European"],
    ["windows-1251", "Cyrillic"],
    ["gb18030", "Chinese, simplified"],
    ["big5", "Chinese, traditional"],
    ["shift_jis", "Japanese"],
    ["euc-kr", "Korean"],
  ],
} as const;
const COUNTS = { skip: "skip: lines above the table", footer: "footer: rows below the table" };

/** A hint of the reader, with the values as the controls call them. */
export function inPageWords(hint: string): string {
  const choices = hint.includes("option decimal") ? CHOICES.decimal : [...CHOICES.header, ...CHOICES.delimiter];
  const textOf = (value: string) => choices.find((choice) => JSON.stringify(choice[0]) === value)?.[1] ?? value;
  return hint
    .replace("name the column in the option text", "leave the column out")
    .replace(/(?<= (?:to|or) )(true|false|"\\?.")/g, textOf);
}

export function TableOptions({ options, onChange }: { options: CsvOptions; onChange(options: CsvOptions): void }) {
  return (
    <fieldset class="toolbar table-options">
      <legend class="caption">Options for reading it</legend>
      {(Object.keys(CHOICES) as (keyof typeof CHOICES)[]).map((name) => (
        <Select<unknown>
          key={name}
          label={name}
          isLabelShown
          value={options[name]}
          options={CHOICES[name]}
          onChange={(value) => onChange({ ...options, [name]: value })}
        />
      ))}
      {(Object.keys(COUNTS) as (keyof typeof COUNTS)[]).map((name) => (
        <label key={name} class="select count" title={COUNTS[name]}>
          <span class="muted">{name}</span>
          <input
            type="number"
            min={0}
            aria-label={COUNTS[name]}
            placeholder={AS_FOUND[1]}
            defaultValue={options[name]}
            onChange={({ currentTarget: field }) => {
              if (field.reportValidity())
                onChange({ ...options, [name]: field.value ? field.valueAsNumber : undefined });
            }}
          />
        </label>
      ))}
    </fieldset>
  );
}
