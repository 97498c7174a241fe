//! Describes a stage of the pipeline for the search, and keeps what the search found for it.

use std::rc::Rc;

use super::candidate::{Candidate, LONGEST_TILED, Problem};
use super::cost::level_holding;
use super::operand::{Operand, Packable};
use super::search::{Rated, rate, search};
use super::statement::{Definition, LoopAxis, Statement, stored_element};
use super::{Freedom, Planner, steps_of};
use crate::diagnostic::Span;
use crate::ir::{Axis, ExprId, MAX_LOOPS, Node, Role, StageId, TensorId};
use crate::machine::costs;
use crate::schedule::{Directive, ScheduleStep, Scheduled};

/// A statement with more nodes than this stays scalar, so that its code stays within the limits.
const MAX_VECTOR_NODES: usize = 20_000;
/// The directives for one stage add fewer loops than this.
const SPARE_LOOPS: usize = 24;
/// A stage meets its result and about two operands of that size in the cache.
const BYTES_IN_USE: f64 = 3.0;
/// What a stage of this many elements and steps works on fits the registers.
const FEW_POINTS: f64 = 32.0;

/// A stage that is stored whole.
pub struct Solution {
    /// Its `scatter` or `scan` directives. They always pay, so `statement` takes them for granted.
    pub one_pass: Vec<ScheduleStep>,
    pub statement: Statement,
    /// The cheapest first.
    pub ranked: Vec<Rated>,
}

impl Planner {
    /// The search for the loops of a stage as it now stands, which is made only once.
    pub(super) fn solve(&mut self, id: StageId) -> Rc<Solution> {
        if self.solutions[id.0].is_none() {
            let mut scheduled = self.pipeline.stages[id.0].clone();
            let one_pass = if self.is_free[id.0] { self.make_one_pass(id, &mut scheduled) } else { Vec::new() };
            let statement = self.describe(id, &scheduled);
            let ranked = self.rank(id, &self.whole_problem(id, &statement));
            self.solutions[id.0] = Some(Rc::new(Solution { one_pass, statement, ranked }));
        }
        self.solutions[id.0].clone().expect("it has just been solved")
    }

    /// The candidates for a stage, cheapest first. One that is restricted, empty or huge has only its plain loops.
    pub(super) fn rank(&self, id: StageId, problem: &Problem) -> Vec<Rated> {
        let is_plain = self.freedom[id.0] == Freedom::Plain
            || self.is_sort(id)
            || problem.extents.iter().any(|extent| !(1..=LONGEST_TILED).contains(extent))
            || problem.extents.len() + SPARE_LOOPS > MAX_LOOPS
            || problem.statement.node_count > MAX_VECTOR_NODES;
        if !is_plain {
            return search(problem);
        }
        let alone = Problem { threads: 1, ..problem.clone() };
        vec![rate(&alone, Candidate::plain(problem.statement), 0).expect("plain loops are always legal")]
    }

    /// What a stage costs in each run if it is stored whole, with the memory that it takes.
    pub(super) fn whole_cost(&mut self, id: StageId) -> f64 {
        let storage = if self.pipeline.is_output(id) { 0.0 } else { self.bytes(id) * costs::STORAGE };
        storage + self.solve(id).ranked[0].total
    }

    pub(super) fn whole_problem<'a>(&'a self, id: StageId, statement: &'a Statement) -> Problem<'a> {
        let mut problem = self.unflattened_problem(id, statement);
        if self.freedom[id.0] != Freedom::Plain {
            problem.flatten();
        }
        problem
    }

    /// Whether it is computed inside the loops of another stage.
    fn is_nested(&self, id: StageId) -> bool {
        self.steps[id.0].iter().any(|step| matches!(step.directive, Directive::ComputeAt { .. }))
    }

