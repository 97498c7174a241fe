//! Keeps a long scatter or scan accurate.
//!
//! An `f32` total stops taking in small terms once it is large: added one by one, 2^24 ones and any more give 2^24.
//! Other long sums are cut into blocks, but a scatter or a scan has one running state for each result and must take
//! its elements in order. So it keeps that state in `f64`:
//!
//! ```text
//! step  total = total + X[j]          step  total = total + f64(X[j])
//! Y[i] = total                        Y[i] = f32(total)
//! ```

use rustc_hash::FxHashMap;

use crate::ir::{DType, ExprId, Exprs, Node, Op, Reduction, Stage};

/// The most `f32` additions in a row: 256 copies of 0.1 are off by 2.4e-6, and 1000 by 1e-5.
pub const LONGEST_CHAIN: i64 = 256;

/// Whether it may be regrouped, and `f32` rounding errors pile up in it from step to step.
pub fn is_f32_sum(reduction: &Reduction, exprs: &Exprs) -> bool {
    let adds =
        |&id: &ExprId| exprs.dtype(id) == DType::F32 && matches!(exprs.node(id), Node::Apply(Op::Add | Op::MulAdd, _));
    reduction.merge.as_ref().is_some_and(|merge| exprs.reachable(&merge.fields).iter().any(adds))
}

/// Makes the `f32` fields of a stage's reduction `f64`, if it is a long sum.
pub fn widen_long_sum(stage: &mut Stage, exprs: &mut Exprs) {
    let Some(reduction) = &mut stage.reduction else { return };
    if reduction.max_steps() <= LONGEST_CHAIN || !is_f32_sum(reduction, exprs) {
        return;
    }
    let mut rounded_fields = Vec::new();
    for (field, init) in reduction.init.iter_mut().enumerate() {
        let dtype = exprs.dtype(*init);
        *init = exprs.cast(*init, widened(dtype));
        let state = exprs.state(field, widened(dtype));
        rounded_fields.push(exprs.cast(state, dtype));
    }
    for fields in [&mut reduction.step].into_iter().chain(reduction.merge.as_mut().map(|merge| &mut merge.fields)) {
        *fields = on_wide_states(exprs, fields);
    }
    for (_, result) in &mut stage.results {
        *result = exprs.with_states(&[*result], &rounded_fields, &[])[0];
    }
}

fn widened(dtype: DType) -> DType {
    if dtype == DType::F32 { DType::F64 } else { dtype }
}

/// The new fields, with all `f32` arithmetic that depends on a state done in `f64`.
fn on_wide_states(exprs: &mut Exprs, fields: &[ExprId]) -> Vec<ExprId> {
    // A rewrite keeps each node's dtype. So a wide value travels rounded, and its users look up what was rounded.
    let mut unrounded: FxHashMap<ExprId, ExprId> = FxHashMap::default();
    let wide = |exprs: &mut Exprs, unrounded: &FxHashMap<ExprId, ExprId>, id: ExprId| {
        unrounded.get(&id).copied().unwrap_or_else(|| exprs.cast(id, widened(exprs.dtype(id))))
    };
    let rounded = exprs.rewrite(fields, &mut |exprs, _, id| {
        let (dtype, mut uses_wide) = (exprs.dtype(id), false);
        exprs.node(id).visit_operands(&mut |operand| uses_wide |= unrounded.contains_key(&operand));
        let value = match exprs.node(id).clone() {
            Node::State(field) => exprs.state(field as usize, widened(dtype)),
            Node::Other(field) => exprs.other(field as usize, widened(dtype)),
            Node::Apply(op, operands) if uses_wide => {
                let operands: Vec<ExprId> = operands.iter().map(|&operand| wide(exprs, &unrounded, operand)).collect();
                exprs.apply(op, &operands)
            }
            Node::Select(condition, then, otherwise) if uses_wide => {
                let [then, otherwise] = [then, otherwise].map(|side| wide(exprs, &unrounded, side));
                exprs.select(condition, then, otherwise)
            }
            _ => id,
        };
        let rounded = exprs.cast(value, dtype);
        unrounded.extend((rounded != value).then_some((rounded, value)));
        rounded
    });
    rounded.into_iter().map(|field| wide(exprs, &unrounded, field)).collect()
}
