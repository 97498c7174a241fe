//! Plans how a reduction leaves out the steps that its `where=` excludes, and those whose result nothing uses.
//!
//! A term that compares indices becomes a bound of the reduction's loops, or a test around them if it depends on none.
//! But the rows and lanes of a register tile must keep their constant bounds, or its states could not live in registers.
//! So the loops around a tile are bounded by whether the term can hold *anywhere* in the tile, and the term stays a test
//! inside it. The pass `partition` later takes that test out of all but the steps on the diagonal.
//!
//! ```nest
//! input A: f32[8, 8]
//! input B: f32[8, 4]
//! output C[i, j] = sum[k](A[i, k] * B[k, j], where=k <= i)
//! schedule C { split(i, io, ii, 2); reorder(k, ii, j); unroll(ii); vectorize(j) }
//! ```
//!
//! ```scheduled
//! output C: f32[8, 4]
//! for io in 0..4:
//!   buffer C.total: f32[2, 4]
//!   unrolled for ii in 0..2:
//!     vector(4) for j in 0..4:
//!       C.total[ii, j] = 0
//!   reduce k in 0..io*2 + 2:
//!     unrolled for ii in 0..2:
//!       vector(4) for j in 0..4:
//!         if k <= io*2 + ii:
//!           C.total[ii, j] += A[io*2 + ii, k] * B[k, j]
//!   unrolled for ii in 0..2:
//!     vector(4) for j in 0..4:
//!       C[io*2 + ii, j] = C.total[ii, j]
//! ```
//!
//! A term that depends only on the result's indices needs no test in the steps at all. A tile that it cuts through runs
//! whole, and the excluded states are set back to `init` at the end. In `sum[k](...) if j <= i else 0` not even that is
//! needed, since those states are never looked at. Nor do the bounds that `trim` finds need a test, as the steps beyond
//! them change nothing.

use super::build::Builder;
use super::conditions::short_variable_in_data;
use super::instance::Instance;
use super::looping::Header;
use crate::ir::{Atom, ExprId, Exprs, Index, Interval, Node, Op, Reduction, Var};
use crate::schedule::{Limit, LoopKind, Placement, Tail};

/// Once a loop's bounds are this heavy, further terms of a mask stay conditions.
const MAX_BOUNDS_WEIGHT: usize = 64;
/// The most terms that are traced from the conditionals around a reduction.
const MAX_GUARD_TERMS: usize = 8;

/// What has become of the conditions of a reduction, beside bounds.
#[derive(Default)]
pub struct Mask {
    /// The terms that each step tests.
    pub on_steps: Vec<ExprId>,
    /// Where one of these fails, the steps may run, and the final state is replaced with `init`.
    pub on_states: Vec<ExprId>,
    /// Tests that depend on none of the loops inside them, each with the number of loops around it.
    pub around_loops: Vec<(usize, ExprId)>,
    /// Conditions `>= 0` on the loops outside the tile, which hold wherever a step runs.
    pub limits: Vec<Limit>,
    /// Whether any iterations of the stage's loops are left out.
    pub skips_iterations: bool,
}

/// A condition, and the value that it must have.
type Term = (ExprId, bool);

impl Instance {
    /// The position from which on the loops do nothing but take steps, and so can be cut short.
    fn steps_start(&self) -> usize {
        self.scan_end().unwrap_or(self.scheduled.loops.first_carrying())
    }

