//! Plans one stage at the place where it is computed. Halide calls this a realization.
//!
//! A schedule says which loops a stage has, but not how long they are: that depends on the region that the consumer
//! needs. Given the region, an [`Instance`] has a variable and an extent for each loop, each axis in terms of those
//! variables, and the conditions under which an iteration is real. Tails, the edges of the region and `where=` all
//! become conditions `index >= 0`, and so share one way of becoming loop bounds (`looping.rs`). Here, both the tail of
//! the split and the `where=` end up as bounds, and no test is left in the loops:
//!
//! ```nest
//! input X: f32[10, 10]
//! output Y[i] = sum[k](X[i, k], where=k <= i)
//! schedule Y { split(i, io, ii, 4) }
//! ```
//!
//! ```scheduled
//! output Y: f32[10]
//! for io in 0..3:
//!   for ii in 0..min(10 - io*4, 4):
//!     buffer Y.total: f32
//!     Y.total = 0
//!     reduce k in 0..min(io*4 + ii + 1, 10):
//!       Y.total += X[io*4 + ii, k]
//!     Y[io*4 + ii] = Y.total
//! ```

use std::borrow::Cow;

use super::accumulators::Accumulator;
use super::build::Builder;
use super::looping::{Bounds, Header};
use super::mask::Mask;
use super::read_cache::ReadCache;
use super::window::Window;
use crate::diagnostic::Result;
use crate::ir::{Axis, ExprId, Exprs, Extent, Facts, Index, Interval, Node, StageId, Tensor, Var};
use crate::schedule::{Domain, Limit, LoopKind, Need, Scheduled, Tail, in_any_order};

pub struct Instance {
    pub id: StageId,
    pub scheduled: Scheduled,
    /// The part of each axis to compute.
    pub region: Vec<Need>,
    pub domain: Domain,
    pub headers: Vec<Header>,
    /// Each axis in terms of the loops' variables.
    pub values: Vec<(Var, Index)>,
    /// From the tails and the region's edges.
    pub limits: Vec<Limit>,
    /// The limits of padded tiles that only the last write-out observes.
    pub padding: Vec<Limit>,
    pub bounds: Bounds,
    pub mask: Mask,
    /// Outermost first.
    pub accumulators: Vec<Accumulator>,
    pub read_caches: Vec<Option<ReadCache>>,
    pub windows: Vec<Window>,
}

impl Instance {
    pub fn new(builder: &mut Builder, id: StageId, region: Vec<Need>) -> Result<Instance> {
        let mut scheduled = builder.pipeline.stages[id.0].clone();
        let keeps_order = scheduled.loops.keeps_order(LoopKind::Reduction);
        if let Some(reduction) = scheduled.stage.reduction.as_mut().filter(|_| !keeps_order) {
            in_any_order(reduction, &mut builder.pipeline.exprs);
        }
        let reduced = scheduled.stage.all_axes().skip(region.len()).map(|axis| Need::whole(&axis.extent));
        let region: Vec<Need> = region.iter().cloned().chain(reduced).collect();
        let extents: Vec<Extent> = region.iter().map(|need| builder.pipeline.exprs.extent_of(&need.frame)).collect();
        let name = &scheduled.stage.name;
        let domain = Domain::new(&scheduled.loops, &extents, &mut |loop_name, extent| {
            builder.loop_var(name, loop_name, extent)
        })?;
        let mut headers = Header::of_loops(&mut builder.pipeline.exprs, name, &scheduled.loops, &domain)?;

        let (mut values, mut limits) = (Vec::new(), domain.limits.clone());
        for ((axis, need), &root) in scheduled.stage.all_axes().zip(&region).zip(&scheduled.loops.roots) {
            let value = need.frame.lo.clone() + &domain.values[root];
            if let (Some(position), Some(origin)) = (scheduled.loops.position(root), need.frame.lo.as_constant()) {
                headers[position]
                    .cuts
                    .extend(axis.cat_boundaries.iter().map(|boundary| Extent::from(boundary - origin)));
            }
            limits.extend(region_edges(&builder.facts, axis, need, (&domain.values[root], &domain.extents[root])));
            values.push((axis.var, value));
        }
        let bounds = Bounds { ranges: Vec::new(), guards: Vec::new() };
        let read_caches = scheduled.caches.iter().map(|_| None).collect();
        let mut instance = Instance {
            id,
            scheduled,
            region,
            domain,
            headers,
            values,
            limits,
            padding: Vec::new(),
            bounds,
            mask: Mask::default(),
            accumulators: Vec::new(),
            read_caches,
            windows: Vec::new(),
        };
        instance.plan_part(builder);
        instance.plan_accumulators(builder);
        instance.plan_padding(&builder.pipeline.exprs, &builder.pipeline.tensors);
        instance.bounds = Bounds::new(&builder.pipeline.exprs, &instance.headers, &instance.limits_of_steps());
        instance.plan_mask(builder);
        Ok(instance)
    }

