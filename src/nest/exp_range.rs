//! Finds the exponentials whose argument cannot be positive, as in a softmax or a Gaussian.
//!
//! Those cannot overflow, so a shorter algorithm gives the same bits. The rewrite replaces `Op::Exp` with
//! `Op::ExpOfNonPositive`, which is printed as `exp` too. It follows signs through a few operators, and knows that an
//! element is at most the `max` that was taken over it:
//!
//! ```text
//! exp(-square(x))                                      the short form
//! exp(X[r, k] - M[r]), where M[r] = max[k](X[r, k])    the short form
//! exp(X[r, k] - B[r])                                  unchanged
//! ```

use std::mem::discriminant;

use crate::ir::{ExprId, Exprs, Index, Node, Op, Stage, Var};
use crate::schedule::Pipeline;

/// How far below an `exp` the sign of its argument is followed.
const MAX_DEPTH: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    AtMostZero,
    AtLeastZero,
}

use Sign::*;

impl Sign {
    fn times(self, other: Sign) -> Sign {
        if self == other { AtLeastZero } else { AtMostZero }
    }
}

/// It runs before any directive, while each stage is still its definition.
pub fn narrow_exponentials(pipeline: &mut Pipeline) {
    for stage in 0..pipeline.stages.len() {
        let mut found = Vec::new();
        for id in pipeline.exprs.reachable(&pipeline.stages[stage].all_exprs()) {
            if let Node::Apply(Op::Exp, operands) = pipeline.exprs.node(id)
                && let argument = operands[0]
                && sign(pipeline, argument, MAX_DEPTH) == Some(AtMostZero)
            {
                found.push(id);
            }
        }
        if !found.is_empty() {
            pipeline.stages[stage].rewrite(&mut pipeline.exprs, &mut |exprs, old, new| match exprs.node(new) {
                Node::Apply(_, operands) if found.binary_search(&old).is_ok() => {
                    exprs.apply(Op::ExpOfNonPositive, &[operands[0]])
                }
                _ => new,
            });
        }
    }
}

/// What is known of a float wherever it is not NaN.
fn sign(pipeline: &mut Pipeline, id: ExprId, depth: u32) -> Option<Sign> {
    let (depth, node) = (depth.checked_sub(1)?, pipeline.exprs.node(id).clone());
    let constant = |pipeline: &Pipeline, id: ExprId| pipeline.exprs.as_constant(id).map(|value| value.as_f64());
    let of = |pipeline: &mut Pipeline, operand: ExprId| sign(pipeline, operand, depth);
    match node {
        Node::Const(value) => Some(if value.as_f64().is_sign_negative() { AtMostZero } else { AtLeastZero }),
        Node::Select(_, then, otherwise) if constant(pipeline, then) == Some(0.0) => of(pipeline, otherwise),
        Node::Apply(op, operands) => match (op, &operands[..]) {
            (Op::Abs | Op::Fabs | Op::Square, _) => Some(AtLeastZero),
            (Op::Mul, &[a, b]) if a == b => Some(AtLeastZero),
            (Op::Neg, &[a]) => Some(of(pipeline, a)?.times(AtMostZero)),
            // A divisor that is at least 0 might still be -0.
            (Op::Div, &[_, b]) if constant(pipeline, b).is_none() => None,
            (Op::Mul | Op::Div, &[a, b]) => Some(of(pipeline, a)?.times(of(pipeline, b)?)),
            (Op::Add, &[a, b]) => of(pipeline, a).filter(|&first| of(pipeline, b) == Some(first)),
            (Op::Sub, &[element, top]) => is_maximum_over(pipeline, top, element).then_some(AtMostZero),
            _ => None,
        },
        _ => None,
    }
}

/// Whether `top` reads the result of a stage that takes the largest of some elements, with `element` among them.
fn is_maximum_over(pipeline: &mut Pipeline, top: ExprId, element: ExprId) -> bool {
    let (Node::Load(tops, place), Node::Load(tensor, subscripts)) =
        (pipeline.exprs.node(top), uncast(&pipeline.exprs, element))
    else {
        return false;
    };
    let Some(stage) = pipeline.producer(*tops).map(|id| &pipeline.stages[id.0].stage) else { return false };
    let Some(folded) = maximized(&pipeline.exprs, stage) else { return false };
    let mut values: Vec<(Var, Index)> = stage.axes.iter().map(|axis| axis.var).zip(place.iter().cloned()).collect();
    for axis in &stage.reduction.as_ref().expect("it takes a maximum").axes {
        let is_walked = |index: &Index| index.as_var().is_some_and(|var| var.id == axis.var.id);
        match uncast(&pipeline.exprs, folded).indices().iter().position(is_walked) {
            Some(at) if pipeline.tensors[tensor.0].shape.get(at) == Some(&axis.extent) => {
                values.push((axis.var, subscripts[at].clone()))
            }
            _ => return false,
        }
    }
    pipeline.exprs.substitute(&[folded], &values)[0] == element
}

/// The load whose maximum is the stage's only result, with or without regard for NaN. Arithmetic would not do, since
/// it might fuse in one place and not in another.
fn maximized(exprs: &Exprs, stage: &Stage) -> Option<ExprId> {
    let reduction =
        stage.reduction.as_ref().filter(|reduction| reduction.mask.is_none() && reduction.guard.is_none())?;
    let is_state = |id: ExprId| matches!(exprs.node(id), Node::State(0));
    let larger = |id: ExprId| match *exprs.node(id) {
        Node::Apply(Op::Maximum, ref pair) if is_state(pair[0]) => Some(pair[1]),
        Node::Select(beats, new, old) if is_state(old) => {
            matches!(exprs.node(beats), Node::Apply(Op::Lt, pair) if pair[..] == [old, new]).then_some(new)
        }
        _ => None,
    };
    let ([step], [(_, result)]) = (&reduction.step[..], &stage.results[..]) else { return None };
    // A merge that ignores the NaN that a step has made would lose the elements before it.
    let merges_alike = reduction.merge.as_ref().map(|merge| merge.fields[0]).is_none_or(|merged| {
        discriminant(exprs.node(merged)) == discriminant(exprs.node(*step))
            && larger(merged).is_some_and(|other| matches!(exprs.node(other), Node::Other(0)))
    });
    let is_load = |id: ExprId| matches!(uncast(exprs, id), Node::Load(_, at) if !at.iter().any(Index::has_data));
    larger(*step).filter(|&element| merges_alike && is_state(*result) && is_load(element))
}

fn uncast(exprs: &Exprs, id: ExprId) -> &Node {
    exprs.node(if let Node::Cast(inner) = *exprs.node(id) { inner } else { id })
}
