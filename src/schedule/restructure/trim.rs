//! `trim` finds where a condition on an index leaves a stage nothing to do, and leaves that part of the loop out.
//!
//! A mask is often not written as `where=`. It is a conditional in the summed value, or lies in an earlier stage, as the
//! `-inf` of causal attention does. So for each condition in the stage and in its producers, this works out what the
//! stage computes *outside* that condition:
//!
//! | outside the condition | what becomes of the stage |
//! |---|---|
//! | An element no longer depends on the index. | It becomes a conditional, at which the loop is later cut. |
//! | A step adds 0. | The condition joins its `where=`. |
//! | A step adds 0 times a float. | The steps are skipped if a new stage finds that float finite, since `0 * inf` is NaN. |
//! | All steps take the maximum with one value, or add one value that is 0 or NaN. | The first of them is taken, and the others are skipped. |
//!
//! No result changes, whatever the inputs hold. Below, `F` is 0 unless `B` has an infinity or a NaN:
//!
//! ```nest
//! input A: f32[4, 4]
//! input B: f32[4]
//! L[i, k] = A[i, k] if k <= i else 0
//! output Y[i] = sum[k](L[i, k] * B[k])
//! schedule Y { trim(k, F) }
//! schedule F {}
//! ```
//!
//! ```scheduled
//! output Y: f32[4]
//! buffer F: i32
//! buffer F.total: i32
//! F.total = 0
//! reduce k in 0..4:
//!   F.total = maximum(F.total, 0 if square(B[k]) < inf else 1)
//! F = F.total
//! for i in 0..4:
//!   buffer Y.total: f32
//!   Y.total = 0
//!   reduce k in 0..min((F & 1)*4 + i + 1, 4):
//!     Y.total += (A[i, k] if k <= i else 0) * B[k]
//!   Y[i] = Y.total
//! ```

use super::coordinates::Coordinates;
use super::{Restructuring, axes_used, in_storage_order, refusal};
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, DType, ExprId, Exprs, Index, Merge, Node, Op, Range, Reduction, Scalar, Stage, StageId, Var};
use crate::schedule::Pipeline;

/// How many of the producers' definitions one look at a stage may unfold, and how large each may be.
const MAX_UNFOLDED: usize = 12;
const MAX_NODES: usize = 200;
/// How many conditions are tried, and how far below a step its zero is looked for.
const MAX_MARGINS: usize = 8;
const MAX_DEPTH: u32 = 6;

/// One end of a loop that can be left out.
pub struct Cut {
    /// The loop is needed where `factor * index + rest >= 0`.
    pub margin: Index,
    factor: i64,
    rest: Index,
    /// The stage's elements, or its step, beyond the cut.
    outside: Vec<ExprId>,
    /// The reads that must be finite for those steps to change nothing.
    pub finite: Vec<ExprId>,
    /// Whether the first of those steps may change the state.
    takes_one_step: bool,
}

impl Cut {
    /// The first or the last index that is needed.
    fn end(&self) -> Index {
        if self.factor > 0 { (-self.rest.clone()).ceil_div(self.factor) } else { self.rest.floor_div(-self.factor) }
    }
}

/// A look at some expressions, and through their reads at the definitions of other stages.
struct Look<'a> {
    stages: &'a Pipeline,
    var: Var,
    /// What is taken to be negative.
    margin: Option<&'a Index>,
    /// The margins of all conditions on `var` that were met.
    found: Vec<Index>,
    unfolded: usize,
}

impl Look<'_> {
    fn outside(&mut self, exprs: &mut Exprs, roots: &[ExprId]) -> Vec<ExprId> {
        exprs.rewrite(roots, &mut |exprs, _, id| {
            if !exprs.uses(id, self.var) {
                return id;
            }
            for holds in [true, false] {
                for margin in exprs.margins(id, holds).unwrap_or_default() {
                    if Some(&margin) == self.margin && !exprs.may_fault(id) {
                        return exprs.bool(!holds);
                    } else if !self.found.contains(&margin) {
                        self.found.push(margin);
                    }
                }
            }
            self.element(exprs, id).unwrap_or(id)
        })
    }

    /// The element that a read gives, if its producer's definition no longer depends on the index.
    fn element(&mut self, exprs: &mut Exprs, id: ExprId) -> Option<ExprId> {
        let Node::Load(tensor, subscripts) = exprs.node(id) else { return None };
        let stage = &self.stages.stages[self.stages.producer(*tensor)?.0].stage;
        let element = stage.results.iter().find(|result| result.0 == *tensor)?.1;
        let is_plain = !self.stages.tensors[tensor.0].is_input() && !subscripts.iter().any(Index::has_data);
        if !is_plain || self.unfolded == MAX_UNFOLDED || exprs.reachable(&[element]).len() > MAX_NODES {
            return None;
        }
        self.unfolded += 1;
        let values: Vec<(Var, Index)> = stage.axes.iter().map(|axis| axis.var).zip(subscripts.clone()).collect();
        let element = exprs.substitute(&[element], &values);
        let element = self.outside(exprs, &element)[0];
        is_steady(exprs, element, self.var).then_some(element)
    }
}

