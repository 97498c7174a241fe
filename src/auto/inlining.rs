//! Which stages to compute where they are read.
//!
//! Inlining a view, or a stage whose elements are each read once, adds no work and saves a trip through memory, so it
//! needs no estimate. For any other stage, the search runs on its consumers with and without it, and the cheaper way
//! wins. That goes from the outputs backward, so that each stage knows how often it is really read.

use rustc_hash::FxHashMap;

use super::alternatives::Question;
use super::search::rate;
use super::{Freedom, Planner};
use crate::diagnostic::{Result, Span};
use crate::ir::{ExprId, Index, Node, StageId, TensorId};
use crate::machine::costs;
use crate::schedule::{Directive, MAX_INLINED, Pipeline, Placement, Schedule, ScheduleStep, StageBlock};

pub const VIEW: &str = "a view copies nothing";
/// A stage that has grown past this many nodes is stored, so that a long chain compiles in linear time.
const MAX_NODES: usize = 200;
/// So is one whose subscripts have grown past this many terms, as in a chain of reshapes.
const MAX_INDEX_WEIGHT: usize = 24;
/// A comparison with more nodes than an index and a plain bound is worked out as any other value.
const MAX_COMPARISON_NODES: usize = 5;
/// A reduction is written out only up to this many steps. A small one takes microseconds, and is easier to follow whole.
const MAX_STEPS: i64 = 4;
const MIN_POINTS_WRITTEN_OUT: f64 = 16384.0;
/// Inlining is tried only into this many consumers, and only as long as each stays below this many nodes.
const MAX_CONSUMERS: usize = 4;
const MAX_CONSUMER_NODES: usize = 400;

pub fn is_view(pipeline: &Pipeline, id: StageId) -> bool {
    let scheduled = &pipeline.stages[id.0];
    let is_plain = |&value: &ExprId| match pipeline.exprs.node(value) {
        Node::Load(_, subscripts) => {
            subscripts.iter().all(|index| !index.has_data() && index.weight() <= MAX_INDEX_WEIGHT)
        }
        node => matches!(node, Node::Const(_)),
    };
    scheduled.stage.reduction.is_none() && scheduled.stage.result_exprs().iter().all(is_plain)
}

/// How a stage is read.
#[derive(Clone, Copy, Default)]
struct Reads {
    elements: f64,
    loads: usize,
    /// One of the readers runs each time, and not only in `prepare`.
    in_each_run: bool,
    /// One of the readers runs in a loop that the stage is outside of.
    in_inner_loop: bool,
}

impl Planner {
    pub(super) fn choose_inlining(&mut self) -> Result<()> {
        self.inline_without_recomputing()?;
        let mut consumers = self.consumers();
        for id in self.order.clone().into_iter().rev() {
            let readers = consumers[id.0].clone();
            if !self.is_movable(id) || !(1..=MAX_CONSUMERS).contains(&readers.len()) {
                continue;
            }
            // Stages with the same sources and readers share their loads only if all of them are inlined.
            let sources = |id: StageId| self.pipeline.stages[id.0].sources(&self.pipeline.exprs);
            let is_sibling = |&other: &StageId| {
                self.is_movable(other) && consumers[other.0] == readers && sources(other) == sources(id)
            };
            let mut stages: Vec<StageId> = self.producers(readers[0]).into_iter().filter(is_sibling).collect();
            stages.dedup();
            if stages.len() < 2 || stages.last() != Some(&id) || !self.try_inlining(&stages, &readers)? {
                stages = vec![id];
                if !self.try_inlining(&stages, &readers)? {
                    continue;
                }
            }
            for producer in self.producers(id) {
                consumers[producer.0].retain(|reader| !stages.contains(reader) && !readers.contains(reader));
                consumers[producer.0].extend(&readers);
            }
        }
        Ok(())
    }