    pub fn plan_mask(&mut self, builder: &mut Builder) {
        let Some(reduction) = self.reduction().filter(|reduction| reduction.sorts.is_none()).cloned() else { return };
        let (exprs, before) = (&builder.pipeline.exprs, self.bounds.ranges.clone());
        let terms: Vec<ExprId> =
            reduction.guard.iter().chain(&reduction.mask).flat_map(|&all| exprs.conjuncts(all)).collect();
        let has_plain_states = self.scan_end().is_none() && !self.scheduled.has_loop(LoopKind::Scattered);
        let mut roots = reduction.unmasked_exprs();
        roots.extend(reduction.mask);
        let can_overrun = has_plain_states && exprs.is_harmless(&roots, &builder.pipeline.tensors);
        for term in terms {
            let exprs = &builder.pipeline.exprs;
            let may_overrun = can_overrun && reduction.axes.iter().all(|axis| !exprs.uses(term, axis.var));
            let is_exact = self.bound_by(builder, &reduction, (term, true), may_overrun);
            if is_exact == Some(true) || is_exact.is_none() && self.test_further_out(builder, term, may_overrun) {
                continue;
            }
            let is_on_states = may_overrun && is_settled(builder, &[term]);
            if is_on_states { &mut self.mask.on_states } else { &mut self.mask.on_steps }.push(term);
        }
        if has_plain_states {
            for term in reduction.needed.map_or(Vec::new(), |needed| builder.pipeline.exprs.conjuncts(needed)) {
                let term = self.in_whole_steps(&mut builder.pipeline.exprs, term);
                self.bound_by(builder, &reduction, (term, true), true);
            }
            for term in where_state_is_used(&builder.pipeline.exprs, &self.scheduled.stage.result_exprs()) {
                if self.bound_by(builder, &reduction, term, true).is_none() {
                    let term = if term.1 { term.0 } else { builder.pipeline.exprs.not(term.0) };
                    self.test_further_out(builder, term, true);
                }
            }
        }
        self.align_vector_reductions(&before);
        self.mask.skips_iterations |= before != self.bounds.ranges || !self.mask.around_loops.is_empty();
    }

    /// Skips iterations in which a term cannot hold, and says whether it then holds in all that are left. Gives nothing
    /// if the term is no comparison of indices. `may_overrun` says that steps do no harm where it fails.
    fn bound_by(
        &mut self,
        builder: &mut Builder,
        reduction: &Reduction,
        (term, holds): Term,
        may_overrun: bool,
    ) -> Option<bool> {
        let (from, mut is_exact) = (self.steps_start(), true);
        for margin in builder.pipeline.exprs.margins(term, holds)? {
            let has_room =
                self.bounds.ranges.iter().all(|(start, end)| start.weight() + end.weight() < MAX_BOUNDS_WEIGHT);
            let mut data = Vec::new();
            margin.visit_data(&mut |id| data.push(id));
            let is_reduced = |&id: &ExprId| reduction.axes.iter().any(|axis| builder.pipeline.exprs.uses(id, axis.var));
            if !has_room || data.iter().any(is_reduced) || !is_settled(builder, &data) {
                return None;
            }
            let lowered = builder.lower_index(self, &margin, false);
            let in_tile = self.loops_of_tile(&|var| builder.pipeline.exprs.index_uses(&lowered, var), may_overrun);
            let cases = match short_variable_in_data(&builder.pipeline.exprs, &lowered, &in_tile) {
                Some((row, values)) => values.iter().map(|at| self.lower_in_row(builder, &margin, row, at)).collect(),
                None => vec![lowered],
            };
            let exprs = &mut builder.pipeline.exprs;
            let at_best = cases.iter().map(|case| exprs.interval(case, &in_tile).hi).reduce(|a, b| a.maximum(&b))?;
            let in_data = |var: Var| at_best.any(&|atom| matches!(atom, Atom::Data(id, _) if exprs.uses(*id, var)));
            if !at_best.fits_i32() || self.may_be_padding(&in_data) {
                return None;
            }
            let is_bound = if self.position_inside(&|var| exprs.index_uses(&at_best, var)) > from {
                self.bounds.tighten(exprs, &self.headers, &at_best, from)
            } else {
                let test = exprs.non_negative(at_best.clone());
                self.mask.around_loops.extend((exprs.as_bool(test) != Some(true)).then_some((from, test)));
                true
            };
            self.mask.limits.extend(is_bound.then_some(Limit { index: at_best, tail: Tail::Loop }));
            is_exact &= is_bound && in_tile.is_empty();
        }
        Some(is_exact)
    }

