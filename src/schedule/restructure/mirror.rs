//! `mirror` computes one triangle of a symmetric reduction, and reads the other from it.
//!
//! A reduction is symmetric if swapping two indices only swaps the operands of operators that do not mind, as in
//! `X @ X.T` or in the distances between all pairs of points. Both halves then have the same bits.
//!
//! ```nest
//! input X: f32[4, 8]
//! output Y[i, j] = sum[k](X[i, k] * X[j, k]) / 8
//! schedule Y { mirror(T, i, j) }
//! schedule T {}
//! ```
//!
//! ```scheduled
//! output Y: f32[4, 4]
//! buffer T: f32[4, 4]
//! for i in 0..4:
//!   for j in 0..4:
//!     buffer T.total: f32
//!     T.total = 0
//!     if j <= i:
//!       reduce k in 0..8:
//!         T.total += X[i, k] * X[j, k]
//!     T[i, j] = T.total if j <= i else 0
//! for i in 0..4:
//!   for j in 0..4:
//!     Y[i, j] = (T[i, j] if j <= i else T[j, i]) / 8
//! ```

use super::coordinates::Coordinates;
use super::{Restructuring, refusal};
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, ExprId, Exprs, Index, Node, Op, Stage, StageId};

/// How far below a step two operands may have changed places.
const MAX_DEPTH: u32 = 7;

/// Whether two expressions have the same value, in an engine that fuses multiply-adds and in one that does not.
fn are_equal(exprs: &Exprs, a: ExprId, b: ExprId, depth: u32) -> bool {
    let Some(depth) = depth.checked_sub(1).filter(|_| a != b) else { return a == b };
    let equal = |a: ExprId, b: ExprId| are_equal(exprs, a, b, depth);
    let swapped = |x: &[ExprId], y: &[ExprId]| equal(x[0], y[1]) && equal(x[1], y[0]);
    // Only one term of a sum can fuse with it.
    let may_fuse = |&id: &ExprId| {
        exprs.dtype(id).is_float() && matches!(exprs.node(id), Node::Apply(Op::Mul | Op::Square, _) | Node::Select(..))
    };
    let opposite = |a: ExprId, b: ExprId| match (exprs.node(a), exprs.node(b)) {
        (Node::Apply(Op::Sub, x), Node::Apply(Op::Sub, y)) => !x.iter().any(may_fuse) && swapped(x, y),
        _ => false,
    };
    match (exprs.node(a), exprs.node(b)) {
        (Node::Cast(x), Node::Cast(y)) => exprs.dtype(a) == exprs.dtype(b) && equal(*x, *y),
        (Node::Apply(op, x), Node::Apply(other, y)) if op == other => {
            let equal_from = |first: usize| x.iter().zip(y).skip(first).all(|(&x, &y)| equal(x, y));
            equal_from(0)
                || match op {
                    Op::Mul | Op::MulAdd => {
                        (swapped(x, y) || x[0] == x[1] && y[0] == y[1] && opposite(x[0], y[0])) && equal_from(2)
                    }
                    Op::Square | Op::Abs | Op::Fabs => opposite(x[0], y[0]),
                    Op::Add => !x.iter().any(may_fuse) && swapped(x, y),
                    Op::Eq | Op::Ne | Op::And | Op::Or | Op::Xor => swapped(x, y),
                    _ => false,
                }
        }
        _ => false,
    }
}

impl Restructuring<'_> {
    /// Whether a stage's reduction has the same state if the axes at these two positions are swapped.
    pub fn is_symmetric(&mut self, id: StageId, pair: [usize; 2]) -> bool {
        let (stage, exprs) = (&self.pipeline.stages[id.0].stage, &mut self.pipeline.exprs);
        let (Some(reduction), [Some(a), Some(b)]) = (&stage.reduction, pair.map(|axis| stage.axes.get(axis))) else {
            return false;
        };
        let roots = [&reduction.unmasked_exprs()[..], reduction.mask.as_slice()].concat();
        // A sort's state depends on its last axis, though none of its expressions does.
        if stage.sorts().is_some() || a.extent != b.extent || !exprs.is_harmless(&roots, &self.pipeline.tensors) {
            return false;
        }
        let swapped = exprs.substitute(&roots, &[(a.var, b.var.into()), (b.var, a.var.into())]);
        roots.iter().zip(swapped).all(|(&root, swapped)| are_equal(exprs, root, swapped, MAX_DEPTH))
    }

    pub(super) fn mirror(&mut self, id: StageId, name: &str, listed: &[usize], span: Span) -> Result<Stage> {
        let mut stage = self.stage(id).clone();
        let Some(pair) = <[usize; 2]>::try_from(listed).ok().filter(|&pair| self.is_symmetric(id, pair)) else {
            return Err(refusal(format!(
                "{} has no reduction that is known to be symmetric in those indices",
                stage.name
            ))
            .hint("list two indices of the result that can swap places, as i and j can in sum[k](X[i, k] * X[j, k])"));
        };
        let (axes, rank): (Vec<Axis>, _) = (stage.all_axes().cloned().collect(), stage.axes.len());
        let mut reduction = stage.reduction.take().expect("it is symmetric");
        let exprs = &mut self.pipeline.exprs;
        let is_below = exprs.non_negative(Index::from(axes[pair[0]].var) - &axes[pair[1]].var.into());
        let mut new = Coordinates::new(exprs, &axes, &(0..axes.len()).collect::<Vec<_>>(), &[]);
        reduction.axes = new.axes.split_off(rank);
        reduction.exprs_mut().into_iter().for_each(|root| *root = exprs.substitute(&[*root], &new.values)[0]);
        let (is_computed, mut elements) = (exprs.substitute(&[is_below], &new.values)[0], Vec::new());
        for (field, &init) in reduction.init.iter().enumerate() {
            let state = exprs.state(field, exprs.dtype(init));
            elements.push(exprs.select(is_computed, state, init));
        }
        let tensors = self.add_stage((name, span, id), new.axes, Some(reduction), &elements)?;

        let (exprs, mut states) = (&mut self.pipeline.exprs, Vec::new());
        let mut mirrored = new.subscripts[..rank].to_vec();
        mirrored.swap(pair[0], pair[1]);
        for (tensor, element) in tensors.into_iter().zip(elements) {
            let dtype = exprs.dtype(element);
            let [here, across] = [&new.subscripts[..rank], &mirrored].map(|at| exprs.load(tensor, dtype, at.to_vec()));
            states.push(exprs.select(is_below, here, across));
        }
        stage.map_exprs(&mut |roots| exprs.with_states(roots, &states, &[]));
        Ok(stage)
    }
}
