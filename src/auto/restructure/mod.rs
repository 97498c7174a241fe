//! Chooses the directives that change which stages there are, so that a program's speed does not depend on where its
//! author happened to put the names.
//!
//! This comes before all other choices, which then treat the new stages like any others. It goes by counts of
//! operations alone, and acts only where they show a clear gain. Each file beside this one chooses one
//! directive.

mod absorption;
mod contraction;
mod mirroring;
mod precomputation;
mod trimming;

use rustc_hash::FxHashSet;

use super::timing::Timing;
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, ExprId, Exprs, Node, StageId};
use crate::machine::costs;
use crate::schedule::restructure::{AxisSet, Restructuring, members};
use crate::schedule::{Directive, Pipeline, Schedule, ScheduleStep};

/// A stage with fewer elements and steps takes microseconds, and is easier to follow as it was written.
const MIN_POINTS: f64 = 16384.0;
/// A larger definition is left alone, so that compiling takes linear time.
const MAX_NODES: usize = 2000;
/// What it costs to store an element of a new stage and to load it again, in instructions.
const ROUND_TRIP: f64 = 3.0;
/// The most that a new stage may take, unless it is no larger than what it reads.
const MAX_BYTES: f64 = (128 << 20) as f64;

struct Chooser<'a> {
    /// Whether the stage with this name may be changed.
    is_free: &'a dyn Fn(&str) -> bool,
    /// The names of all tensors, stages and caches.
    names: FxHashSet<String>,
    /// What is left of `MAX_BYTES` for the new stages that are kept between runs.
    room_to_keep: f64,
    /// Of the stages as they were at first.
    timing: Timing,
    /// Each with the name of its stage.
    steps: Vec<(String, ScheduleStep)>,
}

/// Applies the restructuring directives that are `written`, and then chooses and applies those of the other stages, as
/// far as `is_allowed` lets it. Gives the chosen ones, which belong at the start of their stages' blocks.
///
/// No other directive may have been applied. The stages get new ids.
pub fn choose(
    pipeline: &mut Pipeline,
    written: &Schedule,
    is_allowed: &dyn Fn(&str) -> bool,
) -> Result<Vec<(StageId, ScheduleStep)>> {
    pipeline.restructure(written)?;
    let mut taken: FxHashSet<&str> = written.blocks.iter().map(|block| &*block.stage).collect();
    for (_, step) in written.steps() {
        match &step.directive {
            Directive::ComputeAt { stage: name, .. }
            | Directive::StoreAt { stage: name, .. }
            | Directive::Rfactor { partial: name, .. }
            | Directive::CacheRead { cache: name, .. }
            | Directive::CacheWrite { cache: name, .. } => _ = taken.insert(name),
            _ => {}
        }
    }
    let names = pipeline.tensors.iter().map(|tensor| &*tensor.name).chain(taken.iter().copied());
    let mut chooser = Chooser {
        is_free: &|name| !taken.contains(name) && is_allowed(name),
        names: names.map(String::from).collect(),
        room_to_keep: MAX_BYTES,
        timing: Timing::new(pipeline),
        steps: Vec::new(),
    };
    Restructuring::visit(pipeline, &mut |stages, id| {
        let stage = stages.stage(id);
        if (chooser.is_free)(&stage.name) && stage.sorts().is_none() && nodes_of(stages, id).len() <= MAX_NODES {
            chooser.absorb(stages, id)?;
            if chooser.contract(stages, id)? {
                chooser.absorb(stages, id)?;
            }
            chooser.trim(stages, id)?;
            chooser.precompute(stages, id)?;
            chooser.mirror(stages, id)?;
        }
        Ok(())
    })?;
    let id_of = |name: &str| pipeline.target(name).expect("a stage with directives is never absorbed").stage;
    Ok(chooser.steps.into_iter().map(|(name, step)| (id_of(&name), step)).collect())
}

impl Chooser<'_> {
    fn choose(&mut self, stages: &mut Restructuring, id: StageId, directive: Directive, reason: String) -> Result<()> {
        stages.apply(id, &directive, Span::NONE)?;
        self.steps.push((stages.stage(id).name.clone(), ScheduleStep { directive, span: Span::NONE, reason }));
        Ok(())
    }

    /// A name for a stage that is taken out of `id`. It has no dot, since a block for `Y.t` makes a stage of a local.
    fn new_name(&mut self, stages: &Restructuring, id: StageId, suffix: &str) -> String {
        let stem = format!("{}_{suffix}", stages.stage(id).name.replace('.', "_"));
        let (mut name, mut count) = (stem.clone(), 1);
        while !self.names.insert(name.clone()) {
            count += 1;
            name = format!("{stem}{count}");
        }
        name
    }
}

fn nodes_of(stages: &Restructuring, id: StageId) -> Vec<ExprId> {
    stages.pipeline.exprs.reachable(&stages.pipeline.stages[id.0].all_exprs())
}

fn names_of(exprs: &Exprs, axes: &[Axis], listed: &[usize]) -> Vec<String> {
    listed.iter().map(|&axis| exprs.var_name(axes[axis].var).into()).collect()
}

/// How many values these axes take together.
fn points(axes: &[Axis], set: AxisSet) -> f64 {
    members(set).map(|axis| axes[axis].extent.value() as f64).product()
}

fn all_points(axes: &[Axis]) -> f64 {
    axes.iter().map(|axis| axis.extent.value() as f64).product()
}

/// What evaluating a node costs. Conditions on indices cost nothing, since loops are cut where they change.
fn cost(exprs: &Exprs, id: ExprId) -> f64 {
    let is_on_indices =
        |&id: &ExprId| matches!(exprs.node(id), Node::NonNegative(_) | Node::IsZero(_) | Node::Const(_));
    match *exprs.node(id) {
        Node::Load(..) => 1.0,
        Node::NonNegative(_) | Node::IsZero(_) => 0.0,
        Node::Select(condition, ..) if exprs.conjuncts(condition).iter().all(is_on_indices) => 0.0,
        _ => costs::of_node(exprs, id),
    }
}