    /// The threads that a stage may use, and its share of the cost of waking them.
    pub(super) fn threads_for(&self, id: StageId) -> (i64, f64) {
        let threads = if self.is_nested(id) || self.freedom[id.0] == Freedom::Plain { 1 } else { self.threads };
        (threads, costs::WAKE * (self.points_in_run(id) / self.program_points).min(1.0))
    }

    pub(super) fn unflattened_problem<'a>(&'a self, id: StageId, statement: &'a Statement) -> Problem<'a> {
        let ((threads, wake), is_nested) = (self.threads_for(id), self.is_nested(id));
        // Such a stage reads too little of an operand to pay for a copy.
        let is_pinned = statement.axes.iter().any(|axis| axis.is_pinned);
        Problem {
            threads,
            wake,
            may_pack: self.freedom[id.0] == Freedom::Full && !is_nested && !is_pinned,
            repeats: if self.is_fixed[id.0] { costs::PREPARING } else { self.weight(id) },
            kernel_cycles: costs::POINT * self.program_points,
            homes: statement.operands.iter().map(|operand| self.home(operand.tensor)).collect(),
            ..Problem::new(statement, &self.machine)
        }
    }

    /// How often a stage counts as running. A small variable stays in registers only if no stage at all has a loop over
    /// it, so a small stage counts as much as the busiest.
    fn weight(&self, id: StageId) -> f64 {
        if self.points(id) <= FEW_POINTS { self.timing.most_repeats } else { self.timing.repeats(id) }
    }

    /// The level of the cache in which a tensor lies when a stage begins, if the kernel runs again and again.
    pub(super) fn home(&self, tensor: TensorId) -> usize {
        let found = &self.pipeline.tensors[tensor.0];
        let is_fresh = matches!(found.role, Role::Temporary | Role::Version) && !self.is_fixed_tensor(tensor);
        let bytes = found.bytes() as f64;
        level_holding(&self.machine, if is_fresh { BYTES_IN_USE * bytes } else { self.program_bytes.max(bytes) })
    }

    fn describe(&mut self, id: StageId, scheduled: &Scheduled) -> Statement {
        let (pipeline, stage) = (&self.pipeline, &scheduled.stage);
        let terms = stage.update.map_or(Vec::new(), |update| pipeline.exprs.conjuncts(update.condition));
        let pins = |term: ExprId, axis: &Axis| match pipeline.exprs.node(term) {
            Node::IsZero(gap) => gap.linear_in(axis.var).is_some_and(|(factor, _)| factor != 0),
            _ => false,
        };
        let loop_axis = |(position, axis): (usize, &Axis)| LoopAxis {
            has_seams: !axis.cat_boundaries.is_empty(),
            is_pinned: terms.iter().any(|&term| pins(term, axis)),
            ..LoopAxis::new(&pipeline.exprs, axis.var, &axis.extent, scheduled.axis_kind(position))
        };
        let mut element = scheduled.element.clone();
        scheduled.keys.iter().for_each(|(axis, key)| element[*axis] = key.clone());
        let result = |&(tensor, _): &(TensorId, ExprId)| {
            let stored = match stage.update.filter(|_| element == scheduled.element) {
                Some(update) => stored_element(pipeline, update.new, update.place(&pipeline.exprs)),
                None => stored_element(pipeline, tensor, &element),
            };
            (tensor, pipeline.tensors[tensor.0].dtype, stored)
        };
        let finishing = stage.reduction.iter().flat_map(|_| stage.result_exprs());
        let definition = Definition {
            axes: stage.all_axes().enumerate().map(loop_axis).collect(),
            inner: scheduled.inner_exprs(),
            outer: finishing.collect(),
            reduction: stage.reduction.as_ref(),
            results: stage.results.iter().map(result).collect(),
            ranges: &self.ranges,
            state: self.ranges.of_state(&pipeline.exprs, stage, steps_of(stage)),
        };
        let old = stage.update.map(|update| update.old(&pipeline.exprs));
        let reads_old = old.is_some_and(|old| pipeline.exprs.loaded(&definition.inner).contains(&old));
        let mut statement = Statement::new(&mut self.pipeline, definition);
        statement.follows_stores = reads_old && stage.within.is_some() && self.points(id) <= FEW_POINTS;
        for position in 0..if statement.is_complete() { statement.operands.len() } else { 0 } {
            statement.operands[position].packable = self.packable(id, scheduled, &statement.operands, position);
        }
        statement
    }

