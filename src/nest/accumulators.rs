//! Plans a stage's accumulators: the buffers in which a reduction's states are kept while its loops run.
//!
//! A plain sum needs one variable. A schedule can make it need more, because each lane of a vector and each thread must
//! have a state of its own, and because a state stays in a register only while no loop changes its subscripts. So a
//! stage has a list of accumulators, one inside the other. Each is set up, is worked on by the loops inside it, and is
//! then written out to the one around it, and the outermost is written out to the stage's result. This file decides
//! where they stand and what shape they have. `accumulate.rs` writes their statements.
//!
//! Four rules add accumulators, in this order. The names are those in a printed nest.
//!
//! 1. Each `cache_write` is one, under its own name.
//! 2. A vector reduction loop gets `Y.lanes`, and a parallel one `Y.blocks`, with a partial result for each lane or
//!    block. The vector loop of a scan gets `Y.lanes` too (`scan.rs`).
//! 3. If none stands outside all the reduction loops yet, `Y.total` is put there. Where it would be a whole array, the
//!    result's own buffer is used instead if it can be, which is called *in place*.
//! 4. If the innermost one has to live in memory, the innermost reduction loops get `Y.running`, which can be a
//!    register. If no
//!    reduction loop lies around it, it has no earlier state to continue, and is called `Y.total` too.
//!
//! A vector sum uses rule 2. Its `Y.lanes` stands outside the only reduction loop, so rule 3 has nothing to add:
//!
//! ```nest
//! input X: f32[3, 16]
//! output Y[i] = sum[k](X[i, k])
//! schedule Y { vectorize(k, 2) }
//! ```
//!
//! ```scheduled
//! output Y: f32[3]
//! for i in 0..3:
//!   buffer Y.lanes: f32[2]
//!   vector(2) for k.lane in 0..2:
//!     Y.lanes[k.lane] = 0
//!   vector(2) reduce k in 0..16:
//!     Y.lanes[k.lane] += X[i, k]
//!   vector(1) for k.lane in 0..1:
//!     Y.lanes[k.lane] += Y.lanes[k.lane + 1]
//!   Y[i] = Y.lanes[0]
//! ```
//!
//! With a reduction loop outside `i`, three states are alive at once. Rule 3 keeps them in `Y` itself, and rule 4 saves
//! the loop `ki` from loading and storing `Y[i]` in every step:
//!
//! ```nest
//! input X: f32[3, 16]
//! output Y[i] = sum[k](X[i, k])
//! schedule Y { split(k, ko, ki, 4); reorder(ko, i, ki) }
//! ```
//!
//! ```scheduled
//! output Y: f32[3]
//! for i in 0..3:
//!   Y[i] = 0
//! reduce ko in 0..4:
//!   for i in 0..3:
//!     buffer Y.running: f32
//!     Y.running = Y[i]
//!     reduce ki in 0..4:
//!       Y.running += X[i, ko*4 + ki]
//!     Y[i] = Y.running
//! ```
//!
//! A *position* is a place between the stage's loops, given as the number of loops around it. In the second example,
//! the total that is kept in `Y` stands at position 0, and `Y.running` at position 2. The code works on an [`Instance`],
//! which is a stage with the extents of its loops, and whose `headers` list those loops by position. `first_carrying` is
//! the position of the outermost reduction loop.

use std::rc::Rc;

use super::build::Builder;
use super::instance::Instance;
use crate::diagnostic::Span;
use crate::ir::{DType, Exprs, Extent, Index, Reduction, TensorId, Var};
use crate::schedule::{LoopKind, Pipeline, with_seen_flag};
use crate::support::sorting::Order;