/// Whether a value is the same in all steps along `var`.
fn is_steady(exprs: &Exprs, id: ExprId, var: Var) -> bool {
    !exprs.uses(id, var) && !exprs.reachable(&[id]).iter().any(|&id| matches!(exprs.node(id), Node::State(_)))
}

/// Shows that the steps beyond a cut need not be taken, and notes in the cut what that counts on.
struct Proof<'a> {
    exprs: &'a Exprs,
    var: Var,
    cut: &'a mut Cut,
}

impl Proof<'_> {
    fn step(&mut self, reduction: &Reduction, step: ExprId) -> bool {
        let exprs = self.exprs;
        let is_state = |id: ExprId| matches!(exprs.node(id), Node::State(_));
        // Adding 0 would change a state of -0, which a sum that starts from 0 never has.
        let is_sum = exprs.as_constant(reduction.init[0]).is_some_and(|init| init.stored_bits() == 0)
            && reduction.merge.iter().any(|merge| matches!(exprs.node(merge.fields[0]), Node::Apply(Op::Add, _)));
        match *exprs.node(step) {
            Node::State(_) => true,
            Node::Apply(op, ref operands) => match (op, &operands[..]) {
                (Op::Add, &[state, term]) => is_sum && is_state(state) && self.is_zero(term, MAX_DEPTH),
                (Op::MulAdd, &[a, b, state]) => is_sum && is_state(state) && self.has_zero_factor(a, b, MAX_DEPTH - 1),
                (Op::Maximum | Op::Minimum | Op::Or | Op::And, &[state, value]) => {
                    is_state(state) && self.repeats(value)
                }
                _ => false,
            },
            Node::Select(beats, value, state) => {
                matches!(exprs.node(beats), Node::Apply(Op::Lt, sides) if sides[..] == [state, value])
                    && is_state(state)
                    && self.repeats(value)
            }
            _ => false,
        }
    }

    /// Whether one step shows all that this value can do.
    fn repeats(&mut self, id: ExprId) -> bool {
        let repeats = is_steady(self.exprs, id, self.var);
        self.cut.takes_one_step |= repeats;
        repeats
    }

    /// Whether it is 0 in all the steps, or NaN in all of them. It notes nothing unless it is.
    fn is_zero(&mut self, id: ExprId, depth: u32) -> bool {
        let (exprs, Some(depth)) = (self.exprs, depth.checked_sub(1)) else { return false };
        let before = (self.cut.finite.len(), self.cut.takes_one_step);
        let is_float = |id: ExprId| exprs.dtype(id).is_float();
        let is_zero = match *exprs.node(id) {
            Node::Const(value) => value.as_f64() == 0.0,
            Node::Cast(from) => (is_float(id) || !is_float(from)) && self.is_zero(from, depth),
            Node::Apply(op, ref operands) => match (op, &operands[..]) {
                (Op::Neg, &[a]) => self.is_zero(a, depth),
                (Op::Mul, &[a, b]) => self.has_zero_factor(a, b, depth),
                (Op::Div, &[a, b]) => self.is_zero(a, depth) && self.repeats(b),
                (Op::Exp | Op::ExpOfNonPositive, &[a]) => is_minus_infinity(exprs, a, depth) && self.repeats(a),
                _ => false,
            },
            _ => false,
        };
        if !is_zero {
            self.cut.finite.truncate(before.0);
            self.cut.takes_one_step = before.1;
        }
        is_zero
    }

    fn has_zero_factor(&mut self, a: ExprId, b: ExprId, depth: u32) -> bool {
        let other = if self.is_zero(a, depth) { Some(b) } else { self.is_zero(b, depth).then_some(a) };
        other.is_some_and(|other| match self.exprs.node(other) {
            _ if is_always_finite(self.exprs, other) || self.repeats(other) => true,
            // Each read is tested by its square, so that the product of two is finite too.
            Node::Apply(Op::Mul, factors) => factors.iter().all(|&factor| self.can_test(factor)),
            _ => self.can_test(other),
        })
    }

    fn can_test(&mut self, id: ExprId) -> bool {
        let read = if let Node::Cast(from) = *self.exprs.node(id) { from } else { id };
        if !self.cut.finite.contains(&id) {
            self.cut.finite.push(id);
        }
        matches!(self.exprs.node(read), Node::Load(..))
    }
}

