export { call, type Expr, type Operand, select } from "./builder/expr.ts";
export { type Assignment, loop, state, type Variable, variable } from "./builder/flow.ts";
export { Maximum, Minimum, type Reducer, reducer, Sum } from "./builder/reducer.ts";
export {
  compute,
  type Dims,
  type Directive,
  define,
  directive,
  placeholder,
  reduce,
  type Stage,
  size,
  source,
  type Tensor,
} from "./builder/tensor.ts";
