//! Substitutes for variables in statements. The passes that copy or cut loops are built on it.
//!
//! It narrows each loop's variable to the loop's new bounds, so that whatever those decide is folded. Cut to `1..9`,
//! the loop `for x in 0..9: Y[x] = X[max(x - 1, 0)]` becomes `for x in 1..9: Y[x] = X[x - 1]`. A loop or an `if` that
//! can no longer run is dropped.

use super::{Assign, ForLoop, Stmt, Store};
use crate::ir::{ExprId, Exprs, Index, Var};

pub fn substitute(exprs: &mut Exprs, list: &[Stmt], values: &[(Var, Index)]) -> Vec<Stmt> {
    let mut result = Vec::with_capacity(list.len());
    for stmt in list {
        match stmt {
            Stmt::Alloc(_) | Stmt::Swap(_) => result.push(stmt.clone()),
            Stmt::Loop(for_loop) => {
                let (start, end) =
                    (exprs.substitute_index(&for_loop.start, values), exprs.substitute_index(&for_loop.end, values));
                result.extend(rebounded(exprs, for_loop, start, end, values).map(Stmt::from));
            }
            Stmt::Lanes(var, body) => {
                let body = substitute(exprs, body, values);
                result.extend((!body.is_empty()).then_some(Stmt::Lanes(*var, body)));
            }
            Stmt::If(condition, body) => {
                let condition = exprs.substitute(&[*condition], values)[0];
                if exprs.as_bool(condition) != Some(false) {
                    let body = substitute(exprs, body, values);
                    result.extend(Stmt::guarded(exprs, condition, body));
                }
            }
            Stmt::Assign(assign) => result.push(Stmt::Assign(substitute_assign(exprs, assign, values))),
            Stmt::Check(check) => result.push(Stmt::Check(check.with_parts(&exprs.substitute(&check.parts(), values)))),
        }
    }
    result
}

pub fn substitute_assign(exprs: &mut Exprs, assign: &Assign, values: &[(Var, Index)]) -> Assign {
    let old: Vec<ExprId> = assign.stores.iter().map(|store| store.value).collect();
    let new = exprs.substitute(&old, values);
    let mut indices = |list: &[Index]| list.iter().map(|index| exprs.substitute_index(index, values)).collect();
    let store = |(store, value): (&Store, ExprId)| Store {
        buffer: store.buffer,
        subscripts: indices(&store.subscripts),
        value,
    };
    let stores = assign.stores.iter().zip(new).map(store).collect();
    Assign { stores, place: indices(&assign.place), stage: assign.stage.clone(), ..*assign }
}

/// A loop over new bounds, or nothing if they leave it no iteration.
pub fn rebounded(
    exprs: &mut Exprs,
    for_loop: &ForLoop,
    start: Index,
    end: Index,
    values: &[(Var, Index)],
) -> Option<ForLoop> {
    let (first, last) =
        (start.lower_bound().max(for_loop.var.range.lo), (end.upper_bound() - 1).min(for_loop.var.range.hi));
    if first > last || (end.clone() - &start).upper_bound() <= 0 {
        return None;
    }
    let var = for_loop.var.within(first, last + 1);
    let narrowed = (var, if first == last { first.into() } else { var.into() });
    let values: Vec<(Var, Index)> =
        values.iter().cloned().chain((var != for_loop.var || first == last).then_some(narrowed)).collect();
    let body = substitute(exprs, &for_loop.body, &values);
    // Where an enclosing vector loop has idle lanes, the bounds may stray past what the variable was known to hold.
    let (start, end) = (start.maximum(&first.into()), end.minimum(&(last + 1).into()));
    (!body.is_empty()).then(|| ForLoop { var, ..for_loop.with(start, end, body) })
}

/// The iterations of a loop that lie in `from..to`.
pub fn segment(exprs: &mut Exprs, for_loop: &ForLoop, from: &Index, to: &Index) -> Option<ForLoop> {
    rebounded(exprs, for_loop, for_loop.start.maximum(from), for_loop.end.minimum(to), &[])
}
