//! Fuses multiplies with the additions that use them, where the engine has a fused multiply-add.
//!
//! That saves an instruction and a rounding. It runs on each definition before any is inlined, so a named value rounds
//! the same way for all its readers, whatever the schedule. `products.rs` says which multiplies may take part.
//!
//! ```text
//! a * b + c   becomes   mul_add(a, b, c)
//! c - a * b   becomes   mul_add(-a, b, c)
//! ```
//!
//! A printed nest still shows `a * b + c`.

use super::products::{factors, fusable_products, product_in};
use crate::ir::{ExprId, Exprs, Node, Op};
use crate::schedule::Pipeline;

pub fn fuse_multiply_adds(pipeline: &mut Pipeline) {
    let fusable = fusable_products(pipeline);
    for (scheduled, fusable) in pipeline.stages.iter_mut().zip(fusable).filter(|(_, fusable)| !fusable.is_empty()) {
        scheduled.rewrite(&mut pipeline.exprs, &mut |exprs, old, new| {
            let (Node::Apply(op @ (Op::Add | Op::Sub), before), Node::Apply(_, now)) =
                (exprs.node(old), exprs.node(new))
            else {
                return new;
            };
            let may_fuse = |&side: &usize| product_in(exprs, before[side]).is_some_and(|id| fusable.contains(&id));
            let Some(side) = [1, 0].into_iter().find(may_fuse) else { return new };
            let (op, terms) = (*op, [now[0], now[1]]);
            let Node::Select(condition, then, otherwise) = *exprs.node(terms[side]) else {
                return fused(exprs, op, terms, side);
            };
            // Most steps of a padded convolution take the product's side, once the loops are partitioned.
            let [with_then, with_otherwise] =
                [then, otherwise].map(|picked| if side == 0 { [picked, terms[1]] } else { [terms[0], picked] });
            let sides = [fused(exprs, op, with_then, side), exprs.apply(op, &with_otherwise)];
            exprs.select(condition, sides[0], sides[1])
        });
    }
}

/// The sum or difference of `terms` as one operation. The term at `side` is a product.
fn fused(exprs: &mut Exprs, op: Op, terms: [ExprId; 2], side: usize) -> ExprId {
    let [a, b] = factors(exprs, terms[side]).expect("a rewrite leaves a product a product");
    let mut operands = [a, b, terms[1 - side]];
    if op == Op::Sub {
        let negated = &mut operands[if side == 1 { 0 } else { 2 }];
        *negated = exprs.apply(Op::Neg, &[*negated]);
    }
    exprs.apply(Op::MulAdd, &operands)
}
