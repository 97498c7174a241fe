// Infers the shapes of inputs that are passed as bare typed arrays, which have only a length.
//
// With `input A: f32[M, K]` and `input B: f32[K, N]`, an `A` of shape [2, 3] sets K to 3, and so a bare `B` of 12
// elements must be [3, 4]. Each shape that is found may settle more sizes, so the inputs are visited until nothing
// changes.

import { NestlingError } from "../base/error.ts";
import { showShape } from "../base/show.ts";
import type { Sizes, TensorType } from "../base/types.ts";
import type { Declaration, Request } from "../compiler/compiler.ts";
import type { Argument } from "../tensor/argument.ts";
import { countOf } from "../tensor/dtype.ts";

type Dimensions = NonNullable<Declaration["dimensions"]>;

/** The shape of `length` elements, if at most one dimension is not known. */
function solve(dimensions: Dimensions, known: Map<string, number>, length: number): number[] | undefined {
  if (dimensions.length === 1) return [length];
  const extents = dimensions.map((dimension) => (typeof dimension === "string" ? known.get(dimension) : dimension));
  const settled = extents.filter((extent) => extent !== undefined);
  const missing = length / countOf(settled);
  if (settled.length !== dimensions.length - 1 || !Number.isInteger(missing)) return undefined;
  return extents.map((extent) => extent ?? missing);
}

/** The shapes that are known before the program is checked. Any other input must have its declared shape. */
export function knownShapes(declarations: Declaration[], inputs: Argument[], sizes: Sizes): Request["shapes"] {
  const dimensionsOf = new Map(declarations.map(({ name, dimensions }) => [name, dimensions]));
  const known = new Map(Object.entries(sizes));
  const shapes = new Map<string, readonly number[]>();
  for (let count = -1; count < shapes.size; ) {
    count = shapes.size;
    // Inputs with an explicit shape go first, so that they set the sizes.
    for (const { name, shape, pieces } of inputs.toSorted((a, b) => Number(!a.shape) - Number(!b.shape))) {
      const dimensions = dimensionsOf.get(name);
      const found = shapes.get(name) ?? shape ?? (dimensions && solve(dimensions, known, pieces[0].length));
      if (!found) continue;
      shapes.set(name, found);
      dimensions?.forEach((size, axis) => {
        if (typeof size === "string" && !known.has(size)) known.set(size, found[axis]);
      });
    }
  }
  return Object.fromEntries(shapes);
}

export function expectLength({ name, shape, pieces }: Argument, type: TensorType): void {
  if (shape || pieces[0].length === countOf(type.shape)) return;
  const declared = `${type.dtype}${showShape(type.shape)}`;
  const reason = `the input ${name} has ${pieces[0].length} elements, but ${declared} has ${countOf(type.shape)}`;
  throw new NestlingError("shape", reason, { hint: "pass { shape, data }, or the option sizes" });
}
