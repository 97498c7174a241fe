// The builder's expressions. There is no syntax tree: an `Expr` holds its source text, the precedence of its outermost
// operator, and the expressions that it was made from. So `a.add(b).mul(2)` holds "(a + b) * 2", and `source` finds the
// definitions of `a` and `b` through its parts.
import { NestlingError } from "../base/error.ts";
import { show } from "../base/show.ts";
import type { DType } from "../base/types.ts";

export type Operand = Expr | number | bigint | boolean;
/** A plain object gives arguments by name. */
export type Argument = Operand | string | null | readonly Argument[] | { readonly [option: string]: Argument };

/** How tightly each form binds, as in Python. */
const PRECEDENCES = [
  "if",
  "or",
  "and",
  "not",
  "compare",
  "|",
  "^",
  "&",
  "shift",
  "+",
  "*",
  "unary",
  "**",
  "atom",
] as const;
type Precedence = (typeof PRECEDENCES)[number];
const rank = (precedence: Precedence) => PRECEDENCES.indexOf(precedence);

const IDENTIFIER = /^[\p{XID_Start}_]\p{XID_Continue}*$/u;
/** With the two names that stand for JavaScript's `Infinity` and `NaN`. */
const RESERVED = ["if", "else", "and", "or", "not", "true", "false", "True", "False", "None", "inf", "nan"];
const MAX_CHARACTERS = 32 << 20;

/** @internal */
export function identifier(name: unknown): string {
  if (typeof name !== "string" || !IDENTIFIER.test(name)) {
    const hint = "a name has letters, digits and underscores, and does not start with a digit";
    throw new NestlingError("name", `${show(name)} is no identifier`, { hint });
  }
  if (RESERVED.includes(name)) throw new NestlingError("name", `${show(name)} is reserved, and cannot be a name`);
  return name;
}

export class Expr {
  /** @internal */
  readonly text: string;
  /** @internal */
  readonly precedence: Precedence;
  /** @internal What it is made of, down to the sizes and tensors that it names. */
  readonly parts: readonly Expr[];

  /** @internal */
  constructor(text: string, parts: readonly Expr[] = [], precedence: Precedence = "atom") {
    if (text.length > MAX_CHARACTERS) {
      const hint = "an expression that is used twice is printed twice: make it a stage with compute";
      throw new NestlingError("limit", "the expression is longer than a source may be", { hint });
    }
    this.text = text;
    this.parts = parts;
    this.precedence = precedence;
  }

  add(other: Operand): Expr {
    return binary(this, "+", other, "+");
  }
  sub(other: Operand): Expr {
    return binary(this, "-", other, "+");
  }
  mul(other: Operand): Expr {
    return binary(this, "*", other, "*");
  }
  /** True division. */
  div(other: Operand): Expr {
    return binary(this, "/", other, "*");
  }
  floorDiv(other: Operand): Expr {
    return binary(this, "//", other, "*");
  }
  /** With the divisor's sign, as in Python. */
  mod(other: Operand): Expr {
    return binary(this, "%", other, "*");
  }
  pow(other: Operand): Expr {
    return binary(this, "**", other, "**");
  }
  neg(): Expr {
    return new Expr(`-${operandText(this, "unary")}`, [this], "unary");
  }

  eq(other: Operand): Expr {
    return binary(this, "==", other, "compare");
  }
  ne(other: Operand): Expr {
    return binary(this, "!=", other, "compare");
  }
  lt(other: Operand): Expr {
    return binary(this, "<", other, "compare");
  }
  le(other: Operand): Expr {
    return binary(this, "<=", other, "compare");
  }
  gt(other: Operand): Expr {
    return binary(this, ">", other, "compare");
  }
  ge(other: Operand): Expr {
    return binary(this, ">=", other, "compare");
  }

  and(other: Operand): Expr {
    return binary(this, "and", other, "and");
  }
  or(other: Operand): Expr {
    return binary(this, "or", other, "or");
  }
  not(): Expr {
    return new Expr(`not ${operandText(this, "not")}`, [this], "not");
  }

