//! Makes the assignment of a part cost no more than the part.
//!
//! Its stage gives the old element wherever its condition fails (see [`Update`](crate::ir::Update)), so any of those
//! points may be left out, and none has to be. A term of the condition that is the same for all points becomes an `if`
//! around the stage, and one that compares indices becomes a bound of its loops:
//!
//! ```nest
//! input M: f32[16, 16]
//! var A = M
//! for t < 16 { A[i, j] := A[i, j] - A[i, t] * A[t, j] if i > t and j > t }
//! output Y = A
//! schedule A {}
//! schedule A.set { vectorize(j, 4) }
//! ```
//!
//! ```scheduled
//! output Y: f32[16, 16]
//! for i0 in 0..16:
//!   for i1 in 0..16:
//!     Y[i0, i1] = M[i0, i1]
//! for t in 0..16:
//!   for i in t + 1..16:
//!     vector(4) for j in -((2 - t) // 4)*4..16:
//!       Y[i, j] = -Y[i, t] * Y[t, j] + Y[i, j] if t < j else Y[i, j]
//! ```
//!
//! Lanes and the rows of a register tile stay together, so their term bounds only whole steps, and stays in the
//! statement. That is a cheap blend, where leaving lanes out would store them one by one. The pass `partition` takes it
//! out of all steps but the first.

use super::Stmt;
use super::build::{Builder, Storage};
use super::instance::Instance;
use super::overwrite::{is_pointwise, reads};
use super::sequence::CopyLoops;
use super::sharing::Write;
use crate::diagnostic::Result;
use crate::ir::{Atom, ExprId, Index, Interval, Node, StageId, Var};
use crate::schedule::{Limit, Need, Placement, Tail};

/// Further terms of a condition bound nothing.
const MAX_TERMS: usize = 16;

/// The stage that is being built at the root, with what is known of where it stores.
#[derive(Clone, Default)]
pub struct Assignment {
    pub stage: Option<StageId>,
    pub write: Write,
    /// Terms of its condition, each with indices that are all at least 0 just where it holds. One that is tested around
    /// the stage has none.
    bounds: Vec<(ExprId, Vec<Index>)>,
}

impl Builder {
    /// The statements of a stage that is stored whole, which begin by allocating its buffers.
    pub fn stored_stage(&mut self, id: StageId, write: Write) -> Result<Vec<Stmt>> {
        let scheduled = &self.pipeline.stages[id.0];
        let mut region: Vec<Need> = scheduled.stage.axes.iter().map(|axis| Need::whole(&axis.extent)).collect();
        let update = scheduled.stage.update;
        self.assignment = Assignment { stage: Some(id), write, bounds: Vec::new() };
        let mut tests = Vec::new();
        if update.is_some() && is_pointwise(scheduled) {
            let parts = self.pipeline.assigned_region(id);
            if parts.iter().any(|part| part.max_extent() == 0) {
                return Ok(Vec::new());
            }
            region = parts.into_iter().map(|part| Need { frame: part.clone(), exact: part }).collect();
            tests = if write.fills_region { tests } else { self.split_condition(id) };
        }
        let mut stmts = self.allocate(id, Storage::of(&self.pipeline.exprs, &region));
        stmts.extend(self.produce(id, region.clone())?);
        if update.is_some() && !write.is_direct {
            stmts.extend(self.copy_part(id, region)?);
        }
        let test = self.pipeline.exprs.all(&tests);
        let test = self.as_stored(test);
        Ok(Stmt::guarded(&self.pipeline.exprs, test, stmts))
    }

    /// Notes the terms of an assignment's condition that can bound its loops, and gives those that no axis enters.
    fn split_condition(&mut self, id: StageId) -> Vec<ExprId> {
        let stage = self.pipeline.stages[id.0].stage.clone();
        let (update, mut tests) = (stage.update.expect("it assigns a part"), Vec::new());
        let old = update.old(&self.pipeline.exprs);
        for (position, term) in self.pipeline.exprs.conjuncts(update.condition).into_iter().take(MAX_TERMS).enumerate()
        {
            let is_uniform = |this: &Builder, root: ExprId| {
                let (pipeline, exprs) = (&this.pipeline, &this.pipeline.exprs);
                let producers = exprs.loaded(&[root]).into_iter().filter_map(|tensor| pipeline.producer(tensor));
                stage.axes.iter().all(|axis| !exprs.uses(root, axis.var))
                    && producers.into_iter().all(|producer| pipeline.stages[producer.0].placement == Placement::Root)
                    // Only a term that is sure to be reached may rely on those before it.
                    && (position == tests.len() || exprs.is_harmless(&[root], &pipeline.tensors))
            };
            if is_uniform(self, term) {
                tests.push(term);
                self.assignment.bounds.push((term, Vec::new()));
            } else if let Some(margins) = self.pipeline.exprs.margins(term, true) {
                let (exprs, mut data) = (&self.pipeline.exprs, Vec::new());
                margins.iter().for_each(|margin| margin.visit_data(&mut |id| data.push(id)));
                if data.iter().all(|&id| is_uniform(self, id) && !exprs.may_fault(id) && !reads(exprs, id, old)) {
                    self.assignment.bounds.push((term, margins));
                }
            }
        }
        tests
    }

