//! The directives that change which stages there are: `precompute`, `contract`, `absorb`, `mirror` and `trim`.
//!
//! They rewrite definitions, and know nothing of loops. So they come first in their block, and those of all blocks are
//! applied before any other directive. What they leave is a stage graph like the checker's, with its producers first,
//! and nothing that comes later can tell a new stage from one that the program defined.
//!
//! Each directive has a file of its own. `coordinates.rs` works out the axes of a new stage.

mod absorb;
mod contract;
mod coordinates;
mod mirror;
mod precompute;
mod trim;

use rustc_hash::FxHashMap;

pub use contract::{Product, cheapest_pair};
pub use coordinates::{AxisSet, Window, axes_used, in_storage_order, members};
pub use precompute::Precomputation;
pub use trim::reads_to_test;

use super::{Directive, Pipeline, Schedule, StageBlock, refusal};
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, ExprId, Exprs, Index, Node, Reduction, Role, Stage, StageId, Tensor, TensorId};

/// A pipeline whose stages are being restructured. They keep their ids until all have been visited.
pub struct Restructuring<'a> {
    pub pipeline: &'a mut Pipeline,
    /// By tensor: how many stages read it.
    readers: Vec<usize>,
    /// By tensor: it depends on nothing but fixed inputs, and so is computed once.
    is_fixed: Vec<bool>,
    /// By stage: its reader has taken it over.
    is_absorbed: Vec<bool>,
}

impl Pipeline {
    /// Applies the restructuring directives of all blocks, unless that has been done.
    pub fn restructure(&mut self, schedule: &Schedule) -> Result<()> {
        let was_restructured = std::mem::replace(&mut self.is_restructured, true);
        if was_restructured || !schedule.steps().any(|(_, step)| step.directive.restructures()) {
            return Ok(());
        }
        let blocks: FxHashMap<&str, &StageBlock> = schedule.blocks.iter().map(|block| (&*block.stage, block)).collect();
        Restructuring::visit(self, &mut |restructuring, id| {
            let steps = blocks.get(&*restructuring.stage(id).name).map_or(&[][..], |block| &block.steps);
            for step in steps.iter().take_while(|step| step.directive.restructures()) {
                let applied = restructuring.apply(id, &step.directive, step.span);
                applied.map_err(|error| error.at(step.span).of_stage(&restructuring.pipeline.stages[id.0]))?;
            }
            Ok(())
        })
    }
}

