//! Finds the elements that share the best value of an `argmax` or an `argmin`.

use std::cmp::Ordering;

use serde::Serialize;

use super::ReducedElement;
use crate::inspect::ScalarText;
use crate::inspect::definitions::Definitions;
use crate::ir::{DType, Scalar};

const MAX_POSITIONS: usize = 12;

/// The best value of an `argmax` or an `argmin`, and the elements that have it.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Ties {
    pub value: ScalarText,
    pub dtype: DType,
    pub count: usize,
    /// The first few positions, and the last.
    pub positions: Vec<u32>,
}

/// Compares a value with the best so far. A NaN is `better` than any number, as in NumPy.
fn compare(value: Scalar, best: Scalar, better: Ordering) -> Option<Ordering> {
    match (value.as_f64().is_nan(), best.as_f64().is_nan()) {
        _ if !value.dtype().is_float() => Some(value.as_i64().cmp(&best.as_i64())),
        (true, true) => Some(Ordering::Equal),
        (true, false) => Some(better),
        _ => value.as_f64().partial_cmp(&best.as_f64()),
    }
}

/// `None` for any other reducer, or if there are no elements.
pub fn ties(element: &ReducedElement, definitions: &mut Definitions, elements: &[u32]) -> Option<Ties> {
    let better = match &*element.reduction.reducer {
        "argmax" => Ordering::Greater,
        "argmin" => Ordering::Less,
        _ => return None,
    };
    let mut ties: Option<Ties> = None;
    for &at in elements {
        let value = *element.arguments(definitions, at).first()?;
        let order = ties.as_ref().map_or(Some(better), |ties| compare(value, ties.value.0, better));
        if order == Some(better) {
            ties = Some(Ties { value: ScalarText(value), dtype: value.dtype(), count: 1, positions: vec![at] });
        } else if let (Some(Ordering::Equal), Some(ties)) = (order, &mut ties) {
            ties.count += 1;
            // The last position is always listed, since it wins under `select_last_index`.
            ties.positions.truncate(MAX_POSITIONS - 1);
            ties.positions.push(at);
        }
    }
    ties
}