    /// An expression that reads buffers in the place of stages, and goes through no cache.
    fn as_stored(&mut self, root: ExprId) -> ExprId {
        self.with_exprs(|builder, exprs| {
            exprs.rewrite(&[root], &mut |exprs, old, new| match exprs.node(old) {
                Node::Load(..) => builder.stored(exprs, new),
                _ => new,
            })[0]
        })
    }

    /// Indices of an assignment's stage, where its axes have these values.
    fn lower_uncached(&mut self, indices: &[Index], values: &[(Var, Index)]) -> Vec<Index> {
        let lower = |index: &Index| {
            let stored = index.map(&mut |atom| {
                let Atom::Data(data, _) = atom else { return None };
                let stored = self.as_stored(*data);
                Some(self.pipeline.exprs.to_index(stored))
            });
            self.pipeline.exprs.substitute_index(&stored, values)
        };
        indices.iter().map(lower).collect()
    }

    /// The subscripts in its variable of the element that a stage is at, if it stores straight to there.
    pub fn direct_place(&mut self, instance: &Instance) -> Option<Vec<Index>> {
        let update = instance.scheduled.stage.update.filter(|_| self.assignment.write.is_direct)?;
        let place = update.place(&self.pipeline.exprs).to_vec();
        Some(self.lower_uncached(&place, &instance.values))
    }

    /// Copies a part that has been computed aside to its place.
    fn copy_part(&mut self, id: StageId, mut region: Vec<Need>) -> Result<Vec<Stmt>> {
        let scheduled = self.pipeline.stages[id.0].clone();
        let (update, part) = (scheduled.stage.update.expect("it assigns a part"), scheduled.stage.results[0].0);
        let mut limits: Vec<Index> = self.assignment.bounds.iter().flat_map(|(_, margins)| margins.clone()).collect();
        // A scan's loop may be longer than its result.
        for (element, extent) in scheduled.element.iter().zip(&self.pipeline.tensors[part.0].shape) {
            limits.extend([element.clone(), -element.clone() + extent - 1]);
        }
        let ranges: Vec<Interval> = region.drain(..).map(|need| need.frame).collect();
        let names: Vec<String> =
            scheduled.stage.axes.iter().map(|axis| self.pipeline.exprs.var_name(axis.var).into()).collect();
        let loops = CopyLoops::new(self, id, &names, &ranges);
        let values: Vec<(Var, Index)> =
            scheduled.stage.axes.iter().map(|axis| axis.var).zip(loops.values.clone()).collect();
        let place = update.place(&self.pipeline.exprs).to_vec();
        let [place, element, limits] =
            [&place, &scheduled.element, &limits].map(|indices| self.lower_uncached(indices, &values));
        let from = self.address(part, &element);
        loops.around(self, (part, from), (update.new, place), limits)
    }
}

impl Instance {
    /// Bounds the loops of an assignment by its condition, and drops the terms that then hold in all iterations.
    pub fn plan_part(&mut self, builder: &mut Builder) {
        let bounds =
            if builder.assignment.stage == Some(self.id) { builder.assignment.bounds.clone() } else { Vec::new() };
        let mut decided = Vec::new();
        for (term, margins) in bounds {
            let mut is_exact = true;
            for margin in builder.lower_uncached(&margins, &self.values) {
                let bound = self.for_whole_steps(&margin).filter(|bound| bound.fits_i32());
                is_exact &= bound.as_ref() == Some(&margin);
                let bound = bound.filter(|bound| bound.lower_bound() < 0);
                self.mask.skips_iterations |= bound.is_some();
                self.limits.extend(bound.map(|index| Limit { index, tail: Tail::Loop }));
            }
            decided.extend(is_exact.then_some(term));
        }
        if !decided.is_empty() {
            let (exprs, update) = (&mut builder.pipeline.exprs, self.scheduled.stage.update);
            self.scheduled.rewrite(exprs, &mut |exprs, old, new| {
                if decided.contains(&old) { exprs.bool(true) } else { new }
            });
            self.scheduled.stage.update = update;
        }
    }

    /// A margin that is at least 0 in all lanes of a step, and all rows of a tile, if `margin` is in any of them.
    fn for_whole_steps(&self, margin: &Index) -> Option<Index> {
        let mut margin = margin.clone();
        for header in &self.headers {
            let width = if header.is_fully_unrolled() {
                header.extent.upper_bound()
            } else {
                header.lanes.map_or(1, |lanes| lanes.count)
            };
            let (factor, rest) = margin.linear_in(header.var)?;
            if width > 1 {
                let first = Index::from(header.var).floor_div(width) * width;
                margin = (first + if factor > 0 { width - 1 } else { 0 }) * factor + &rest;
            }
        }
        Some(margin)
    }
}
