//! What a checked program is: a graph of stages over typed expressions and affine indices.

mod bounds;
mod dtype;
mod expr;
mod graph;
mod index;
mod op;
mod rewrite;
mod value_range;

pub use bounds::{Facts, Interval};
pub use dtype::{DType, Scalar};
pub use expr::{ExprId, Exprs, Fault, FaultId, FaultKind, Node};
pub use graph::{
    Argument, Axis, Block, Call, Graph, Meaning, Mention, Merge, Reduction, Role, Size, Stage, StageId, Tensor,
    TensorId, Word,
};
pub use index::{Atom, Compound, Index, IndexOp, Range, Var};
pub use op::{Op, TypeRule};
