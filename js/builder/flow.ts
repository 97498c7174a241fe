// Variables, assignments and loops. Statements are printed in the order in which they were built, so an assignment
// changes what is built after it, and a loop holds what is built while its function runs.
import { NestlingError } from "../base/error.ts";
import { expectKeys } from "../base/expect.ts";
import { show } from "../base/show.ts";
import { Expr, identifier, joined, type Operand, operandText, toExpr } from "./expr.ts";
import { Definition, type Dims, loops, Stage, scope } from "./tensor.ts";

/** What an assignment gives the elements `at` some subscripts. Without any, it replaces the whole variable. */
export interface Assignment {
  at?: readonly Operand[] | undefined;
  value: Operand;
  /** Where it is false, the elements stay as they are. */
  if?: Operand | undefined;
}

function expectFunction(value: unknown): void {
  if (typeof value !== "function") throw new NestlingError("type", `expected a function, not ${show(value)}`);
}

export class Variable extends Stage {
  /** `U := value`, or with subscripts `U[t, 0] := value`, in whole-tensor form. */
  assign(value: Operand, options: Omit<Assignment, "value"> = {}): this {
    expectKeys(options, ["at", "if"], "option");
    return this.assignEach({}, () => ({ ...options, value }));
  }

  /** The same in index form. Each index of `dims` must be one of the subscripts. */
  assignEach(dims: Dims, body: (...indices: Expr[]) => Assignment): this {
    expectFunction(body);
    const { indices, bounds } = loops(dims);
    const assignment = body(...indices);
    expectKeys(assignment, ["at", "value", "if"], "field");
    const { at = [] } = assignment;
    if (!Array.isArray(at)) throw new NestlingError("type", `expected a list of subscripts, not ${show(at)}`);
    const unused = indices.find((index) => !at.includes(index));
    if (unused) throw new NestlingError("name", `the index ${unused.text} is no subscript of ${this.text}`);
    const subscripts = at.map((one, i) => (at.indexOf(one) === i && bounds[indices.indexOf(one)]) || toExpr(one));
    const sides = [assignment.value, ...(assignment.if === undefined ? [] : [assignment.if])].map(toExpr);
    const right = sides.length > 1 ? sides.map((side) => operandText(side, "if")).join(" if ") : sides[0].text;
    const left = this.text + (at.length > 0 ? joined("[", subscripts, "]").text : "");
    // Whatever needs the variable needs its assignments.
    (this.parts as Expr[]).push(
      new Definition(this.text, new Expr(`${left} := ${right}`, [...subscripts, ...sides]), true),
    );
    return this;
  }

  /** @internal */
  override statements(isOutput: boolean): string[] {
    if (!isOutput) return super.statements(false);
    throw new NestlingError("type", `${this.text} is a variable, and no output`, { hint: "define an output from it" });
  }
}

function declare(word: string, name: string, value: Operand): Variable {
  return new Variable(name, joined(`${word} ${identifier(name)} = `, [toExpr(value)], ""));
}

/** A tensor that can be assigned, with its first value in whole-tensor form. */
export const variable = (name: string, value: Operand): Variable => declare("var", name, value);

/** A variable that a kernel keeps from one run to the next. */
export const state = (name: string, value: Operand): Variable => declare("state", name, value);

/** `for name < count { ... }`, around all that `body` builds. */
export function loop(
  name: string,
  count: Operand,
  body: (counter: Expr) => void,
  options: { while?: Operand | undefined } = {},
): void {
  expectFunction(body);
  expectKeys(options, ["while"], "option");
  const parts = [count, ...(options.while === undefined ? [] : [options.while])].map(toExpr);
  const header = `for ${identifier(name)} < ${parts.map((part, i) => operandText(part, i ? "if" : "shift")).join(" while ")}`;
  const [opened, outer] = [new Definition(name, new Expr(header, parts), true), scope.loop];
  opened.isLoop = true;
  scope.loop = opened;
  try {
    body(new Expr(opened.text));
  } finally {
    scope.loop = outer;
    // An input or a size that the body has made stands before the loop.
    opened.serial = scope.definitions++;
  }
}