    /// Widens a bound on a reduction's index to whole vector steps, which need no test of their lanes.
    fn in_whole_steps(&self, exprs: &mut Exprs, term: ExprId) -> ExprId {
        let Node::NonNegative(margin) = exprs.node(term) else { return term };
        let widened = self.values.iter().skip(self.scheduled.stage.axes.len()).find_map(|(var, value)| {
            let lanes = self.headers.iter().filter(|header| value.uses(header.var)).find_map(|header| header.lanes)?;
            let (factor, rest) = margin.linear_in(*var).filter(|(factor, _)| factor.abs() == 1)?;
            let whole = rest.ceil_div(lanes.count) * lanes.count;
            Some(match factor {
                1 => whole + &(*var).into(),
                _ => (rest.floor_div(lanes.count) + 1) * lanes.count - 1 - &(*var).into(),
            })
        });
        widened.map_or(term, |margin| exprs.non_negative(margin))
    }

    /// A margin in one row of a tile. The last tile may have rows past the end, which take the last real row's data.
    fn lower_in_row(&mut self, builder: &mut Builder, margin: &Index, row: Var, at: &Index) -> Index {
        let values = self.values.clone();
        for ((_, value), axis) in self.values.iter_mut().zip(self.scheduled.stage.all_axes()) {
            if value.uses(row) {
                *value = value.with(row, at).clamped(&axis.extent);
            }
        }
        let lowered = builder.lower_index(self, margin, false);
        self.values = values;
        lowered
    }

    /// Tests any other term, such as `keep[k]`, outside the loops that it does not depend on. Says whether there are any.
    fn test_further_out(&mut self, builder: &mut Builder, term: ExprId, may_overrun: bool) -> bool {
        if !is_settled(builder, &[term]) {
            return false;
        }
        let lowered = builder.lower(self, &[term], false)[0];
        let uses = |var: Var| builder.pipeline.exprs.uses(lowered, var);
        let position = self.position_inside(&uses).max(self.steps_start());
        let is_worth_it = position < self.headers.len()
            && !self.may_be_padding(&uses)
            && (!may_overrun || self.loops_of_tile(&uses, true).is_empty());
        if is_worth_it {
            self.mask.around_loops.push((position, lowered));
        }
        is_worth_it
    }

    /// The outermost position at which all the loops that something `uses` are open. A scattered one never is.
    fn position_inside(&self, uses: &dyn Fn(Var) -> bool) -> usize {
        let after = |(position, header): (usize, &Header)| match header.kind {
            LoopKind::Scattered => self.headers.len() + 1,
            _ => position + 1,
        };
        self.headers.iter().enumerate().filter(|(_, header)| uses(header.var)).map(after).max().unwrap_or(0)
    }

    /// The loops that something `uses` and that should run whole, each with the values that it takes in one tile.
    /// With `may_overrun`, the lanes of a vector loop around the reduction also stay together.
    fn loops_of_tile(&self, uses: &dyn Fn(Var) -> bool, may_overrun: bool) -> Vec<(Var, Interval)> {
        let (from, mut found) = (self.steps_start(), Vec::new());
        for (position, header) in self.headers.iter().enumerate() {
            if header.kind != LoopKind::Spatial || !uses(header.var) {
                continue;
            }
            if position >= from && header.is_fully_unrolled() {
                found.push((header.var, Interval::of_extent(&header.extent)));
            } else if let Some(lanes) = header.lanes.filter(|_| position < from && may_overrun) {
                let first = Index::from(header.var) - &lanes.var.into();
                found.push((header.var, Interval { hi: first.clone() + (lanes.count - 1), lo: first }));
            }
        }
        found
    }

    /// Whether something that `uses` these loops may be worked out for the padding of a tile, where it has no data.
    fn may_be_padding(&self, uses: &dyn Fn(Var) -> bool) -> bool {
        self.headers.iter().any(|header| uses(header.var) && self.padding.iter().any(|at| at.index.uses(header.var)))
    }

