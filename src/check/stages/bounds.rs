//! Decides a subscript from the conditions around it: surely in range, surely out of range, or to be checked at run
//! time. With `v: f32[3]` and `i < 3`:
//!
//! ```text
//! v[i - 1] if i != 0 else 0       in range, so its check is dropped
//! v[i - 1]                        out of range at i = 0, which is a compile error
//! v[i + 1] if ids[i] > 0 else 0   depends on data, so its check stays
//! ```
//!
//! The conditions are first turned into facts of the form `index >= 0`. Both searches are bounded and may find
//! nothing, which is safe, since the check then stays.

use crate::ir::{Atom, ExprId, Exprs, Facts, Index, Node, Op, Var};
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
        let facts = facts(&found);
        found.extend([index.clone(), -index.clone()].into_iter().filter(|side| facts.prove(side)).map(|side| side - 1));
    }
    found
}

fn facts(non_negative: &[Index]) -> Facts {
    let mut facts = Facts::default();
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
pub fn is_proven(exprs: &Exprs, subscript: ExprId, extent: i64, conditions: &[ExprId]) -> bool {
    let Some(index) = exprs.as_index(subscript) else { return false };
    let known = implied(exprs, conditions);
    let tight =
        index.map(&mut |atom| if let Atom::Var(var) = atom { Some(narrowed(*var, &known).into()) } else { None });
    let facts = facts(&known);
    let headroom = |index: &Index| -index.clone() + (extent - 1);
    (tight.lower_bound() >= 0 || facts.prove(&index))
        && (headroom(&tight).lower_bound() >= 0 || facts.prove(&headroom(&index)))
}

/// A value out of range that the subscript really takes, and the values of the indices at which it does, as text. Only
/// the ends of their ranges are tried.
pub fn sure_failure(exprs: &mut Exprs, subscript: ExprId, extent: i64, conditions: &[ExprId]) -> Option<(i64, String)> {
    let roots = [&[subscript], conditions].concat();
    let nodes = exprs.reachable(&roots);
    if nodes.len() > 4 * MAX_TERMS || nodes.iter().any(|&id| matches!(exprs.node(id), Node::Load(..))) {
        return None;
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
    let ends: Vec<_> = vars.iter().map(|&var| narrowed(var, &known).range).collect();
    if vars.iter().zip(&ends).any(|(var, ends)| !var.range.covers(*ends)) {
        return None;
    }
    (0..1usize << vars.len().min(MAX_CORNER_VARS)).find_map(|corner| {
        let end = |at: usize| if corner >> at.min(MAX_CORNER_VARS - 1) & 1 == 0 { ends[at].lo } else { ends[at].hi };
        let values: Vec<(Var, Index)> = vars.iter().enumerate().map(|(at, &var)| (var, end(at).into())).collect();
        let outcome = exprs.substitute(&roots, &values);
        let value = exprs.range(outcome[0]).single().filter(|value| !(0..extent).contains(value))?;
        let is_reached = outcome[1..].iter().all(|&condition| exprs.as_bool(condition) == Some(true));
        let named = values.iter().filter(|(var, _)| !exprs.var_name(*var).is_empty());
        let witness: Vec<String> =
            named.map(|(var, at)| format!("{} = {}", exprs.var_name(*var), at.constant())).collect();
        is_reached.then(|| (value, witness.join(", ")))
    })
}
