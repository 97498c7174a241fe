//! The reverse of a running reduction, which is made of scans in the other direction.
//!
//! In `Y[i] = sum[j](x[j], where=j <= i)`, the value at `j` gets a share from each result `i >= j`. These are summed
//! first, by a scan. That needs a share in which what depends on `i` is apart from what depends on `j`:
//!
//! | reduction | the share of `x`, from `reductions.rs` | its sum over `i` |
//! |---|---|---|
//! | `sum`, `mean` | `share` | `sum(share)` |
//! | `var`, `std` | `share * (x - mean)` | `x * sum(share) - sum(share * mean)`, in `f64` since it cancels |
//! | `prod` | `share / x`, or a case for zeros | a sum for each case |
//! | `logsumexp` | `share * exp(x - y)` | `exp(x + max(-y)) * sum_of_exps(-y, share)` |
//! | `max` | `share if x == y` | `sum_of_ties(-y, share) if x == -max(-y)`, as no `y` is less than `x` |
//!
//! `sum_of_exps(v, g)` sums `g * exp(v - max(v))`, and `sum_of_ties(v, g)` sums the `g` at which `v` is `max(v)`. Each
//! scales or drops its total when a new maximum arrives, as an online softmax does. Their own shares have the form of
//! the last two rows, so a second derivative is made of scans too.

use super::Backward;
use super::chain::Factor;
use super::derivative::formula;
use super::emit::fold;
use super::reductions::{Names, Shares};
use crate::diagnostic::Result;
use crate::ir::{Axis, BuiltinCall, DType, ExprId, Exprs, Merge, Op, Reduction, Scalar, Stage};

pub const SUM_OF_EXPS: &str = "sum_of_exps";
pub const SUM_OF_TIES: &str = "sum_of_ties";

/// The scans that reverse a running reduction.
pub struct Reverse {
    /// The stage's axes, with `j` in the place of `i`.
    axes: Vec<Axis>,
    /// `i`, which they reduce.
    scanned: Axis,
    /// The reduction's axes other than `j`.
    other_axes: Vec<Axis>,
    /// Where the stage uses its reduction's result.
    is_used: ExprId,
    /// `j <= i`.
    bound: ExprId,
    /// That, for the result that takes in the most elements.
    widest_bound: ExprId,
    /// The rest of the reduction's `where=`.
    other_terms: ExprId,
}

impl Backward<'_> {
    /// `None` unless the stage is a scan.
    pub(super) fn reverse_of(&mut self, stage: &Stage, reduction: &Reduction, is_used: ExprId) -> Option<Reverse> {
        let terms = self.graph.exprs.conjuncts(reduction.mask?);
        stage.axes.iter().enumerate().find_map(|(position, scanned)| {
            let exprs = &self.graph.exprs;
            let uses = |id: &ExprId| exprs.uses(*id, scanned.var);
            let (using, others): (Vec<ExprId>, Vec<ExprId>) = terms.iter().copied().partition(uses);
            let &[bound] = &using[..] else { return None };
            let scan =
                reduction.scan_bound(exprs, bound, scanned.var).filter(|_| !reduction.values.iter().any(uses))?;
            // A condition on `i` may be what keeps a read at `j` in range, and the scans leave no `i` to test.
            if uses(&is_used) && !self.are_safe(&[&others[..], &reduction.values].concat()) {
                return None;
            }
            let (mut axes, mut other_axes, exprs) = (stage.axes.clone(), reduction.axes.clone(), &mut self.graph.exprs);
            axes[position] = other_axes.remove(scan.reduced);
            let last = scanned.extent.clone() - 1;
            let widest = if scan.forward { last.clone() } else { 0.into() };
            let (has_results, widest) =
                (exprs.non_negative(last), exprs.substitute(&[bound], &[(scanned.var, widest)]));
            let (widest_bound, other_terms) = (exprs.and(has_results, widest[0]), exprs.all(&others));
            Some(Reverse { axes, scanned: scanned.clone(), other_axes, is_used, bound, widest_bound, other_terms })
        })
    }

    /// What each value gets from all the results that took it in.
    pub(super) fn running_shares(
        &mut self,
        stage: &Stage,
        reducer: &str,
        reverse: Reverse,
        mut names: Names,
    ) -> Result<Shares> {
        let (dtype, exprs) = (self.graph.exprs.dtype(names[0].1), &mut self.graph.exprs);
        let (axes, mut conditions) = (vec![reverse.scanned.clone()], [exprs.bool(true); 2]);
        conditions[1] = exprs.and(reverse.is_used, reverse.bound);
        let is_taken = if exprs.uses(reverse.is_used, reverse.scanned.var) {
            let one = exprs.int(dtype, 1);
            let (count, state) = (fold(exprs, Op::Add, axes.clone(), conditions, one), exprs.state(0, dtype));
            let count = self.store(&format!("{}.readers", stage.name), &reverse.axes, Some(count), state)?;
            formula(&mut self.graph.exprs, "0 < count", &[("count", count)])
        } else {
            exprs.and(reverse.is_used, reverse.widest_bound)
        };

        let scan = |pass: &mut Self, name: &'static str, reduction: Reduction, dtype: DType| -> Result<_> {
            let element = pass.graph.exprs.cast(reduction.builtin.expect("it is built in").result, dtype);
            Ok((name, pass.store(&format!("d{}.{name}", stage.name), &reverse.axes, Some(reduction), element)?))
        };
        let factors = if let Some((pair, sign)) = weighted_sum_for(reducer) {
            let exprs = &mut self.graph.exprs;
            let [key, share] = [format!("-({sign}y)"), "share".into()].map(|text| formula(exprs, &text, &names));
            if pair == SUM_OF_TIES {
                // A NaN ties with nothing, and must not hide the results before it.
                let is_number = formula(exprs, "y == y", &names);
                conditions[1] = exprs.and(conditions[1], is_number);
            }
            let total = weighted_sum(exprs, pair, axes, conditions, [key, share]);
            let top = top_of(exprs, &total);
            names.extend([scan(self, "top", top, dtype)?, scan(self, "shares", total, dtype)?]);
            let mut of = |text: &str| formula(&mut self.graph.exprs, text, &names);
            let kernel = match pair {
                SUM_OF_TIES => Factor::OnlyIf(of(&format!("-({sign}x) == top"))),
                _ => Factor::Times(of("exp(x + top)")),
            };
            vec![Factor::Times(of("shares")), kernel]
        } else {
            let (sums, share): (&[(&str, &str)], _) = match reducer {
                "var" | "std" => (&[("shares", "share"), ("moment", "share * mean")], "x * shares - moment"),
                "prod" => (
                    &[
                        ("shares", "share * (1 if zeros == 0 else (zero if zeros == 1 else 0))"),
                        ("at_zero", "share * (1 if zeros == 1 else (zero if zeros == 2 else 0))"),
                        ("slope", "share * (1 if zeros == 2 else 0)"),
                    ],
                    "at_zero - x * slope if x == 0 else shares / x",
                ),
                "sum" | "mean" => (&[("shares", "share")], "shares"),
                _ => unreachable!("no other built-in reduction gives a float"),
            };
            let working = if matches!(reducer, "var" | "std") { DType::F64 } else { dtype };
            names.iter_mut().for_each(|name| name.1 = self.graph.exprs.cast(name.1, working));
            for &(name, value) in sums {
                let value = formula(&mut self.graph.exprs, value, &names);
                let sum = fold(&mut self.graph.exprs, Op::Add, axes.clone(), conditions, value);
                names.push(scan(self, name, sum, working)?);
            }
            let share = formula(&mut self.graph.exprs, share, &names);
            vec![Factor::Times(self.graph.exprs.cast(share, dtype))]
        };
        let condition = self.graph.exprs.and(is_taken, reverse.other_terms);
        Ok(Shares { axes: [reverse.axes, reverse.other_axes].concat(), condition, factors })
    }
}

