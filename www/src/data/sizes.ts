// Finds the sizes at which a program's inputs have the shapes of the user's data.
//
// An extent may be a formula, so the sizes cannot simply be read off. With `input X: f32[8 * H, W]` and data of shape
// [48, 5], the answer is H = 6 and W = 5. The compiler is the only judge of formulas: this file asks it for the shapes
// at trial sizes, and solves one axis at a time by bisection.

import { NestlingError, showShape } from "../../../js/playground.ts";
import type { Sizes } from "../engine/protocol.ts";

export type Shapes = Map<string, readonly number[]>;

/** The inputs' shapes at some sizes, or null where the compiler refuses those. */
export type ShapesAt = (sizes: Sizes) => Record<string, { shape: readonly number[] }> | null;

const MAX_SIZE = 2 ** 31 - 1;

/** The first value in a range for which `holds` is true, given that it is then true for all greater ones. */
function bisect(low: number, high: number, holds: (value: number) => boolean): number {
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** One axis of an input, which must get the extent that the data has. */
interface Constraint {
  name: string;
  wanted: number;
  /** Its extent if some sizes are changed, or undefined if the compiler refuses those. */
  extentAt(changed: Sizes): number | undefined;
  /** The sizes that its extent depends on. */
  uses: string[];
  /** Two phrases for messages: "its shape is [3, 4], but" and "along axis 1". */
  but: string;
  along: string;
}

const shapeError = (reason: string, hint?: string) => new NestlingError("shape", reason, { hint });

/** The constraints, in the order in which to solve them. They see later changes to `sizes`. */
function constraintsOf(shapesAt: ShapesAt, sizes: Sizes, shapes: Shapes): Constraint[] {
  const constraints = [...shapes].flatMap(([name, shape]) =>
    shape.map((wanted, axis) => {
      const extentAt = (changed: Sizes) => shapesAt({ ...sizes, ...changed })?.[name].shape[axis];
      const now = extentAt({});
      // Doubling is tried too, since H // 8 may not change from one H to the next. An open size may be at the top
      // of its range, where only smaller values are accepted.
      const uses = Object.keys(sizes).filter((size) =>
        [sizes[size] + 1, 2 * sizes[size] + 64, sizes[size] - 1, sizes[size] >> 1].some(
          (value) => (extentAt({ [size]: value }) ?? now) !== now,
        ),
      );
      const [but, along] = [`its shape is ${showShape(shape)}, but`, `along axis ${axis}`];
      return { name, wanted, extentAt, uses, but, along, order: wanted === now ? 0 : wanted < (now ?? 0) ? 1 : 2 };
    }),
  );
  // Axes that fit keep their sizes. Shrinking before growing keeps the program within the compiler's limits on the way.
  return constraints.sort((a, b) => a.order - b.order);
}

/** The value of `size` that meets a constraint. If there is not exactly one, it gives a near one and an error. */
function solveFor(size: string, present: number, { name, wanted, extentAt, but, along }: Constraint) {
  // A size that the compiler refuses is too small or too large.
  const at = (value: number) => extentAt({ [size]: value }) ?? (value < present ? -Infinity : Infinity);
  const isPlain = at(wanted) === wanted && at(wanted - 1) < wanted;
  const value = isPlain ? wanted : bisect(0, MAX_SIZE, (value) => at(value) >= wanted);
  if (at(value) === wanted) {
    if (at(value + 1) !== wanted) return { value };
    const reason = `${but} several values of ${size} give ${name} ${wanted} ${along}`;
    return { value, error: shapeError(reason, `set ${size} by hand first, such as to ${value}`) };
  }
  const near = [value - 1, value].filter((value) => Number.isFinite(at(value)));
  const neighbours = near.map((value) => `${size} = ${value} gives ${at(value)}`).join(", and ");
  const error =
    at(value) === Infinity
      ? new NestlingError("limit", `${but} ${name} cannot have as many as ${wanted} ${along}`)
      : shapeError(`${but} no ${size} gives ${name} ${wanted} ${along}: ${neighbours}`);
  return { value: near.find((value) => at(value) > 0) ?? present, error };
}

/** Why an axis cannot change: it uses no size, or all its sizes are bound by other axes. */
function conflictOf({ name, uses, but, along }: Constraint, now: number, sizes: Sizes, boundBy: Map<string, string>) {
  if (uses.length === 0) return shapeError(`${but} ${name} is declared with ${now} ${along}`);
  const other = uses.map((size) => boundBy.get(size)).find((binder) => binder !== name);
  const bound = uses.map((size) => `${size} = ${sizes[size]}`).join(", ");
  return shapeError(
    `${but} ${name} has ${now} ${along}, since ${other ? `the data of ${other}` : "another of its axes"} needs ${bound}`,
    other && `give ${other} its sample first, or drop both files together`,
  );
}

/**
 * Gives the sizes that fit the shapes. If there are none, it gives the nearest, and the reason as `miss`. A formula
 * is solved by bisection, and so must not fall as its size grows.
 */
export function solveSizes(shapesAt: ShapesAt, present: Sizes, shapes: Shapes) {
  const sizes = { ...present };
  /** For each size that is settled, the input that settled it. */
  const boundBy = new Map<string, string>();
  const freeSizesOf = ({ uses }: Constraint) => uses.filter((size) => !boundBy.has(size));
  const pending = constraintsOf(shapesAt, sizes, shapes);
  let miss: NestlingError | undefined;

  while (pending.length > 0) {
    // An axis with several free sizes waits, since other axes may settle some of them.
    const solvable = pending.findIndex((constraint) => freeSizesOf(constraint).length < 2);
    const [constraint] = pending.splice(Math.max(0, solvable), 1);
    const { name, wanted, extentAt, but, along } = constraint;
    const [free, now] = [freeSizesOf(constraint), extentAt({})];
    if (free.length === 1) boundBy.set(free[0], name);
    if (now === wanted || now === undefined) continue;
    if (free.length > 1) {
      const reason = `${but} ${wanted} ${along} of ${name} does not settle ${free.join(" and ")}`;
      miss ??= shapeError(reason, "set those sizes by hand first");
    } else if (free.length === 0) {
      miss ??= conflictOf(constraint, now, sizes, boundBy);
    } else {
      const { value, error } = solveFor(free[0], sizes[free[0]], constraint);
      sizes[free[0]] = value;
      miss ??= error;
    }
  }
  return { sizes, miss };
}