    fn inline_without_recomputing(&mut self) -> Result<()> {
        let reads = self.reads();
        // The nodes that inlining may still add, which keeps it well within its limit.
        let mut room = MAX_INLINED / 2;
        // The stages that read one whose author computes it inside a loop, and so must lie in that loop too.
        let mut confined: FxHashMap<StageId, (String, String)> = FxHashMap::default();
        for id in self.order.clone() {
            if !self.is_inlined(id) {
                self.pipeline.expand_inlined(id, &[])?;
            }
            if !self.is_free[id.0] {
                confined.extend(self.pipeline.stages[id.0].named_sites().next().map(|site| (id, site.clone())));
                continue;
            }
            if self.pipeline.is_output(id) {
                continue;
            }
            let sites = self.producers(id).into_iter().filter_map(|producer| confined.get(&producer));
            if let Some((stage, name)) = sites.min_by_key(|site| self.outwardness(site)).cloned() {
                confined.insert(id, (stage.clone(), name.clone()));
                self.choose(id, Directive::ComputeAt { stage, name }, "it reads a stage that is computed in this loop");
                continue;
            }
            let (reads, Some(size)) = (reads[id.0], self.inlined_size(id)) else { continue };
            if !self.timing.can_wait(&self.pipeline, id) {
                continue;
            }
            let growth = size.saturating_mul(reads.loads);
            let is_prepared = self.is_fixed[id.0] && reads.in_each_run || reads.in_inner_loop;
            if is_view(&self.pipeline, id) {
                self.inline(id, VIEW);
            } else if growth <= room && self.compares_indices(id) {
                room -= growth;
                self.inline(id, "its readers' loops can be cut where it changes");
            } else if reads.elements <= self.points(id) && growth <= room && !is_prepared && !self.has_seams(id) {
                room -= growth;
                self.inline(id, "each element is read at most once");
            }
        }
        Ok(())
    }

    /// Whether it is a mask such as `j <= i and j < n`.
    fn compares_indices(&mut self, id: StageId) -> bool {
        let (results, exprs) = (self.pipeline.stages[id.0].stage.result_exprs(), &mut self.pipeline.exprs);
        let terms: Vec<ExprId> = results.into_iter().flat_map(|result| exprs.conjuncts(result)).collect();
        terms
            .into_iter()
            .all(|term| exprs.reachable(&[term]).len() <= MAX_COMPARISON_NODES && exprs.margins(term, true).is_some())
    }

    pub(super) fn inline(&mut self, id: StageId, reason: impl Into<String>) {
        self.pipeline.stages[id.0].placement = Placement::Inline;
        self.choose(id, Directive::Inline, reason);
    }

    /// Each input of a `cat` has a loop of its own only in the stage that joins them.
    pub(super) fn has_seams(&self, id: StageId) -> bool {
        self.pipeline.stages[id.0].stage.axes.iter().any(|axis| !axis.cat_boundaries.is_empty())
    }

    /// The size of a stage's definition, unless it cannot be inlined or is too large to.
    pub(super) fn inlined_size(&self, id: StageId) -> Option<usize> {
        let (exprs, stage) = (&self.pipeline.exprs, &self.pipeline.stages[id.0].stage);
        if stage.reduction.is_some() || self.pipeline.is_output(id) || self.freedom[id.0] == Freedom::Plain {
            return None;
        }
        let nodes = exprs.reachable(&stage.result_exprs());
        let weight = nodes.iter().flat_map(|&id| exprs.node(id).indices()).map(Index::weight).max().unwrap_or(0);
        (nodes.len() <= MAX_NODES && weight <= MAX_INDEX_WEIGHT)
            .then(|| nodes.iter().map(|&id| exprs.node(id).size()).sum())
    }

    /// The same for a reduction that is short enough to write out, such as a sum over three coordinates.
    fn written_out_size(&self, id: StageId) -> Option<usize> {
        let scheduled = &self.pipeline.stages[id.0];
        let is_whole = scheduled.stage.reduction.is_some() && !scheduled.is_partial;
        let is_short =
            is_whole && !self.is_sort(id) && scheduled.step_count() <= MAX_STEPS && !self.pipeline.is_output(id);
        (is_short && self.points(id) >= MIN_POINTS_WRITTEN_OUT)
            .then(|| self.pipeline.exprs.reachable(&scheduled.all_exprs()).len() * scheduled.step_count() as usize)
            .filter(|&size| size <= MAX_NODES)
    }