#[derive(Clone, Debug, Default)]
pub struct Accumulator {
    /// How many loops lie around it.
    pub position: usize,
    /// It needs no buffer of its own, since the states live in the buffer of the stage's result.
    pub in_place: bool,
    /// The `cache_write` that asked for it, as an index into the stage's caches.
    pub cache: Option<usize>,
    /// The position of the reduction loop whose lanes or blocks each get a state of their own.
    pub partial: Option<usize>,
    /// It starts as a copy of the accumulator around it and is copied back, so the steps keep their order. If not, it
    /// starts from `init` and is merged.
    pub continues_outer: bool,
    /// One for each field of the state.
    pub buffers: Vec<TensorId>,
    /// The positions of the loops that it has a dimension for.
    pub covered: Vec<usize>,
    /// The subscripts, in `buffers`, of the state that the innermost statement works on.
    pub slot: Vec<Index>,
}

impl Instance {
    pub fn reduction(&self) -> Option<&Reduction> {
        self.scheduled.stage.reduction.as_ref()
    }

    /// Whether it stands outside all reduction loops, so that no step has been taken where it begins.
    pub fn is_fresh(&self, accumulator: &Accumulator) -> bool {
        accumulator.position <= self.scheduled.loops.first_carrying()
    }

    /// The variable that picks a partial result, and how many there are. Even an empty loop has a first.
    pub fn partial_of(&self, accumulator: &Accumulator) -> Option<(Var, i64)> {
        let header = &self.headers[accumulator.partial?];
        let lanes = header.lanes.filter(|_| header.kind == LoopKind::Reduction);
        Some(lanes.map_or((header.var, header.extent.upper_bound().max(1)), |lanes| (lanes.var, lanes.count)))
    }

    /// The position of a scan's vector loop, if it has one.
    pub fn scan_lanes(&self) -> Option<usize> {
        self.headers.iter().position(|header| header.kind == LoopKind::Scan && header.lanes.is_some())
    }

    pub fn plan_accumulators(&mut self, builder: &mut Builder) {
        let mut accumulators = self.write_caches();
        if self.reduction().is_some_and(|reduction| reduction.sorts.is_none()) {
            self.add_scan_lanes(&mut accumulators);
            self.add_partial_results(&builder.pipeline.exprs, &mut accumulators);
            self.add_total(&mut accumulators);
            self.add_running_total(&mut accumulators);
        }
        accumulators.order_by(|accumulator| accumulator.position);
        self.choose_how_to_combine(builder, &mut accumulators);
        for (depth, accumulator) in accumulators.iter_mut().enumerate() {
            self.give_buffers(builder, accumulator, depth == 0);
        }
        self.accumulators = accumulators;
    }

    /// Rule 1: each `cache_write` is an accumulator.
    fn write_caches(&self) -> Vec<Accumulator> {
        let caches = self.scheduled.caches.iter().enumerate().filter(|(_, cache)| cache.is_write());
        let accumulators = caches.map(|(index, cache)| Accumulator {
            position: self.scheduled.loops.inside(cache.at),
            cache: Some(index),
            ..Accumulator::default()
        });
        accumulators.collect()
    }

    /// Rule 2 for a scan: each lane starts anew, so its loop no longer carries anything.
    fn add_scan_lanes(&mut self, accumulators: &mut Vec<Accumulator>) {
        let Some(position) = self.scan_lanes() else { return };
        Rc::make_mut(&mut self.headers[position].label).is_reduction = false;
        accumulators.push(Accumulator { position, partial: Some(position), ..Accumulator::default() });
    }

    /// Rule 2: a parallel or vector reduction loop gets a state for each block or lane. Lanes with different keys of a
    /// scatter get none, and take turns instead (`scatter_lanes.rs`).
    fn add_partial_results(&self, exprs: &Exprs, accumulators: &mut Vec<Accumulator>) {
        let mut inside_last_partial = 0;
        for position in (0..self.headers.len()).filter(|&position| self.is_reduction_loop(position)) {
            let header = &self.headers[position];
            let start = if header.parallel {
                position
            } else if header.lanes.is_some_and(|lanes| lanes.count > 1)
                && !self.scheduled.scatters_along(exprs, self.scheduled.loops.order[position])
            {
                self.lanes_start(position, accumulators, inside_last_partial)
            } else {
                continue;
            };
            accumulators.push(Accumulator { position: start, partial: Some(position), ..Accumulator::default() });
            inside_last_partial = position + 1;
        }
    }

