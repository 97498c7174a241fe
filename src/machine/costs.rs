//! The one table of costs. The automatic schedule compares its candidates by these numbers and no others.
//!
//! They are round figures for a desktop processor of the 2020s that runs 128-bit vectors. Only their proportions
//! matter. `npm run bench -- model` shows how well they rank real schedules.

use crate::ir::{DType, ExprId, Exprs, Node, Op};

/// What an operation costs for one vector, in simple instructions such as an addition. Loads are counted apart.
pub fn of_node(exprs: &Exprs, id: ExprId) -> f64 {
    let dtype = exprs.dtype(id);
    match *exprs.node(id) {
        Node::Const(_) | Node::Load(..) | Node::State(_) | Node::Other(_) => 0.0,
        Node::Index(_) | Node::NonNegative(_) | Node::IsZero(_) | Node::Select(..) | Node::Checked(..) => 2.0,
        Node::Cast(from) => of_cast(exprs.dtype(from), dtype),
        Node::Apply(op, ref operands) => {
            let is_by_constant = exprs.as_constant(operands[operands.len() - 1]).is_some();
            of_operator(op, exprs.dtype(operands[0]), is_by_constant)
        }
    }
}

fn of_cast(from: DType, to: DType) -> f64 {
    match (from, to) {
        (DType::F16, _) => 6.0,
        (_, DType::F16) => 14.0,
        _ if from.is_float() && !to.is_float() => 5.0,
        _ if to.is_float() => 1.0,
        // An integer keeps its lanes until an operator needs wider ones.
        _ => 0.0,
    }
}

fn of_operator(op: Op, dtype: DType, is_by_constant: bool) -> f64 {
    let is_float = dtype.is_float();
    match op {
        Op::Div => 7.0,
        Op::Sqrt => 10.0,
        Op::Rsqrt => 17.0,
        Op::Copysign => 3.0,
        Op::Mul | Op::Square | Op::MulAdd => 1.25,
        Op::Maximum | Op::Minimum if is_float && !is_by_constant => 3.0,
        Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod if !is_float && is_by_constant => 4.0,
        Op::Shl | Op::Shr if !is_by_constant => 8.0,
        Op::Pow if is_by_constant => 3.0,
        Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod | Op::Gcd => 30.0,
        Op::Pow | Op::Gamma | Op::Lgamma => 80.0,
        Op::ExpOfNonPositive => 16.0,
        _ if op.is_math_function() => 25.0,
        _ => 1.0,
    }
}