fn is_always_finite(exprs: &Exprs, id: ExprId) -> bool {
    match *exprs.node(id) {
        _ if !exprs.dtype(id).is_float() => true,
        Node::Const(value) => value.as_f64().is_finite(),
        Node::Cast(from) => !exprs.dtype(from).is_float() && exprs.dtype(id).bytes() >= 4,
        _ => false,
    }
}

/// Whether it is `-inf` or NaN.
fn is_minus_infinity(exprs: &Exprs, id: ExprId, depth: u32) -> bool {
    let is = |id: ExprId| depth > 0 && is_minus_infinity(exprs, id, depth - 1);
    let is_positive = |id: ExprId| exprs.as_constant(id).is_some_and(|value| value.as_f64() > 0.0);
    match *exprs.node(id) {
        Node::Const(value) => value.as_f64() == f64::NEG_INFINITY,
        Node::Cast(from) => exprs.dtype(id).is_float() && is(from),
        Node::Apply(Op::Add | Op::Sub, ref terms) => is(terms[0]),
        Node::Apply(Op::Mul | Op::Div | Op::MulAdd, ref operands) if is_positive(operands[1]) => is(operands[0]),
        Node::Apply(Op::Mul | Op::MulAdd, ref operands) => is_positive(operands[0]) && is(operands[1]),
        _ => false,
    }
}

impl Restructuring<'_> {
    /// Where the loop over a stage's axis can be cut short, at most once at each end.
    pub fn cuts(&mut self, id: StageId, axis: usize) -> Vec<Cut> {
        let mut exprs = std::mem::take(&mut self.pipeline.exprs);
        let cuts = find_cuts(self.pipeline, &mut exprs, self.stage(id), axis);
        self.pipeline.exprs = exprs;
        cuts
    }

    pub(super) fn trim(&mut self, id: StageId, axis: usize, names: &[String], span: Span) -> Result<Stage> {
        let (mut stage, cuts) = (self.stage(id).clone(), self.cuts(id, axis));
        let axes: Vec<Axis> = stage.all_axes().cloned().collect();
        let (Axis { var, extent, .. }, finite) = (axes[axis].clone(), reads_to_test(&cuts));
        let index = self.pipeline.exprs.var_name(var).to_string();
        if cuts.is_empty() {
            return Err(refusal(format!("no condition on {index} is known to leave {} nothing to do", stage.name))
                .hint("write the condition as where=, which always bounds the loops"));
        } else if names.len() != finite.len() {
            let example: String = ["F", "G", "H"].iter().take(finite.len()).map(|name| format!(", {name}")).collect();
            return Err(refusal(format!(
                "trim must test {} of the reads of {} for infinities",
                finite.len(),
                stage.name
            ))
            .hint(format!("name one new stage for each such read, as in trim({index}{example})")));
        }
        let mut is_unsafe = Index::from(0);
        for (&read, name) in finite.iter().zip(names) {
            is_unsafe = is_unsafe.maximum(&self.add_test((name, span, id), &axes, read)?);
        }

        let exprs = &mut self.pipeline.exprs;
        for cut in cuts {
            let is_inside = exprs.non_negative(cut.margin.clone());
            let Some(reduction) = &mut stage.reduction else {
                for ((_, element), outside) in stage.results.iter_mut().zip(cut.outside) {
                    *element = exprs.select(is_inside, *element, outside);
                }
                continue;
            };
            if cut.finite.is_empty() && !cut.takes_one_step {
                reduction.mask = Some(reduction.mask.map_or(is_inside, |mask| exprs.and(mask, is_inside)));
                reduction.step = exprs.rewrite(&reduction.step, &mut |exprs, _, id| {
                    let is_decided =
                        |&holds: &bool| exprs.margins(id, holds).is_some_and(|all| all == [cut.margin.clone()]);
                    [true, false].into_iter().find(is_decided).map_or(id, |holds| exprs.bool(holds))
                });
                continue;
            }
            // The step beyond the cut is the loop's first or last if all of the loop lies beyond it.
            let (one, at) = (i64::from(cut.takes_one_step), Index::from(var));
            let margin = match cut.factor > 0 {
                true => at - &(cut.end() - one).minimum(&(extent.clone() - 1)),
                false => (cut.end() + one).maximum(&0.into()) - &at,
            };
            let is_needed = exprs.non_negative(margin + &is_unsafe.clone().times(&extent));
            reduction.needed = Some(reduction.needed.map_or(is_needed, |needed| exprs.and(needed, is_needed)));
        }
        Ok(stage)
    }

    /// Adds a stage that is 0 if the square of `read` is finite everywhere, and otherwise 1. Gives its value.
    fn add_test(&mut self, (name, span, id): (&str, Span, StageId), axes: &[Axis], read: ExprId) -> Result<Index> {
        let exprs = &mut self.pipeline.exprs;
        let listed = in_storage_order(exprs, axes, &[read], axes_used(exprs, axes, &[read]));
        let new = Coordinates::new(exprs, axes, &listed, &[]);
        let value = exprs.substitute(&[read], &new.values)[0];
        let (square, infinity) =
            (exprs.apply(Op::Square, &[value]), exprs.constant(Scalar::float(exprs.dtype(value), f64::INFINITY)));
        let is_finite = exprs.apply(Op::Lt, &[square, infinity]);
        let [zero, one] = [0, 1].map(|number| exprs.int(DType::I32, number));
        let (value, state, other) =
            (exprs.select(is_finite, zero, one), exprs.state(0, DType::I32), exprs.other(0, DType::I32));
        let [step, merged] = [value, other].map(|operand| vec![exprs.apply(Op::Maximum, &[state, operand])]);
        let reduction = Reduction {
            builtin: None,
            reducer: "max".into(),
            span,
            axes: new.axes,
            guard: None,
            mask: None,
            needed: None,
            values: vec![value],
            fields: vec!["best".into()],
            init: vec![zero],
            step,
            merge: Some(Merge { fields: merged, takes_empty: true, step_needs_order: false }),
            sorts: None,
        };
        let tensor = self.add_stage((name, span, id), Vec::new(), Some(reduction), &[state])?[0];
        let exprs = &mut self.pipeline.exprs;
        let test = exprs.load(tensor, DType::I32, Vec::new());
        let test = exprs.apply(Op::And, &[test, one]);
        Ok(exprs.to_index(test))
    }
}

