//! Gives each stage its block, once it is settled where all stages are computed.

use rustc_hash::FxHashMap;

use super::alternatives::Question;
use super::analysis::Solution;
use super::candidate::Problem;
use super::directives::{Writer, describe};
use super::fusion::Group;
use super::plan::Plan;
use super::search::Rated;
use super::{Planner, cost, long_sums};
use crate::diagnostic::{Result, Span};
use crate::ir::{MAX_LOOPS, StageId};
use crate::schedule::{Directive, Schedule, ScheduleStep, StageBlock, Target};

/// How many of a stage's candidates the tuner is offered from each seed.
const RIVALS_PER_SEED: usize = 8;

/// A group, and a stage's position among its members.
type Membership<'a> = Option<(&'a Group, usize)>;

/// What was chosen for the loops of a stage.
struct Chosen {
    steps: Vec<ScheduleStep>,
    cost: f64,
    runner_up: Option<String>,
    /// The stages of which it packs each element just once.
    packed_once: Vec<StageId>,
}

impl Planner {
    /// The schedule and its cost. Consumers come first, so that every prefix of the directives is a legal schedule.
    pub(super) fn write_blocks(
        &mut self,
        written: &Schedule,
        groups: &[Group],
        consumers: &[Vec<StageId>],
    ) -> Result<(Schedule, f64)> {
        let mut memberships: Vec<Membership> = vec![None; self.order.len()];
        for group in groups {
            group
                .members
                .iter()
                .enumerate()
                .for_each(|(position, member)| memberships[member.stage.0] = Some((group, position)));
        }
        let written: FxHashMap<&str, &StageBlock> = written.blocks.iter().map(|block| (&*block.stage, block)).collect();
        let block = |stage: &str, steps: Vec<ScheduleStep>| match written.get(stage) {
            Some(&written) => written.clone(),
            None => StageBlock { stage: stage.into(), span: Span::NONE, steps },
        };
        let (mut schedule, mut cost) = (Schedule::default(), groups.iter().map(|group| group.thread_cost).sum());
        for id in self.order.clone().into_iter().rev() {
            let name = self.pipeline.stages[id.0].stage.name.clone();
            if self.is_free[id.0] && self.is_sort(id) {
                let sorting = self.choose_loops_of_sort(id);
                cost += if self.is_fixed[id.0] { 0.0 } else { sorting };
            } else if self.is_free[id.0] && !self.is_inlined(id) {
                let chosen = self.choose_loops(id, memberships[id.0]);
                cost += if self.is_fixed[id.0] { 0.0 } else { chosen.cost };
                schedule.runners_up.extend(chosen.runner_up.map(|runner_up| (name.clone(), runner_up)));
                for producer in chosen.packed_once.into_iter().filter(|producer| consumers[producer.0] == [id]) {
                    if self.is_fixed[producer.0] || self.timing.can_join(&self.pipeline, producer, id) {
                        self.compute_while_packing(producer, memberships[producer.0]);
                    }
                }
                self.steps[id.0].extend(chosen.steps);
                let is_cache = |step: &ScheduleStep| {
                    matches!(step.directive, Directive::CacheRead { .. } | Directive::CacheWrite { .. })
                };
                if self.steps[id.0].iter().any(is_cache) {
                    self.pipeline.apply_steps(Target { stage: id, cache: None }, &self.steps[id.0])?;
                }
            }
            schedule.blocks.push(block(&name, self.steps[id.0].clone()));
            for cache in self.pipeline.stages[id.0].caches.clone() {
                let extents = memberships[id.0].filter(|&(_, position)| position > 0).map(|(group, position)| {
                    let mut extents = self.pipeline.stages[id.0].root_extents();
                    group
                        .strip_lengths(position)
                        .for_each(|(axis, rows)| extents[axis] = extents[axis].upper_bound().min(rows).into());
                    extents
                });
                let steps = if written.contains_key(&*cache.name) {
                    Vec::new()
                } else {
                    self.loops_of_copy(id, &cache, extents)
                };
                schedule.blocks.push(block(&cache.name, steps));
            }
        }
        Ok((schedule, cost))
    }