    /// Where the lanes' accumulator of the vector loop at `position` stands.
    ///
    /// Merging lanes is slow, so it should happen seldom. In `sum[r, k]` with `vectorize(k)`, the accumulator stands
    /// outside `r` too, and is merged once and not for every `r`. It moves out only through loops that let it stay in
    /// registers, and stays inside the accumulators that are there already and inside `inside_last_partial`.
    fn lanes_start(&self, position: usize, accumulators: &[Accumulator], inside_last_partial: usize) -> usize {
        let in_registers_from = self.register_run_start(position + 1).unwrap_or(position);
        let around = accumulators.iter().map(|accumulator| accumulator.position).filter(|&at| at <= position);
        let earliest = around.chain([in_registers_from]).fold(inside_last_partial, usize::max);
        (earliest..position).find(|&at| self.is_reduction_loop(at)).unwrap_or(position)
    }

    /// Rule 3: some accumulator must stand outside all reduction loops, to hold the final states.
    fn add_total(&self, accumulators: &mut Vec<Accumulator>) {
        let first = self.scheduled.loops.first_carrying();
        if accumulators.iter().all(|accumulator| accumulator.position > first) {
            accumulators.push(Accumulator { position: first, ..Accumulator::default() });
        }
    }

    /// Rule 4: if the innermost accumulator is subscripted by a loop that is not unrolled, it lives in memory. The
    /// reduction loops inside that loop then get a copy of their one state, which can live in a register. A scatter
    /// gets none, since each of its steps may go to another state.
    fn add_running_total(&self, accumulators: &mut Vec<Accumulator>) {
        let Some(start) = self.register_run_start(self.headers.len()) else { return };
        let innermost = accumulators.iter().map(|accumulator| accumulator.position).max().expect("there is a total");
        let is_in_memory =
            (innermost..start).any(|at| self.keeps_states_in_memory(at) && self.headers[at].kind != LoopKind::Scan);
        if is_in_memory && !self.scheduled.has_loop(LoopKind::Scattered) {
            let continues_outer = start > self.scheduled.loops.first_carrying();
            accumulators.push(Accumulator { position: start, continues_outer, ..Accumulator::default() });
        }
    }

    fn is_reduction_loop(&self, position: usize) -> bool {
        self.headers[position].kind == LoopKind::Reduction
    }

    /// Whether the loop at `position` ends a stretch of loops through which states can stay in registers.
    fn keeps_states_in_memory(&self, position: usize) -> bool {
        let header = &self.headers[position];
        match header.kind {
            LoopKind::Spatial => !header.is_fully_unrolled(),
            LoopKind::Reduction => header.parallel,
            LoopKind::Scan => true,
            LoopKind::Scattered => false,
        }
    }

    /// The outermost reduction loop from which on, up to `end`, the states can stay in registers.
    fn register_run_start(&self, end: usize) -> Option<usize> {
        let first = (0..end).rfind(|&at| self.keeps_states_in_memory(at)).map_or(0, |at| at + 1);
        (first..end).find(|&at| self.is_reduction_loop(at))
    }

    /// An accumulator inside a reduction loop is merged into the one around it if the reducer has a `merge`, and
    /// continues that one if not. A state that is merged may have seen no element, so where the reducer's `merge` cannot
    /// take such a state, it gets a flag that records whether it has seen one.
    fn choose_how_to_combine(&mut self, builder: &mut Builder, accumulators: &mut [Accumulator]) {
        let has_merge = self.reduction().is_some_and(|reduction| reduction.merge.is_some());
        let mut merges = false;
        for accumulator in accumulators {
            let is_inside_reduction = !self.is_fresh(accumulator);
            accumulator.continues_outer |= is_inside_reduction && !has_merge;
            merges |= accumulator.partial.is_some() || is_inside_reduction && !accumulator.continues_outer;
        }
        if let Some(reduction) = self.scheduled.stage.reduction.as_mut().filter(|_| merges) {
            with_seen_flag(reduction, &mut builder.pipeline.exprs);
        }
    }

