// The sizes at which a program's inputs have the shapes of their data, also through formulas such as 8 * H.

import { NestlingError, showShape } from "../../../js/playground.ts";
import type { Sizes } from "../engine/protocol.ts";

export type Shapes = Map<string, readonly number[]>;

/** The inputs' shapes at some sizes, or null where the compiler refuses those. */
export type ShapesAt = (sizes: Sizes) => Record<string, { shape: readonly number[] }> | null;

const MAX_SIZE = 2 ** 31 - 1;

/** The least value in a range for which `holds` does, given that it then holds for all greater ones. */
function least(low: number, high: number, holds: (value: number) => boolean): number {
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * Gives the sizes that fit the shapes. If there are none, it gives the nearest, and the reason. A formula
 * is solved by bisection, and so must not fall as its size grows.
 */
export function solveSizes(shapesAt: ShapesAt, present: Sizes, shapes: Shapes) {
  const sizes = { ...present };
  const boundBy = new Map<string, string>();
  const misses: NestlingError[] = [];
  const miss = (reason: string, hint?: string) => misses.push(new NestlingError("shape", reason, { hint }));
  const pending = [...shapes].flatMap(([name, shape]) =>
    shape.map((wanted, axis) => {
      const extentAt = (changed: Sizes) => shapesAt({ ...sizes, ...changed })?.[name].shape[axis];
      const now = extentAt({});
      // Doubling, since H // 8 may not change from one H to the next.
      const uses = Object.keys(sizes).filter((size) =>
        [sizes[size] + 1, 2 * sizes[size] + 64].some((value) => (extentAt({ [size]: value }) ?? now) !== now),
      );
      const [but, along] = [`its shape is ${showShape(shape)}, but`, `along axis ${axis}`];
      return { name, wanted, extentAt, uses, but, along, turn: wanted === now ? 0 : wanted < (now ?? 0) ? 1 : 2 };
    }),
  );
  // Axes that fit keep their sizes. Shrinking before growing keeps the program within the compiler's limits on the way.
  pending.sort((a, b) => a.turn - b.turn);
  const freeOf = ({ uses }: { uses: string[] }) => uses.filter((size) => !boundBy.has(size));

  while (pending.length > 0) {
    const next = Math.max(
      0,
      pending.findIndex((axis) => freeOf(axis).length < 2),
    );
    const [axis] = pending.splice(next, 1);
    const { name, wanted, extentAt, uses, but, along } = axis;
    const [free, now] = [freeOf(axis), extentAt({})];
    if (free.length === 1) boundBy.set(free[0], name);
    if (now === wanted || now === undefined) continue;
    if (free.length > 1) {
      miss(
        `${but} ${wanted} ${along} of ${name} does not settle ${free.join(" and ")}`,
        "set those sizes by hand first",
      );
    } else if (uses.length === 0) {
      miss(`${but} ${name} is declared with ${now} ${along}`);
    } else if (free.length === 0) {
      const other = uses.map((size) => boundBy.get(size)).find((binder) => binder !== name);
      const bound = uses.map((size) => `${size} = ${sizes[size]}`).join(", ");
      const hint = other && `give ${other} its sample first, or drop both files together`;
      miss(
        `${but} ${name} has ${now} ${along}, since ${other ? `the data of ${other}` : "another of its axes"} needs ${bound}`,
        hint,
      );
    } else {
      const [size] = free;
      // A size that the compiler refuses is too small or too large.
      const at = (value: number) => extentAt({ [size]: value }) ?? (value < sizes[size] ? -Infinity : Infinity);
      const value =
        at(wanted) === wanted && at(wanted - 1) < wanted ? wanted : least(0, MAX_SIZE, (value) => at(value) >= wanted);
      const near = [value - 1, value].filter((value) => Number.isFinite(at(value)));
      if (at(value) === Infinity) {
        misses.push(new NestlingError("limit", `${but} ${name} cannot have as many as ${wanted} ${along}`));
      } else if (at(value) !== wanted) {
        miss(
          `${but} no ${size} gives ${name} ${wanted} ${along}: ${near.map((value) => `${size} = ${value} gives ${at(value)}`).join(", and ")}`,
        );
      } else if (at(value + 1) === wanted) {
        miss(
          `${but} several values of ${size} give ${name} ${wanted} ${along}`,
          `set ${size} by hand first, such as to ${value}`,
        );
      }
      sizes[size] = at(value) === wanted ? value : (near.find((value) => at(value) > 0) ?? sizes[size]);
    }
  }
  return { sizes, miss: misses.at(0) };
}
