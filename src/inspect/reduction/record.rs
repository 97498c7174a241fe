//! Runs a nest for one element of a reduction, and records every state that it passes through as a tree.
//!
//! The tree comes from the data flow, so nothing here needs to know how a schedule arranges lanes, tails or partial
//! results. Each state that is stored gets a node, and its memory cell is tagged with that node. When a later statement
//! loads the cell, the tag says which node the new state is built on. For a sum of four elements in two lanes:
//!
//! ```text
//! acc[0] = acc[0] + X[0]    node 0: a step from init
//! acc[1] = acc[1] + X[1]    node 1: a step from init
//! acc[0] = acc[0] + X[2]    node 2: a step from node 0
//! acc[1] = acc[1] + X[3]    node 3: a step from node 1
//! S = acc[0] + acc[1]       node 4: a merge of nodes 2 and 3
//! ```
//!
//! A stage in a `for` computes the element once in each pass. A first run finds the pass in which it takes most steps.

use super::ReducedElement;
use crate::inspect::definitions::{Definitions, EvalPoint};
use crate::inspect::dependencies::Dependencies;
use crate::inspect::executor::{ActiveLoop, Execution, Executor, Halt, Observer};
use crate::inspect::memory::{Inputs, position_in};
use crate::inspect::numbered::{NumberedNest, Statement};
use crate::inspect::stored::{Stored, pass_of};
use crate::inspect::{Session, extents, sizes};
use crate::ir::{Graph, Index, Reduction, Scalar, StageId, TensorId, Var};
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
    /// The rounding error: the stored state minus the same operation in `f64`, in the field where that is largest.
    pub error: f64,
    pub error_field: u16,
}

pub enum NodeKind {
    Step {
        /// The state that it continues from, unless that is `init`.
        before: Option<NodeId>,
        /// The element's position in the reduced axes.
        at: u32,
        lane: Option<u8>,
        /// The value of the parallel loop's variable. A short last block has a separate loop, which continues the
        /// count.
        block: Option<u32>,
    },
    Merge(Box<[NodeId]>),
}

/// Nodes come in the order in which they were made.
#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// The fields of every node's state, one node after another.
    states: Vec<Scalar>,
    /// `None` if the reduction took no element.
    pub root: Option<NodeId>,
    /// The elements of the graph's tensors that the run stored, the followed one among them.
    pub stored: Stored,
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
    graph: &'a Graph,
    stage: StageId,
    reduction: &'a Reduction,
    reduced_shape: Vec<i64>,
    /// The element's subscripts, followed by those of the current step in the reduced axes.
    place: Vec<i64>,
    /// The stage's first result, and the element's position in it.
    result: (TensorId, Option<u32>),
    dependencies: &'a Dependencies,
    definitions: Definitions<'a>,
    tree: Tree,
    /// Whether the stage has begun in the pass that is followed. Variables then count as they were.
    has_begun: bool,
}

pub fn record(session: &Session, inputs: &Inputs, element: &ReducedElement) -> Result<Tree, Halt> {
    let (graph, &ReducedElement { stage, reduction, cell, .. }) = (&session.graph, element);
    let dependencies = Dependencies::of(graph, &session.schedule, stage, cell, sizes::work(graph) <= SMALL_WORK);
    let (result, numbered) = (graph.stages[stage.0].results[0].0, NumberedNest::new(graph, &session.nest));
    // What a variable depends on is not known.
    let skipping = Some(&dependencies).filter(|_| !graph.has_variables());
    let mut stored = Stored::new(session);
    if graph.stages[stage.0].within.is_some() {
        let mut counter = StepCounter { stage, dependencies: &dependencies, passes: Vec::new() };
        Executor::new(session, inputs, None, FUEL).run(&numbered, &mut counter)?;
        stored.pass = counter.passes.into_iter().rev().max_by_key(|pass| pass.1).unwrap_or_default().0;
    }
    let mut recorder = Recorder {
        graph,
        stage,
        reduction,
        reduced_shape: extents(&reduction.axes),
        place: cell.iter().copied().chain(reduction.axes.iter().map(|_| 0)).collect(),
        result: (result, position_in(&graph.tensors[result.0].shape, cell)),
        dependencies: &dependencies,
        definitions: Definitions::new(element.graph, inputs, session.fuses_multiply_add(), stored),
        tree: Tree::default(),
        has_begun: false,
    };
    match Executor::new(session, inputs, skipping, FUEL).run(&numbered, &mut recorder) {
        Ok(()) | Err(Halt::Done) => Ok(Tree { stored: recorder.definitions.stored, ..recorder.tree }),
        Err(halt) => Err(halt),
    }
}

struct StepCounter<'a> {
    stage: StageId,
    dependencies: &'a Dependencies,
    /// Each pass in which the element is worked on, with the number of its steps.
    passes: Vec<(Vec<(Var, i64)>, usize)>,
}

impl Observer for StepCounter<'_> {
    fn observe(&mut self, execution: Execution) -> Result<(), Halt> {
        let statement =
            execution.statement.filter(|statement| statement.stage == self.stage && statement.knows_element);
        if let Some(statement) = statement.filter(|_| self.dependencies.includes(self.stage, execution.place)) {
            let (pass, steps) =
                (pass_of(execution.active_loops), usize::from(statement.assign.purpose == Purpose::Step));
            match self.passes.last_mut() {
                Some((last, count)) if *last == pass => *count += steps,
                _ => self.passes.push((pass, steps)),
            }
        }
        Ok(())
    }
}

