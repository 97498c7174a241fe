//! The automatic schedule. It searches for the loops that a cost model likes best, and says them as directives that an
//! author could write, each with its reason. It looks only at access patterns, extents and costs.
//!
//! It decides in this order. Each step compares its options by searching for the loops of the stages concerned.
//!
//! | step | decides |
//! |---|---|
//! | `restructure` | Which stages there are. This step goes by counts of operations alone. |
//! | `inlining.rs` | Which stages are computed where they are read. |
//! | `layout.rs` | In which order the others are stored. |
//! | `fusion.rs` | Which are computed a strip at a time, inside a consumer. |
//! | `blocks.rs` | The loops of each stage at its place, and of each copy that it makes (`copies.rs`). |
//!
//! These files find the loops of one stage:
//!
//! | file | its job |
//! |---|---|
//! | `analysis.rs` | Describes a stage for the model, with `statement.rs`, `operand.rs`, `widths.rs` and `integer_sum.rs`. |
//! | `candidate.rs` | The space of loops, tiles and packed copies. |
//! | `cost` | The cost of a candidate. Its numbers are all in `machine/costs.rs`. |
//! | `search.rs` | The search through that space. |
//! | `directives.rs` | Writes the winner down with `plan.rs`, and `long_sums.rs` adds what keeps a sum accurate. |
//!
//! `sorts.rs` takes their place for a sort.
//!
//! `timing.rs` says what `for` loops and assignments rule out, and how often each stage runs.
//!
//! An open extent counts as its default. But its loop is never taken to fit into one tile, and a sum along it is kept
//! accurate up to the end of its range.
//!
//! `alternatives.rs` records what lost, for the tuner. `fallback.rs` tries again if a directive is refused.

mod alternatives;
mod analysis;
mod blocks;
mod candidate;
mod copies;
mod cost;
mod directives;
mod fallback;
mod fusion;
mod inlining;
mod integer_sum;
mod layout;
mod long_sums;
mod operand;
mod plan;
mod restructure;
mod search;
mod sorts;
mod statement;
mod timing;
mod widths;

use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::diagnostic::{Result, Span};
use crate::ir::{Graph, Role, Stage, StageId, TensorId};
use crate::machine::Machine;
use crate::schedule::{Directive, Pipeline, Placement, Schedule, ScheduleStep, StageBlock};
pub use alternatives::Alternative;
use alternatives::Choices;
use analysis::Solution;
pub use fallback::complete;
use fallback::{Freedom, Restrictions};
use timing::Timing;
use widths::Ranges;

/// What the choices may depend on beside the program.
#[derive(Clone, Debug)]
pub struct Request {
    pub machine: Machine,
    pub threads: i64,
    /// Choices to make although the model prefers others.
    pub alternatives: Vec<Alternative>,
}

#[derive(Clone, Debug, Default)]
pub struct Proposal {
    pub schedule: Schedule,
    /// The estimated cycles of one run, but for the stages that the author has scheduled.
    pub cost: f64,
    /// What else could have been chosen, the most promising first.
    pub alternatives: Vec<Alternative>,
}

/// The stages as the choices so far leave them. Each `Vec` is by stage, unless it says otherwise.
struct Planner {
    pipeline: Pipeline,
    machine: Machine,
    threads: i64,
    /// Producers first.
    order: Vec<StageId>,
    /// It has no block, and no written directive counts on its loops.
    is_free: Vec<bool>,
    freedom: Vec<Freedom>,
    /// It depends on nothing but fixed inputs.
    is_fixed: Vec<bool>,
    /// The directives that have been chosen for it.
    steps: Vec<Vec<ScheduleStep>>,
    /// The search for its loops if it is stored whole, once that has been asked for.
    solutions: Vec<Option<Rc<Solution>>>,
    /// The bytes of all inputs and outputs, and the iterations of all stages.
    program_bytes: f64,
    program_points: f64,
    ranges: Ranges,
    timing: Timing,
    choices: Choices,
}

impl Planner {
    fn new(start: &Pipeline, written: &Schedule, request: &Request, restrictions: &Restrictions) -> Result<Planner> {
        let mut pipeline = start.clone();
        pipeline.apply(written)?;
        let mut taken: FxHashSet<&str> = written.blocks.iter().map(|block| &*block.stage).collect();
        taken.extend(pipeline.stages.iter().flat_map(|stage| stage.named_sites()).map(|site| &*site.0));
        let stages = || pipeline.stages.iter();
        let ports = pipeline.tensors.iter().filter(|tensor| !matches!(tensor.role, Role::Temporary | Role::Version));
        let mut planner = Planner {
            machine: request.machine,
            threads: request.threads,
            order: pipeline.order(),
            is_free: stages().map(|stage| !taken.contains(&*stage.stage.name) && stage.loops.is_plain()).collect(),
            freedom: stages().map(|scheduled| restrictions.freedom(&scheduled.stage.name)).collect(),
            is_fixed: vec![false; pipeline.stages.len()],
            steps: vec![Vec::new(); pipeline.stages.len()],
            solutions: vec![None; pipeline.stages.len()],
            program_bytes: ports.map(|tensor| tensor.bytes() as f64).sum(),
            program_points: 1.0,
            ranges: Ranges::new(&pipeline.tensors),
            timing: Timing::new(&pipeline),
            choices: Choices::new(&request.alternatives),
            pipeline,
        };
        for id in planner.order.clone() {
            let sources = planner.pipeline.stages[id.0].sources(&planner.pipeline.exprs);
            planner.is_fixed[id.0] = !planner.pipeline.is_output(id)
                && sources.into_iter().all(|source| planner.is_fixed_tensor(source))
                && planner.timing.is_preparable(&planner.pipeline, id, planner.bytes(id));
            if !planner.pipeline.is_output(id) {
                let stage = &planner.pipeline.stages[id.0].stage;
                planner.ranges.add(&planner.pipeline.exprs, stage, steps_of(stage));
            }
            planner.program_points += if planner.is_fixed[id.0] { 0.0 } else { planner.points_in_run(id) };
        }
        Ok(planner)
    }

