//! When the stages of a program with loops and assignments run, and how far each can be put off.
//!
//! Inlining and fusion both compute a stage later than it stands. That is never wrong, since an assignment makes a new
//! tensor. But it is slow in two cases, and so both are ruled out here:
//!
//! ```text
//! G = exp(X)                      first = A[0]
//! for t < 9 { U := U * G }        A[0] := 0; output Y = first + A[1]
//!
//! G would be computed 9 times     the old A would have to be kept, so all of it would be copied
//! ```

use crate::ir::{ExprId, Loop, Role, StageId, TensorId};
use crate::schedule::{Arrangement, Pipeline};

/// What is done this many times less often than a stage runs counts as prepared for it.
const RARELY: f64 = 8.0;

pub struct Timing {
    arrangement: Arrangement,
    /// By stage: its position in the program, and that of the last stage that reads it.
    ranks: Vec<usize>,
    last_readers: Vec<usize>,
    /// By tensor: the first position at which it would have to have been copied.
    expiries: Vec<usize>,
    /// How many times the busiest stage is computed in a run.
    pub most_repeats: f64,
}

impl Timing {
    pub fn new(pipeline: &Pipeline) -> Timing {
        let (mut ranks, mut expiries) = (vec![0; pipeline.stages.len()], vec![usize::MAX; pipeline.tensors.len()]);
        let mut last_readers = ranks.clone();
        for (rank, id) in pipeline.order().into_iter().enumerate() {
            let scheduled = &pipeline.stages[id.0];
            ranks[id.0] = rank;
            let producers =
                scheduled.sources(&pipeline.exprs).into_iter().filter_map(|source| pipeline.producer(source));
            producers.for_each(|producer| last_readers[producer.0] = rank);
            if let Some(update) = scheduled.stage.update.filter(|_| pipeline.covers_most(id).is_none()) {
                expiries[update.old(&pipeline.exprs).0] = rank + 1;
            }
            for carried in
                pipeline.flow.around(scheduled.stage.within).flat_map(|open| &pipeline.flow.loops[open.0].carried)
            {
                expiries[carried.initial.0] = expiries[carried.initial.0].min(rank);
            }
        }
        let arrangement = pipeline.arrangement();
        let most_repeats = arrangement.repeats.iter().copied().fold(1.0, f64::max);
        Timing { arrangement, ranks, last_readers, expiries, most_repeats }
    }

    /// About how many times a stage is computed in a run.
    pub fn repeats(&self, id: StageId) -> f64 {
        self.arrangement.repeats[id.0]
    }

    fn can_wait_until(&self, pipeline: &Pipeline, id: StageId, rank: usize) -> bool {
        let sources = pipeline.stages[id.0].sources(&pipeline.exprs);
        sources.iter().filter_map(|source| self.expiries.get(source.0)).all(|&expiry| rank < expiry)
    }

    /// Whether all that a stage reads is still there for the last of its readers.
    pub fn can_wait(&self, pipeline: &Pipeline, id: StageId) -> bool {
        self.can_wait_until(pipeline, id, self.last_readers[id.0])
    }

    pub fn run_together(&self, first: StageId, second: StageId) -> bool {
        self.arrangement.levels[first.0] == self.arrangement.levels[second.0]
    }

    /// Whether a stage can be computed inside `reader` at no further cost.
    pub fn can_join(&self, pipeline: &Pipeline, id: StageId, reader: StageId) -> bool {
        // A stage that has just been taken out of another stands right before it.
        let is_new = id.0.max(reader.0) >= self.ranks.len();
        is_new || self.run_together(id, reader) && self.can_wait_until(pipeline, id, self.ranks[reader.0])
    }

    /// The loops that a stage runs in, innermost first.
    fn loops<'a>(&self, pipeline: &'a Pipeline, id: StageId) -> impl Iterator<Item = &'a Loop> {
        pipeline.flow.around(self.arrangement.levels[id.0].within).map(|open| &pipeline.flow.loops[open.0])
    }

    /// Whether a stage that reads only what is fixed runs in `prepare`, for all passes of its loops.
    pub fn is_preparable(&self, pipeline: &Pipeline, id: StageId, bytes: f64) -> bool {
        let scheduled = &pipeline.stages[id.0];
        let passes = |source: TensorId| pipeline.producer(source).map_or(1.0, |producer| self.repeats(producer));
        let sources = scheduled.sources(&pipeline.exprs).into_iter();
        let read: f64 = sources.map(|source| pipeline.tensors[source.0].bytes() as f64 * passes(source)).sum();
        let is_used = |counter| self.loops(pipeline, id).any(|open| open.counter == counter);
        pipeline.preparable_passes(scheduled.stage.within, &is_used, bytes as i64, read as i64).is_some()
    }

    /// Whether a copy of what a stage `loads` from one tensor is made far less often than the stage runs.
    pub fn is_copied_rarely(
        &self,
        pipeline: &Pipeline,
        id: StageId,
        (tensor, loads): (TensorId, &[ExprId]),
        is_fixed: bool,
    ) -> bool {
        let is_used = |counter| loads.iter().any(|&load| pipeline.exprs.uses(load, counter));
        if is_fixed && pipeline.preparable_passes(pipeline.stages[id.0].stage.within, &is_used, 0, 1).is_some() {
            return true;
        }
        let made = match pipeline.producer(tensor) {
            Some(producer) => self.repeats(producer),
            None if pipeline.tensors[tensor.0].role == Role::Version => return false,
            None => 1.0,
        };
        let shared: f64 =
            self.loops(pipeline, id).take_while(|open| !is_used(open.counter)).map(Loop::likely_passes).product();
        shared.min(self.repeats(id) / made) >= RARELY
    }
}