  bitAnd(other: Operand): Expr {
    return binary(this, "&", other, "&");
  }
  bitOr(other: Operand): Expr {
    return binary(this, "|", other, "|");
  }
  bitXor(other: Operand): Expr {
    return binary(this, "^", other, "^");
  }
  bitNot(): Expr {
    return new Expr(`~${operandText(this, "unary")}`, [this], "unary");
  }
  shiftLeft(other: Operand): Expr {
    return binary(this, "<<", other, "shift");
  }
  shiftRight(other: Operand): Expr {
    return binary(this, ">>", other, "shift");
  }

  cast(dtype: DType): Expr {
    return call(dtype, this);
  }

  toString(): string {
    return this.text;
  }

  /** `a + b` and `a < b` in JavaScript would join or compare the texts, and silently give a wrong program. */
  [Symbol.toPrimitive](hint: string): string {
    if (hint === "string") return this.toString();
    throw new NestlingError("type", "JavaScript's operators do not work on expressions", {
      hint: "use their methods, as in a.add(b) and a.lt(b)",
    });
  }
}

function numberText(size: number): string {
  if (!Number.isFinite(size)) return Number.isNaN(size) ? "nan" : "inf";
  // Past 2^53 JavaScript would print an integer that the number is not.
  return size > Number.MAX_SAFE_INTEGER ? size.toExponential() : String(size);
}

/** @internal */
export function toExpr(value: unknown): Expr {
  if (value instanceof Expr) return value;
  if (typeof value === "boolean") return new Expr(String(value));
  if (typeof value === "bigint") return new Expr(String(value), [], value < 0 ? "unary" : "atom");
  if (Object.is(value, -0)) return new Expr("-0.0", [], "unary");
  if (typeof value === "number") return value < 0 ? toExpr(-value).neg() : new Expr(numberText(value));
  const hint = value === undefined ? "does the function return its result?" : undefined;
  throw new NestlingError("type", `expected an expression or a number, not ${show(value)}`, { hint });
}

/** @internal The text, in brackets unless it binds more tightly than `outer`. */
export const operandText = ({ text, precedence }: Expr, outer: Precedence) =>
  rank(precedence) > rank(outer) ? text : `(${text})`;

function binary(left: Expr, operator: string, operand: Operand, precedence: Precedence): Expr {
  const right = toExpr(operand);
  // A long chain stays flat, since brackets may nest only so deep. Comparisons would chain, and ** is
  // right-associative.
  const continues = left.precedence === precedence && precedence !== "compare" && precedence !== "**";
  return new Expr(
    `${continues ? left.text : operandText(left, precedence)} ${operator} ${operandText(right, precedence)}`,
    [left, right],
    precedence,
  );
}

/** `then` if `condition` holds, else `otherwise`. Only the side that it picks is evaluated. */
export function select(condition: Operand, then: Operand, otherwise: Operand): Expr {
  const parts = [then, condition, otherwise].map(toExpr);
  return new Expr(
    `${operandText(parts[0], "if")} if ${operandText(parts[1], "if")} else ${parts[2].text}`,
    parts,
    "if",
  );
}

/** @internal */
export const joined = (before: string, parts: readonly Expr[], after: string) =>
  new Expr(before + parts.map(({ text }) => text).join(", ") + after, parts);

/** @internal */
export function quoted(text: string): Expr {
  if (/^[\p{L}\p{N}_ ,.>-]*$/u.test(text)) return new Expr(`"${text}"`);
  throw new NestlingError("syntax", `${show(text)} cannot be a string of the language`);
}

/** @internal `fromString` gives the meaning of a string, which differs between functions and directives. */
export function callText(
  name: string,
  args: readonly Argument[],
  fromString: (text: string, option?: string) => Expr,
): Expr {
  const value = (argument: unknown, option?: string): Expr => {
    if (argument === null) return new Expr("None");
    if (typeof argument === "string") return fromString(argument, option);
    if (!Array.isArray(argument)) return toExpr(argument);
    return joined(
      "[",
      Array.from(argument, (item) => value(item)),
      "]",
    );
  };
  const parts = args.flatMap((argument) => {
    if (!argument || Object.getPrototypeOf(argument) !== Object.prototype) return [value(argument)];
    return Object.entries(argument).map(([option, item]) =>
      joined(`${identifier(option)}=`, [value(item, option)], ""),
    );
  });
  return joined(`${identifier(name)}(`, parts, ")");
}

/** Any function of the language: `call("exp", x)`, `call("softmax", X, { axis: -1 })`. */
export function call(name: string, ...args: Argument[]): Expr {
  return callText(name, args, quoted);
}
