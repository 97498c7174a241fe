//! A tree of states, cut down to what a page can draw: runs of steps, the merges between them, and folded parts.

use serde::Serialize;

use super::Subject;
use super::record::{NodeId, NodeKind, Tree};
use crate::inspect::definitions::Definitions;
use crate::inspect::{Value, values};
use crate::support::sorting::Order;

/// The most steps shown at the end of a long run.
const LAST_STEPS: usize = 2;

/// What to draw.
#[derive(Clone, Copy)]
pub struct Window {
    pub node: NodeId,
    /// How many runs and folded parts may stand side by side.
    pub columns: u32,
    /// How many steps to show at the start of each run.
    pub head: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum PartKind {
    Run,
    Merge,
    Folded,
}

#[derive(Serialize)]
pub struct Part {
    pub node: NodeId,
    pub kind: PartKind,
    pub label: String,
    pub colour: Option<u8>,
    pub elements: u32,
    pub state: Vec<Value>,
    pub error: f64,
    pub statement: u32,
    pub length: usize,
    pub steps: Vec<Step>,
    pub children: Vec<Part>,
}

#[derive(Serialize)]
pub struct Step {
    pub node: NodeId,
    pub rank: usize,
    pub at: Vec<i64>,
    pub values: Vec<Value>,
    pub state: Vec<Value>,
    pub error: f64,
    pub statement: u32,
}

/// Steps that follow one another, and the merge that the first of them goes on from.
pub struct Run {
    pub steps: Vec<NodeId>,
    pub base: Option<NodeId>,
    pub label: String,
    pub colour: Option<u8>,
}

/// A tree read as runs and merges.
pub struct Shape<'a> {
    pub tree: &'a Tree,
    /// The first steps of the runs that start from `init`, in the order in which they began.
    starts: Vec<NodeId>,
    /// For each of them, how many of the same block and lane lie before it in the data. Empty if that is none for all.
    rounds: Vec<u32>,
    pub lanes: u8,
    /// The nodes that the root builds on.
    pub is_used: Vec<bool>,
}

impl<'a> Shape<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        let mut shape =
            Shape { tree, starts: Vec::new(), rounds: Vec::new(), lanes: 0, is_used: vec![false; tree.nodes.len()] };
        tree.root.inspect(|&root| shape.is_used[root as usize] = true);
        for id in (0..tree.nodes.len() as NodeId).rev() {
            if !shape.is_used[id as usize] {
                continue;
            }
            tree.children(id).iter().for_each(|&child| shape.is_used[child as usize] = true);
            if let NodeKind::Step { before: None, lane, .. } = tree.node(id).kind {
                shape.starts.push(id);
                shape.lanes = shape.lanes.max(lane.map_or(0, |lane| lane + 1));
            }
        }
        shape.starts.reverse();
        shape.rounds = shape.count_rounds();
        shape
    }

    /// A long sum starts its lanes anew many times, and so may a parallel loop inside another loop.
    fn count_rounds(&self) -> Vec<u32> {
        let key = |ordinal: usize| match self.tree.node(self.starts[ordinal]).kind {
            NodeKind::Step { block, lane, at, .. } => ((block, lane), at),
            NodeKind::Merge(_) => unreachable!("a run starts with a step"),
        };
        let mut ordinals: Vec<usize> = (0..self.starts.len()).collect();
        ordinals.order_by(|&ordinal| key(ordinal));
        let mut rounds = vec![0; ordinals.len()];
        for pair in ordinals.windows(2).filter(|pair| key(pair[0]).0 == key(pair[1]).0) {
            rounds[pair[1]] = rounds[pair[0]] + 1;
        }
        if rounds.iter().any(|&round| round > 0) { rounds } else { Vec::new() }
    }

    /// The run that ends at a node. It has no steps if that is a merge.
    pub fn run(&self, last: NodeId) -> Run {
        let (mut steps, mut base, mut owner) = (Vec::new(), Some(last), (None, None));
        while let Some(id) = base
            && let NodeKind::Step { before, lane, block, .. } = self.tree.node(id).kind
        {
            steps.push(id);
            (base, owner) = (before, (block, lane));
        }
        steps.reverse();
        let ordinal = steps.first().and_then(|first| self.starts.binary_search(first).ok());
        let (label, colour) = match (owner, ordinal) {
            _ if self.starts.len() == 1 => ("in order".into(), None),
            ((Some(block), Some(lane)), _) => (format!("block {block}, lane {lane}"), Some(lane.into())),
            ((None, Some(lane)), _) => (format!("lane {lane}"), Some(lane.into())),
            ((Some(block), None), _) if self.lanes > 0 => (format!("block {block}, tail"), None),
            _ if self.lanes > 0 => ("tail".into(), None),
            ((Some(block), _), _) => (format!("block {block}"), Some(block as usize)),
            (_, Some(ordinal)) => (format!("part {ordinal}"), Some(ordinal)),
            _ => ("then".into(), None),
        };
        let round = ordinal.and_then(|ordinal| self.rounds.get(ordinal));
        let label = match round.filter(|_| self.lanes > 0 || owner.0.is_some()) {
            Some(round) => format!("part {round}, {label}"),
            None => label,
        };
        Run { steps, base, label, colour: colour.map(|colour: usize| (colour % 4) as u8) }
    }

    /// The position of the first element below a node, which puts siblings in the data's order.
    fn first_element(&self, mut id: NodeId) -> u32 {
        while let Some(&child) = self.tree.children(id).first() {
            id = child;
        }
        if let NodeKind::Step { at, .. } = self.tree.node(id).kind { at } else { 0 }
    }

    /// The merges to open. The smallest go first, so that a large tree still shows some runs in full.
    fn opened(&self, window: Window) -> Vec<NodeId> {
        let merge_at = |id| self.run(id).base;
        let (mut opened, mut columns) = (Vec::new(), 1);
        let mut closed: Vec<NodeId> = merge_at(window.node).into_iter().collect();
        while let Some(at) = (0..closed.len()).min_by_key(|&at| (self.tree.node(closed[at]).runs, closed[at])) {
            let merge = closed.swap_remove(at);
            let children = self.tree.children(merge);
            let cost = (children.len() as u32 - 1).max(1);
            if opened.is_empty() || columns + cost <= window.columns {
                columns += cost;
                opened.push(merge);
                closed.extend(children.iter().filter_map(|&child| merge_at(child)));
            }
        }
        opened
    }
}

