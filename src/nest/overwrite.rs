//! Proves that a stage may store into the very buffer that it reads.
//!
//! An assignment means a new value, worked out as if before any element changed. Under tiles, lanes and threads the
//! elements are stored in no useful order, so the proof assumes none. Each read must be one of two kinds:
//!
//! ```text
//! A[i, j] := A[i, j] - A[i, t] * A[t, j] if i > t and j > t
//!            the element itself, or one that is never stored: here the condition excludes the column t and the row t
//! ```
//!
//! For the second kind it supposes that some point of the stage stores the element that is read, solves the place for
//! that point, and looks for a bound or a term of the condition which that point is sure to break.

use crate::ir::{ExprId, Exprs, Extent, Facts, Index, Node, Op, StageId, TensorId, Var};
use crate::schedule::{LoopKind, Pipeline, Scheduled};

/// A stage with more reads of the buffer, or a longer condition, is taken to be unsafe.
const MAX_READS: usize = 256;
const MAX_TERMS: usize = 16;

/// Whether an expression loads from a tensor.
pub fn reads(exprs: &Exprs, root: ExprId, tensor: TensorId) -> bool {
    exprs.loaded(&[root]).contains(&tensor)
}

/// Whether each element is computed and stored just once, by loops that conditions on it can bound.
pub fn is_pointwise(scheduled: &Scheduled) -> bool {
    !scheduled.has_loop(LoopKind::Scan) && !scheduled.has_loop(LoopKind::Scattered)
}

/// Whether `members[0]`, with the other members computed inside it, gives the same result if it stores over `old`.
pub fn is_safe(pipeline: &mut Pipeline, members: &[StageId], old: TensorId) -> bool {
    let Pipeline { exprs, stages, flow, .. } = pipeline;
    let (scheduled, stage) = (&stages[members[0].0], &stages[members[0].0].stage);
    if stage.axes.iter().all(|axis| axis.extent.upper_bound() <= 1) {
        return true;
    }
    let place = stage.update.map_or(scheduled.element.clone(), |update| update.place(exprs).to_vec());
    let mut terms = stage.update.map_or(Vec::new(), |update| exprs.conjuncts(update.condition));
    let tested = exprs.reachable(&terms);
    terms.retain(|&term| !reads(exprs, term, old));
    terms.truncate(MAX_TERMS);
    let stores = Stores { axes: stage.axes.iter().map(|axis| (axis.var, axis.extent.clone())).collect(), place, terms };
    if !is_pointwise(scheduled) || !stores.is_regular(exprs, old) {
        return false;
    }

    let mut anywhere = Facts::default();
    for open in flow.around(stage.within).map(|id| &flow.loops[id.0]) {
        anywhere.assume_within(open.counter, &0.into(), &open.count);
    }
    for axis in stage.all_axes().filter(|axis| axis.extent.is_open()) {
        anywhere.assume_within(axis.var, &0.into(), &axis.extent);
    }
    let in_value = assuming(exprs, anywhere.clone(), &stores.terms);
    let mut mask =
        stage.reduction.iter().flat_map(|r| r.mask).flat_map(|mask| exprs.conjuncts(mask)).collect::<Vec<_>>();
    let unmasked = exprs.reachable(&[scheduled.outer_exprs(), mask.clone()].concat());
    mask.retain(|&term| !reads(exprs, term, old));
    let in_step = assuming(exprs, in_value.clone(), &mask);

    for (position, member) in members.iter().enumerate() {
        let mut loads = exprs.reachable(&stages[member.0].all_exprs());
        loads.retain(|&id| matches!(exprs.node(id), Node::Load(tensor, _) if *tensor == old));
        let is_harmless = |&load: &ExprId| {
            let read = exprs.node(load).indices().to_vec();
            let facts = match (position > 0 || tested.binary_search(&load).is_ok(), unmasked.binary_search(&load)) {
                (true, _) => &anywhere,
                (false, Ok(_)) => &in_value,
                (false, Err(_)) => &in_step,
            };
            // Overlapping tiles compute an element twice, the second time from what the first has stored.
            position == 0 && !scheduled.loops.has_shift() && stores.only_by_its_reader(&read)
                || stores.never(exprs, &read, facts)
        };
        if loads.len() > MAX_READS || !loads.iter().all(is_harmless) {
            return false;
        }
    }
    true
}

fn assuming(exprs: &mut Exprs, mut facts: Facts, terms: &[ExprId]) -> Facts {
    for &term in terms.iter().take(MAX_TERMS) {
        exprs.margins(term, true).iter().flatten().for_each(|margin| facts.assume(margin));
    }
    facts
}

/// The elements that a stage changes.
struct Stores {
    axes: Vec<(Var, Extent)>,
    place: Vec<Index>,
    /// They all hold wherever an element changes.
    terms: Vec<ExprId>,
}

impl Stores {
    /// The axis that moves a subscript of the place.
    fn axis_of(&self, at: &Index) -> Option<Var> {
        self.axes.iter().map(|(var, _)| *var).find(|&var| at.uses(var))
    }

    /// Whether each point has a place of its own, which does not change as the stage runs.
    fn is_regular(&self, exprs: &Exprs, old: TensorId) -> bool {
        let mut data = Vec::new();
        self.place.iter().for_each(|at| at.visit_data(&mut |id| data.push(id)));
        data.iter().all(|&id| !reads(exprs, id, old) && self.axes.iter().all(|(var, _)| !exprs.uses(id, *var)))
            && self.place.iter().all(|at| self.axis_of(at).is_none_or(|var| at.linear_in(var).is_some()))
    }

    /// Whether no point but the one that reads an element can store it.
    fn only_by_its_reader(&self, read: &[Index]) -> bool {
        self.place.iter().zip(read).all(|(at, read)| self.axis_of(at).is_none() || at == read)
    }

    /// Whether no point stores an element, given `facts` about the point that reads it.
    fn never(&self, exprs: &mut Exprs, read: &[Index], facts: &Facts) -> bool {
        // The point that would store it, and what would have to be at least 0 there.
        let (mut point, mut required) = (Vec::<(Var, Index)>::new(), Vec::new());
        for (at, read) in self.place.iter().zip(read) {
            let Some(var) = self.axis_of(at).filter(|var| point.iter().all(|(known, _)| known != var)) else {
                let gap = exprs.substitute_index(at, &point) - read;
                required.extend([-gap.clone(), gap]);
                continue;
            };
            let (step, start) = at.linear_in(var).expect("the place is regular");
            let distance = (read.clone() - &start) * step.signum();
            required.push(-distance.modulo(step.abs()));
            point.push((var, distance.floor_div(step.abs())));
        }
        for (var, value) in &point {
            let (_, extent) = self.axes.iter().find(|(axis, _)| axis == var).expect("it is an axis");
            required.extend([value.clone(), -value.clone() + extent - 1]);
        }
        for &term in &self.terms {
            let margins = exprs.margins(term, true);
            required.extend(margins.iter().flatten().map(|margin| exprs.substitute_index(margin, &point)));
            // Of `i != t`, which is no bound.
            if let Node::Apply(Op::Not, equality) = exprs.node(term)
                && let Node::IsZero(gap) = exprs.node(equality[0]).clone()
                && exprs.substitute_index(&gap, &point).as_constant() == Some(0)
            {
                return true;
            }
        }
        required.into_iter().any(|margin| facts.prove(&(-margin - 1)))
    }
}
