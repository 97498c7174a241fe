//! Finds the conditions under which each check and each pending stage is reached: its *path condition*.
//!
//! In `Y[i] = sum[k](A[i - 1, k]) if i > 0 else 0`, the read of `A` is in range only because of `i > 0`. That
//! condition stands in `Y`, while the read stands in the pending stage of the sum. So conditions are passed from each
//! consumer to its producers, and within a stage from its roots down to its leaves. Here they prove the subscript,
//! and become the guard of the sum.
//!
//! Expressions share nodes, so one node can be reached along several paths. It then gets only the conditions that all
//! of them start with. Paths are kept as a tree in which each adds one condition to its parent, so what two paths
//! have in common is their lowest common ancestor.

use rustc_hash::{FxHashMap, FxHashSet};

use super::bounds::{Failure, MAX_CONDITIONS, failures, is_proven};
use super::{PendingStage, Purpose, StageBatch, Uses};
use crate::check::Checker;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{ExprId, Exprs, Extent, FaultKind, Loop, Node, Role, TensorId, VALUE};

/// In a statement with more stages than this, those that cannot fault are not traced, and so get no guard.
const MAX_FULLY_TRACED_STAGES: usize = 64;

/// The work that a statement may spend on searching for a sure failure. The remaining checks are left to run time.
const MAX_SEARCH_WORK: u64 = 1_000_000;

/// A path: its last condition, and the path before that.
struct PathNode {
    condition: ExprId,
    parent: usize,
    /// A more distant ancestor. These are spaced so that any ancestor is reached in a logarithmic count of steps.
    jump: usize,
    length: usize,
    /// Whether one of its conditions is the constant `false`.
    is_dead: bool,
}

/// The tree of paths. Path 0 is the root, and has no conditions.
struct Paths {
    nodes: Vec<PathNode>,
    interned: FxHashMap<(usize, ExprId), usize>,
}

/// The conditions that hold wherever something is evaluated.
#[derive(Clone, Copy)]
struct Reach {
    path: usize,
    /// Whether it is also evaluated everywhere that they hold. Only then can a check be sure to fail.
    is_exact: bool,
}

impl Paths {
    fn new(exprs: &mut Exprs) -> Paths {
        let empty = PathNode { condition: exprs.bool(true), parent: 0, jump: 0, length: 0, is_dead: false };
        Paths { nodes: vec![empty], interned: FxHashMap::default() }
    }

    /// `reach` with one more condition.
    fn under(&mut self, exprs: &Exprs, reach: Reach, condition: ExprId) -> Reach {
        if exprs.as_bool(condition) == Some(true) {
            return reach;
        }
        let (parent, nodes) = (reach.path, &mut self.nodes);
        let path = *self.interned.entry((parent, condition)).or_insert_with(|| {
            let (last, far) = (&nodes[parent], &nodes[nodes[parent].jump]);
            let jump = if last.length - far.length == far.length - nodes[far.jump].length { far.jump } else { parent };
            let is_dead = last.is_dead || exprs.as_bool(condition) == Some(false);
            nodes.push(PathNode { condition, parent, jump, length: last.length + 1, is_dead });
            nodes.len() - 1
        });
        Reach { path, ..reach }
    }

    /// Notes one more way in which something is reached.
    fn join(&self, known: &mut Option<Reach>, reach: Reach) {
        *known = Some(known.map_or(reach, |known| self.either(known, reach)));
    }

    /// The conditions that hold for something that is reached both ways: the lowest common ancestor of the paths.
    fn either(&self, first: Reach, second: Reach) -> Reach {
        let nodes = &self.nodes;
        let (mut a, mut b) = (first.path, second.path);
        if nodes[a].is_dead || nodes[b].is_dead {
            return if nodes[a].is_dead { second } else { first };
        }
        while a != b {
            if nodes[a].length < nodes[b].length {
                (a, b) = (b, a);
            }
            let (long, short) = (&nodes[a], &nodes[b]);
            (a, b) = match long.length == short.length {
                true if long.jump != short.jump => (long.jump, short.jump),
                true => (long.parent, short.parent),
                false if nodes[long.jump].length >= short.length => (long.jump, b),
                false => (long.parent, b),
            };
        }
        Reach { path: a, is_exact: [first, second].iter().any(|reach| reach.path == a && reach.is_exact) }
    }

