// What a link holds beside the program: the view, the place in a lesson, and typed values.

import * as v from "valibot";
import type { Tensor } from "../../../js/playground.ts";
import type { Given } from "../state/data.ts";
import type { Data } from "./data-store.ts";
import { DAMAGED, decodeLink, encodeLink } from "./link.ts";
import { withPlainLineEnds } from "./text.ts";

/** A link has the lowest version that holds it, so that as many releases as possible can open it. */
const VERSIONS = { view: 2, lessonText: 3 };

const COUNT = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

const VIEW = v.object({
  tab: v.optional(v.picklist(["Output", "Reduction", "Trace", "Speed", "Wasm"])),
  /** The output or reduction that is shown. `cell` is empty unless one of its elements is picked. */
  picked: v.optional(v.object({ tensor: v.string(), cell: v.array(COUNT) })),
  /** The step of the schedule whose nest is shown. */
  step: v.optional(COUNT),
});

/** `values` are what `text` was read as, so that a link does not depend on how a later release reads typed text. */
const TYPED = v.object({
  name: v.string(),
  text: v.string(),
  dtype: v.picklist(["f64", "i64"]),
  shape: v.array(COUNT),
  values: v.string(),
});

const LINK = v.object({
  /** A link to a lesson's start has none. */
  source: v.optional(v.string()),
  view: v.optional(VIEW, {}),
  lesson: v.optional(v.object({ id: v.string(), at: COUNT, isTried: v.boolean() })),
  /** The Markdown of a lesson that is not built in. */
  lessonText: v.optional(v.string()),
  typed: v.optional(v.array(TYPED), []),
  /** The inputs whose data the link does not hold. */
  omitted: v.optional(v.array(v.string()), []),
});

type Typed = v.InferOutput<typeof TYPED>;
export type View = v.InferOutput<typeof VIEW>;
export type Shared = Omit<v.InferOutput<typeof LINK>, "typed"> & { data: Data };

const valueText = (value: number | bigint) => (Object.is(value, -0) ? "-0" : String(value));

const typedOf = (name: string, text: string, { dtype, shape, data }: Tensor): Typed => ({
  name,
  text,
  dtype: dtype === "i64" ? dtype : "f64",
  shape: [...shape],
  values: Array.from<number | bigint, string>(data, valueText).join(" "),
});

function givenOf({ text, dtype, shape, values }: Typed): Given {
  const words = values.match(/\S+/g) ?? [];
  const data = dtype === "i64" ? BigInt64Array.from(words, BigInt) : Float64Array.from(words, Number);
  const count = shape.reduce((product, extent) => product * extent, 1);
  if (words.length !== count || words.some((word) => word !== "NaN" && Number.isNaN(Number(word)))) {
    throw new Error("the values do not fill the shape");
  }
  return { tensor: { dtype, shape, data } as Tensor, file: null, text, remark: null };
}

/** A link never holds a file, and holds typed values only if they fit. Throws if the program itself is too long. */
export async function linkTo({ data, ...rest }: Omit<Shared, "omitted">) {
  async function linkWith(typed: Typed[]) {
    const omitted = [...data.keys()].filter((name) => !typed.some((input) => input.name === name));
    const version = rest.lessonText === undefined ? VERSIONS.view : VERSIONS.lessonText;
    return { fragment: await encodeLink(JSON.stringify({ ...rest, typed, omitted }), version), omitted };
  }
  const typed = [...data].flatMap(([name, { text, tensor }]) => (text === null ? [] : typedOf(name, text, tensor)));
  return linkWith(typed).catch(() => linkWith([]));
}

export const linkToLesson = (lessonText: string) => encodeLink(JSON.stringify({ lessonText }), VERSIONS.lessonText);

/** Reads a link of any version. Throws an error that is fit to show. */
export async function readLink(fragment: string): Promise<Shared> {
  const text = await decodeLink(fragment);
  try {
    const { source, typed, ...rest } = v.parse(LINK, /^#v0*1=/.test(fragment) ? { source: text } : JSON.parse(text));
    const data = new Map(typed.map((input) => [input.name, givenOf(input)]));
    if (source === undefined && rest.lessonText === undefined) throw new Error("it holds no program");
    return { ...rest, source: source && withPlainLineEnds(source), data };
  } catch {
    throw new Error(DAMAGED);
  }
}