    /// Saves a stage its own buffer if only a packed copy reads it.
    fn compute_while_packing(&mut self, id: StageId, membership: Membership) {
        let is_consumer_of_group = membership.is_some_and(|(_, position)| position == 0);
        let is_plain = self.pipeline.stages[id.0].stage.results.len() == 1 && !self.has_seams(id);
        let is_placed_by_author = membership.is_none() && !self.is_movable(id);
        if is_plain && !is_consumer_of_group && !is_placed_by_author && self.inlined_size(id).is_some() {
            self.steps[id.0]
                .retain(|step| !matches!(step.directive, Directive::ComputeAt { .. } | Directive::Layout(_)));
            self.inline(id, "it is computed as it is packed");
        }
    }

    fn problem<'a>(&'a self, id: StageId, solution: &'a Solution, membership: Membership) -> Problem<'a> {
        match membership {
            Some((group, position)) => self.problem_in(group, position, &solution.statement),
            None => self.whole_problem(id, &solution.statement),
        }
    }

    fn choose_loops(&mut self, id: StageId, membership: Membership) -> Chosen {
        let solution = self.solve(id);
        let in_strips = membership.map(|_| self.rank(id, &self.problem(id, &solution, membership)));
        let rivals = rivals(in_strips.as_ref().unwrap_or(&solution.ranked));
        let totals: Vec<f64> = rivals.iter().map(|rival| rival.total).collect();
        let winner = rivals[self.choices.choose(id, Question::Loops, &totals)];
        let problem = self.problem(id, &solution, membership);
        let nest = winner.candidate.nest(&problem).expect("it has been rated");
        let stage = &self.pipeline.stages[id.0].stage;
        let mut plan = Plan::new(&solution.statement.axes, solution.one_pass.clone());
        plan.reserved.extend(stage.all_axes().map(|axis| self.pipeline.exprs.var_name(axis.var).to_string()));
        let mut chosen = Chosen { steps: Vec::new(), cost: winner.total, runner_up: None, packed_once: Vec::new() };
        if problem.extents.contains(&0) || problem.extents.len() + long_sums::MAX_ADDED_LOOPS > MAX_LOOPS {
            return Chosen { steps: plan.steps, ..chosen };
        }
        let mut parallel = cost::estimate(&problem, &nest).1;
        if let Some((group, position)) = membership {
            chosen.cost *= group.share_of_time;
            parallel = group.parallel.filter(|_| position == 0);
        }
        let strips = membership.filter(|&(_, position)| position == 0).map(|(group, _)| group);
        let mut writer = Writer::new(&self.pipeline, &stage.name, &problem, &nest, plan);
        writer.write_loops(strips);
        writer.write_packs();
        if let Some(reduction) = stage.reduction.as_ref().filter(|_| solution.one_pass.is_empty()) {
            long_sums::add_in_blocks(&mut writer, reduction);
        }
        writer.write_parallel(parallel);
        for (position, operand) in solution.statement.operands.iter().enumerate() {
            let is_whole =
                operand.packable.as_ref().is_some_and(|packable| packable.using.is_none() && !packable.has_border);
            let is_once = nest.packs[position].is_some_and(|depth| depth <= nest.reuse_depth(&problem, position));
            let producer = self
                .pipeline
                .producer(operand.tensor)
                .filter(|producer| self.is_fixed[producer.0] == problem.is_prepared(position));
            chosen.packed_once.extend(
                producer.filter(|_| {
                    is_whole && is_once && operand.loads.len() == 1 && solution.statement.windows.is_empty()
                }),
            );
        }
        chosen.steps = writer.plan.steps;
        let runner_up = rivals.iter().find(|rival| rival.seed != winner.seed && rival.total >= winner.total);
        chosen.runner_up = runner_up.filter(|_| !chosen.steps.is_empty()).map(|rival| {
            format!(
                "{}, which would be {}",
                describe(&self.pipeline, &problem, &rival.candidate),
                rival.cost.defeat(winner.cost)
            )
        });
        chosen
    }
}

/// The best few candidates from each seed, the cheapest first.
fn rivals(ranked: &[Rated]) -> Vec<&Rated> {
    let mut rivals: Vec<&Rated> = Vec::new();
    for rated in ranked {
        if rivals.iter().filter(|rival| rival.seed == rated.seed).count() < RIVALS_PER_SEED {
            rivals.push(rated);
        }
    }
    rivals
}
