//! Which stages to compute where they are read.

use rustc_hash::FxHashMap;

use super::profile::cost;
use super::{Context, Freedom};
use crate::diagnostic::{Result, Span};
use crate::ir::{ExprId, Graph, Index, Node, StageId};
use crate::schedule::{Directive, MAX_INLINED, Pipeline, Placement, Schedule, ScheduleStep, StageBlock};

pub const VIEW: &str = "a view copies nothing";
/// A stage that has grown past this many nodes is stored, so that a long chain compiles in linear time.
const LARGEST: usize = 200;
/// So is one whose subscripts have grown past this many terms, as in a chain of reshapes.
const HEAVIEST_INDEX: usize = 24;
/// About what it costs to store an element and load it again, in instructions.
const ROUND_TRIP: f64 = 6.0;
/// What a stencil may cost to be worked out in registers for several rows at once.
const CHEAP_STENCIL: f64 = 12.0;

pub fn is_view(pipeline: &Pipeline, id: StageId) -> bool {
    let scheduled = &pipeline.stages[id.0];
    let is_plain = |&value: &ExprId| match pipeline.exprs.node(value) {
        Node::Load(_, subscripts) => {
            subscripts.iter().all(|index| !index.has_data() && index.weight() <= HEAVIEST_INDEX)
        }
        node => matches!(node, Node::Const(_)),
    };
    scheduled.stage.reduction.is_none() && scheduled.stage.result_exprs().iter().all(is_plain)
}

/// How a stage is read.
#[derive(Clone, Default)]
struct Uses {
    /// Elements read in all.
    count: f64,
    readers: Vec<StageId>,
    loads: Vec<ExprId>,
}

impl Context {
    pub(super) fn choose_inlining(&mut self) -> Result<()> {
        let uses = self.uses();
        // The nodes that inlining may still add, which keeps it well within its limit.
        let mut room = MAX_INLINED / 2;
        // The stages that read one whose author computes it inside a loop, and so must lie in that loop too.
        let mut confined: FxHashMap<StageId, (String, String)> = FxHashMap::default();
        for id in self.order.clone() {
            if self.pipeline.stages[id.0].placement != Placement::Inline {
                self.pipeline.expand_inlined(id, &[])?;
            }
            if !self.is_free[id.0] {
                confined.extend(self.pipeline.stages[id.0].named_sites().next().map(|site| (id, site.clone())));
                continue;
            }
            if self.pipeline.is_output(id) {
                continue;
            }
            let sources = self.pipeline.stages[id.0].sources(&self.pipeline.exprs);
            let sites = sources.iter().filter_map(|&source| confined.get(&self.pipeline.producer(source)?));
            if let Some((stage, name)) = sites.min_by_key(|site| self.outwardness(site)).cloned() {
                confined.insert(id, (stage.clone(), name.clone()));
                self.choose(id, Directive::ComputeAt { stage, name }, "it reads a stage that is computed in this loop");
            } else if self.freedom[id.0] != Freedom::Plain
                && let Some(reason) = self.reason_to_inline(id, &uses[id.0], room)
            {
                room = room.saturating_sub(self.growth(id, &uses[id.0]));
                self.pipeline.stages[id.0].placement = Placement::Inline;
                self.choose(id, Directive::Inline, reason);
            }
        }
        Ok(())
    }

    /// Applies the written blocks anew, on what is now inlined into their stages. That can change the loops of a
    /// cache, and should it make a block illegal, nothing is inlined.
    pub(super) fn reapply(&mut self, graph: &Graph, written: &Schedule) -> Result<()> {
        let is_inline = |step: &ScheduleStep| step.directive == Directive::Inline;
        let mut both = written.clone();
        for (scheduled, steps) in self.pipeline.stages.iter().zip(&self.steps).filter(|own| own.1.iter().any(is_inline))
        {
            both.blocks.push(StageBlock {
                stage: scheduled.stage.name.clone(),
                span: Span::NONE,
                steps: steps.clone(),
            });
        }
        self.pipeline = Pipeline::new(graph)?;
        if self.pipeline.apply(&both).is_err() {
            self.steps.iter_mut().for_each(|steps| steps.retain(|step| !is_inline(step)));
            self.pipeline = Pipeline::new(graph)?;
            self.pipeline.apply(written)?;
        }
        Ok(())
    }

