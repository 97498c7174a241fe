//! The chain rule within one stage, which turns the adjoints of its results into what each of its reads adds.
//!
//! A stage such as `H[i] = relu(sum[k](X[i, k] * W[k]) + b[i])` has two parts. Around the reduction stands an ordinary
//! expression, whose derivative gives the reduction an adjoint of its own, `dH.sum`. Each value that the reduction took
//! in then gets a share of that:
//!
//! | reduction | the share of the value `x`, given the result `y` |
//! |---|---|
//! | `sum` | 1 |
//! | `mean` | `1 / count` |
//! | `max`, `min` | `1 / ties` if `x == y` |
//! | `prod` | the product of the other values |
//! | `var` | `2 * (x - mean) / (count - correction)` |
//! | `std` | that of `var`, over `2 * y` |
//! | `logsumexp` | `exp(x - y)` |
//!
//! A derivative reads what the stage has stored instead of computing it again: that of `relu` above tests `H[i] > 0`.
//! One that needs the reduction's own result, as that of `gelu` would, makes the stage store that too, as `H.sum`.

use super::chain::{Factor, Partial, exprs_of, map_factors, partials, product};
use super::derivative::{add, adjoint_dtype, formula, only_where};
use super::emit::{fold, is_plain};
use super::running::{SUM_OF_EXPS, SUM_OF_TIES, top_of, weighted_sum, weighted_sum_for};
use super::{Adjoint, Backward, Read};
use crate::diagnostic::Result;
use crate::ir::{Axis, ExprId, Exprs, Index, Node, Op, Reduction, Stage};
use crate::machine::costs;

/// What it costs to store an element and to load it again, in instructions.
const ROUND_TRIP: f64 = 8.0;

/// A stage that a share needs: its name, how it folds which values into `s`, and its formula.
type Helper = (&'static str, Option<(Op, &'static str)>, &'static str);