    /// The limits that loops over scattered axes do not enter into, since no step runs those loops.
    fn limits_of_steps(&self) -> Vec<Limit> {
        let scattered = self.headers.iter().filter(|header| header.kind == LoopKind::Scattered);
        self.limits
            .iter()
            .filter(|limit| !scattered.clone().any(|header| limit.index.uses(header.var)))
            .cloned()
            .collect()
    }

    /// What each axis takes in one iteration of the loops outside `position`.
    pub fn needs_at(&self, position: usize) -> Vec<Need> {
        let loops = &self.scheduled.loops;
        let [frames, exacts] = [false, true].map(|clip| self.domain.root_intervals(loops, position, clip));
        let need = |(axis, region): (usize, &Need)| {
            if loops.dims[loops.roots[axis]].kind == LoopKind::Scattered {
                return region.clone();
            }
            let shifted = |interval: &Interval| Interval {
                lo: interval.lo.clone() + &region.frame.lo,
                hi: interval.hi.clone() + &region.frame.lo,
            };
            Need { frame: shifted(&frames[axis]), exact: shifted(&exacts[axis]).intersection(&region.exact) }
        };
        self.region.iter().enumerate().map(need).collect()
    }

    /// The position just inside the innermost loop of a scan.
    pub fn scan_end(&self) -> Option<usize> {
        self.headers.iter().rposition(|header| header.kind == LoopKind::Scan).map(|position| position + 1)
    }

    /// A padded tile runs whole if its steps touch nothing but buffers that have room for the padding.
    fn plan_padding(&mut self, exprs: &Exprs, tensors: &[Tensor]) {
        let Some(outermost) = self.accumulators.first().filter(|accumulator| !accumulator.in_place) else { return };
        let roots = self.scheduled.inner_exprs();
        // States are set up and merged for the padding too, and not through the caches.
        let is_state_harmless = self.reduction().is_none_or(|reduction| {
            let merged = reduction.merge.iter().flat_map(|merge| &merge.fields);
            exprs.is_harmless(&reduction.init.iter().chain(merged).copied().collect::<Vec<_>>(), tensors)
        });
        let can_run_whole = |limit: &Limit| {
            let padded: Vec<usize> =
                (0..self.headers.len()).filter(|&at| limit.index.uses(self.headers[at].var)).collect();
            let is_padded = |index: &Index| {
                let behind = self.scheduled.loops_behind(exprs, index);
                padded.iter().any(|&position| behind.contains(&self.scheduled.loops.order[position]))
            };
            let has_room = |id: ExprId| match exprs.node(id) {
                Node::Load(_, subscripts) => (0..subscripts.len()).all(|axis| {
                    !is_padded(&subscripts[axis]) || self.is_cached_by_loops(exprs, id, axis, padded[padded.len() - 1])
                }),
                _ => true,
            };
            limit.tail == Tail::Pad
                && is_state_harmless
                && padded.last().is_some_and(|&innermost| innermost >= outermost.position)
                && self.scan_end().is_none()
                && !roots.iter().any(|&root| exprs.may_fault(root))
                && exprs.reachable(&roots).into_iter().all(has_room)
        };
        (self.padding, self.limits) = self.limits.iter().cloned().partition(can_run_whole);
    }
}

/// The limits that keep an axis within what is really needed of it, where `offset` is its place in a frame of
/// this `length`.
fn region_edges(facts: &Facts, axis: &Axis, need: &Need, (offset, length): (&Index, &Extent)) -> Vec<Limit> {
    // An empty axis has an empty loop, and must not stop a reduction from being set up and finished.
    if axis.extent.upper_bound() <= 0 {
        return Vec::new();
    }
    // In terms of the axis alone first: a limit that the frame implies must not come back as a tail.
    let (var, mut facts) = (axis.var.within(0, length.upper_bound()), Cow::Borrowed(facts));
    if length.is_open() {
        facts.to_mut().assume_within(var, &0.into(), length);
    }
    let within_frame = need.frame.lo.clone() + &var.into();
    let edges = [within_frame.clone() - &need.exact.lo, need.exact.hi.clone() - &within_frame];
    let unproven = edges.iter().flat_map(Index::conjuncts).filter(|edge| !facts.prove(edge));
    unproven.map(|edge| Limit { index: edge.with(axis.var, offset), tail: Tail::Loop }).collect()
}