impl Restructuring<'_> {
    /// Lets `edit` apply directives to every stage, the new ones too, and then numbers the stages anew. Consumers go
    /// first, so that a stage can absorb another before that one is changed.
    pub fn visit(
        pipeline: &mut Pipeline,
        edit: &mut dyn FnMut(&mut Restructuring, StageId) -> Result<()>,
    ) -> Result<()> {
        let is_given = |tensor: &Tensor| matches!(tensor.role, Role::Input { fixed: true } | Role::Constant(_));
        let mut pending: Vec<StageId> = (0..pipeline.stages.len()).map(StageId).collect();
        let mut restructuring = Restructuring {
            readers: vec![0; pipeline.tensors.len()],
            is_fixed: pipeline.tensors.iter().map(is_given).collect(),
            is_absorbed: vec![false; pending.len()],
            pipeline,
        };
        pending.iter().for_each(|&id| restructuring.note_reads(id));
        let mut order = Vec::new();
        while let Some(id) = pending.pop() {
            if !restructuring.is_absorbed[id.0] {
                let count = restructuring.pipeline.stages.len();
                edit(&mut restructuring, id)?;
                order.push(id);
                pending.extend((count..restructuring.pipeline.stages.len()).map(StageId));
            }
        }
        order.reverse();
        pipeline.keep_stages(&order)
    }

    pub fn apply(&mut self, id: StageId, directive: &Directive, span: Span) -> Result<()> {
        let stage = match directive {
            Directive::Precompute { stage, indices } => {
                self.precompute(id, stage, &self.axes_named(id, indices)?, span)?
            }
            Directive::Contract { stage, indices } => self.contract(id, stage, &self.axes_named(id, indices)?, span)?,
            Directive::Mirror { stage, indices } => self.mirror(id, stage, &self.axes_named(id, indices)?, span)?,
            Directive::Absorb(producer) => self.absorb(id, producer)?,
            Directive::Trim { index, tests } => {
                self.trim(id, self.pipeline.stages[id.0].loops.find(index)?, tests, span)?
            }
            _ => unreachable!("only these restructure"),
        };
        self.forget_reads(id);
        self.pipeline.stages[id.0] = self.pipeline.plain_loops(stage);
        self.note_reads(id);
        Ok(())
    }

    pub fn stage(&self, id: StageId) -> &Stage {
        &self.pipeline.stages[id.0].stage
    }

    /// Whether a stage is computed once, and kept between runs.
    pub fn is_fixed(&self, id: StageId) -> bool {
        self.stage(id).results.iter().all(|(tensor, _)| self.is_fixed[tensor.0])
    }

    /// Whether these expressions read nothing but fixed inputs, directly or through other stages.
    pub fn are_fixed(&self, roots: &[ExprId]) -> bool {
        self.pipeline.exprs.loaded(roots).iter().all(|tensor| self.is_fixed[tensor.0])
    }

    /// Whether a stage stands in a `for` on which these expressions do not depend.
    pub fn is_same_in_each_pass(&self, id: StageId, roots: &[ExprId]) -> bool {
        let (pipeline, flow) = (&*self.pipeline, &self.pipeline.flow);
        let Some(open) = self.stage(id).within.filter(|open| !flow.loops[open.0].starts_state) else { return false };
        let is_outside = |tensor: TensorId| match pipeline.producer(tensor) {
            Some(producer) => flow.around(self.stage(producer).within).all(|around| around != open),
            None => pipeline.tensors[tensor.0].role != Role::Version,
        };
        roots.iter().all(|&root| !pipeline.exprs.uses(root, flow.loops[open.0].counter))
            && pipeline.exprs.loaded(roots).into_iter().all(is_outside)
    }

    /// About how many passes the `for` around a stage makes.
    pub fn passes(&self, id: StageId) -> f64 {
        self.stage(id).within.map_or(1.0, |open| self.pipeline.flow.loops[open.0].likely_passes())
    }

    fn note_reads(&mut self, id: StageId) {
        let scheduled = &self.pipeline.stages[id.0];
        let sources = scheduled.sources(&self.pipeline.exprs);
        let is_fixed = !self.pipeline.is_output(id) && sources.iter().all(|source| self.is_fixed[source.0]);
        sources.iter().for_each(|source| self.readers[source.0] += 1);
        scheduled.stage.results.iter().for_each(|(tensor, _)| self.is_fixed[tensor.0] = is_fixed);
    }

    fn forget_reads(&mut self, id: StageId) {
        self.pipeline.stages[id.0].sources(&self.pipeline.exprs).iter().for_each(|source| self.readers[source.0] -= 1);
    }

    /// The positions of indices among all the axes of a stage.
    fn axes_named(&self, id: StageId, names: &[String]) -> Result<Vec<usize>> {
        let mut axes = Vec::new();
        for name in names {
            let axis = self.pipeline.stages[id.0].loops.find(name)?;
            if axes.contains(&axis) {
                return Err(refusal(format!("the index {name} is listed twice")).hint("list each index once"));
            }
            axes.push(axis);
        }
        Ok(axes)
    }

    /// Adds a stage with a tensor for each of `elements`, which are called `G`, `G.2`, and so on.
    fn add_stage(
        &mut self,
        (name, span, reader): (&str, Span, StageId),
        axes: Vec<Axis>,
        reduction: Option<Reduction>,
        elements: &[ExprId],
    ) -> Result<Vec<TensorId>> {
        let pipeline = &mut *self.pipeline;
        let mut results = Vec::new();
        for (number, &element) in (1..).zip(elements) {
            let name = if number == 1 { name.into() } else { format!("{name}.{number}") };
            let (dtype, shape) = (pipeline.exprs.dtype(element), axes.iter().map(|axis| axis.extent.clone()).collect());
            results.push((TensorId(pipeline.tensors.len()), element));
            pipeline.tensors.push(Tensor { name, dtype, shape, role: Role::Temporary, span });
        }
        let tensors = results.iter().map(|result| result.0).collect();
        let within = pipeline.stages[reader.0].stage.within;
        let scheduled =
            pipeline.plain_loops(Stage { name: name.into(), span, axes, reduction, results, within, update: None });
        let id = pipeline.add_stage(scheduled)?;
        self.readers.resize(pipeline.tensors.len(), 0);
        self.is_fixed.resize(pipeline.tensors.len(), false);
        self.is_absorbed.push(false);
        self.note_reads(id);
        Ok(tensors)
    }
}

/// The same expressions with every subscript kept within its axis, for use outside the conditions that ensured that.
/// Where those conditions hold they have their old values, and elsewhere nothing reads them.
fn with_reads_in_range(exprs: &mut Exprs, tensors: &[Tensor], roots: &[ExprId]) -> Vec<ExprId> {
    exprs.rewrite(roots, &mut |exprs, _, id| {
        let Node::Load(tensor, ref subscripts) = *exprs.node(id) else { return id };
        let clamped = |(index, extent): (&Index, &Index)| {
            if exprs.is_within(index, extent) { index.clone() } else { index.clamped(extent) }
        };
        let subscripts = subscripts.iter().zip(&tensors[tensor.0].shape).map(clamped).collect();
        let dtype = exprs.dtype(id);
        if tensors[tensor.0].is_always_empty() { exprs.int(dtype, 0) } else { exprs.load(tensor, dtype, subscripts) }
    })
}

/// Puts the second of each pair in the place of the first, throughout a stage.
fn replace_in(stage: &mut Stage, exprs: &mut Exprs, pairs: &[(ExprId, ExprId)]) {
    let replacements: FxHashMap<ExprId, ExprId> = pairs.iter().copied().collect();
    stage.map_exprs(&mut |roots| exprs.rewrite(roots, &mut |_, old, new| *replacements.get(&old).unwrap_or(&new)));
}
