// Sizes, inputs and stages, and the program that they print as.
import { NestlingError } from "../base/error.ts";
import { choice, expectKeys, expectRecord } from "../base/expect.ts";
import { show } from "../base/show.ts";
import type { DType } from "../base/types.ts";
import {
  type Argument,
  callText,
  Expr,
  identifier,
  joined,
  type Operand,
  operandText,
  quoted,
  toExpr,
} from "./expr.ts";
import { allParts, Reducer } from "./reducer.ts";

/** The extent of each loop, by the loop's name, outermost first. */
export type Dims = Readonly<Record<string, Expr | number>>;
type Body = (...indices: Expr[]) => Operand;

/** @internal How many definitions there have been, and the loop whose body is being built. */
export const scope: { definitions: number; loop?: Definition | undefined } = { definitions: 0 };

/** A name with the statement that defines it. */
export class Definition extends Expr {
  /** @internal A definition can only name earlier ones, so this is an order to print them in. */
  serial = scope.definitions++;
  /** @internal The loop that it stands in. */
  readonly within: Definition | undefined;
  /** @internal Whether its statement is the head of a `for`. */
  isLoop = false;

  /** @internal */
  constructor(name: string, statement: Expr | undefined, mayBeInLoop = false) {
    const within = mayBeInLoop ? scope.loop : undefined;
    super(identifier(name), [statement ?? [], within ?? []].flat());
    this.within = within;
  }

  /** @internal */
  statements(_isOutput: boolean): string[] {
    return this.parts.slice(0, 1).map(({ text }) => text);
  }
}

export class Tensor extends Definition {
  /** One element. */
  load(...indices: Operand[]): Expr {
    const subscripts = indices.map(toExpr);
    return new Expr(this.text + (indices.length > 0 ? joined("[", subscripts, "]").text : ""), [this, ...subscripts]);
  }
}

export class Directive {
  /** Without a member, any value would pass for one in the published types. */
  declare protected readonly brand: never;
  /** @internal */
  readonly call: Expr;

  /** @internal */
  constructor(call: Expr) {
    this.call = call;
  }
}

export class Stage extends Tensor {
  /** @internal */
  readonly blocks = new Map<string, Expr[]>();
  /** @internal The stage whose statement defines it. That is another only for a second or later result. */
  first: Stage = this;
  readonly #preamble: string[];

  /** @internal */
  constructor(name: string, statement: Expr, preamble?: Expr) {
    super(name, new Expr(statement.text, preamble ? [statement, preamble] : [statement]), true);
    this.#preamble = preamble ? [preamble.text] : [];
  }

  /** @internal What must stand before it, at the top level. */
  get preamble(): string[] {
    return this.#preamble;
  }

  /** Adds directives to its `schedule` block. */
  schedule(...directives: Directive[]): this {
    return this.scheduleStage(this.text, ...directives);
  }

  /** Adds directives to the block of a stage that this one gives rise to, such as a cache. */
  scheduleStage(name: string, ...directives: Directive[]): this {
    const calls = directives.map((item) => {
      if (item instanceof Directive) return item.call;
      throw new NestlingError("type", `expected what directive() gives, not ${show(item)}`);
    });
    this.blocks.set(stageName(name).text, [...(this.blocks.get(name) ?? []), ...calls]);
    return this;
  }

  /** @internal */
  override statements(isOutput: boolean): string[] {
    if (this.first !== this) return [];
    return [(isOutput ? "output " : "") + this.parts[0].text];
  }

  /** The program whose one output this is. */
  override toString(): string {
    return source(this);
  }
}

/** A name that may have dots, as `Y.1` and `Y.t` do. */
function stageName(name: string): Expr {
  const [first, ...rest] = typeof name === "string" ? name.split(".") : [name];
  return new Expr([identifier(first), ...rest.map((part) => (/^\d+$/.test(part) ? part : identifier(part)))].join("."));
}

/** A number is a default, and an expression a formula. With neither, an input's shape gives it. */
export function size(name: string, value?: Expr | number): Expr;
/** An open size, which one kernel serves over the whole range. */
export function size(name: string, value: number, range: { from: number; to: number }): Expr;
export function size(name: string, value?: Expr | number, range?: { from: number; to: number }): Expr {
  const ends = range ? ` from ${toExpr(range.from).text} to ${toExpr(range.to).text}` : "";
  return new Definition(
    name,
    value === undefined ? undefined : joined(`size ${identifier(name)} = `, [toExpr(value)], ends),
  );
}

/** An input. */
export function placeholder(
  name: string,
  dtype: DType,
  shape: readonly (Expr | number)[] | Dims = [],
  options: { fixed?: boolean } = {},
): Tensor {
  expectKeys(options, ["fixed"], "option");
  if (!Array.isArray(shape)) expectRecord(shape, "a shape that is no list");
  const word = choice("fixed", options.fixed, [false, true]) ? "fixed input" : "input";
  return new Tensor(
    name,
    joined(`${word} ${identifier(name)}: ${identifier(dtype)}[`, Object.values(shape).map(toExpr), "]"),
  );
}

