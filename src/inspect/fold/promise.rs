//! Looks for a few elements on which a `merge` gives another result than folding them in order.

use serde::Serialize;

use super::Subject;
use crate::inspect::definitions::{At, Definitions};
use crate::inspect::{Value, values};
use crate::ir::Scalar;

const ELEMENTS_TRIED: usize = 48;
const LONGEST_GROUP: usize = 6;
/// Far above what regrouping a few operations in `f64` can change.
const TOLERANCE: f64 = 1e-6;

/// Folding `left` and then `right` gives `folded`. Merging their two states gives `merged`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counterexample {
    pub left: Vec<Vec<Value>>,
    pub right: Vec<Vec<Value>>,
    /// Whether it takes merging the left state into the right one.
    pub is_swapped: bool,
    pub folded: Vec<Value>,
    pub merged: Vec<Value>,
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

/// Tries neighbours among `elements`, the shortest groups first.
pub fn counterexample(subject: &Subject, definitions: &mut Definitions, elements: &[u32]) -> Option<Counterexample> {
    let merge = subject.fold.merge.as_ref()?;
    let elements = &elements[..elements.len().min(ELEMENTS_TRIED)];
    for group in (2..=LONGEST_GROUP).flat_map(|length| elements.windows(length)) {
        let whole = subject.state_after(definitions, group, true);
        let folded = subject.results(definitions, &whole, true);
        for (cut, is_swapped) in (1..group.len()).flat_map(|cut| [(cut, false), (cut, true)]) {
            let (left, right) = group.split_at(cut);
            let states = [left, right].map(|side| subject.state_after(definitions, side, true));
            let (state, other) = (&states[usize::from(is_swapped)], &states[usize::from(!is_swapped)]);
            let at = At { state, other, is_wide: true, ..At::new(subject.stage, subject.cell) };
            let joined = definitions.evaluate(at, &merge.fields);
            let merged = subject.results(definitions, &joined, true);

            // A result that cancels to nearly nothing may differ by much of itself, and by rounding alone.
            let sizes =
                states.iter().flatten().filter(|field| field.dtype().is_float()).map(|field| field.as_f64().abs());
            let scale = TOLERANCE * sizes.filter(|size| size.is_finite()).fold(0.0, f64::max);
            if folded.iter().zip(&merged).any(|(&a, &b)| differ(a, b, scale)) {
                let [left, right] = [left, right]
                    .map(|side| side.iter().map(|&at| values(&subject.arguments(definitions, at))).collect());
                return Some(Counterexample {
                    left,
                    right,
                    is_swapped,
                    folded: values(&folded),
                    merged: values(&merged),
                });
            }
        }
    }
    None
}
