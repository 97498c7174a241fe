//! Adapts a reducer to a schedule that regroups or reorders its elements.
//!
//! A reducer's `merge` is written for two states that have each seen an element, and its `step` may count on meeting
//! the elements in order, as `argmax` does to keep the first of a tie. Lanes, blocks and reordered loops break both
//! assumptions, so the reducer is rewritten:
//!
//! ```text
//! with_seen_flag   merge(a, b)   becomes   (merge(a, b) if a.seen else b) if b.seen else a
//! in_any_order     step(a, x)    becomes   merge(a, step(init, x))
//! ```

use crate::ir::{DType, Exprs, Reduction};

/// Lets `merge` take empty states, by a last field that says whether a state has seen an element.
pub fn with_seen_flag(reduction: &mut Reduction, exprs: &mut Exprs) {
    let Some(merge) = reduction.merge.as_mut().filter(|merge| !merge.takes_empty) else { return };
    let flag = reduction.init.len();
    let (seen, other_seen) = (exprs.state(flag, DType::Bool), exprs.other(flag, DType::Bool));
    for (field, merged) in merge.fields.iter_mut().enumerate() {
        let dtype = exprs.dtype(*merged);
        let (state, other) = (exprs.state(field, dtype), exprs.other(field, dtype));
        let with_other = exprs.select(seen, *merged, other);
        *merged = exprs.select(other_seen, with_other, state);
    }
    merge.fields.push(exprs.or(seen, other_seen));
    merge.takes_empty = true;
    reduction.fields.push("seen".into());
    reduction.init.push(exprs.bool(false));
    reduction.step.push(exprs.bool(true));
}

/// Lets `step` meet the elements in any order.
pub fn in_any_order(reduction: &mut Reduction, exprs: &mut Exprs) {
    if !reduction.merge.as_ref().is_some_and(|merge| merge.step_needs_order) {
        return;
    }
    with_seen_flag(reduction, exprs);
    let alone = exprs.with_states(&reduction.step, &reduction.init, &[]);
    if let Some(merge) = &mut reduction.merge {
        reduction.step = exprs.with_states(&merge.fields, &[], &alone);
        merge.step_needs_order = false;
    }
}