/// The reads that any of these cuts needs to be finite.
pub fn reads_to_test(cuts: &[Cut]) -> Vec<ExprId> {
    let mut reads: Vec<ExprId> = cuts.iter().flat_map(|cut| cut.finite.clone()).collect();
    reads.sort_unstable();
    reads.dedup();
    reads
}

fn find_cuts(pipeline: &Pipeline, exprs: &mut Exprs, stage: &Stage, axis: usize) -> Vec<Cut> {
    let Axis { var, ref extent, .. } = *stage.all_axes().nth(axis).expect("the stage has that axis");
    let roots = match &stage.reduction {
        None => stage.result_exprs(),
        // A step that is skipped would not report the fault in its `where=`.
        Some(Reduction { mask: Some(mask), .. }) if exprs.may_fault(*mask) => return Vec::new(),
        Some(reduction) if axis >= stage.axes.len() && reduction.step.len() == 1 => reduction.step.clone(),
        Some(_) => return Vec::new(),
    };
    let mut look = Look { stages: pipeline, var, margin: None, found: Vec::new(), unfolded: 0 };
    look.outside(exprs, &roots);
    let mut cuts: Vec<Cut> = Vec::new();
    for margin in look.found.iter().take(MAX_MARGINS) {
        let Some((factor, rest)) = margin.linear_condition(var) else { continue };
        let mut read = Vec::new();
        margin.visit_data(&mut |data| read.push(data));
        let is_small = Range::new(-(1 << 28), 1 << 28).covers(rest.range().hull(extent.range()));
        if factor == 0 || exprs.index_uses(&rest, var) || !is_small || !exprs.is_harmless(&read, &pipeline.tensors) {
            continue;
        }
        let outside =
            Look { stages: pipeline, var, margin: Some(margin), found: Vec::new(), unfolded: 0 }.outside(exprs, &roots);
        let mut cut = Cut { margin: margin.clone(), factor, rest, outside, finite: Vec::new(), takes_one_step: false };
        let (step, is_harmless) = (cut.outside[0], exprs.is_harmless(&cut.outside, &pipeline.tensors));
        let is_idle = match &stage.reduction {
            None => cut.outside.iter().all(|&element| !exprs.uses(element, var)),
            // The one step that stands for the others must be taken.
            Some(reduction) => {
                Proof { exprs, var, cut: &mut cut }.step(reduction, step)
                    && !(cut.takes_one_step
                        && reduction.mask.iter().chain(&reduction.needed).any(|&id| exprs.uses(id, var)))
            }
        };
        let goes_with = |other: &Cut| {
            let both = [&cut, other].map(|cut| cut.takes_one_step);
            let length = (cut.end() - &other.end()) * other.factor.signum();
            (other.factor > 0) != (factor > 0) && both[0] == both[1] && (!both[0] || length.lower_bound() >= -1)
        };
        if is_idle && is_harmless && cuts.iter().all(goes_with) {
            cuts.push(cut);
        }
    }
    cuts
}