/// The reducer that sums the shares of this one, and the sign that makes its results no less than its values.
pub fn weighted_sum_for(reducer: &str) -> Option<(&'static str, &'static str)> {
    match reducer {
        "max" | SUM_OF_TIES => Some((SUM_OF_TIES, "")),
        "min" => Some((SUM_OF_TIES, "-")),
        "logsumexp" | SUM_OF_EXPS => Some((SUM_OF_EXPS, "")),
        _ => None,
    }
}

/// A `sum_of_exps` or a `sum_of_ties` of a key and a weight. It works in `f64`, since each rescaling rounds.
pub fn weighted_sum(
    exprs: &mut Exprs,
    reducer: &str,
    axes: Vec<Axis>,
    conditions: [ExprId; 2],
    mut values: [ExprId; 2],
) -> Reduction {
    let total = if reducer == SUM_OF_TIES {
        values[0] = exprs.apply(Op::Detach, &values[..1]);
        "weight if top < key else (total + weight if top == key else total)"
    } else {
        "total * ratio + weight if top < key else total + weight * ratio"
    };
    let state = [0, 1].map(|field| exprs.state(field, DType::F64));
    let others = [[0, 1].map(|field| exprs.other(field, DType::F64)), values.map(|id| exprs.cast(id, DType::F64))];
    let [merged, step] = others.map(|[key, weight]| {
        let mut names = vec![("top", state[0]), ("total", state[1]), ("key", key), ("weight", weight)];
        names.push(("ratio", formula(exprs, "exp(0 if top == key else -abs(top - key))", &names)));
        ["key if top < key else top", total].map(|text| formula(exprs, text, &names)).to_vec()
    });
    Reduction {
        reducer: reducer.into(),
        builtin: Some(BuiltinCall { result: state[1], correction: None, select_last_index: false }),
        values: values.to_vec(),
        fields: vec!["top".into(), "total".into()],
        init: [f64::NEG_INFINITY, 0.0].map(|start| exprs.constant(Scalar::float(DType::F64, start))).to_vec(),
        step,
        merge: Some(Merge { fields: merged, takes_empty: true, step_needs_order: false }),
        ..fold(exprs, Op::Add, axes, conditions, values[1])
    }
}

/// The greatest key of a weighted sum. It needs no gradient, since it cancels wherever that sum is used.
pub fn top_of(exprs: &mut Exprs, sum: &Reduction) -> Reduction {
    let conditions = [sum.guard, sum.mask].map(|condition| condition.unwrap_or(exprs.bool(true)));
    let key = exprs.apply(Op::Detach, &sum.values[..1]);
    fold(exprs, Op::Maximum, sum.axes.clone(), conditions, key)
}
