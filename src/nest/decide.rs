//! Removes the clamps and the tests that the bounds of loops decide, where those bounds depend on open sizes.
//!
//! With fixed sizes nothing here is needed, since a variable's range says all that its loop's bounds do, and an index
//! is simplified as it is built. But no range says that `x < W - 1`. So once a loop has such bounds, its body is gone
//! over again with them as [`Facts`]:
//!
//! ```text
//! for x in 1..W - 1:                                     for x in 1..W - 1:
//!   Y[x] = X[x - 1] + X[min(x + 1, W - 1)]                 Y[x] = X[x - 1] + X[x + 1]
//! ```

use super::substitute::rebounded;
use super::{ForLoop, Nest, Stmt};
use crate::diagnostic::Result;
use crate::ir::{Atom, ExprId, Exprs, Facts, Index, Node};
use crate::schedule::MAX_LANES;

pub fn everywhere(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(decide(&mut nest.exprs, list, &Facts::default()))
}

pub fn decide(exprs: &mut Exprs, list: Vec<Stmt>, facts: &Facts) -> Vec<Stmt> {
    if exprs.open_sizes.is_empty() { list } else { in_list(exprs, list, facts) }
}

/// A loop with its body decided by its own bounds, unless it has no iteration.
pub fn in_loop(exprs: &mut Exprs, for_loop: ForLoop) -> Option<ForLoop> {
    if for_loop.is_open() { decided_loop(exprs, for_loop, &Facts::default()) } else { Some(for_loop) }
}

fn in_list(exprs: &mut Exprs, list: Vec<Stmt>, facts: &Facts) -> Vec<Stmt> {
    let mut result = Vec::with_capacity(list.len());
    for mut stmt in list {
        match &mut stmt {
            Stmt::If(condition, body) => {
                let condition = expressions(exprs, &[*condition], facts)[0];
                let body = in_list(exprs, std::mem::take(body), facts);
                result.extend(Stmt::guarded(exprs, condition, body));
                continue;
            }
            Stmt::Loop(for_loop) => {
                let body = std::mem::take(&mut for_loop.body);
                let [start, end] = [&for_loop.start, &for_loop.end].map(|bound| facts.simplify(bound));
                result.extend(decided_loop(exprs, for_loop.with(start, end, body), facts).map(Stmt::from));
                continue;
            }
            Stmt::Lanes(_, body) => *body = in_list(exprs, std::mem::take(body), facts),
            Stmt::Assign(assign) => {
                let values: Vec<ExprId> = assign.stores.iter().map(|store| store.value).collect();
                for (store, value) in assign.stores.iter_mut().zip(expressions(exprs, &values, facts)) {
                    store.value = value;
                    store.subscripts.iter_mut().for_each(|index| *index = facts.simplify(index));
                }
            }
            _ => {}
        }
        if !matches!(&stmt, Stmt::Lanes(_, body) if body.is_empty()) {
            result.push(stmt);
        }
    }
    result
}

fn decided_loop(exprs: &mut Exprs, mut for_loop: ForLoop, outer: &Facts) -> Option<ForLoop> {
    let (start, end, range) = (for_loop.start.clone(), for_loop.end.clone(), for_loop.var.range);
    if outer.prove(&-for_loop.trips()) {
        return None;
    }
    if end.as_constant().is_some() && start.as_constant().is_some() {
        for_loop = rebounded(exprs, &for_loop, start.clone(), end.clone(), &[])?;
    } else if range.count() <= MAX_LANES && outer.prove(&(-end.clone() + range.hi)) {
        // The tile at an open edge is never whole, which spares it the code for a whole one.
        for_loop.var = for_loop.var.within(range.lo, range.hi);
    }
    let mut facts = outer.clone();
    facts.assume_within(for_loop.var, &start, &end);
    for_loop.body = in_list(exprs, for_loop.body, &facts);
    (!for_loop.body.is_empty()).then_some(for_loop)
}

fn expressions(exprs: &mut Exprs, roots: &[ExprId], facts: &Facts) -> Vec<ExprId> {
    let is_bent = |index: &Index| index.terms().iter().any(|(atom, _)| matches!(atom, Atom::Compound(_)));
    exprs.rewrite(roots, &mut |exprs, _, id| match exprs.node(id) {
        Node::NonNegative(margin) if facts.prove(margin) => exprs.bool(true),
        Node::NonNegative(margin) | Node::IsZero(margin) if facts.prove(&(-margin.clone() - 1)) => exprs.bool(false),
        Node::IsZero(margin) if facts.prove(&(margin.clone() - 1)) => exprs.bool(false),
        node if node.indices().iter().any(is_bent) => {
            let indices = node.indices().iter().map(|index| facts.simplify(index)).collect();
            exprs.with_indices(id, indices)
        }
        _ => id,
    })
}
