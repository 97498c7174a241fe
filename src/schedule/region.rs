//! Bounds inference: which part of each producer one iteration of a consumer's loop reads, directly or through other
//! stages.
//!
//! It works from the consumer back to its producers, by interval arithmetic on the subscripts. The result is a box,
//! with one [`Need`] for each axis. Suppose that `Y[y] = H[max(y - 1, 0)] + H[y]` has 10 elements, and that `y` is
//! split by 4. For one iteration of `yo`:
//!
//! ```text
//! the frame of Y   from yo * 4                to yo * 4 + 3
//! the frame of H   from max(yo * 4 - 1, 0)    to yo * 4 + 3            which gives its buffer 5 elements
//! exactly, of H    from max(yo * 4 - 1, 0)    to min(yo * 4 + 3, 9)    which bounds its loop
//! ```
//!
//! A box may hold more than is read, which only costs work. It must never hold less.

use rustc_hash::FxHashMap;

use super::{LoopKind, Pipeline, Scheduled};
use crate::ir::{Exprs, Extent, Index, Interval, Node, StageId, Var};

/// A bound heavier than this gives way to the whole axis.
const MAX_BOUND_WEIGHT: usize = 64;
/// A constant frame up to this long is kept even if an open axis is shorter by default, since it may grow.
const MAX_IDLE_FRAME: i64 = 256;

/// What is read along one axis.
#[derive(Clone, Debug)]
pub struct Need {
    /// Ignores edges and tails, so that it has a simple start and one extent. Storage follows it.
    pub frame: Interval,
    /// What is really read: it lies in `frame` and in the axis.
    pub exact: Interval,
}

impl Need {
    pub fn whole(extent: &Extent) -> Need {
        Need { frame: Interval::of_extent(extent), exact: Interval::of_extent(extent) }
    }

    /// What a subscript takes, given the needs of a stage's axes and then of its reduction's.
    pub fn of_subscript(subscript: &Index, reader: &Scheduled, needs: &[Need]) -> Need {
        let need = |var: Var| reader.stage.all_axes().position(|axis| axis.var.id == var.id).map(|axis| &needs[axis]);
        Need {
            frame: subscript.interval(&|var| need(var).map(|need| need.frame.clone())),
            exact: subscript.interval(&|var| need(var).map(|need| need.exact.clone())),
        }
    }

    /// Both needs along an axis of this extent.
    pub fn union(&self, other: &Need, extent: &Extent) -> Need {
        let both = Need { frame: self.frame.union(&other.frame), exact: self.exact.union(&other.exact) };
        if both.is_heavy() { Need::whole(extent) } else { both }
    }

    fn is_heavy(&self) -> bool {
        [&self.frame.lo, &self.frame.hi, &self.exact.lo, &self.exact.hi]
            .iter()
            .any(|end| end.weight() > MAX_BOUND_WEIGHT || !end.fits_i32() && !end.is_of_sizes())
    }

    /// Cuts it to what is `available` of an axis.
    pub fn fitted(self, exprs: &Exprs, extent: &Extent, available: &Interval) -> Need {
        if self.is_heavy() {
            return Need { frame: Interval::of_extent(extent), exact: available.clone() };
        }
        let exact = self.exact.intersection(&self.frame).intersection(available);
        let length = exprs.extent_of(&self.frame);
        let is_whole = (length.clone() - extent).lower_bound() >= 0
            || length.value() >= extent.value() && (length.is_open() || length.value() > MAX_IDLE_FRAME);
        Need { frame: if is_whole { Interval::of_extent(extent) } else { self.frame }, exact }
    }
}

/// The needs of `producers`, which are in the pipeline's order and read only by `consumer` and by each other.
/// `available` says what an enclosing loop has settled for a stage: its producers are there for no more than that.
pub fn infer_needs(
    pipeline: &Pipeline,
    (consumer, consumer_needs): (StageId, &[Need]),
    producers: &[StageId],
    available: &FxHashMap<StageId, Vec<Interval>>,
) -> FxHashMap<StageId, Vec<Need>> {
    let mut found: FxHashMap<StageId, Option<Vec<Need>>> = producers.iter().map(|&producer| (producer, None)).collect();
    let mut settled = FxHashMap::default();
    add_reads(pipeline, consumer, consumer_needs, &mut found);
    for &producer in producers.iter().rev() {
        let Some(read) = found.remove(&producer).flatten() else { continue };
        let scheduled = &pipeline.stages[producer.0];
        let fit = |(axis, need): (usize, Need)| {
            let extent = &scheduled.stage.axes[axis].extent;
            let whole = Need::whole(extent);
            // A scan needs all that comes before, and a scatter cannot know where its keys will fall.
            if scheduled.axis_kind(axis) != LoopKind::Spatial {
                return whole;
            }
            need.fitted(
                &pipeline.exprs,
                extent,
                available.get(&producer).map_or(&whole.exact, |intervals| &intervals[axis]),
            )
        };
        let needs: Vec<Need> = read.into_iter().enumerate().map(fit).collect();
        let reduced = scheduled.stage.all_axes().skip(needs.len()).map(|axis| Need::whole(&axis.extent));
        add_reads(pipeline, producer, &needs.iter().cloned().chain(reduced).collect::<Vec<_>>(), &mut found);
        settled.insert(producer, needs);
    }
    settled
}

fn add_reads(pipeline: &Pipeline, reader: StageId, needs: &[Need], found: &mut FxHashMap<StageId, Option<Vec<Need>>>) {
    let reader = &pipeline.stages[reader.0];
    for id in pipeline.exprs.reachable(&reader.all_exprs()) {
        let Node::Load(tensor, subscripts) = pipeline.exprs.node(id) else { continue };
        let Some(so_far) = pipeline.producer(*tensor).and_then(|producer| found.get_mut(&producer)) else { continue };
        let read = subscripts.iter().map(|subscript| Need::of_subscript(subscript, reader, needs));
        *so_far = Some(match so_far.take() {
            None => read.collect(),
            Some(before) => (read.zip(before).zip(&pipeline.tensors[tensor.0].shape))
                .map(|((new, before), extent)| new.union(&before, extent))
                .collect(),
        });
    }
}
