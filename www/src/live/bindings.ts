// Which inputs and outputs are bound to the clock, the pointer and the devices.
//
// A binding is a comment on the first line of a declaration, so links, saved work and embeds carry it as they carry the
// text, and the compiler never sees it:
//
//     input time: f32 ~ 0  # live: clock

import type { TensorInfo } from "../engine/protocol.ts";
import { picturePlane } from "../engine/tensor.ts";
import { type Change, withoutComments } from "../source/edits.ts";
import { typeText } from "../ui/format.ts";

export type Device = "camera" | "microphone" | "speakers";
export type Link = "clock" | "pointer" | Device;
export type Bindings = ReadonlyMap<string, Link>;

interface Requirement {
  role: "input" | "output";
  /** Completes "it takes …". */
  text: string;
  accepts(tensor: TensorInfo): boolean;
}

const isWideFloat = ({ dtype }: TensorInfo) => dtype === "f32" || dtype === "f64";

const REQUIREMENTS: Record<Link, Requirement> = {
  clock: {
    role: "input",
    text: "an f32 or f64 with no axes",
    accepts: (tensor) => isWideFloat(tensor) && tensor.shape.length === 0,
  },
  pointer: {
    role: "input",
    text: "an f32 or f64 of shape [2] or [3]",
    accepts: (tensor) => isWideFloat(tensor) && ["2", "3"].includes(tensor.shape.join()),
  },
  camera: {
    role: "input",
    text: "u8, f32 or f64 of shape [H, W], [H, W, C] or [C, H, W], with 1, 3 or 4 channels",
    accepts: (tensor) =>
      (isWideFloat(tensor) || tensor.dtype === "u8") &&
      (tensor.shape.length === 2 || (tensor.shape.length === 3 && picturePlane(tensor.shape) !== null)),
  },
  microphone: {
    role: "input",
    text: "an f32 or f64 with one axis",
    accepts: (tensor) => isWideFloat(tensor) && tensor.shape.length === 1,
  },
  speakers: {
    role: "output",
    text: "an f32 or f64 of shape [N], [N, 2] or [2, N]",
    accepts: (tensor) =>
      isWideFloat(tensor) && (tensor.shape.length === 1 || (tensor.shape.length === 2 && tensor.shape.includes(2))),
  },
};

const LINKS = Object.keys(REQUIREMENTS) as Link[];

/** What a tensor could be bound to. */
export const linksFor = (tensor: TensorInfo) =>
  LINKS.filter(
    (link) => REQUIREMENTS[link].role === tensor.role && tensor.bytes > 0 && REQUIREMENTS[link].accepts(tensor),
  );

const DECLARATION = /(?<=(?:^|[\n;])[ \t]*)(?:fixed[ \t]+)?(?:input|output)[ \t]+(\p{XID_Continue}+)[^\n;]*/gu;
const COMMENT = /[ \t]*#[ \t]*live:[ \t]*(\w*)/;

/** The first line of each declaration, with its comment unless another statement follows on that line. */
function declarations(source: string) {
  return [...withoutComments(source).matchAll(DECLARATION)].map(({ 0: code, 1: name, index }) => ({
    name,
    codeEnd: index + code.trimEnd().length,
    end: index + code.length,
    comment: COMMENT.exec(source.slice(index + code.trimEnd().length, index + code.length)),
  }));
}

/** The bindings that hold, and a sentence for each that does not. Backticks set off code. */
export function readBindings(source: string, tensors: readonly TensorInfo[]) {
  const bindings = new Map<string, Link>();
  const refusals: string[] = [];
  for (const { name, comment } of declarations(source)) {
    const tensor = tensors.find((found) => found.name === name && ["input", "output"].includes(found.role));
    if (!comment || !tensor) continue;
    const link = LINKS.find((known) => known === comment[1]);
    if (!link) {
      refusals.push(`\`${name}\` is not bound: after \`live:\` comes one of ${LINKS.join(", ")}.`);
    } else if (!linksFor(tensor).includes(link)) {
      const { role, text } = REQUIREMENTS[link];
      refusals.push(`\`${name}\` is \`${typeText(tensor)}\`, but \`${link}\` takes an ${role} that is ${text}.`);
    } else if (link === "speakers" && [...bindings.values()].includes(link)) {
      refusals.push(`\`${name}\` is not bound, since the speakers already play another output.`);
    } else {
      bindings.set(name, link);
    }
  }
  return { bindings, refusals };
}

/** The edit that binds a tensor, or frees it. Null if it has no declaration of its own, as `b` in `output a, b`. */
export function bind(source: string, name: string, link: Link | null): Change | null {
  const declaration = declarations(source).find((found) => found.name === name);
  if (!declaration) return null;
  const { codeEnd, end, comment } = declaration;
  const insert = link ? `  # live: ${link}` : "";
  if (source[end] === ";") return { from: codeEnd, to: end + 1, insert: `${insert}\n` };
  if (!comment) return { from: codeEnd, to: codeEnd, insert };
  const [from, to] = [codeEnd + comment.index, codeEnd + comment.index + comment[0].length];
  // Words after the binding must stay a comment.
  return { from, to, insert: insert || (/^\s*(#|$)/.test(source.slice(to, end)) ? "" : "  #") };
}