    fn give_buffers(&self, builder: &mut Builder, accumulator: &mut Accumulator, is_outermost: bool) {
        let covers = |&position: &usize| match self.headers[position].kind {
            LoopKind::Spatial => position >= accumulator.position,
            kind => kind == LoopKind::Scattered,
        };
        accumulator.covered = (0..self.headers.len()).filter(covers).collect();
        let fields = self.fields(builder);
        accumulator.in_place = is_outermost && self.can_work_in_place(builder, accumulator, &fields);
        if accumulator.in_place {
            let result = self.scheduled.stage.results[0].0;
            (accumulator.buffers, accumulator.slot) = (vec![result], builder.destination(self, result));
            return;
        }
        let (name, span, dimensions) = self.describe_buffer(accumulator);
        accumulator.slot = dimensions.iter().map(|(var, _)| (*var).into()).collect();
        for (field, dtype) in &fields {
            let name = if fields.len() == 1 { name.clone() } else { format!("{name}.{field}") };
            let shape = dimensions.iter().map(|(_, extent)| extent.clone()).collect();
            accumulator.buffers.push(builder.new_buffer(name, *dtype, shape, span));
        }
    }

    /// The names and dtypes of what is accumulated: the fields of the state or, without a reduction, the results.
    fn fields(&self, builder: &Builder) -> Vec<(String, DType)> {
        let Pipeline { exprs, tensors, .. } = &builder.pipeline;
        match self.reduction() {
            Some(Reduction { fields, init, .. }) => {
                fields.iter().cloned().zip(init.iter().map(|&init| exprs.dtype(init))).collect()
            }
            None => (self.scheduled.stage.results.iter())
                .map(|&(tensor, value)| (tensors[tensor.0].name.clone(), exprs.dtype(value)))
                .collect(),
        }
    }

    /// States that would need memory anyway can use the result's, if they fit it and nothing else uses it meanwhile:
    /// not the old values of a `+=` output or a variable, other lanes, overlapping tiles or the results of a scan.
    fn can_work_in_place(&self, builder: &Builder, accumulator: &Accumulator, fields: &[(String, DType)]) -> bool {
        let (pipeline, results) = (&builder.pipeline, &self.scheduled.stage.results[..]);
        accumulator.cache.is_none()
            && accumulator.partial.is_none()
            && accumulator.covered.iter().any(|&position| !self.headers[position].is_fully_unrolled())
            && matches!((fields, results), ([(_, dtype)], [(_, value)]) if *dtype == pipeline.exprs.dtype(*value))
            && !pipeline.adds(self.id)
            && !(builder.assignment.stage == Some(self.id) && builder.assignment.write.is_shared)
            && !pipeline.is_shared_by_lanes(self.id)
            && !self.scheduled.loops.has_shift()
            && self.scan_end().is_none()
    }

    /// The name and the span of an accumulator's buffer, and the variable and the extent of each of its dimensions.
    fn describe_buffer(&self, accumulator: &Accumulator) -> (String, Span, Vec<(Var, Extent)>) {
        let mut dimensions: Vec<(Var, Extent)> =
            accumulator.covered.iter().map(|&at| (self.headers[at].var, self.headers[at].extent.clone())).collect();
        if let Some(cache) = accumulator.cache.map(|index| &self.scheduled.caches[index]) {
            return (cache.name.clone(), cache.span, cache.layout.iter().map(|&at| dimensions[at].clone()).collect());
        }
        // Each thread works on one block, and so blocks go first. Lanes go last, to lie side by side.
        let suffix = match accumulator.partial.zip(self.partial_of(accumulator)) {
            Some((position, (var, blocks))) if self.headers[position].parallel => {
                dimensions.insert(0, (var, blocks.into()));
                "blocks"
            }
            Some((_, (var, lanes))) => {
                dimensions.push((var, lanes.into()));
                "lanes"
            }
            None if accumulator.continues_outer => "running",
            None => "total",
        };
        (format!("{}.{suffix}", self.scheduled.stage.name), self.scheduled.stage.span, dimensions)
    }
}