/// The values that formulas may name. The first is `x`, whose dtype their numbers get.
pub type Names = Vec<(&'static str, ExprId)>;

/// What the values of a reduction get of the adjoint of its result.
pub struct Shares {
    pub axes: Vec<Axis>,
    /// Where a value was taken in.
    pub condition: ExprId,
    pub factors: Vec<Factor>,
}

impl Backward<'_> {
    pub(super) fn differentiate_stage(&mut self, id: usize, adjoints: &[Adjoint]) -> Result<()> {
        let stage = self.graph.stages[id].clone();
        let dependents = self.dependence.within(&self.graph.exprs, &stage);
        let reduced = stage.reduction.as_ref().and_then(|reduction| Some(reduction.builtin.as_ref()?.result));
        let mut outer = Vec::new();
        for (&(_, element), adjoint) in stage.results.iter().zip(adjoints) {
            for mut partial in partials(&mut self.graph.exprs, element, &dependents, reduced) {
                partial.factors.insert(0, Factor::Times(adjoint.value));
                let mut condition = [Factor::OnlyIf(self.graph.exprs.and(adjoint.is_reached, partial.condition))];
                self.read_stored(id, &mut partial.factors)?;
                self.read_stored(id, &mut condition)?;
                outer.push(Partial { condition: exprs_of(&condition)[0], ..partial });
            }
        }
        outer.retain(|partial| self.graph.exprs.as_bool(partial.condition) != Some(false));
        let (of_reduction, mut outer): (Vec<_>, Vec<_>) =
            outer.into_iter().partition(|partial| Some(partial.leaf) == reduced);
        if let (Some(reduction), [first, ..]) = (&stage.reduction, &of_reduction[..]) {
            let (condition, adjoint) = self.adjoint_of_reduction(&stage, reduction, &of_reduction)?;
            // A bias gets the same adjoint as the sum that it is added to.
            for partial in outer.iter_mut().filter(|_| of_reduction.len() == 1) {
                if partial.condition == first.condition && partial.factors.starts_with(&first.factors) {
                    partial.factors.splice(..first.factors.len(), [Factor::Times(adjoint)]);
                }
            }
            let is_used = self.graph.exprs.all(&[&[condition], reduction.guard.as_slice()].concat());
            let shares = self.shares(id, &stage, reduction, is_used, adjoint)?;
            for (position, &value) in reduction.values.iter().enumerate() {
                let mut inner = partials(&mut self.graph.exprs, value, &dependents, None);
                // The key of a weighted sum counts in proportion to its weight.
                let weight = reduction.values.get(position + 1).map(|&weight| Factor::Times(weight));
                for partial in &mut inner {
                    partial.condition = self.graph.exprs.and(shares.condition, partial.condition);
                    partial.factors.splice(..0, shares.factors.iter().copied().chain(weight));
                }
                self.note_partials(shares.axes.clone(), inner);
            }
        }
        self.share_work(&stage, &mut outer)?;
        self.note_partials(stage.axes, outer);
        self.require_room()
    }

    fn note_partials(&mut self, axes: Vec<Axis>, partials: Vec<Partial>) {
        let read = |Partial { leaf, condition, factors }| {
            let Node::Load(tensor, subscripts) = self.graph.exprs.node(leaf).clone() else {
                unreachable!("the other leaves are loads")
            };
            Read { tensor, subscripts, axes: axes.clone(), condition, factors }
        };
        let reads = partials.into_iter().map(read).collect();
        self.add_reads(reads);
    }

    /// Makes some factors read the results of a stage, where they would compute them again.
    fn read_stored(&mut self, id: usize, factors: &mut [Factor]) -> Result<()> {
        let (stage, exprs) = (&self.graph.stages[id], &mut self.graph.exprs);
        let mut pairs = Vec::new();
        for &(tensor, element) in &stage.results {
            if !matches!(exprs.node(element), Node::Load(..) | Node::Const(_)) {
                let subscripts = stage.axes.iter().map(|axis| axis.var.into()).collect();
                pairs.push((element, exprs.load(tensor, exprs.dtype(element), subscripts)));
            }
        }
        let replace = |exprs: &mut Exprs, factors: &mut [Factor], pairs: &[(ExprId, ExprId)]| {
            let stored = |old: ExprId| pairs.iter().find(|pair| pair.0 == old).map(|pair| pair.1);
            map_factors(factors, &mut |roots| exprs.rewrite(roots, &mut |_, old, new| stored(old).unwrap_or(new)));
        };
        replace(exprs, factors, &pairs);
        let mut states = exprs.reachable(&exprs_of(factors));
        match stage.reduction.as_ref().map(|reduction| &reduction.builtin) {
            Some(Some(call)) => states.retain(|&node| node == call.result),
            _ => states.retain(|&node| matches!(exprs.node(node), Node::State(_))),
        }
        for state in states {
            let pair = (state, self.stored_state(id, state)?);
            replace(&mut self.graph.exprs, factors, &[pair]);
        }
        self.require_room()
    }

    /// The condition under which a stage uses its reduction's result, and the adjoint of that result.
    fn adjoint_of_reduction(
        &mut self,
        stage: &Stage,
        reduction: &Reduction,
        uses: &[Partial],
    ) -> Result<(ExprId, ExprId)> {
        let exprs = &mut self.graph.exprs;
        let dtype = adjoint_dtype(exprs.dtype(reduction.values[0]));
        let (mut condition, mut adjoint) = (uses[0].condition, exprs.int(dtype, 0));
        for partial in uses {
            let value = product(exprs, &partial.factors, dtype);
            let value = only_where(exprs, partial.condition, value);
            (condition, adjoint) =
                (super::chain::either(exprs, condition, partial.condition), add(exprs, adjoint, value));
        }
        // The stage that it reads may be 0 under the same condition.
        if let Node::Select(holds, then, _) = *exprs.node(adjoint)
            && holds == condition
            && is_plain(exprs, then)
        {
            return Ok((condition, then));
        }
        Ok((condition, self.store(&format!("d{}.{}", stage.name, reduction.reducer), &stage.axes, None, adjoint)?))
    }

    fn shares(
        &mut self,
        id: usize,
        stage: &Stage,
        reduction: &Reduction,
        is_used: ExprId,
        adjoint: ExprId,
    ) -> Result<Shares> {
        let reverse = self.reverse_of(stage, reduction, is_used);
        let names = self.store_helpers(id, stage, reduction, adjoint, reverse.is_some())?;
        if let Some(reverse) = reverse {
            return self.running_shares(stage, &reduction.reducer, reverse, names);
        }
        let exprs = &mut self.graph.exprs;
        let mut of = |text: &str| formula(exprs, text, &names);
        let mut factors = vec![Factor::Times(of("share"))];
        factors.extend(match &*reduction.reducer {
            "max" | "min" | SUM_OF_TIES => Some(Factor::OnlyIf(of("x == y"))),
            "var" | "std" => Some(Factor::Times(of("x - mean"))),
            "logsumexp" | SUM_OF_EXPS => Some(Factor::Times(of("exp(x - y)"))),
            "prod" => Some(Factor::Times(of("(1 if zeros == 1 else (zero - x if zeros == 2 else 0)) if x == 0 \
                 else (1 if zeros == 0 else (zero if zeros == 1 else 0)) / x"))),
            _ => None,
        });
        let condition = exprs.all(&[&[is_used], reduction.mask.as_slice()].concat());
        Ok(Shares { axes: stage.all_axes().cloned().collect(), condition, factors })
    }

    /// Stores what the shares need of each result, and last of all `share`, the factor that all its values get.
    fn store_helpers(
        &mut self,
        id: usize,
        stage: &Stage,
        reduction: &Reduction,
        adjoint: ExprId,
        is_running: bool,
    ) -> Result<Names> {
        let (call, x) = (reduction.builtin.expect("the path is not blocked"), reduction.values[0]);
        let (dtype, reducer) = (self.graph.exprs.dtype(x), &*reduction.reducer);
        let mut names = vec![("x", x), ("g", adjoint)];
        let correction = call.correction.unwrap_or(self.graph.exprs.int(dtype, 0));
        names.push(("correction", self.graph.exprs.cast(correction, dtype)));
        if matches!(reducer, "max" | "min" | "std" | "logsumexp") {
            let result = self.stored_state(id, call.result)?;
            names.push(("y", self.graph.exprs.cast(result, dtype)));
        } else if matches!(reducer, SUM_OF_EXPS | SUM_OF_TIES) {
            let (top, state) = (top_of(&mut self.graph.exprs, reduction), self.graph.exprs.state(0, dtype));
            names.push(("y", self.store(&format!("{}.top", stage.name), &stage.axes, Some(top), state)?));
        }
        let helpers: &[Helper] = match reducer {
            "mean" => &[("count", Some((Op::Add, "1")), "maximum(s, 1)"), ("share", None, "g / count")],
            "max" | "min" => &[("share", Some((Op::Add, "1 if x == y else 0")), "g / maximum(s, 1)")],
            "var" | "std" => &[
                ("count", Some((Op::Add, "1")), "maximum(s, 1)"),
                ("mean", Some((Op::Add, "x")), "s / count"),
                match reducer {
                    "var" => ("share", None, "2 * g / maximum(count - correction, 0)"),
                    _ => ("share", None, "g / (y * maximum(count - correction, 0)) if y != 0 else 0"),
                },
            ],
            // `zero` is 0, but its derivative is not, and a second derivative needs that.
            "prod" => &[
                ("zeros", Some((Op::Add, "1 if x == 0 else 0")), "s"),
                ("zero", Some((Op::Add, "x if x == 0 else 0")), "s"),
                ("share", Some((Op::Mul, "1 if x == 0 else x")), "g * s"),
            ],
            "sum" | "logsumexp" | SUM_OF_EXPS | SUM_OF_TIES => &[("share", None, "g")],
            _ => unreachable!("no other built-in reduction gives a float"),
        };
        for &(name, folded, element) in helpers {
            let exprs = &mut self.graph.exprs;
            let (mut inner, mut state) = (None, exprs.state(0, dtype));
            let conditions = [reduction.guard, reduction.mask].map(|condition| condition.unwrap_or(exprs.bool(true)));
            match folded.map(|folded| (folded, weighted_sum_for(reducer).filter(|_| is_running))) {
                // Counting the values that equal each result would search all pairs.
                Some((_, Some((ties, sign)))) => {
                    let values = [format!("{sign}x"), "1".into()].map(|text| formula(exprs, &text, &names));
                    let count = weighted_sum(exprs, ties, reduction.axes.clone(), conditions, values);
                    state = exprs.cast(count.builtin.expect("it is built in").result, dtype);
                    inner = Some(count);
                }
                Some(((_, "1"), _)) if reduction.mask.is_none() => state = count(exprs, &reduction.axes, x),
                Some(((op, value), _)) => {
                    let value = formula(exprs, value, &names);
                    let value = through_keys(exprs, &stage.axes, conditions[1], value);
                    inner = Some(fold(exprs, op, reduction.axes.clone(), conditions, value));
                }
                None => {}
            }
            let element = formula(exprs, element, &[&names[..], &[("s", state)]].concat());
            let full_name = format!("{}{}.{name}", if name == "share" { "d" } else { "" }, stage.name);
            names.push((name, self.store(&full_name, &stage.axes, inner, element)?));
        }
        Ok(names)
    }

    /// Computes the derivatives for all the reads of a stage together, if they have much work in common. Otherwise the
    /// adjoint of each tensor would do that work again.
    fn share_work(&mut self, stage: &Stage, partials: &mut [Partial]) -> Result<()> {
        let exprs = &mut self.graph.exprs;
        let mut elements = Vec::new();
        for partial in partials.iter() {
            let value = product(exprs, &partial.factors, adjoint_dtype(exprs.dtype(partial.leaf)));
            elements.push(only_where(exprs, partial.condition, value));
        }
        let work = |roots: &[ExprId]| exprs.reachable(roots).iter().map(|&id| costs::of_node(exprs, id)).sum::<f64>();
        let (together, mut apart) = (work(&elements) + ROUND_TRIP * elements.len() as f64, 0.0);
        if !elements.iter().any(|&element| {
            apart += work(&[element]);
            apart > together
        }) {
            return Ok(());
        }
        let name = |partial: &Partial| {
            let Node::Load(tensor, _) = exprs.node(partial.leaf) else { unreachable!("the other leaves are loads") };
            format!("d{}.via_{}", self.graph.tensors[tensor.0].name, stage.name.replace('.', "_"))
        };
        let names: Vec<String> = partials.iter().map(name).collect();
        let tensors = self.add_stage(&names, &stage.axes, None, &elements, None)?;
        for (partial, tensor) in partials.iter_mut().zip(tensors) {
            partial.factors = vec![Factor::Times(self.element(tensor, &stage.axes))];
        }
        Ok(())
    }
}

/// Writes `value` with `key[k]` in the place of `b`, if `mask` says that they are equal. A sum of it is then a scatter.
fn through_keys(exprs: &mut Exprs, axes: &[Axis], mask: ExprId, mut value: ExprId) -> ExprId {
    for term in exprs.conjuncts(mask) {
        if let Some((axis, (key, _))) =
            axes.iter().find_map(|axis| Some((axis, exprs.key_for(term, axis.var, &axis.extent)?)))
        {
            value = exprs.substitute(&[value], &[(axis.var, key.clamped(&axis.extent))])[0];
        }
    }
    value
}

/// How many iterations some axes have, in the dtype of `like`.
fn count(exprs: &mut Exprs, axes: &[Axis], like: ExprId) -> ExprId {
    let count = exprs.wide_index(&axes.iter().fold(Index::from(1), |count, axis| count.times(&axis.extent)));
    exprs.cast(count, exprs.dtype(like))
}
