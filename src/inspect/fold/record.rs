//! Runs a nest for one element of a reduction, and keeps every state that it passes through.
//!
//! Each stored state is tagged with its node, so the loads of a later statement tell which nodes that one builds on.
//! Nothing here knows how lowering arranges lanes, tails or partial results.

use rustc_hash::FxHashMap;

use super::Subject;
use crate::inspect::definitions::{At, Definitions};
use crate::inspect::machine::{Action, Frame, Halt, Machine, Observer};
use crate::inspect::memory::{Inputs, position_in};
use crate::inspect::needs::Needs;
use crate::inspect::plan::{Plan, Statement};
use crate::inspect::{Session, extents, sizes};
use crate::ir::{Index, Reduction, Scalar, StageId, TensorId};
use crate::nest::Purpose;
use crate::support::sorting::Order;

const FUEL: u64 = 8_000_000;
/// Up to this much work, the stages that feed the reduction are run whole, so that all their values can be shown.
const SMALL_WORK: i64 = 20_000;

pub type NodeId = u32;

/// A state that has seen at least one element.
pub struct Node {
    pub kind: NodeKind,
    pub statement: u32,
    pub elements: u32,
    /// How many runs of steps start from `init` at or below it.
    pub runs: u32,
    /// The state as stored, minus the same operation on the same operands in `f64`, for the field where that is largest.
    pub error: f64,
    pub error_field: u16,
}

pub enum NodeKind {
    Step {
        before: Option<NodeId>,
        /// The element's position in the reduced axes.
        at: u32,
        lane: Option<u8>,
        /// The value of the parallel loop's variable. A short last block has a loop of its own, which goes on counting.
        block: Option<u32>,
    },
    Merge(Box<[NodeId]>),
}

/// Nodes come in the order in which they were made.
#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    states: Vec<Scalar>,
    /// `None` if the fold saw no element.
    pub root: Option<NodeId>,
    /// The elements of the graph's tensors that the run stored, the followed one among them.
    pub stored: FxHashMap<(TensorId, u32), Scalar>,
}

impl Tree {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn state(&self, id: NodeId) -> &[Scalar] {
        let fields = self.states.len() / self.nodes.len();
        &self.states[id as usize * fields..][..fields]
    }

    pub fn children(&self, id: NodeId) -> &[NodeId] {
        match &self.node(id).kind {
            NodeKind::Step { before, .. } => before.as_slice(),
            NodeKind::Merge(children) => children,
        }
    }
}

struct Recorder<'a> {
    stage: StageId,
    fold: &'a Reduction,
    reduced_shape: Vec<i64>,
    /// The cell, and room for a place in the reduced axes.
    place: Vec<i64>,
    result: (TensorId, Option<u32>),
    needs: &'a Needs,
    definitions: Definitions<'a>,
    tree: Tree,
}

pub fn record(session: &Session, inputs: &Inputs, subject: &Subject) -> Result<Tree, Halt> {
    let (graph, &Subject { stage, fold, cell, .. }) = (&session.graph, subject);
    let needs = Needs::of(graph, &session.schedule, stage, cell, sizes::work(graph) <= SMALL_WORK);
    let result = graph.stages[stage.0].results[0].0;
    let mut recorder = Recorder {
        stage,
        fold,
        reduced_shape: extents(&fold.axes),
        place: cell.iter().copied().chain(fold.axes.iter().map(|_| 0)).collect(),
        result: (result, position_in(&graph.tensors[result.0].shape, cell)),
        needs: &needs,
        definitions: Definitions::new(subject.graph, inputs, session.fuses, FxHashMap::default()),
        tree: Tree::default(),
    };
    let plan = Plan::new(graph, &session.nest);
    Machine::new(session, inputs, Some(&needs), FUEL).run(&plan, &mut recorder)?;
    Ok(Tree { stored: recorder.definitions.stored, ..recorder.tree })
}

