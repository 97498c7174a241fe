//! Cuts a loop at places that move with an outer loop or with data. This is a part of the pass `partition`.
//!
//! A condition such as `j <= i` changes at no constant `j`. But for each `i`, it holds in all the lanes of the first
//! steps, in some lanes of one step, and in none after that. The loop is cut into those three pieces, and only the one
//! on the diagonal keeps the test:
//!
//! ```nest
//! input X: f32[32, 32]
//! output Y[i, j] = X[i, j] if j <= i else 0
//! schedule Y { vectorize(j, 4) }
//! ```
//!
//! ```after-partition
//! output Y: f32[32, 32]
//! for i in 0..32:
//!   for j in 0..(i + 1) // 4:
//!     lanes j.lane in 0..4:
//!       Y[i, j*4 + j.lane] = X[i, j*4 + j.lane]
//!   for j in (i + 1) // 4..i // 4 + 1:
//!     lanes j.lane in 0..4:
//!       Y[i, j*4 + j.lane] = X[i, j*4 + j.lane] if j*4 + j.lane <= i else 0
//!   for j in i // 4 + 1..8:
//!     lanes j.lane in 0..4:
//!       Y[i, j*4 + j.lane] = 0
//! ```
//!
//! The rows of a register tile count as lanes do, so a triangular product runs the plain tile up to the diagonal.

use super::conditions::short_variable_in_data;
use super::substitute::rebounded;
use super::{ForLoop, Nest, Stmt, Unroll};
use crate::ir::{ExprId, Exprs, Index, Interval, TensorId, Var};

/// A margin that changes by less than this over a whole loop is that of a small window, which is not worth three loops.
const MIN_SWEEP: i64 = 16;
/// Each condition cuts the pieces of the one before, so a loop with more than this many stays whole.
const MAX_CONDITIONS: usize = 4;

/// One margin of a comparison, and where a loop crosses it.
pub struct Diagonal {
    comparison: ExprId,
    /// The comparison has this value where `margin` and all `other_margins` are at least 0.
    value: bool,
    other_margins: Vec<Index>,
    /// Whether the margin is at least 0 after the crossing. If not, it is before.
    rises: bool,
    /// The iterations in which the margin's sign depends on the lanes or the inner loops.
    start: Index,
    end: Index,
}

/// The first diagonal among the nodes of a loop's body that leaves most of the loop on one side or the other.
pub fn find(nest: &mut Nest, for_loop: &ForLoop, nodes: &[ExprId]) -> Option<Diagonal> {
    let (var, trips) = (for_loop.var, for_loop.reach());
    let mut comparisons = Vec::new();
    for &id in nodes {
        if nest.exprs.uses(id, var) {
            let forms = [true, false].map(|value| Some((id, value, nest.exprs.margins(id, value)?)));
            comparisons.extend(forms.into_iter().flatten().max_by_key(|form| form.2.len()));
        }
    }
    if comparisons.is_empty() || comparisons.len() > MAX_CONDITIONS {
        return None;
    }
    let (inner, written) = inner_variables_and_stores(&for_loop.body);
    for (comparison, value, mut other_margins) in comparisons {
        for at in 0..other_margins.len() {
            let Some((factor, rest)) = other_margins[at].linear_condition(var) else { continue };
            if (factor * trips).abs() < MIN_SWEEP || nest.exprs.index_uses(&rest, var) {
                continue;
            }
            let rows = short_variable_in_data(&nest.exprs, &rest, &inner);
            let cases = rows.as_ref().map_or(vec![rest.clone()], |(row, values)| {
                values.iter().map(|at| nest.exprs.substitute_index(&rest, &[(*row, at.clone())])).collect()
            });
            let intervals = cases.iter().map(|case| nest.exprs.interval(case, &inner));
            let Some(Interval { lo, hi }) = intervals.reduce(|a, b| a.union(&b)) else { continue };
            let [start, end] = match factor > 0 {
                true => [hi, lo].map(|rest| (-rest).ceil_div(factor)),
                false => [lo, hi].map(|rest| rest.floor_div(-factor) + 1),
            };
            // How far the data of neighbouring rows differs is known only at run time.
            let is_narrow = rows.is_some() || 2 * (end.clone() - &start).upper_bound() + 2 <= trips;
            if is_narrow && [&start, &end].into_iter().all(|cut| is_known_before(nest, cut, &written)) {
                other_margins.remove(at);
                return Some(Diagonal { comparison, value, other_margins, rises: factor > 0, start, end });
            }
        }
    }
    None
}

