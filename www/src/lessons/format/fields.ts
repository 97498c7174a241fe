// The settings of a step, and the budget of a challenge.

import type { Sizes } from "../../engine/protocol.ts";
import type { Tab } from "../../state/view.ts";
import { type LessonStep, type Limits, MEASURES, type Measure } from "../step.ts";
import { type Field, LessonError, oneOf, quoted } from "./lines.ts";

export type Settings = Partial<Pick<LessonStep, "tab" | "traced" | "isTimed">>;

const TABS: Tab[] = ["Output", "Reduction", "Trace", "Speed", "Wasm"];
const MAX_TRACED_SIZE = 4096;

function tabOf({ value, line }: Field): Tab {
  const tab = TABS.find((name) => name.toLowerCase() === value.toLowerCase());
  if (!tab) throw new LessonError(line, `${quoted(value)} is no tab. Write ${oneOf(TABS)}.`);
  return tab;
}

function sizesOf({ value, line }: Field): Sizes {
  const items = value.split(/[,;]/).map((item) => {
    const [, name, digits] = /^([\p{XID_Start}_]\p{XID_Continue}*)\s*=\s*(\d+)$/u.exec(item.trim()) ?? [];
    if (name && Number(digits) <= MAX_TRACED_SIZE) return [name, Number(digits)];
    throw new LessonError(line, `${quoted(item.trim())} is no size of up to 4096. Write sizes as “M = 12, N = 16”.`);
  });
  return Object.fromEntries(items);
}

function truthOf({ value, line }: Field): boolean {
  if (!/^(yes|no|true|false)$/i.test(value)) throw new LessonError(line, `write yes or no, and not ${quoted(value)}.`);
  return /^[yt]/i.test(value);
}

function settingOf(field: Field): Settings {
  if (field.name === "tab") return { tab: tabOf(field) };
  if (field.name === "trace") return { traced: sizesOf(field) };
  if (field.name === "timed") return { isTimed: truthOf(field) };
  throw new LessonError(field.line, `${quoted(field.name)} is no setting. Write tab, trace or timed.`);
}

export const settingsOf = (fields: Field[]): Settings => Object.assign({}, ...fields.map(settingOf));

function limitOf({ name, value, line }: Field): [Measure, number] {
  const measures = Object.keys(MEASURES) as Measure[];
  const measure = measures.find((other) => name === other || name === MEASURES[other]);
  if (!measure) throw new LessonError(line, `${quoted(name)} is not counted. A budget limits ${oneOf(measures)}.`);
  // 1.200 is a thousand times as much in one country as in the next, so it is refused.
  const digits = /^(?:at most|<=|≤)?\s*(\d{1,9}|\d{1,3}(?:[,_ \u202f'’]\d{3}){1,2})$/.exec(value)?.[1];
  if (!digits) throw new LessonError(line, `${quoted(value)} is no whole number. Write digits alone, as in 1200.`);
  return [measure, Number(digits.replace(/\D/g, ""))];
}

export const limitsOf = (fields: Field[]): Limits => Object.fromEntries(fields.map(limitOf));