impl Recorder<'_> {
    /// The node of the state that a statement of the followed stage stores.
    fn follow(&mut self, statement: Statement, action: &Action) -> Option<NodeId> {
        if statement.is_placed && !self.needs.includes(self.stage, action.place) {
            return None;
        }
        let mut sources: Vec<NodeId> = action.reads.iter().filter_map(|read| read.cell.tag).collect();
        sources.order();
        sources.dedup();
        let first = sources.first().copied();
        match statement.assign.purpose {
            Purpose::Init => None,
            Purpose::Step => self.step(statement, action, first).map(|kind| self.push(kind, action)).or(first),
            Purpose::Merge => {
                let stored = action.writes.iter().map(|write| write.cell.value).take(self.fold.fields.len());
                // Merging with a state that has seen nothing is no event, unless it changes something.
                let is_idle =
                    first.is_none_or(|only| sources.len() == 1 && stored.eq(self.tree.state(only).iter().copied()));
                if is_idle { first } else { Some(self.push(NodeKind::Merge(sources.into()), action)) }
            }
            Purpose::Compute | Purpose::Finish | Purpose::Copy => first,
        }
    }

    /// `None` for a step on padding, or on an element that `where=` leaves out.
    fn step(&mut self, statement: Statement, action: &Action, before: Option<NodeId>) -> Option<NodeKind> {
        let rank = self.place.len() - self.reduced_shape.len();
        let reduced = action.place.get(rank..self.place.len())?;
        let at = position_in(&self.reduced_shape, reduced)?;
        self.place[rank..].copy_from_slice(reduced);
        if !self.definitions.holds(At::new(self.stage, &self.place), self.fold.mask) {
            return None;
        }
        // The loops that share out this one element's work are those that move only within the reduced axes.
        let (own, reduced) = statement.assign.place.split_at(rank);
        let shares = |frame: &&Frame| {
            let uses = |indices: &[Index]| indices.iter().any(|index| index.uses(frame.header.var));
            frame.header.label.is_reduction || uses(reduced) && !uses(own)
        };
        let sharing = || action.frames.iter().filter(shares);
        let lane = sharing().filter_map(|frame| Some((frame.iteration % frame.header.lanes?.count) as u8)).next_back();
        let block = sharing().find(|frame| frame.header.parallel).map(|frame| frame.value as u32);
        Some(NodeKind::Step { before, at, lane, block })
    }

    fn push(&mut self, kind: NodeKind, action: &Action) -> NodeId {
        let tree = &mut self.tree;
        let id = tree.nodes.len() as NodeId;
        let mut node = Node { kind, statement: action.id, elements: 0, runs: 0, error: 0.0, error_field: 0 };
        (node.elements, node.runs) = match &node.kind {
            NodeKind::Step { before: None, .. } => (1, 1),
            NodeKind::Step { before: Some(before), .. } => (tree.node(*before).elements + 1, tree.node(*before).runs),
            NodeKind::Merge(children) => children
                .iter()
                .map(|&child| tree.node(child))
                .fold((0, 0), |sum, child| (sum.0 + child.elements, sum.1 + child.runs)),
        };
        for field in 0..self.fold.fields.len() {
            let stored = action.writes.get(field).map_or(Scalar::bool(false), |write| write.cell.value);
            let error = action.unrounded.get(field).map_or(0.0, |exact| stored.as_f64() - exact.as_f64());
            if stored.dtype().is_float() && error.is_finite() && error.abs() > node.error.abs() {
                (node.error, node.error_field) = (error, field as u16);
            }
            tree.states.push(stored);
        }
        tree.nodes.push(node);
        id
    }
}

impl Observer for Recorder<'_> {
    fn wants_unrounded(&self, statement: Statement) -> bool {
        statement.stage == self.stage && matches!(statement.assign.purpose, Purpose::Step | Purpose::Merge)
    }

    fn observe(&mut self, action: Action) -> Result<(), Halt> {
        let Some(statement) = action.statement else { return Ok(()) };
        if statement.stage == self.stage {
            let tag = self.follow(statement, &action);
            for write in action.writes.iter_mut() {
                write.cell.tag = tag;
                if (write.buffer, write.cell.origin) == self.result {
                    self.tree.root = tag;
                }
            }
        }
        self.definitions.record(action.writes);
        Ok(())
    }
}
