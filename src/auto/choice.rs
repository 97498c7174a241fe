//! The cost model: which shape a stage's loops take, and which of them gets the lanes.

use super::fusion::FusedRegion;
use super::plan::{Plan, PlannedLoop, fresh};
use super::profile::{Access, Profile};
use super::{Context, Freedom, maps, reductions, threads, tiles};
use crate::ir::{Axis, MAX_LOOPS, Reduction, StageId};
use crate::schedule::{Directive, ScheduleStep, Scheduled, Tail};

/// A statement with more nodes than this stays scalar, so that its code stays within the limits.
const LARGEST_VECTOR_BODY: usize = 20_000;
/// The directives for one stage add fewer loops than this.
const SPARE_LOOPS: usize = 12;
/// Those that only cut a sum into blocks add no more than this.
const BLOCKING_LOOPS: usize = 5;
/// The last tile of a longer loop could count past 2^31.
const LONGEST_TILED: i64 = 1 << 30;
/// A load and the two shuffles that it takes to turn a square of four by four.
const TURNED_LOAD: f64 = 3.0;

/// One stage, while its loops are chosen.
pub struct StageView<'a> {
    pub context: &'a Context,
    pub id: StageId,
    pub scheduled: &'a Scheduled,
    pub profile: Profile,
    pub frame: &'a FusedRegion,
    /// Those of all stages.
    frames: &'a [FusedRegion],
}

enum Shape {
    Scalar,
    /// Each lane makes a result of its own.
    Spatial(PlannedLoop),
    /// Each lane makes a partial result.
    Reduced(PlannedLoop),
    Tile(tiles::Tile),
}

impl StageView<'_> {
    pub fn reduction(&self) -> Option<&Reduction> {
        self.scheduled.stage.reduction.as_ref()
    }

    pub fn can_regroup(&self) -> bool {
        self.reduction().is_some_and(|reduction| reduction.merge.is_some())
    }

    /// Instructions to store four lanes of results along an axis.
    pub fn store_cost(&self, axis: usize) -> f64 {
        let rank = self.scheduled.stage.axes.len();
        match self.frame.extents[axis + 1..rank].iter().product::<i64>() {
            0 | 1 => 1.0,
            _ => 8.0,
        }
    }

    /// Vectors for each element along a loop, in units of four lanes.
    pub fn vectors_per_element(&self, own: &PlannedLoop) -> f64 {
        let width = self.profile.vector().min(4);
        ((own.extent + width - 1) / width) as f64 / own.extent as f64
    }

    pub fn cache_name(&self, plan: &Plan, base: &str, suffix: &str) -> String {
        let pipeline = &self.context.pipeline;
        let is_planned = |name: &str| {
            let names = |step: &ScheduleStep| matches!(&step.directive, Directive::CacheRead { cache, .. } | Directive::CacheWrite { cache, .. } if cache == name);
            plan.steps.iter().any(names)
        };
        let is_taken = |name: &str| pipeline.target(name).is_some() || is_planned(name);
        let plain = fresh(base, suffix, &is_planned);
        if is_taken(&plain) {
            fresh(&format!("{}_{base}", self.scheduled.stage.name), suffix, &is_taken)
        } else {
            plain
        }
    }

    /// The loop of this stage in which an operand is computed. No copy of it can be made further out.
    pub fn loop_computing(&self, access: &Access) -> Option<String> {
        let producer = self.context.pipeline.producer(access.tensor)?;
        self.frames[producer.0].site.clone().filter(|(host, _)| *host == self.id).map(|(_, name)| name)
    }

    /// Whether a `cache_read` can name an operand, without taking in other reads of which `would_join` holds.
    pub fn can_cache(&self, access: &Access, would_join: &dyn Fn(&Access) -> bool) -> bool {
        let tensors = &self.context.pipeline.tensors;
        let name = &tensors[access.tensor.0].name;
        let is_confusable = |other: &Access| {
            other.load != access.load
                && tensors[other.tensor.0].name == *name
                && (other.tensor != access.tensor || would_join(other))
        };
        self.context.freedom[self.id.0] == Freedom::Full
            && name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_' || letter == '.')
            && !self.profile.accesses.iter().any(is_confusable)
    }

    fn best_shape(&self, plan: &Plan) -> Shape {
        let (profile, steps) = (&self.profile, plan.reduced().max(1) as f64);
        let load = |access: &Access, own: &PlannedLoop| {
            if access.turns(plan, own) { TURNED_LOAD } else { access.lane_cost(own.axis) }
        };
        let in_lanes =
            |own: &PlannedLoop| profile.cost + profile.accesses.iter().map(|access| load(access, own)).sum::<f64>();
        // A scalar reduction waits for each step before it can take the next.
        let scalar = (profile.cost + profile.accesses.len() as f64 + 2.0).max(if self.reduction().is_some() {
            6.0
        } else {
            0.0
        });
        let mut best = (scalar, Shape::Scalar);
        let mut consider = |cost: f64, shape: Shape| {
            if cost <= best.0 {
                best = (cost, shape);
            }
        };
        for own in plan.open().iter().filter(|own| own.extent > 1 && !own.is_serial) {
            if !own.is_reduction {
                consider(
                    (in_lanes(own) + self.store_cost(own.axis) / steps) * self.vectors_per_element(own),
                    Shape::Spatial(own.clone()),
                );
            } else if self.can_regroup() {
                let merging = 4.0 * (profile.cost + 2.0);
                consider(in_lanes(own) * self.vectors_per_element(own) + merging / steps, Shape::Reduced(own.clone()));
            }
        }
        tiles::candidates(self, plan).into_iter().for_each(|(cost, tile)| consider(cost, Shape::Tile(tile)));
        best.1
    }

    /// Joins the innermost loops of one kind while they are short and all accesses run straight through them.
    fn fuse_flat_loops(&self, plan: &mut Plan) {
        let vars: Vec<_> = self.scheduled.stage.all_axes().map(|axis| axis.var).collect();
        let has_seams = self.scheduled.stage.axes.iter().any(|axis| !axis.cat_boundaries.is_empty());
        for position in (plan.frozen..plan.loops.len().saturating_sub(1)).rev().filter(|_| !has_seams) {
            let (outer, inner) = (&plan.loops[position], &plan.loops[position + 1]);
            let inner_axes = outer.axis + 1..=inner.axis;
            let whole: i64 =
                self.scheduled.root_extents()[inner_axes].iter().fold(1, |count, &extent| count.saturating_mul(extent));
            let is_ragged = inner.extent < 64 || inner.extent < 1024 && inner.extent % 16 != 0;
            if outer.is_reduction == inner.is_reduction
                && is_ragged
                && inner.extent == whole
                && outer.extent > 1
                && outer.extent.saturating_mul(whole) < 1 << 30
                && self.profile.is_flat(
                    &self.context.pipeline.exprs,
                    [outer.axis, inner.axis].map(|axis| (axis, vars[axis])),
                    whole,
                )
            {
                plan.because("short rows that lie end to end make one long loop").fuse(position);
            }
        }
    }
}

