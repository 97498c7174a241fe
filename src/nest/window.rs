//! Sliding windows. A producer that is stored further out than it is computed skips what earlier iterations have made.
//!
//! Fusing a stencil recomputes the values that neighbouring iterations share. If the buffer outlives the iterations and
//! the region moves steadily along one axis, each iteration need only compute what is new. The buffer can then also be
//! a ring, as long as one iteration's region (Halide's storage folding). Here the first iteration computes two elements
//! of `H`, and each later one computes one:
//!
//! ```nest
//! input X: f32[9]
//! H[y] = 2 * X[y]
//! output Y[y < 8] = H[y] + H[y + 1]
//! schedule H { compute_at(Y, y); store_root() }
//! schedule Y {}
//! ```
//!
//! ```scheduled
//! output Y: f32[8]
//! buffer H: f32[2]
//! for y in 0..8:
//!   for H.y in min(y*2, 1)..2:
//!     H[(y + H.y) % 2] = 2 * X[y + H.y]
//!   Y[y] = H[y % 2] + H[(y + 1) % 2]
//! ```
//!
//! Skipping a value is right only if an earlier iteration surely made it. Where that cannot be shown, the window does
//! not slide along that loop or any further out, and the values are computed again.

use std::ops::Range;

use super::build::{Builder, FusedProducer, Storage};
use super::instance::Instance;
use crate::ir::{Atom, Extent, Index, IndexOp, StageId, Var};
use crate::schedule::{LoopKind, Need, Placement};

#[derive(Clone, Debug)]
pub struct Window {
    pub stage: StageId,
    /// The position of its buffer in the consumer's loops.
    pub stored_at: usize,
    pub storage: Storage,
    slides: Vec<Slide>,
    /// Conditions `>= 0` that hold only in the first iteration of a loop, which makes all that the others need.
    pub first_only: Vec<Index>,
}

#[derive(Clone, Debug)]
struct Slide {
    axis: usize,
    forward: bool,
    /// The first element along the axis, in the direction of travel, that the iteration before did not make.
    edge: Index,
}

impl Slide {
    /// How a window follows `need` along the loop of `var`, if that moves it steadily. `iteration` counts from 0.
    fn along(axis: usize, Need { frame, exact }: &Need, var: Var, iteration: &Index) -> Option<Slide> {
        let is_steady = |&rising: &bool| is_monotonic(&exact.lo, var, rising) && is_monotonic(&exact.hi, var, rising);
        let forward = [true, false].into_iter().find(is_steady)?;
        // In the first iteration this is 0, and so it holds the edge back at the start of the region.
        let reach = iteration.clone() * frame.max_extent();
        let edge = match forward {
            true => (previous(&exact.hi, var) + 1 - &exact.lo).minimum(&reach) + &exact.lo,
            false => exact.hi.clone() - &(exact.hi.clone() + 1 - &previous(&exact.lo, var)).minimum(&reach),
        };
        (edge.fits_i32() && reach.fits_i32()).then_some(Slide { axis, forward, edge })
    }

    /// The greatest distance from the end of one iteration's frame to the start of the next.
    fn gap(&self, Need { frame, .. }: &Need, var: Var) -> i64 {
        match self.forward {
            true => (frame.lo.clone() - &previous(&frame.hi, var)).upper_bound(),
            false => (previous(&frame.lo, var) - &frame.hi).upper_bound(),
        }
    }
}

/// Whether what is needed `per_iteration` reaches both ends of `all`, as `var` goes from one of its `ends` to the other.
/// It need not: bounds inference takes `x % 4` to be anything below 4, however few values of `x` there are.
fn spans(per_iteration: &Need, var: Var, ends: &[Index; 2], all: &Need) -> bool {
    ends.iter().any(|end| (all.exact.lo.clone() - &per_iteration.exact.lo.with(var, end)).lower_bound() >= 0)
        && ends.iter().any(|end| (per_iteration.exact.hi.with(var, end) - &all.exact.hi).lower_bound() >= 0)
}

/// What an index was one iteration earlier.
fn previous(index: &Index, var: Var) -> Index {
    index.with(var, &(Index::from(var) - 1))
}

impl Window {
    pub fn skip_computed_values(&self, region: &mut [Need]) {
        for slide in &self.slides {
            let exact = &mut region[slide.axis].exact;
            if slide.forward {
                exact.lo = exact.lo.maximum(&slide.edge);
            } else {
                exact.hi = exact.hi.minimum(&slide.edge);
            }
        }
    }
}

impl Builder {
    pub fn plan_windows(&self, instance: &mut Instance) {
        // By position, worked out once for all the producers.
        let mut known = vec![None; instance.headers.len() + 1];
        for &FusedProducer { stage: producer, position } in self.fused_into(instance.id) {
            let outermost = match self.pipeline.stages[producer.0].storage {
                None => continue,
                Some(Placement::At(site)) if site.stage == instance.id => site.position,
                Some(_) => 0,
            };
            let mut needs_at = |position: usize| {
                known[position].get_or_insert_with(|| self.needs_at(instance, position)).get(&producer).cloned()
            };
            let window = self.window(instance, producer, outermost..position, &mut needs_at);
            instance.windows.extend(window);
        }
    }