    /// How `cache_read` could name an operand and no other, if it can.
    fn packable(&self, id: StageId, scheduled: &Scheduled, operands: &[Operand], position: usize) -> Option<Packable> {
        let (operand, tensors) = (&operands[position], &self.pipeline.tensors);
        let tensor = &tensors[operand.tensor.0];
        let is_name = tensor.name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && tensor.name.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '.'));
        let reads_data = |&load: &ExprId| self.pipeline.exprs.node(load).indices().iter().any(|index| index.has_data());
        if !is_name
            || operand.is_result()
            || operand.uses == 0
            || tensor.is_output()
            || operand.loads.iter().any(reads_data)
        {
            return None;
        }
        let is_namesake =
            |other: &&Operand| !std::ptr::eq(*other, operand) && tensors[other.tensor.0].name == tensor.name;
        let mut distinctive = None;
        for other in operands.iter().filter(is_namesake) {
            let axes = distinctive.unwrap_or(operand.uses) & !other.uses;
            distinctive = Some(Some(axes).filter(|&axes| axes != 0 && other.tensor == operand.tensor)?);
        }
        let is_fixed_stage = scheduled.stage.results.iter().all(|result| self.is_fixed_tensor(result.0));
        let (read, is_fixed) = ((operand.tensor, &operand.loads[..]), self.is_fixed_tensor(operand.tensor));
        Some(Packable {
            using: distinctive.map(|axes| axes.trailing_zeros() as usize),
            is_fixed: !is_fixed_stage && self.timing.is_copied_rarely(&self.pipeline, id, read, is_fixed),
            has_border: scheduled.border(&self.pipeline.exprs, &operand.loads, &tensor.shape).is_some(),
        })
    }

    /// Whether only the mask of a stage's reduction depends on an axis, as it does in a scatter or a scan.
    pub(super) fn may_be_one_pass(&self, id: StageId, axis: usize) -> bool {
        let (stage, exprs) = (&self.pipeline.stages[id.0].stage, &self.pipeline.exprs);
        let uses_axis = |&id: &ExprId| exprs.uses(id, stage.axes[axis].var);
        let reduction = stage.reduction.as_ref();
        reduction.is_some_and(|reduction| reduction.mask.iter().any(uses_axis) && !reduction.step.iter().any(uses_axis))
    }

    /// Makes a copy of the stage a scatter or a scan if its condition allows, and gives the directives that do so.
    fn make_one_pass(&mut self, id: StageId, scheduled: &mut Scheduled) -> Vec<ScheduleStep> {
        let mut steps = Vec::new();
        for (position, axis) in scheduled.stage.axes.clone().into_iter().enumerate() {
            if axis.extent.upper_bound() <= 1 || !self.may_be_one_pass(id, position) {
                continue;
            }
            let exprs = &mut self.pipeline.exprs;
            let name = exprs.var_name(axis.var).to_string();
            let (mut scattered, mut scanned) = (scheduled.clone(), scheduled.clone());
            let (directive, reason) = if scattered.scatter(exprs, &name).is_ok() {
                *scheduled = scattered;
                (Directive::Scatter(name), "each element goes straight to the result that its key names")
            } else if scanned.scan(exprs, &name).is_ok() {
                *scheduled = scanned;
                (Directive::Scan(name), "each result carries on from the one before")
            } else {
                continue;
            };
            steps.push(ScheduleStep { directive, span: Span::NONE, reason: reason.into() });
        }
        steps
    }
}