pub fn parts(subject: &Subject, definitions: &mut Definitions, tree: &Tree, window: Window) -> Part {
    let shape = Shape::new(tree);
    Drawing { subject, definitions, opened: shape.opened(window), shape, head: window.head }.part(window.node)
}

struct Drawing<'d, 'a> {
    subject: &'d Subject<'d>,
    definitions: &'d mut Definitions<'a>,
    shape: Shape<'d>,
    opened: Vec<NodeId>,
    head: usize,
}

impl Drawing<'_, '_> {
    fn part(&mut self, id: NodeId) -> Part {
        let (tree, run) = (self.shape.tree, self.shape.run(id));
        let node = tree.node(id);
        let (kind, label, mut children) = if run.base.is_some_and(|merge| !self.opened.contains(&merge)) {
            (PartKind::Folded, format!("{} runs", node.runs), Vec::new())
        } else if run.steps.is_empty() {
            (PartKind::Merge, "merge".into(), tree.children(id).to_vec())
        } else {
            (PartKind::Run, run.label, run.base.into_iter().collect())
        };
        let mut keyed: Vec<_> = children.iter().map(|&child| (self.shape.first_element(child), child)).collect();
        keyed.order_by(|(first, _)| *first);
        children = keyed.into_iter().map(|(_, child)| child).collect();

        let length = if kind == PartKind::Run { run.steps.len() } else { 0 };
        // Folding a single step away would save nothing.
        let last = LAST_STEPS.min(self.head);
        let hidden = if length > self.head + last + 1 { self.head..length - last } else { 0..0 };
        let steps =
            (0..length).filter(|rank| !hidden.contains(rank)).map(|rank| self.step(rank, run.steps[rank])).collect();
        Part {
            node: id,
            kind,
            label,
            colour: run.colour.filter(|_| kind == PartKind::Run),
            elements: node.elements,
            state: values(tree.state(id)),
            error: node.error,
            statement: node.statement,
            length,
            steps,
            children: children.into_iter().map(|child| self.part(child)).collect(),
        }
    }

    fn step(&mut self, rank: usize, id: NodeId) -> Step {
        let node = self.shape.tree.node(id);
        let NodeKind::Step { at, .. } = node.kind else { unreachable!("a run holds only steps") };
        Step {
            node: id,
            rank,
            at: self.subject.place(at).split_off(self.subject.cell.len()),
            values: values(&self.subject.arguments(self.definitions, at)),
            state: values(self.shape.tree.state(id)),
            error: node.error,
            statement: node.statement,
        }
    }
}