impl Recorder<'_> {
    /// The node for the state that a statement of the followed stage stores. It is new if the statement is a step or a
    /// merge, and otherwise it is that of the state that was read.
    fn follow(&mut self, statement: Statement, execution: &Execution) -> Option<NodeId> {
        if statement.knows_element && !self.dependencies.includes(self.stage, execution.place) {
            return None;
        }
        let mut sources: Vec<NodeId> = execution.reads.iter().filter_map(|read| read.cell.tag).collect();
        sources.order();
        sources.dedup();
        let first = sources.first().copied();
        match statement.assign.purpose {
            Purpose::Init => None,
            Purpose::Step => self.step(statement, execution, first).map(|kind| self.push(kind, execution)).or(first),
            Purpose::Merge => {
                let stored = execution.writes.iter().map(|write| write.cell.value).take(self.reduction.fields.len());
                // A merge with a state that has taken no element gets no node, unless it changes the other state.
                let is_idle =
                    first.is_none_or(|only| sources.len() == 1 && stored.eq(self.tree.state(only).iter().copied()));
                if is_idle { first } else { Some(self.push(NodeKind::Merge(sources.into()), execution)) }
            }
            Purpose::Compute | Purpose::Finish | Purpose::Copy => first,
        }
    }

    /// `None` for a step on padding, or on an element that `where=` leaves out.
    fn step(&mut self, statement: Statement, execution: &Execution, before: Option<NodeId>) -> Option<NodeKind> {
        let rank = self.place.len() - self.reduced_shape.len();
        let reduced = execution.place.get(rank..self.place.len())?;
        let at = position_in(&self.reduced_shape, reduced)?;
        self.place[rank..].copy_from_slice(reduced);
        if !self.definitions.holds(EvalPoint::new(self.stage, &self.place), self.reduction.mask) {
            return None;
        }
        // The loops that divide this element's work are those that move only along the reduced axes.
        let (spatial, reduced) = statement.assign.place.split_at(rank);
        let divides_work = |active: &&ActiveLoop| {
            let uses = |indices: &[Index]| indices.iter().any(|index| index.uses(active.header.var));
            active.header.label.is_reduction || uses(reduced) && !uses(spatial)
        };
        let reduction_loops = || execution.active_loops.iter().filter(divides_work);
        let lane = reduction_loops()
            .filter_map(|active| Some((active.iteration % active.header.lanes?.count) as u8))
            .next_back();
        let block = reduction_loops().find(|active| active.header.parallel).map(|active| active.value as u32);
        Some(NodeKind::Step { before, at, lane, block })
    }

    /// Adds a node for the state that `execution` stores.
    fn push(&mut self, kind: NodeKind, execution: &Execution) -> NodeId {
        let tree = &mut self.tree;
        let id = tree.nodes.len() as NodeId;
        let mut node = Node { kind, statement: execution.id, elements: 0, runs: 0, error: 0.0, error_field: 0 };
        (node.elements, node.runs) = match &node.kind {
            NodeKind::Step { before: None, .. } => (1, 1),
            NodeKind::Step { before: Some(before), .. } => (tree.node(*before).elements + 1, tree.node(*before).runs),
            NodeKind::Merge(children) => children
                .iter()
                .map(|&child| tree.node(child))
                .fold((0, 0), |sum, child| (sum.0 + child.elements, sum.1 + child.runs)),
        };
        for field in 0..self.reduction.fields.len() {
            let stored = execution.writes.get(field).map_or(Scalar::bool(false), |write| write.cell.value);
            let error = execution.unrounded.get(field).map_or(0.0, |exact| stored.as_f64() - exact.as_f64());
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

    fn swapped(&mut self, buffers: [TensorId; 2]) {
        if !self.has_begun {
            self.definitions.stored.swap(buffers);
        }
    }

    fn observe(&mut self, execution: Execution) -> Result<(), Halt> {
        let Some(statement) = execution.statement else { return Ok(()) };
        let pass = pass_of(execution.active_loops);
        let is_in_pass = pass == self.definitions.stored.pass;
        if self.has_begun && !is_in_pass {
            return Err(Halt::Done);
        }
        // A copy may fill in the rest of the stage's variable beforehand.
        self.has_begun |= is_in_pass && statement.stage == self.stage && statement.assign.purpose != Purpose::Copy;
        if statement.stage == self.stage && is_in_pass {
            let home = self.definitions.stored.home(self.result.0);
            let tag = self.follow(statement, &execution);
            for write in execution.writes.iter_mut() {
                write.cell.tag = tag;
                if (write.buffer, write.cell.origin) == (home, self.result.1) && self.has_begun {
                    self.tree.root = tag;
                    let element = self.result.1.map(|position| ((self.result.0, position), write.cell.value));
                    self.definitions.stored.elements.extend(element);
                }
            }
        }
        let stored = &mut self.definitions.stored;
        for write in execution.writes.iter() {
            if !(self.has_begun && stored.is_variable(write.buffer)) {
                stored.record(write);
            }
            // Such a buffer has all passes at once, and only the followed one's elements are wanted.
            if stored.is_stacked(write.buffer) && statement.knows_element && stored.pass.starts_with(&pass) {
                let shape = &self.graph.tensors[write.buffer.0].shape;
                let position = position_in(shape, &execution.place[..shape.len()]);
                stored.elements.extend(position.map(|position| ((write.buffer, position), write.cell.value)));
            }
        }
        Ok(())
    }
}