    /// Lets a vector loop whose start alone varies begin at a multiple of its lanes, with a test for the first ones.
    /// Its last step would otherwise reach past the end by a varying amount, and have to load lane by lane.
    fn align_vector_reductions(&mut self, before: &[(Index, Index)]) {
        for (position, header) in self.headers.iter().enumerate() {
            let (start, end) = &mut self.bounds.ranges[position];
            if let Some(lanes) = header.lanes.filter(|_| header.kind == LoopKind::Reduction)
                && *start != before[position].0
                && start.as_constant().is_none()
                && end.is_of_sizes()
            {
                self.bounds.guards[position + 1].push(Index::from(header.var) - &*start);
                *start = start.floor_div(lanes.count) * lanes.count;
            }
        }
    }

    /// The stage's results, with `init` in the place of the states that the mask excludes.
    pub fn masked_results(&self, exprs: &mut Exprs) -> Vec<ExprId> {
        let (is_included, init) = (exprs.all(&self.mask.on_states), self.reduction().map_or(&[][..], |r| &r.init));
        let mut states = Vec::new();
        for (field, &init) in init.iter().enumerate() {
            let state = exprs.state(field, exprs.dtype(init));
            states.push(exprs.select(is_included, state, init));
        }
        exprs.with_states(&self.scheduled.stage.result_exprs(), &states, &[])
    }
}

/// Terms that hold wherever one of `results` depends on the reduction's state.
fn where_state_is_used(exprs: &Exprs, results: &[ExprId]) -> Vec<Term> {
    let nodes = exprs.reachable(results);
    // For each node, the terms that hold where it depends on the state, if it ever does.
    let mut known: Vec<Option<Vec<Term>>> = Vec::with_capacity(nodes.len());
    let narrow = |common: &mut Option<Vec<Term>>, terms: Option<Vec<Term>>| {
        let Some(terms) = terms else { return };
        common.get_or_insert_with(|| terms.clone()).retain(|term| terms.contains(term));
    };
    let position = |id: ExprId| nodes.partition_point(|&other| other < id);
    for &id in &nodes {
        let mut common = None;
        match *exprs.node(id) {
            Node::State(_) => common = Some(Vec::new()),
            Node::Select(condition, then, otherwise) if known[position(condition)].is_none() => {
                for (side, holds) in [(then, true), (otherwise, false)] {
                    let mut terms = known[position(side)].clone();
                    terms.iter_mut().for_each(|terms| add_terms(exprs, (condition, holds), terms));
                    narrow(&mut common, terms);
                }
            }
            ref node => node.visit_operands(&mut |operand| narrow(&mut common, known[position(operand)].clone())),
        }
        known.push(common);
    }
    let mut common = None;
    results.iter().for_each(|&result| narrow(&mut common, known[position(result)].clone()));
    common.unwrap_or_default()
}

/// Adds the terms of an `and` that holds, or of an `or` that does not.
fn add_terms(exprs: &Exprs, whole: Term, terms: &mut Vec<Term>) {
    let mut pending = vec![whole];
    for _ in 0..2 * MAX_GUARD_TERMS {
        let Some((id, holds)) = pending.pop().filter(|_| terms.len() < MAX_GUARD_TERMS) else { return };
        let both = match *exprs.node(id) {
            Node::Select(a, b, no) if holds && exprs.as_bool(no) == Some(false) => [a, b],
            Node::Select(a, yes, b) if !holds && exprs.as_bool(yes) == Some(true) => [a, b],
            Node::Apply(op, ref both) if op == if holds { Op::And } else { Op::Or } => [both[0], both[1]],
            _ => {
                terms.push((id, holds));
                continue;
            }
        };
        pending.extend(both.map(|part| (part, holds)));
    }
}

/// Whether these expressions can be worked out safely at any place in the stage's loops.
fn is_settled(builder: &Builder, roots: &[ExprId]) -> bool {
    let (pipeline, exprs) = (&builder.pipeline, &builder.pipeline.exprs);
    let is_stored_whole = |id: ExprId| match exprs.node(id) {
        Node::Load(tensor, _) => {
            pipeline.producer(*tensor).is_none_or(|id| pipeline.stages[id.0].placement == Placement::Root)
        }
        _ => true,
    };
    exprs.is_harmless(roots, &pipeline.tensors) && exprs.reachable(roots).into_iter().all(is_stored_whole)
}