/** @internal The indices of some loops, the declaration of each, and all of those in brackets. */
export function loops(dims: Dims): { indices: Expr[]; bounds: Expr[]; brackets: Expr } {
  expectRecord(dims, "dimensions, such as { i: M, j: N },");
  const indices = Object.keys(dims).map((name) => new Expr(identifier(name)));
  const extents = Object.values(dims).map(toExpr);
  const bounds = extents.map((extent, i) => new Expr(`${indices[i].text} < ${operandText(extent, "shift")}`, [extent]));
  return { indices, bounds, brackets: bounds.length > 0 ? joined("[", bounds, "]") : new Expr("") };
}

function element(body: Tensor | Body, indices: Expr[]): Expr {
  if (body instanceof Tensor) return body.load(...indices);
  if (typeof body !== "function") throw new NestlingError("type", `expected a tensor or a function, not ${show(body)}`);
  if (body.length > indices.length) {
    throw new NestlingError("type", `the function takes ${body.length} indices, but there are ${indices.length} loops`);
  }
  return toExpr(body(...indices));
}

const assignment = (name: string, brackets: Expr, value: Expr) =>
  new Expr(`${identifier(name)}${brackets.text} = ${value.text}`, [brackets, value]);

/** A stage whose element at each index is what `body` gives. */
export function compute(name: string, dims: Dims, body: Body): Stage {
  const { indices, brackets } = loops(dims);
  return new Stage(name, assignment(name, brackets, element(body, indices)));
}

/** A stage in whole-tensor form, such as `define("P", call("softmax", X))`. */
export function define(name: string, value: Operand): Stage;
/** The results of a function that has several, such as `topk`. If one of them is an output, all are. */
export function define(names: readonly string[], value: Operand): Stage[];
export function define(names: string | readonly string[], value: Operand): Stage | Stage[] {
  const [list, right] = [[names].flat(), toExpr(value)];
  const first = new Stage(
    list[0],
    new Expr(`${list.map((name) => identifier(name)).join(", ")} = ${right.text}`, [right]),
  );
  const others = list.slice(1).map((name) => Object.assign(new Stage(name, new Expr("", [first])), { first }));
  return Array.isArray(names) ? [first, ...others] : first;
}

/** A stage that reduces over `reduceDims`. `body` is subscripted by, or called with, `dims` and then `reduceDims`. */
export function reduce(name: string, dims: Dims, reducer: Reducer, body: Tensor | Body, reduceDims: Dims): Stage {
  if (!(reducer instanceof Reducer)) {
    throw new NestlingError("type", `expected a reducer, such as Sum(), not ${show(reducer)}`);
  }
  const [spatial, reduced] = [loops(dims), loops(reduceDims)];
  const value = element(body, [...spatial.indices, ...reduced.indices]);
  const operand = reducer.dtype === undefined ? value : value.cast(reducer.dtype);
  const use = reducer.use(identifier(name));
  // Over no loops each element is reduced alone, which a loop of one iteration does.
  const over = reduced.brackets.text || `[${name}_once < 1]`;
  const reduction = new Expr(`${use.name}${over}(${operand.text})`, [reduced.brackets, operand]);
  return new Stage(name, assignment(name, spatial.brackets, reduction), use.statement);
}

/** Any directive: `directive("split", "i", "io", "ii", 8, { tail: "mask" })`. Strings name loops and stages. */
export function directive(name: string, ...args: Argument[]): Directive {
  return new Directive(callText(name, args, (text, option) => (option === "tail" ? quoted(text) : stageName(text))));
}

/** The program with these outputs, and all that they need. */
export function source(...outputs: Stage[]): string {
  const invalid = outputs.findIndex((output) => !(output instanceof Stage));
  if (invalid >= 0) throw new NestlingError("type", `output ${invalid + 1} is not from compute, reduce or define`);
  const parts = allParts(outputs);
  // A directive may name a size that nothing else does.
  const calls = [...parts].flatMap((part) => (part instanceof Stage ? [...part.blocks.values()].flat() : []));
  const needed = [...allParts([...outputs, ...calls])].filter((part) => part instanceof Definition);
  needed.sort((a, b) => a.serial - b.serial);

  const bodies = new Map<Definition | undefined, Definition[]>();
  for (const one of needed) {
    if (!bodies.has(one.within)) bodies.set(one.within, []);
    bodies.get(one.within)?.push(one);
  }
  const preambles = (one: Definition): string[] =>
    one instanceof Stage ? one.preamble : (bodies.get(one) ?? []).flatMap(preambles);
  function lines(one: Definition): string[] {
    const own = one.statements(outputs.some(({ first }) => first === one));
    return one.isLoop
      ? [`${own[0]} {`, ...(bodies.get(one) ?? []).flatMap(lines).map((line) => `  ${line}`), "}"]
      : own;
  }
  const statements = (bodies.get(undefined) ?? []).flatMap((one) => [...preambles(one), ...lines(one)]);
  const blocks = needed
    .flatMap((definition) => (definition instanceof Stage ? [...definition.blocks] : []))
    .map(([name, lines]) => `\nschedule ${name} {\n${lines.map(({ text }) => `  ${text}\n`).join("")}}`);
  return `${[...statements, ...blocks].join("\n")}\n`;
}