    /// The conditions of a path, innermost first.
    fn conditions(&self, path: usize) -> impl Iterator<Item = ExprId> {
        let nodes = std::iter::successors(Some(&self.nodes[path]), |path_node| Some(&self.nodes[path_node.parent]));
        nodes.take(self.nodes[path].length).map(|path_node| path_node.condition)
    }
}

struct Tracer {
    paths: Paths,
    /// How each pending stage is reached, by the consumers that have been traced so far.
    reached: Vec<Option<Reach>>,
    /// The work spent on searching for sure failures.
    searched: u64,
    /// The sure failure that comes first in the source.
    failure: Option<Diagnostic>,
}

impl Checker<'_> {
    /// Gives each stage its conditions and its proven checks, going from consumers to producers.
    pub(super) fn trace_conditions(&mut self, batch: &mut StageBatch, uses: &[Uses]) -> Result<()> {
        let mut can_fault = Vec::new();
        for (pending, uses) in batch.pending.iter_mut().zip(uses) {
            let may_fault = pending.roots().iter().any(|&root| self.graph.exprs.may_fault(root));
            can_fault.push(may_fault || uses.loads.iter().any(|&(_, stage)| can_fault[stage]));
        }
        let paths = Paths::new(&mut self.graph.exprs);
        let mut tracer = Tracer { paths, reached: vec![None; uses.len()], searched: 0, failure: None };
        for number in (0..uses.len()).rev() {
            if !can_fault[number] && uses.len() > MAX_FULLY_TRACED_STAGES {
                continue;
            }
            let reach = self.adopt_conditions(batch, number, can_fault[number], &mut tracer)?;
            if can_fault[number] || !uses[number].loads.is_empty() {
                batch.pending[number].proven = self.trace(batch, number, reach, &mut tracer);
            }
        }
        tracer.failure.map_or(Ok(()), Err)
    }

    /// Keeps those of the conditions around a stage's uses that it could evaluate itself.
    fn adopt_conditions(
        &mut self,
        batch: &mut StageBatch,
        number: usize,
        can_fault: bool,
        tracer: &mut Tracer,
    ) -> Result<Reach> {
        let pending = &batch.pending[number];
        let mut guarded = Reach { path: 0, is_exact: self.runs_every_pass(pending.within) };
        let loops: Vec<Loop> = self.open_loops(pending.within).cloned().collect();
        let is_unused = match tracer.reached[number] {
            Some(reach) => tracer.paths.nodes[reach.path].is_dead,
            None => !matches!(pending.purpose, Purpose::Defines(_) | Purpose::Gradient(_)),
        };
        let mut adopted = Vec::new();
        if is_unused && can_fault {
            adopted.push(self.graph.exprs.bool(false));
        } else if let Some(reach) = tracer.reached[number].filter(|_| !is_unused) {
            let mut has_dropped = false;
            for condition in tracer.paths.conditions(reach.path).collect::<Vec<_>>().into_iter().rev() {
                let uses = batch.uses(&self.graph.exprs, &[condition]);
                self.charge_work(1)?;
                // A condition that may fault could rely on an earlier one, so it goes if an earlier one was dropped.
                let is_usable = uses
                    .vars
                    .iter()
                    .all(|var| pending.open.contains(var) || loops.iter().any(|open| open.counter == *var))
                    && uses.loads.iter().all(|&(_, stage)| stage < number)
                    && self.exists_before(batch, number, condition)
                    && !self.graph.exprs.reachable(&[condition]).iter().any(|&id| is_state(self.graph.exprs.node(id)))
                    && !(has_dropped && self.graph.exprs.may_fault(condition));
                has_dropped |= !is_usable;
                adopted.extend(is_usable.then_some(condition));
            }
            guarded.is_exact &= reach.is_exact && !has_dropped;
        }
        // A counter stays below its count. That proves subscripts, and needs no guard.
        for open in loops.iter().rev().filter(|open| !open.count.has_data()) {
            let is_inside = self.graph.exprs.non_negative(open.count.clone() - &open.counter.into() - 1);
            guarded = tracer.paths.under(&self.graph.exprs, guarded, is_inside);
        }
        for &condition in &adopted {
            guarded = tracer.paths.under(&self.graph.exprs, guarded, condition);
        }
        batch.pending[number].conditions = adopted;
        Ok(guarded)
    }

    /// Whether all the versions of variables that a condition reads have been made where a stage stands. Inside a `def`
    /// they belong to the same statement, and may come later.
    fn exists_before(&self, batch: &StageBatch, number: usize, condition: ExprId) -> bool {
        let is_older = |tensor: &TensorId| tensor.0 < batch.pending[number].older_tensors;
        let is_made = |tensor: &TensorId| {
            self.graph.tensors.get(tensor.0).is_some_and(|made| !matches!(made.role, Role::Constant(_)))
        };
        self.graph.exprs.loaded(&[condition]).iter().all(|tensor| is_older(tensor) || !is_made(tensor))
    }

    /// The root expressions of a stage, each with the conditions under which it is evaluated.
    fn entries(&mut self, pending: &PendingStage, mut reach: Reach, paths: &mut Paths) -> Vec<(ExprId, Reach)> {
        let [has_element, has_iteration] = [pending.vars.clone(), pending.reduction_vars().collect()].map(|vars| {
            let extents: Vec<Extent> = vars.into_iter().map(|var| self.extent_of(var)).collect();
            let tests: Vec<ExprId> =
                extents.into_iter().map(|extent| self.graph.exprs.non_negative(extent - 1)).collect();
            self.graph.exprs.all(&tests)
        });
        let exprs = &mut self.graph.exprs;
        reach = paths.under(exprs, reach, has_element);
        let mut entries: Vec<_> =
            pending.results.iter().chain(&pending.update_exprs()).map(|&root| (root, reach)).collect();
        if let Some(reduction) = &pending.reduction {
            entries.extend(reduction.init.iter().map(|&init| (init, reach)));
            reach = paths.under(exprs, reach, has_iteration);
            let merges = reduction.merge.iter().flat_map(|merge| &merge.fields);
            entries.extend(merges.map(|&field| (field, Reach { is_exact: false, ..reach })));
            if let Some(mask) = reduction.mask {
                entries.push((mask, reach));
                reach = paths.under(exprs, reach, mask);
            }
            entries.extend(reduction.values.iter().chain(&reduction.step).map(|&root| (root, reach)));
        }
        entries
    }

    /// Passes conditions down the expressions of one stage, and gives the checks that they prove.
    fn trace(&mut self, batch: &StageBatch, number: usize, reach: Reach, tracer: &mut Tracer) -> Vec<ExprId> {
        let pending = &batch.pending[number];
        let mut entries = self.entries(pending, reach, &mut tracer.paths);
        let exprs = &mut self.graph.exprs;
        let mut before = Reach { path: 0, is_exact: false };
        for &condition in &pending.conditions {
            entries.extend(exprs.may_fault(condition).then_some((condition, before)));
            before = tracer.paths.under(exprs, before, condition);
        }

        let nodes = nodes_to_trace(exprs, batch, &entries);
        let mut reaches: Vec<Option<Reach>> = vec![None; nodes.len()];
        let mut proven = Vec::new();
        for (position, &id) in nodes.iter().enumerate().rev() {
            for (operand, reach) in entries.drain(..) {
                if let Ok(at) = nodes.binary_search(&operand) {
                    tracer.paths.join(&mut reaches[at], reach);
                }
            }
            let Some(reach) = reaches[position] else { continue };
            if let Node::Select(condition, then, otherwise) = *exprs.node(id) {
                let fails = exprs.not(condition);
                let sides = [(then, condition), (otherwise, fails)];
                entries.extend(sides.map(|(side, holds)| (side, tracer.paths.under(exprs, reach, holds))));
                entries.push((condition, reach));
                continue;
            }
            exprs.node(id).visit_operands(&mut |operand| entries.push((operand, reach)));
            if let Some((stage, _)) = batch.source(exprs.node(id)) {
                tracer.paths.join(&mut tracer.reached[stage], reach);
            }
            if tracer.decide_check(exprs, id, reach) {
                proven.push(id);
            }
        }
        proven.reverse();
        proven
    }
}