    /// Slides along the loops between the two positions, from the inside out, for as long as that is sure to be right.
    fn window(
        &self,
        instance: &Instance,
        producer: StageId,
        Range { start: outermost, end: computed_at }: Range<usize>,
        needs_at: &mut dyn FnMut(usize) -> Option<Vec<Need>>,
    ) -> Option<Window> {
        let (mut slides, mut first_only) = (Vec::new(), Vec::new());
        // The outermost loop so far that keeps values, and if a ring can hold those, its axis and extent.
        let mut outermost_sliding: Option<(usize, Option<(usize, Extent)>)> = None;
        for position in (outermost..computed_at).rev() {
            let (header, needs) = (&instance.headers[position], needs_at(position + 1)?);
            if header.kind == LoopKind::Scattered {
                continue;
            }
            let iteration = Index::from(header.var) - &instance.bounds.ranges[position].0;
            let moves = |need: &Need| need.exact.lo.uses(header.var) || need.exact.hi.uses(header.var);
            let moving: Vec<usize> = (0..needs.len()).filter(|&axis| moves(&needs[axis])).collect();
            // Where nothing moves, a window that stands still along any axis leaves out everything.
            let axis = moving.first().copied().or((0..needs.len()).find(|&axis| self.can_slide(producer, axis)));
            // The lanes of a vector loop run together, so none can count on another. The loop around it still can.
            let keeps_values = header.lanes.is_none();
            let mut leaves_no_gap = true;
            if let Some(axis) = axis {
                let need = &needs[axis];
                let slide = Slide::along(axis, need, header.var, &iteration).filter(|_| moving.len() <= 1);
                let Some(slide) = slide else { break };
                leaves_no_gap = moving.is_empty()
                    || slide.gap(need, header.var) <= 1
                        && need.frame.max_extent()
                            < self.pipeline.stages[producer.0].stage.axes[axis].extent.upper_bound();
                slides.extend(keeps_values.then_some(slide));
            } else if keeps_values {
                first_only.push(-iteration);
            }
            if keeps_values {
                outermost_sliding =
                    Some((position, axis.map(|axis| (axis, self.pipeline.exprs.extent_of(&needs[axis].frame)))));
            }
            let (start, end) = &instance.bounds.ranges[position];
            let ends = [start.clone(), end.clone() - 1];
            let spans_all = needs_at(position)?
                .iter()
                .zip(&needs)
                .all(|(all, per_iteration)| spans(per_iteration, header.var, &ends, all));
            if !leaves_no_gap || !spans_all || !self.covers_its_frame(instance, position) {
                break;
            }
        }
        let (stored_at, ring) = outermost_sliding.unwrap_or((outermost, None));
        let mut storage = Storage::of(&self.pipeline.exprs, &needs_at(stored_at)?);
        if let Some((axis, extent)) = ring
            && extent.upper_bound() < storage.extents[axis].upper_bound()
            && !self.ring_breaks_vectors(producer, instance.id, axis)
        {
            (storage.ring, storage.extents[axis]) = (Some(axis), extent.maximum(&1.into()));
        }
        Some(Window { stage: producer, stored_at, storage, slides, first_only })
    }

    /// A vector that wraps around the end of a ring buffer would have to be gathered lane by lane.
    fn ring_breaks_vectors(&self, producer: StageId, consumer: StageId, axis: usize) -> bool {
        let has_lanes =
            |id: StageId| self.pipeline.stages[id.0].loops.dims.iter().any(|dim| dim.marks.vector.is_some());
        self.pipeline.stages[producer.0].layout.last() == Some(&axis) && (has_lanes(producer) || has_lanes(consumer))
    }

    fn can_slide(&self, producer: StageId, axis: usize) -> bool {
        self.pipeline.stages[producer.0].axis_kind(axis) == LoopKind::Spatial
    }

    /// Whether the iterations of the loop at `position` together reach all that bounds inference assumes of them.
    /// Only then can the loop around it count on the whole of its last region being there.
    fn covers_its_frame(&self, instance: &Instance, position: usize) -> bool {
        let loops = &instance.scheduled.loops;
        !loops.has_fuse()
            && loops.keeps_order_of_each_root()
            && !instance.mask.skips_iterations
            && instance.bounds.guards[position].is_empty()
            && self.fused_into(instance.id).iter().all(|producer| producer.position != position)
    }
}

/// Whether an index never falls as `var` rises, or with `rising` false, never rises.
fn is_monotonic(index: &Index, var: Var, rising: bool) -> bool {
    index.terms().iter().all(|(atom, factor)| {
        let rising = rising == (*factor > 0);
        match atom {
            Atom::Var(found) => found.id != var.id || rising,
            Atom::Data(..) => false,
            Atom::Size(_) => true,
            Atom::Compound(compound) if matches!(compound.op, IndexOp::Mod | IndexOp::ModBySize) => {
                !compound.a.uses(var)
            }
            Atom::Compound(compound) if compound.op == IndexOp::MulBySize && compound.b.range().lo < 0 => {
                !compound.a.uses(var)
            }
            Atom::Compound(compound) => {
                is_monotonic(&compound.a, var, rising) && is_monotonic(&compound.b, var, rising)
            }
        }
    })
}
