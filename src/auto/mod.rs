//! The automatic schedule. It looks only at access patterns, extents and costs, and all that it decides it says
//! as directives that an author could write.

mod choice;
mod copies;
mod fallback;
mod fusion;
mod inlining;
mod knobs;
mod maps;
mod plan;
mod profile;
mod reductions;
mod threads;
mod tiles;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Result, Span};
use crate::ir::{Graph, Role, StageId, TensorId};
use crate::schedule::{Directive, Pipeline, Placement, Schedule, ScheduleStep, StageBlock, Target};
pub use fallback::complete;
use fallback::{Freedom, Restrictions};
pub use knobs::Knobs;

/// What the choices may depend on beside the program.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub threads: i64,
    pub fuses_multiply_adds: bool,
    pub knobs: Knobs,
}

/// The stages as the choices so far leave them.
struct Context {
    pipeline: Pipeline,
    machine: Machine,
    order: Vec<StageId>,
    /// By stage: it has no block, and no written directive counts on its loops.
    is_free: Vec<bool>,
    /// By stage.
    freedom: Vec<Freedom>,
    /// By stage: it depends on nothing but fixed inputs.
    is_fixed: Vec<bool>,
    /// By stage, the directives chosen for it.
    steps: Vec<Vec<ScheduleStep>>,
}

impl Context {
    fn new(graph: &Graph, written: &Schedule, machine: Machine, restrictions: &Restrictions) -> Result<Context> {
        let mut pipeline = Pipeline::new(graph)?;
        pipeline.apply(written)?;
        let mut taken: FxHashSet<&str> = written.blocks.iter().map(|block| &*block.stage).collect();
        taken.extend(pipeline.stages.iter().flat_map(|stage| stage.named_sites()).map(|site| &*site.0));
        let is_free =
            pipeline.stages.iter().map(|own| !taken.contains(&*own.stage.name) && own.loops.is_plain()).collect();
        let count = pipeline.stages.len();
        let mut context = Context {
            order: pipeline.order(),
            freedom: pipeline.stages.iter().map(|scheduled| restrictions.freedom(&scheduled.stage.name)).collect(),
            pipeline,
            machine,
            is_free,
            is_fixed: vec![false; count],
            steps: vec![Vec::new(); count],
        };
        for id in context.order.clone() {
            let sources = context.pipeline.stages[id.0].sources(&context.pipeline.exprs);
            context.is_fixed[id.0] =
                !context.pipeline.is_output(id) && sources.into_iter().all(|source| context.is_fixed_tensor(source));
        }
        Ok(context)
    }

    fn is_fixed_tensor(&self, tensor: TensorId) -> bool {
        match self.pipeline.producer(tensor) {
            Some(producer) => self.is_fixed[producer.0],
            None => matches!(self.pipeline.tensors[tensor.0].role, Role::Input { fixed: true } | Role::Constant(_)),
        }
    }

    fn choose(&mut self, id: StageId, directive: Directive, reason: impl Into<String>) {
        self.steps[id.0].push(ScheduleStep { directive, span: Span::NONE, reason: reason.into() });
    }

    /// For each stage, the stages that read it.
    fn consumers(&self) -> Vec<Vec<StageId>> {
        let mut consumers = vec![Vec::new(); self.pipeline.stages.len()];
        for &id in self.order.iter().filter(|id| self.pipeline.stages[id.0].placement != Placement::Inline) {
            for source in self.pipeline.stages[id.0].sources(&self.pipeline.exprs) {
                self.pipeline.producer(source).into_iter().for_each(|producer| consumers[producer.0].push(id));
            }
        }
        consumers
    }
}

/// The written blocks, and a block for every other stage. Consumers come first, so that every prefix of the
/// directives is a legal schedule.
fn propose(graph: &Graph, written: &Schedule, machine: Machine, restrictions: &Restrictions) -> Result<Schedule> {
    let mut context = Context::new(graph, written, machine, restrictions)?;
    context.choose_inlining()?;
    if !written.blocks.is_empty() {
        context.reapply(graph, written)?;
    }
    let frames = context.choose_fusion();
    let mut blocks: FxHashMap<&str, &StageBlock> = written.blocks.iter().map(|block| (&*block.stage, block)).collect();
    let mut block = |stage: &str, steps: Vec<ScheduleStep>| match blocks.remove(stage) {
        Some(written) => written.clone(),
        None => StageBlock { stage: stage.into(), span: Span::NONE, steps },
    };
    let mut schedule = Schedule::default();
    for id in context.order.clone().into_iter().rev() {
        if context.is_free[id.0] && context.pipeline.stages[id.0].placement != Placement::Inline {
            let steps = choice::loops_for(&mut context, id, &frames);
            context.steps[id.0].extend(steps);
            if context.steps[id.0]
                .iter()
                .any(|step| matches!(step.directive, Directive::CacheRead { .. } | Directive::CacheWrite { .. }))
            {
                context.pipeline.apply_steps(Target { stage: id, cache: None }, &context.steps[id.0])?;
            }
        }
        let steps = std::mem::take(&mut context.steps[id.0]);
        let scheduled = &context.pipeline.stages[id.0];
        schedule.blocks.push(block(&scheduled.stage.name, steps));
        for cache in &scheduled.caches {
            schedule.blocks.push(block(&cache.name, copies::loops_for(&context, id, cache, &frames[id.0])));
        }
    }
    Ok(schedule)
}

/// Plain loops, stored whole, but for views, which copy nothing under any schedule.
pub fn plain(graph: &Graph) -> Result<Schedule> {
    let mut pipeline = Pipeline::new(graph)?;
    let mut blocks = Vec::new();
    for id in pipeline.order() {
        pipeline.expand_inlined(id, &[])?;
        let mut steps = Vec::new();
        if !pipeline.is_output(id) && inlining::is_view(&pipeline, id) {
            pipeline.stages[id.0].placement = Placement::Inline;
            steps.push(ScheduleStep { directive: Directive::Inline, span: Span::NONE, reason: inlining::VIEW.into() });
        }
        blocks.push(StageBlock { stage: pipeline.stages[id.0].stage.name.clone(), span: Span::NONE, steps });
    }
    blocks.reverse();
    Ok(Schedule { blocks, ..Schedule::default() })
}
