//! Keeps loads next to their uses in engines that would otherwise move them to the top of their block.
//!
//! TurboFan, the optimizing compiler of V8 before version 13, forgets the order of arithmetic. It keeps only that of
//! loads and stores, and puts each other instruction as late as it can. In an unrolled tile all the loads therefore
//! come first, and nearly every one is spilled before the first multiplication.
//!
//! The cure is a *tie*: a shuffle that gives back its first operand, and ignores its second. The engine orders
//! instructions while it still counts the second as an input, and later finds that the shuffle needs no instruction. So
//! each load is tied to the results that come before it and have not been used yet:
//!
//! ```text
//! s = s + a * load(p)          s = s + a * load(p)
//! t = t + a * load(q)          t = t + a * tie(load(q), s)
//! s = s + b * load(r)          s = s + b * tie(load(r), t)
//! ```
//!
//! All the arithmetic is then one chain, with each load just before the link that needs it.

use super::graph::{Action, NodeKind};
use super::order::{Sequence, SequenceItem};
use super::{Graph, Type, ValueId};

/// The lanes of a shuffle that is a tie.
pub(super) const TIE: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// Ties end after this many instructions, since they could make a huge function longer than engines accept.
const MAX_ITEMS: usize = 100_000;

/// For each load of a vector, in the order of the sequence, the earlier results that it is tied to.
pub(super) fn plan_ties(graph: &Graph, sequence: &Sequence) -> Vec<Vec<ValueId>> {
    let (mut ties, mut results) = (Vec::new(), Vec::new());
    let mut is_used = vec![false; graph.nodes.len()];
    for &(item, _) in sequence.items.iter().take(MAX_ITEMS) {
        item.inputs_and_outputs(graph).0.iter().for_each(|input| is_used[input.0 as usize] = true);
        match item {
            SequenceItem::Value(value) if graph.type_of(value) == Type::V128 => match graph.node(value).key.kind {
                NodeKind::Load { .. } => {
                    results.retain(|result: &ValueId| !is_used[result.0 as usize]);
                    ties.push(std::mem::take(&mut results));
                }
                NodeKind::Const(_) => {}
                _ => results.push(value),
            },
            SequenceItem::Value(_) => {}
            SequenceItem::Effect(effect) if matches!(effect.action, Action::Store(..)) => {}
            _ => results.clear(),
        }
    }
    ties
}
