//! The reference for a sort: it compares the values themselves, where a kernel works on integer keys.

use super::formula::Environment;
use super::reduction::{ReductionRunner, Tensors};
use crate::diagnostic::Result;
use crate::ir::{Direction, Scalar};
use crate::support::sorting::Order;

/// The row that was sorted last. A stage's elements are asked for row by row.
pub struct SortedRow {
    subscripts: Vec<i64>,
    /// The value and the position of each element, in sorted order.
    elements: Vec<[Scalar; 2]>,
}

impl ReductionRunner<'_> {
    /// The state of a sort at `point`, where the last of the stage's own axes is a rank in the sorted row.
    pub fn ranked(&mut self, direction: Direction, tensors: &Tensors, point: &mut [i64]) -> Result<Vec<Scalar>> {
        let rank_axis = self.stage.axes.len() - 1;
        let row = match self.sorted_row.take() {
            Some(row) if row.subscripts == point[..rank_axis] => row,
            _ => {
                let (mut elements, mut state) = (Vec::new(), Vec::new());
                for position in self.reduced[0].1.clone() {
                    point[rank_axis + 1] = position;
                    self.step.evaluate(&Environment::stateless(tensors, point), &mut state)?;
                    elements.push([state[0], state[1]]);
                }
                elements.order_with(&|[a, _], [b, _]| match direction {
                    Direction::Ascending => compare(*a, *b),
                    Direction::Descending => compare(*b, *a),
                });
                SortedRow { subscripts: point[..rank_axis].to_vec(), elements }
            }
        };
        Ok(self.sorted_row.insert(row).elements[point[rank_axis] as usize].to_vec())
    }
}

/// NaN is larger than every number, and equal to NaN.
fn compare(a: Scalar, b: Scalar) -> std::cmp::Ordering {
    if !a.dtype().is_float() {
        return a.as_i64().cmp(&b.as_i64());
    }
    let (a, b) = (a.as_f64(), b.as_f64());
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}
