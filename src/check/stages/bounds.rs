//! Decides a subscript from the conditions around it: surely in range, surely out of range, or to be checked at run
//! time. With `v: f32[3]` and `i < 3`:
//!
//! ```text
//! v[i - 1] if i != 0 else 0       in range, so its check is dropped
//! v[i - 1]                        out of range at i = 0, which is a compile error
//! v[i + 1] if ids[i] > 0 else 0   depends on data, so its check stays
//! ```
//!
//! With an open size, the ends of an index's range are formulas. `v[i]` with `i < N` is then out of range just where
//! `N > 3`. So `resize` refuses those sizes, and the kernel needs no check.
//!
//! The conditions are first turned into facts of the form `index >= 0`. Both searches are bounded and may find
//! nothing, which is safe, since the check then stays.

use crate::ir::{Atom, ExprId, Exprs, Extent, Facts, Index, Interval, Node, Op, Var};
use crate::support::sorting::Order;

/// How many of the conditions around a read, and of the terms in them, are looked at.
pub const MAX_CONDITIONS: usize = 48;
const MAX_TERMS: usize = 160;
/// How many conditions of the form `x != y` are used.
const MAX_EXCLUDED: usize = 4;

/// How many variables are tried at both ends of their ranges independently. Any others follow the last of them.
const MAX_CORNER_VARS: usize = 6;

/// Indices that are not negative where all `conditions`, innermost first, hold.
fn implied(exprs: &Exprs, conditions: &[ExprId]) -> Vec<Index> {
    let mut pending: Vec<(ExprId, bool)> = conditions.iter().rev().map(|&condition| (condition, true)).collect();
    let (mut found, mut non_zero) = (Vec::new(), Vec::new());
    for _ in 0..MAX_TERMS {
        let Some((id, holds)) = pending.pop() else { break };
        match (exprs.node(id), holds) {
            (Node::NonNegative(index), true) => found.push(index.clone()),
            (Node::NonNegative(index), false) => found.push(-index.clone() - 1),
            (Node::IsZero(index), true) => found.extend([index.clone(), -index.clone()]),
            (Node::IsZero(index), false) => non_zero.push(index),
            (Node::Apply(Op::Not, operands), _) => pending.push((operands[0], !holds)),
            (Node::Apply(Op::And, both), true) | (Node::Apply(Op::Or, both), false) => {
                pending.extend(both.iter().map(|&term| (term, holds)));
            }
            (&Node::Select(a, b, no), true) if exprs.as_bool(no) == Some(false) => {
                pending.extend([(a, true), (b, true)])
            }
            (&Node::Select(a, yes, b), false) if exprs.as_bool(yes) == Some(true) => {
                pending.extend([(a, false), (b, false)])
            }
            _ => {}
        }
    }
    // From `x >= 0` and `x != 0` follows `x - 1 >= 0`.
    for index in non_zero.into_iter().take(MAX_EXCLUDED).rev() {
        let facts = facts(exprs.facts_about(index), &found);
        found.extend([index.clone(), -index.clone()].into_iter().filter(|side| facts.prove(side)).map(|side| side - 1));
    }
    found
}

fn facts(mut facts: Facts, non_negative: &[Index]) -> Facts {
    non_negative.iter().for_each(|index| facts.assume(index));
    facts
}

/// `var` with its range narrowed by the facts that involve no other variable.
fn narrowed(var: Var, non_negative: &[Index]) -> Var {
    let (mut lo, mut hi) = (var.range.lo, var.range.hi);
    for fact in non_negative {
        match *fact.terms() {
            [(Atom::Var(found), factor @ 1..)] if found.id == var.id => {
                lo = lo.max(-fact.constant().div_euclid(factor))
            }
            [(Atom::Var(found), factor)] if found.id == var.id => hi = hi.min(fact.constant().div_euclid(-factor)),
            _ => {}
        }
    }
    var.within(lo, hi + 1)
}

/// Whether `subscript` is in `0..extent` wherever `conditions` hold.
pub fn is_proven(exprs: &Exprs, subscript: ExprId, extent: &Extent, conditions: &[ExprId]) -> bool {
    let Some(index) = exprs.as_index(subscript) else { return false };
    let known = implied(exprs, conditions);
    let tight =
        index.map(&mut |atom| if let Atom::Var(var) = atom { Some(narrowed(*var, &known).into()) } else { None });
    let facts = facts(exprs.facts_about(&index), &known);
    let headroom = |index: &Index| extent.clone() - index - 1;
    (tight.lower_bound() >= 0 || facts.prove(&index))
        && (headroom(&tight).lower_bound() >= 0 || facts.prove(&headroom(&index)))
}

