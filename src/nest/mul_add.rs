//! Fuses multiplies with adds. It runs on each definition before any is inlined, so a named value rounds the same
//! way for all its readers.

use rustc_hash::FxHashMap;

use crate::ir::{ExprId, Exprs, Node, Op};
use crate::schedule::Pipeline;

pub fn fuse_multiply_adds(pipeline: &mut Pipeline) {
    let exprs = &mut pipeline.exprs;
    for scheduled in &mut pipeline.stages {
        let roots = scheduled.all_exprs();
        let mut uses: FxHashMap<ExprId, u32> = roots.iter().map(|&root| (root, 1)).collect();
        for id in exprs.reachable(&roots) {
            exprs.node(id).visit_operands(&mut |operand| *uses.entry(operand).or_default() += 1);
        }
        scheduled.rewrite(exprs, &mut |exprs, old, new| {
            let (Node::Apply(op @ (Op::Add | Op::Sub), before), Node::Apply(_, now)) =
                (exprs.node(old), exprs.node(new))
            else {
                return new;
            };
            let (op, before, now) = (*op, [before[0], before[1]], [now[0], now[1]]);
            // A product that is also used rounded must not be used exact: in `x - max(x)` the two would differ.
            let is_used_once = |id: ExprId| uses.get(&id) == Some(&1);
            for side in [1, 0].into_iter().filter(|&side| is_used_once(before[side])) {
                if let Some(fused) = fused(exprs, op, now, side) {
                    return fused;
                }
                // Most steps of a padded convolution take the product's side, once the loops are partitioned.
                if let (&Node::Select(_, product, _), &Node::Select(condition, then, otherwise)) =
                    (exprs.node(before[side]), exprs.node(now[side]))
                    && is_used_once(product)
                    && let [with_then, with_otherwise] =
                        [then, otherwise].map(|picked| if side == 0 { [picked, now[1]] } else { [now[0], picked] })
                    && let Some(fused) = fused(exprs, op, with_then, side)
                {
                    let plain = exprs.apply(op, &with_otherwise);
                    return exprs.select(condition, fused, plain);
                }
            }
            new
        });
    }
}

/// The sum or difference of `terms` as one operation, if the one at `side` is a product.
fn fused(exprs: &mut Exprs, op: Op, terms: [ExprId; 2], side: usize) -> Option<ExprId> {
    let [a, b] = factors(exprs, terms[side])?;
    let mut operands = [a, b, terms[1 - side]];
    if op == Op::Sub {
        let negated = &mut operands[if side == 1 { 0 } else { 2 }];
        *negated = exprs.apply(Op::Neg, &[*negated]);
    }
    Some(exprs.apply(Op::MulAdd, &operands))
}

fn factors(exprs: &Exprs, id: ExprId) -> Option<[ExprId; 2]> {
    match exprs.node(id) {
        Node::Apply(Op::Mul | Op::Square, operands) if exprs.dtype(id).is_float() => {
            Some([operands[0], *operands.last()?])
        }
        _ => None,
    }
}