/// The nodes at or below `entries` that contain a check or a load of a pending stage, sorted.
fn nodes_to_trace(exprs: &Exprs, batch: &StageBatch, entries: &[(ExprId, Reach)]) -> Vec<ExprId> {
    let mut nodes = exprs.reachable(&entries.iter().map(|(root, _)| *root).collect::<Vec<_>>());
    let mut relevant = FxHashSet::default();
    nodes.retain(|&id| {
        let mut is_relevant = exprs.may_fault(id) || batch.source(exprs.node(id)).is_some();
        exprs.node(id).visit_operands(&mut |operand| is_relevant |= relevant.contains(&operand));
        is_relevant && relevant.insert(id)
    });
    nodes
}

fn is_state(node: &Node) -> bool {
    matches!(node, Node::State(_) | Node::Other(_))
}

impl Tracer {
    /// Whether `id` is the check of a subscript that cannot fail. If it is sure to fail, the error is recorded,
    /// and if it is sure to fail at some sizes, `resize` is made to refuse those.
    fn decide_check(&mut self, exprs: &mut Exprs, id: ExprId, reach: Reach) -> bool {
        let Node::Checked(value, fault) = *exprs.node(id) else { return false };
        let FaultKind::Subscript { extent, .. } = exprs.faults[fault.0 as usize].kind.clone() else { return false };
        let path_node = &self.paths.nodes[reach.path];
        let conditions: Vec<ExprId> = self.paths.conditions(reach.path).take(MAX_CONDITIONS).collect();
        // In a long chain of `else`, the nearest condition is nearly always the one that counts.
        let is_proven_by = |count: usize| is_proven(exprs, value, &extent, &conditions[..count]);
        if path_node.is_dead || conditions.len() > 1 && is_proven_by(1) || is_proven_by(conditions.len()) {
            return exprs.as_index(value).is_some();
        }
        if reach.is_exact && path_node.length == conditions.len() && self.searched < MAX_SEARCH_WORK {
            let before = exprs.work();
            let (found, are_all) = failures(exprs, value, &extent, &conditions);
            self.searched += (exprs.work() - before).max(MAX_SEARCH_WORK / 256);
            for Failure { at_sizes, subscript, witness } in found {
                let mut error = exprs.faults[fault.0 as usize].worded(VALUE, &Extent::to_string);
                error.kind = Kind::Shape;
                error.hint = Some(match &witness[..] {
                    "" if subscript.upper_bound() < 0 => {
                        "in index form a negative subscript does not count from the end".into()
                    }
                    "" => "subscripts run from 0".into(),
                    _ => format!("this happens at {witness}; narrow a bound, or guard the read with `if` or `where=`"),
                });
                if at_sizes.is_empty() {
                    error.message = error.message.replace(VALUE, &subscript.to_string());
                    self.note_failure(error);
                    return false;
                }
                exprs.check_sizes(at_sizes, &subscript, error);
            }
            return are_all;
        }
        false
    }

    /// Keeps the sure failure that comes first in the source.
    fn note_failure(&mut self, failure: Diagnostic) {
        if self.failure.as_ref().is_none_or(|known| failure.span.start < known.span.start) {
            self.failure = Some(failure);
        }
    }
}
