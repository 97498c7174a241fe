//! Searches for a few elements on which a reducer's `merge` disagrees with its `step`.
//!
//! A schedule may split a reduction anywhere and merge the parts in either order, so a `merge` must give what stepping
//! through all the elements would. With `step s = s + x` and `merge s = s - other.s`, the elements 3 and 5 are a
//! counterexample: stepping gives 8, and merging gives -2. The search computes in `f64`, so rounding is not mistaken
//! for one.

use serde::Serialize;

use super::ReducedElement;
use crate::inspect::definitions::{Definitions, EvalPoint};
use crate::inspect::{ScalarText, scalar_texts};
use crate::ir::Scalar;

const MAX_ELEMENTS: usize = 48;
const MAX_GROUP_LENGTH: usize = 6;
/// Far above what regrouping a few operations in `f64` can change.
const TOLERANCE: f64 = 1e-6;

/// Reducing `left` and then `right` in order gives one result, and merging their two states gives another.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Counterexample {
    /// The elements, each as the reducer's arguments.
    pub left: Vec<Vec<ScalarText>>,
    pub right: Vec<Vec<ScalarText>>,
    /// Whether the results differ when the left state is merged into the right one, instead of the right into the left.
    pub is_swapped: bool,
    /// The result of reducing in order.
    pub sequential: Vec<ScalarText>,
    /// The result of merging the two states.
    pub merged: Vec<ScalarText>,
}

/// A result that cancels to nearly zero has a large relative error from rounding alone. So no result is treated as
/// smaller than this fraction of the states that it came from.
fn cancellation_scale(states: &[Vec<Scalar>]) -> f64 {
    let sizes = states.iter().flatten().filter(|field| field.dtype().is_float()).map(|field| field.as_f64().abs());
    TOLERANCE * sizes.filter(|size| size.is_finite()).fold(0.0, f64::max)
}

fn differ(a: Scalar, b: Scalar, scale: f64) -> bool {
    if !a.dtype().is_float() {
        return a != b;
    }
    let (a, b) = (a.as_f64(), b.as_f64());
    if a.is_finite() && b.is_finite() {
        return (a - b).abs() > TOLERANCE * scale.max(a.abs()).max(b.abs());
    }
    a != b && !(a.is_nan() && b.is_nan())
}

/// Tries groups of neighbouring `elements`, the shortest first, and every way to cut each group in two.
pub fn counterexample(
    element: &ReducedElement,
    definitions: &mut Definitions,
    elements: &[u32],
) -> Option<Counterexample> {
    let merge = element.reduction.merge.as_ref()?;
    let elements = &elements[..elements.len().min(MAX_ELEMENTS)];
    for group in (2..=MAX_GROUP_LENGTH).flat_map(|length| elements.windows(length)) {
        let whole = element.state_after(definitions, group, true);
        let sequential = element.results(definitions, &whole, true);
        for (cut, is_swapped) in (1..group.len()).flat_map(|cut| [(cut, false), (cut, true)]) {
            let (left, right) = group.split_at(cut);
            let states = [left, right].map(|side| element.state_after(definitions, side, true));
            let (state, other) = (&states[usize::from(is_swapped)], &states[usize::from(!is_swapped)]);
            let at = EvalPoint { state, other, in_f64: true, ..EvalPoint::new(element.stage, element.cell) };
            let joined = definitions.evaluate(at, &merge.fields);
            let merged = element.results(definitions, &joined, true);

            let scale = cancellation_scale(&states);
            if sequential.iter().zip(&merged).any(|(&a, &b)| differ(a, b, scale)) {
                let [left, right] = [left, right]
                    .map(|side| side.iter().map(|&at| scalar_texts(&element.arguments(definitions, at))).collect());
                return Some(Counterexample {
                    left,
                    right,
                    is_swapped,
                    sequential: scalar_texts(&sequential),
                    merged: scalar_texts(&merged),
                });
            }
        }
    }
    None
}