    fn is_fixed_tensor(&self, tensor: TensorId) -> bool {
        match self.pipeline.producer(tensor) {
            Some(producer) => self.is_fixed[producer.0],
            None => matches!(self.pipeline.tensors[tensor.0].role, Role::Input { fixed: true } | Role::Constant(_)),
        }
    }

    fn is_inlined(&self, id: StageId) -> bool {
        self.pipeline.stages[id.0].placement == Placement::Inline
    }

    /// Whether it may still be moved into another stage, or another into it.
    fn is_movable(&self, id: StageId) -> bool {
        let is_placing =
            |step: &ScheduleStep| matches!(step.directive, Directive::Inline | Directive::ComputeAt { .. });
        self.is_free[id.0]
            && !self.is_sort(id)
            && self.freedom[id.0] == Freedom::Full
            && !self.steps[id.0].iter().any(is_placing)
    }

    fn is_sort(&self, id: StageId) -> bool {
        self.pipeline.stages[id.0].stage.sorts().is_some()
    }

    /// The iterations of all its loops. A scatter, a scan and a sort read an element once for all results along an axis.
    fn points(&self, id: StageId) -> f64 {
        let stage = &self.pipeline.stages[id.0].stage;
        let rank = stage.axes.len();
        let is_shared =
            |axis: usize| self.is_sort(id) && axis + 1 == rank || axis < rank && self.may_be_one_pass(id, axis);
        let looped = stage.all_axes().enumerate().filter(|&(position, _)| !is_shared(position));
        looped.map(|(_, axis)| axis.extent.value() as f64).product()
    }

    /// The same, in all passes of the loops around it.
    fn points_in_run(&self, id: StageId) -> f64 {
        self.points(id) * self.timing.repeats(id)
    }

    /// The bytes of its results.
    fn bytes(&self, id: StageId) -> f64 {
        let results = self.pipeline.stages[id.0].stage.results.iter();
        results.map(|(tensor, _)| self.pipeline.tensors[tensor.0].bytes() as f64).sum()
    }

    fn choose(&mut self, id: StageId, directive: Directive, reason: impl Into<String>) {
        self.steps[id.0].push(ScheduleStep { directive, span: Span::NONE, reason: reason.into() });
    }

    fn producers(&self, id: StageId) -> Vec<StageId> {
        let sources = self.pipeline.stages[id.0].sources(&self.pipeline.exprs);
        sources
            .into_iter()
            .filter_map(|source| self.pipeline.producer(source))
            .filter(|&producer| producer != id)
            .collect()
    }

    /// For each stage, the stages that read it.
    fn consumers(&self) -> Vec<Vec<StageId>> {
        let mut consumers: Vec<Vec<StageId>> = vec![Vec::new(); self.pipeline.stages.len()];
        for &id in self.order.iter().filter(|&&id| !self.is_inlined(id)) {
            for producer in self.producers(id) {
                if consumers[producer.0].last() != Some(&id) {
                    consumers[producer.0].push(id);
                }
            }
        }
        consumers
    }
}

/// The most steps of a stage's reduction for each result.
fn steps_of(stage: &Stage) -> i64 {
    stage.all_axes().skip(stage.axes.len()).fold(1, |steps, axis| steps.saturating_mul(axis.extent.upper_bound()))
}

/// The written blocks, and a block for every other stage of `start`, to which no directive has been applied.
fn propose(start: &Pipeline, written: &Schedule, request: &Request, restrictions: &Restrictions) -> Result<Proposal> {
    let mut start = start.clone();
    let first_steps = restructure::choose(&mut start, written, &|stage| restrictions.freedom(stage) == Freedom::Full)?;
    let mut planner = Planner::new(&start, written, request, restrictions)?;
    first_steps.into_iter().for_each(|(id, step)| planner.steps[id.0].push(step));
    planner.choose_inlining()?;
    if !written.blocks.is_empty() {
        planner.reapply(&start, written)?;
    }
    let consumers = planner.consumers();
    planner.choose_layouts(&consumers);
    let groups = planner.choose_fusion(&consumers);
    let (schedule, cost) = planner.write_blocks(written, &groups, &consumers)?;
    Ok(Proposal { schedule, cost, alternatives: planner.choices.into_alternatives() })
}

/// Plain loops, stored whole, but for views, which copy nothing under any schedule.
pub fn plain(graph: &Graph) -> Result<Schedule> {
    let mut pipeline = Pipeline::new(graph)?;
    let (timing, mut blocks) = (Timing::new(&pipeline), Vec::new());
    for id in pipeline.order() {
        pipeline.expand_inlined(id, &[])?;
        let mut steps = Vec::new();
        if !pipeline.is_output(id) && inlining::is_view(&pipeline, id) && timing.can_wait(&pipeline, id) {
            pipeline.stages[id.0].placement = Placement::Inline;
            steps.push(ScheduleStep { directive: Directive::Inline, span: Span::NONE, reason: inlining::VIEW.into() });
        }
        blocks.push(StageBlock { stage: pipeline.stages[id.0].stage.name.clone(), span: Span::NONE, steps });
    }
    blocks.reverse();
    Ok(Schedule { blocks, ..Schedule::default() })
}
