//! What a checked program is: a graph of stages over typed expressions and affine indices.
//!
//! - `graph.rs` has the stages and their tensors, and `block.rs` the `schedule` blocks as they were written.
//! - `flow.rs` has the loops, and the versions of variables.
//! - `dtype.rs` and `op.rs` are the tables of element types and of operators.
//! - `expr.rs` has the expressions, `rewrite.rs` walks and rewrites them, and `value_range.rs` bounds their integers.
//! - `index.rs` has the arithmetic of subscripts and loop bounds, `sizes.rs` adds open sizes to it, and
//!   `index_text.rs` prints it. `bounds.rs` and `facts.rs` reason about it.
//! - `fault.rs` describes the checks that can fail when a kernel runs.

mod block;
mod bounds;
mod dtype;
mod expr;
mod facts;
mod fault;
mod flow;
mod graph;
mod index;
mod index_text;
mod op;
mod rewrite;
mod sizes;
mod value_range;

pub use block::{Argument, Call, Word, WrittenBlock};
pub use bounds::Interval;
pub use dtype::{DType, Scalar};
pub use expr::{ExprId, Exprs, FaultId, Node};
pub use facts::Facts;
pub use fault::{Fault, FaultKind, VALUE};
pub use flow::{Carried, Flow, FlowItem, Loop, LoopId, MAX_LOOP_DEPTH, Update};
pub use graph::{
    Axis, BuiltinCall, Direction, Gradient, Graph, MAX_LOOPS, Meaning, Mention, Merge, Reduction, Role, ScanBound,
    Size, Stage, StageId, Tensor, TensorId, element_count,
};
pub use index::{Atom, Compound, Index, IndexOp, Range, Var};
pub use index_text::Tightness;
pub use op::{Op, TypeRule};
pub use sizes::{Extent, OpenSize, SizeCheck, product, values_of};