    /// Inlines some stages if their readers then cost less than they and those stages do now. Says whether it did.
    fn try_inlining(&mut self, stages: &[StageId], readers: &[StageId]) -> Result<bool> {
        let size =
            |&id: &StageId| self.inlined_size(id).or_else(|| self.written_out_size(id)).filter(|_| !self.has_seams(id));
        let Some(size) = stages.iter().map(size).try_fold(0, |largest, size| Some(size?.max(largest))) else {
            return Ok(false);
        };
        if !stages.iter().all(|&id| readers.iter().all(|&reader| self.timing.can_join(&self.pipeline, id, reader))) {
            return Ok(false);
        }
        let (mut stored, mut inlined) = (0.0, 0.0);
        for &reader in readers {
            let solution = self.solve(reader);
            let of_stages =
                solution.statement.operands.iter().filter(|operand| self.is_made_by(operand.tensor, stages));
            let loads: usize = of_stages.map(|operand| operand.loads.len()).sum();
            if solution.statement.node_count + size * loads > MAX_CONSUMER_NODES
                || !self.pipeline.stages[reader.0].caches.is_empty()
            {
                return Ok(false);
            }
            stored += self.cost_when_cached(reader, stages);
        }
        let originals: Vec<_> = stages.iter().map(|id| self.pipeline.stages[id.0].clone()).collect();
        for &id in stages {
            stored += self.bytes(id) * costs::STORAGE + self.cost_when_cached(id, stages);
            self.pipeline.stages[id.0].placement = Placement::Inline;
            self.pipeline.stages[id.0].write_out_steps(&mut self.pipeline.exprs);
        }
        let mut before = Vec::new();
        for &reader in readers {
            before.push((self.pipeline.stages[reader.0].stage.clone(), self.solutions[reader.0].take()));
            self.pipeline.expand_inlined(reader, &[])?;
            inlined += self.solve(reader).ranked[0].total;
        }
        if self.choices.choose(stages[0], Question::Inlining, &[inlined, stored]) == 0 {
            stages.iter().for_each(|&id| self.inline(id, "working it out again costs less than storing it"));
            return Ok(true);
        }
        stages.iter().zip(originals).for_each(|(id, original)| self.pipeline.stages[id.0] = original);
        for (reader, (stage, solution)) in readers.iter().zip(before) {
            (self.pipeline.stages[reader.0].stage, self.solutions[reader.0]) = (stage, solution);
        }
        Ok(false)
    }

    fn is_made_by(&self, tensor: TensorId, stages: &[StageId]) -> bool {
        self.pipeline.producer(tensor).is_some_and(|producer| stages.contains(&producer))
    }

    /// What a stage costs if fusion keeps the results of `producers` in the second-level cache, as it mostly can.
    fn cost_when_cached(&mut self, id: StageId, producers: &[StageId]) -> f64 {
        let solution = self.solve(id);
        let mut problem = self.whole_problem(id, &solution.statement);
        for (home, operand) in problem.homes.iter_mut().zip(&solution.statement.operands) {
            if self.is_made_by(operand.tensor, producers) && !self.is_fixed_tensor(operand.tensor) {
                *home = (*home).min(1);
            }
        }
        rate(&problem, solution.ranked[0].candidate.clone(), 0).expect("it was legal before").total
    }

    /// Applies the written blocks anew, on what is now inlined into their stages. That can change the loops of a
    /// cache, and should it make a block illegal, nothing is inlined.
    pub(super) fn reapply(&mut self, start: &Pipeline, written: &Schedule) -> Result<()> {
        let is_inline = |step: &ScheduleStep| step.directive == Directive::Inline;
        let mut both = written.clone();
        for (scheduled, steps) in self.pipeline.stages.iter().zip(&self.steps) {
            if steps.iter().any(is_inline) {
                both.blocks.push(StageBlock {
                    stage: scheduled.stage.name.clone(),
                    span: Span::NONE,
                    steps: steps.clone(),
                });
            }
        }
        self.solutions.fill(None);
        self.pipeline = start.clone();
        if self.pipeline.apply(&both).is_err() {
            self.steps.iter_mut().for_each(|steps| steps.retain(|step| !is_inline(step)));
            self.pipeline = start.clone();
            self.pipeline.apply(written)?;
        }
        Ok(())
    }

    /// Of two sites that lie around the same stage, the inner one is less.
    fn outwardness(&self, (stage, name): &(String, String)) -> Option<(StageId, usize)> {
        let consumer = self.pipeline.target(stage)?.stage;
        let loops = &self.pipeline.stages[consumer.0].loops;
        Some((consumer, usize::MAX - loops.inside(loops.find(name).ok())))
    }

    fn reads(&self) -> Vec<Reads> {
        let pipeline = &self.pipeline;
        let mut all = vec![Reads::default(); pipeline.stages.len()];
        for &reader in self.order.iter().filter(|&&id| !self.is_inlined(id)) {
            let scheduled = &pipeline.stages[reader.0];
            let results: f64 = scheduled.stage.axes.iter().map(|axis| axis.extent.value() as f64).product();
            for (roots, times) in [(scheduled.inner_exprs(), self.points(reader)), (scheduled.outer_exprs(), results)] {
                for load in pipeline.exprs.reachable(&roots) {
                    let Node::Load(tensor, _) = pipeline.exprs.node(load) else { continue };
                    let Some(producer) = pipeline.producer(*tensor) else { continue };
                    let reads = &mut all[producer.0];
                    reads.in_inner_loop |= !self.timing.run_together(producer, reader);
                    reads.elements += times;
                    reads.loads += 1;
                    reads.in_each_run |= !self.is_fixed[reader.0];
                }
            }
        }
        all
    }
}