    /// Of two sites that lie around the same stage, the inner one is less.
    fn outwardness(&self, (stage, name): &(String, String)) -> Option<(StageId, usize)> {
        let host = self.pipeline.target(stage)?.stage;
        let loops = &self.pipeline.stages[host.0].loops;
        Some((host, usize::MAX - loops.inside(loops.find(name).ok())))
    }

    fn uses(&self) -> Vec<Uses> {
        let pipeline = &self.pipeline;
        let mut uses = vec![Uses::default(); pipeline.stages.len()];
        for &reader in self.order.iter().filter(|id| pipeline.stages[id.0].placement != Placement::Inline) {
            let scheduled = &pipeline.stages[reader.0];
            let points =
                |count: usize| scheduled.stage.all_axes().take(count).map(|axis| axis.extent as f64).product::<f64>();
            for (roots, times) in [
                (scheduled.inner_exprs(), points(usize::MAX)),
                (scheduled.outer_exprs(), points(scheduled.stage.axes.len())),
            ] {
                for load in pipeline.exprs.reachable(&roots) {
                    let Node::Load(tensor, _) = pipeline.exprs.node(load) else { continue };
                    let Some(own) = pipeline.producer(*tensor).map(|producer| &mut uses[producer.0]) else { continue };
                    own.count += times;
                    own.loads.push(load);
                    if own.readers.last() != Some(&reader) {
                        own.readers.push(reader);
                    }
                }
            }
        }
        uses
    }

    fn growth(&self, id: StageId, uses: &Uses) -> usize {
        let nodes = self.pipeline.exprs.reachable(&self.pipeline.stages[id.0].stage.result_exprs());
        let size: usize = nodes.iter().map(|&id| self.pipeline.exprs.node(id).size()).sum();
        size.saturating_mul(uses.loads.len())
    }

    fn reason_to_inline(&self, id: StageId, uses: &Uses, room: usize) -> Option<&'static str> {
        let (pipeline, exprs) = (&self.pipeline, &self.pipeline.exprs);
        let stage = &pipeline.stages[id.0].stage;
        if stage.reduction.is_some() {
            return None;
        }
        let nodes = exprs.reachable(&stage.result_exprs());
        let index_weight: usize =
            nodes.iter().flat_map(|&id| exprs.node(id).indices()).map(Index::weight).max().unwrap_or(0);
        if nodes.len() > LARGEST || index_weight > HEAVIEST_INDEX {
            return None;
        }
        if is_view(pipeline, id) {
            return Some(VIEW);
        }
        if self.growth(id, uses) > room {
            return None;
        }
        let loads = nodes.iter().filter(|&&id| matches!(exprs.node(id), Node::Load(..))).count() as f64;
        let work = loads + nodes.iter().map(|&id| cost(exprs, id)).sum::<f64>();
        let repeats = uses.count / stage.axes.iter().map(|axis| axis.extent as f64).product::<f64>().max(1.0);
        if self.is_fixed[id.0] && loads > 0.0 && uses.readers.iter().any(|reader| !self.is_fixed[reader.0]) {
            return None;
        }
        // Each input of a `cat` has a loop of its own only in the stage that joins them.
        if stage.axes.iter().any(|axis| !axis.cat_boundaries.is_empty()) {
            return None;
        }
        if repeats <= 1.0
            && (!self.is_fixed[id.0] || work <= ROUND_TRIP || uses.readers.iter().all(|reader| self.is_fixed[reader.0]))
        {
            return Some("each element is read at most once");
        }
        if (repeats - 1.0) * (work - 1.0) <= ROUND_TRIP && nodes.len() * uses.loads.len() <= LARGEST {
            return Some("working it out again costs less than storing it");
        }
        let in_one_map = matches!(uses.readers[..], [reader] if pipeline.stages[reader.0].stage.reduction.is_none());
        let same_column =
            |load: &ExprId| exprs.node(*load).indices().last() == exprs.node(uses.loads[0]).indices().last();
        let is_stencil = in_one_map
            && stage.axes.len() > 1
            && repeats <= uses.loads.len().min(5) as f64
            && uses.loads.iter().all(same_column);
        (is_stencil && work <= CHEAP_STENCIL)
            .then_some("its reader takes several rows at once, and shares these values in registers")
    }
}