/// The variables of the loops and lanes in a body, each with its values, and the buffers that it writes.
fn inner_variables_and_stores(body: &[Stmt]) -> (Vec<(Var, Interval)>, Vec<TensorId>) {
    let (mut inner, mut written) = (Vec::<Var>::new(), Vec::new());
    Stmt::visit_all(body, &mut |stmt| {
        let var = match stmt {
            Stmt::Loop(for_loop) => for_loop.var,
            Stmt::Lanes(lane, _) => *lane,
            Stmt::Assign(assign) => return written.extend(assign.stores.iter().map(|store| store.buffer)),
            Stmt::Alloc(buffer) => return written.push(*buffer),
            Stmt::Swap(buffers) => return written.extend(buffers),
            _ => return,
        };
        // The copies of a loop share a variable.
        match inner.iter_mut().find(|known| known.id == var.id) {
            Some(known) => known.range = known.range.hull(var.range),
            None => inner.push(var),
        }
    });
    (inner.into_iter().map(|var| (var, var.range.into())).collect(), written)
}

/// Whether an index can be worked out before a loop that stores to `written`, even if its body would never have done so.
fn is_known_before(nest: &Nest, index: &Index, written: &[TensorId]) -> bool {
    let mut roots = Vec::new();
    index.visit_data(&mut |data| roots.push(data));
    index.fits_i32()
        && nest.exprs.is_harmless(&roots, &nest.buffers)
        && nest.exprs.loaded(&roots).iter().all(|buffer| !written.contains(buffer))
}

impl Diagonal {
    /// The loop before, on and after the diagonal, each with whether the margin's sign is decided in it.
    pub fn pieces(&self, exprs: &mut Exprs, for_loop: &ForLoop) -> Vec<(ForLoop, bool)> {
        let ForLoop { start, end, .. } = for_loop;
        let pieces = [
            (start.clone(), end.minimum(&self.start), Some(!self.rises)),
            (start.maximum(&self.start), end.minimum(&self.end), None),
            (start.maximum(&self.end), end.clone(), Some(self.rises)),
        ];
        let mut result = Vec::new();
        for (start, end, is_met) in pieces {
            let mut piece = for_loop.clone();
            match is_met {
                Some(is_met) => self.decide(exprs, &mut piece.body, is_met),
                None => piece.unroll = Unroll::No,
            }
            result.extend(rebounded(exprs, &piece, start, end, &[]).map(|piece| (piece, is_met.is_some())));
        }
        result
    }

    /// Replaces the comparison with what is left of it once the margin is known to be at least 0, or not to be.
    fn decide(&self, exprs: &mut Exprs, body: &mut [Stmt], is_met: bool) {
        let mut terms = vec![exprs.bool(is_met)];
        terms.extend(self.other_margins.iter().map(|margin| exprs.non_negative(margin.clone())));
        let all = exprs.all(&terms);
        let left = if self.value { all } else { exprs.not(all) };
        let mut replace = |_: &mut Exprs, old, new| if old == self.comparison { left } else { new };
        Stmt::edit_all(body, &mut |stmt| match stmt {
            Stmt::If(condition, _) => *condition = exprs.rewrite(&[*condition], &mut replace)[0],
            Stmt::Assign(assign) => {
                assign.stores.iter_mut().for_each(|store| store.value = exprs.rewrite(&[store.value], &mut replace)[0])
            }
            _ => {}
        });
    }
}