/// A value out of range that a subscript really takes.
pub struct Failure {
    /// It does so at the sizes where none of these is negative. With none, it does so at all sizes.
    pub at_sizes: Vec<Extent>,
    pub subscript: Extent,
    /// The values of the indices at which it does, as text.
    pub witness: String,
}

/// The failures of a subscript at the ends of its indices' ranges, and whether it is in range wherever none occurs.
pub fn failures(exprs: &mut Exprs, subscript: ExprId, extent: &Extent, conditions: &[ExprId]) -> (Vec<Failure>, bool) {
    let roots = [&[subscript], conditions].concat();
    let (nodes, mut found) = (exprs.reachable(&roots), Vec::new());
    if nodes.len() > 4 * MAX_TERMS || nodes.iter().any(|&id| matches!(exprs.node(id), Node::Load(..))) {
        return (found, false);
    }
    let known = implied(exprs, conditions);
    let mut vars = Vec::new();
    for index in nodes.iter().flat_map(|&id| exprs.node(id).indices()) {
        index.visit(&mut |atom| match atom {
            Atom::Var(var) if !vars.contains(var) => vars.push(*var),
            _ => {}
        });
    }
    vars.order_by(|var| var.id);
    let (mut ends, mut all_exist) = (Vec::new(), Vec::new());
    for &var in &vars {
        let range = narrowed(var, &known).range;
        if !var.range.covers(range) {
            return (found, false);
        }
        let hi =
            exprs.open_extent(var).map_or(range.hi.into(), |extent| (extent.clone() - 1).minimum(&range.hi.into()));
        all_exist.push(hi.clone() - range.lo);
        ends.push(Interval { lo: range.lo.into(), hi });
    }
    // Each of the subscript's bounds that is neither proven nor reached at a corner may still be out of range.
    let ends_of = |var: Var| vars.iter().position(|known| *known == var).map(|at| ends[at].clone());
    let bounds = exprs.as_index(subscript).map(|index| index.interval(&ends_of));
    let mut unsettled = bounds.clone().map_or([Some(0.into()), None], |Interval { lo, hi }| {
        [(lo.lower_bound() < 0).then_some(lo), ((hi.clone() - extent).upper_bound() >= 0).then_some(hi)]
    });
    let is_unconditional = bounds.is_some() && conditions.iter().all(|&id| margins_of_sizes(exprs, id).is_some());
    for corner in 0..1usize << vars.len().min(MAX_CORNER_VARS) {
        let end = |at: usize| if corner >> at.min(MAX_CORNER_VARS - 1) & 1 == 0 { &ends[at].lo } else { &ends[at].hi };
        let values: Vec<(Var, Index)> = vars.iter().enumerate().map(|(at, &var)| (var, end(at).clone())).collect();
        let outcome = exprs.substitute(&roots, &values);
        let value = exprs.range(outcome[0]).single().map(Index::from).or(exprs.as_index(outcome[0]));
        let reached: Option<Vec<_>> =
            outcome[1..].iter().map(|&condition| margins_of_sizes(exprs, condition)).collect();
        let (Some(subscript), Some(reached)) = (value, reached) else { continue };
        let named = values.iter().filter(|(var, _)| !exprs.var_name(*var).is_empty());
        let witness = named.map(|(var, at)| format!("{} = {at}", exprs.var_name(*var))).collect::<Vec<_>>().join(", ");
        for (side, outside) in [-subscript.clone() - 1, subscript.clone() - extent].into_iter().enumerate() {
            unsettled[side].take_if(|bound| is_unconditional && *bound == subscript);
            let mut at_sizes = [&all_exist[..], &reached.concat(), &[outside]].concat();
            at_sizes.retain(|margin| margin.lower_bound() < 0);
            if at_sizes.iter().all(|margin| margin.upper_bound() >= 0) {
                found.push(Failure { at_sizes, subscript: subscript.clone(), witness: witness.clone() });
            }
        }
    }
    (found, is_unconditional && unsettled == [None, None])
}

/// Indices of sizes that are all at least 0 just where a condition holds, if it is of that kind.
fn margins_of_sizes(exprs: &Exprs, condition: ExprId) -> Option<Vec<Extent>> {
    let mut margins = Vec::new();
    for term in exprs.conjuncts(condition) {
        match exprs.node(term) {
            Node::NonNegative(margin) if margin.is_of_sizes() => margins.push(margin.clone()),
            Node::IsZero(difference) if difference.is_of_sizes() => {
                margins.extend([difference.clone(), -difference.clone()])
            }
            _ => return None,
        }
    }
    Some(margins)
}