pub fn loops_for(context: &mut Context, id: StageId, frames: &[FusedRegion]) -> Vec<ScheduleStep> {
    let (original, frame) = (&context.pipeline.stages[id.0], &frames[id.0]);
    let rank = original.stage.axes.len();
    let own = |(axis, (own, &extent)): (usize, (&Axis, &i64))| {
        let name = context.pipeline.exprs.var_name(own.var).into();
        PlannedLoop { name, extent, axis, is_reduction: axis >= rank, lanes: 1, is_serial: false }
    };
    let mut plan = Plan::new(original.stage.all_axes().zip(&frame.extents).enumerate().map(own).collect());
    if let Some(strip) = &frame.strip {
        for (own, axis) in plan.loops.iter_mut().zip(&original.stage.axes).take(strip.depth) {
            own.extent = axis.extent;
        }
        if strip.rows > 1 {
            let whole = plan.loops[strip.depth - 1].name.clone();
            let reason = format!("strips of {} rows, in which the stages that it reads are computed", strip.rows);
            plan.because(reason).split_as(&whole, [strip.name.clone(), whole.clone()], strip.rows, Tail::Loop);
        }
        plan.frozen = strip.depth;
    }
    if plan.loops.iter().any(|each| each.extent == 0) || plan.loops.len() + BLOCKING_LOOPS > MAX_LOOPS {
        return plan.steps;
    }
    let is_plain = context.freedom[id.0] == Freedom::Plain
        || plan.loops.iter().any(|each| each.extent > LONGEST_TILED)
        || plan.loops.len() + SPARE_LOOPS > MAX_LOOPS;
    let one_pass = reductions::one_pass(context, id, &mut plan);
    let context = &*context;
    let scheduled = &context.pipeline.stages[id.0];
    let profile = Profile::new(&context.pipeline, scheduled);
    let subject = StageView { context, id, scheduled, profile, frame, frames };
    let points = plan.loops.iter().map(|own| own.extent as f64).product::<f64>();
    let work = frame.strip.as_ref().map_or(points * (subject.profile.cost + 1.0), |strip| strip.work);
    if let Some(one_pass) = &one_pass {
        if !is_plain {
            reductions::around_one_pass(&subject, &mut plan, one_pass);
        }
    } else if is_plain || subject.profile.nodes.len() > LARGEST_VECTOR_BODY {
        reductions::block_long_sums(&subject, &mut plan);
    } else {
        subject.fuse_flat_loops(&mut plan);
        match subject.best_shape(&plan) {
            Shape::Scalar => reductions::block_long_sums(&subject, &mut plan),
            Shape::Spatial(lanes)
                if subject.reduction().is_none() || reductions::is_window(&subject, &plan, &lanes) =>
            {
                maps::plan(&subject, &mut plan, &lanes)
            }
            Shape::Spatial(lanes) => reductions::across_rows(&subject, &mut plan, &lanes),
            Shape::Reduced(lanes) => reductions::along_rows(&subject, &mut plan, &lanes),
            Shape::Tile(tile) => tiles::plan(&subject, &mut plan, &tile),
        }
    }
    if !frame.is_guest && !is_plain {
        threads::share(&subject, &mut plan, work, one_pass.is_none());
    }
    plan.steps
}
