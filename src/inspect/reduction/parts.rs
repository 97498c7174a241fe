//! Cuts a tree of states down to what the page can draw.
//!
//! The recorded tree has a node for every step, which may be a million. Here each chain of steps becomes one *run*, of
//! which only the first and the last few steps are listed. If there are still more runs than fit side by side, the
//! largest subtrees are *collapsed*, and the page asks for one of them when the user opens it.
//!
//! A sum of 1600 elements in 16 lanes, drawn in 5 columns with one step at each end of a run, is
//! `((((0+1584 8+1592) <200>) <400>) <800>)`, where `<200>` is a collapsed part of 200 elements.

use serde::Serialize;

use super::ReducedElement;
use super::record::{NodeId, NodeKind, Tree};
use crate::inspect::definitions::Definitions;
use crate::inspect::{ScalarText, scalar_texts};
use crate::support::sorting::Order;

/// The most steps shown at the end of a long run.
const MAX_LAST_STEPS: usize = 2;
/// How many colours the page has for runs.
const COLOURS: usize = 4;

/// Which part of a reduction's tree to draw.
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TreeWindow {
    /// The node to draw as the root.
    pub node: NodeId,
    /// How many runs and collapsed parts fit side by side.
    pub columns: u32,
    /// How many steps to show at the start of each run.
    pub head: usize,
}

/// A run takes elements one by one, a merge combines states, and a collapsed part hides more of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum PartKind {
    Run,
    Merge,
    Collapsed,
}

/// A node of a reduction's tree, as it is drawn.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TreePart {
    pub node: NodeId,
    pub kind: PartKind,
    pub label: String,
    pub colour: Option<u8>,
    /// How many elements its state has taken in.
    pub elements: u32,
    pub state: Vec<ScalarText>,
    /// The rounding error of its last step or merge.
    pub error: f64,
    /// The state after the step, with one value for each field.
    pub statement: u32,
    /// The number of steps in a run.
    pub length: usize,
    /// The steps that are shown.
    pub steps: Vec<ReductionStep>,
    pub children: Vec<TreePart>,
}

/// One step of a run, which takes in one element.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ReductionStep {
    pub node: NodeId,
    /// Its number in the run, from 0.
    pub rank: usize,
    /// The element's subscripts in the reduced axes.
    pub at: Vec<i64>,
    /// The reducer's arguments.
    pub values: Vec<ScalarText>,
    pub state: Vec<ScalarText>,
    pub error: f64,
    pub statement: u32,
}

/// Consecutive steps. `base` is the merge that the first of them continues from, if it does not start from `init`.
pub struct Run {
    pub steps: Vec<NodeId>,
    pub base: Option<NodeId>,
    pub label: String,
    pub colour: Option<u8>,
}

/// A view of a tree of states as runs and merges.
pub struct RunTree<'a> {
    pub tree: &'a Tree,
    /// The first steps of the runs that start from `init`, in the order in which they began.
    starts: Vec<NodeId>,
    /// For each of `starts`, how many runs of the same block and lane come before it in the data. Empty if all are 0.
    rounds: Vec<u32>,
    pub lanes: u8,
    /// For each node, whether the root depends on it.
    pub is_used: Vec<bool>,
}

impl<'a> RunTree<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        let mut runs =
            RunTree { tree, starts: Vec::new(), rounds: Vec::new(), lanes: 0, is_used: vec![false; tree.nodes.len()] };
        tree.root.inspect(|&root| runs.is_used[root as usize] = true);
        for id in (0..tree.nodes.len() as NodeId).rev() {
            if !runs.is_used[id as usize] {
                continue;
            }
            tree.children(id).iter().for_each(|&child| runs.is_used[child as usize] = true);
            if let NodeKind::Step { before: None, lane, .. } = tree.node(id).kind {
                runs.starts.push(id);
                runs.lanes = runs.lanes.max(lane.map_or(0, |lane| lane + 1));
            }
        }
        runs.starts.reverse();
        runs.rounds = runs.count_rounds();
        runs
    }

    /// Numbers the runs that share a block and a lane, so that their labels differ. A long sum restarts its lanes many
    /// times, and a parallel loop inside another loop restarts its blocks.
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
        let (label, colour) = self.label_and_colour(owner, ordinal);
        Run { steps, base, label, colour: colour.map(|colour| (colour % COLOURS) as u8) }
    }

    /// Names a run after the parallel block and the lane of its first step. `ordinal` is its position in `starts`.
    fn label_and_colour(&self, owner: (Option<u32>, Option<u8>), ordinal: Option<usize>) -> (String, Option<usize>) {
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
        match round.filter(|_| self.lanes > 0 || owner.0.is_some()) {
            Some(round) => (format!("part {round}, {label}"), colour),
            None => (label, colour),
        }
    }

    /// The position of the first element below a node, which puts siblings in the data's order.
    fn first_element(&self, mut id: NodeId) -> u32 {
        while let Some(&child) = self.tree.children(id).first() {
            id = child;
        }
        let NodeKind::Step { at, .. } = self.tree.node(id).kind else { unreachable!("every merge has a child") };
        at
    }

    /// The merges that are not collapsed. The smallest are opened first, so that a large tree still shows some runs.
    fn opened(&self, window: TreeWindow) -> Vec<NodeId> {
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

pub fn parts(element: &ReducedElement, definitions: &mut Definitions, tree: &Tree, window: TreeWindow) -> TreePart {
    let runs = RunTree::new(tree);
    Drawing { element, definitions, opened: runs.opened(window), runs, head: window.head }.part(window.node)
}

struct Drawing<'d, 'a> {
    element: &'d ReducedElement<'d>,
    definitions: &'d mut Definitions<'a>,
    runs: RunTree<'d>,
    opened: Vec<NodeId>,
    head: usize,
}

impl Drawing<'_, '_> {
    fn part(&mut self, id: NodeId) -> TreePart {
        let (tree, run) = (self.runs.tree, self.runs.run(id));
        let node = tree.node(id);
        let (kind, label, mut children) = if run.base.is_some_and(|merge| !self.opened.contains(&merge)) {
            (PartKind::Collapsed, format!("{} runs", node.runs), Vec::new())
        } else if run.steps.is_empty() {
            (PartKind::Merge, "merge".into(), tree.children(id).to_vec())
        } else {
            (PartKind::Run, run.label, run.base.into_iter().collect())
        };
        let mut keyed: Vec<_> = children.iter().map(|&child| (self.runs.first_element(child), child)).collect();
        keyed.order_by(|(first, _)| *first);
        children = keyed.into_iter().map(|(_, child)| child).collect();

        let length = if kind == PartKind::Run { run.steps.len() } else { 0 };
        // Hiding a single step would save nothing.
        let last = MAX_LAST_STEPS.min(self.head);
        let hidden = if length > self.head + last + 1 { self.head..length - last } else { 0..0 };
        let steps =
            (0..length).filter(|rank| !hidden.contains(rank)).map(|rank| self.step(rank, run.steps[rank])).collect();
        TreePart {
            node: id,
            kind,
            label,
            colour: run.colour.filter(|_| kind == PartKind::Run),
            elements: node.elements,
            state: scalar_texts(tree.state(id)),
            error: node.error,
            statement: node.statement,
            length,
            steps,
            children: children.into_iter().map(|child| self.part(child)).collect(),
        }
    }

    fn step(&mut self, rank: usize, id: NodeId) -> ReductionStep {
        let node = self.runs.tree.node(id);
        let NodeKind::Step { at, .. } = node.kind else { unreachable!("a run holds only steps") };
        ReductionStep {
            node: id,
            rank,
            at: self.element.place(at).split_off(self.element.cell.len()),
            values: scalar_texts(&self.element.arguments(self.definitions, at)),
            state: scalar_texts(self.runs.tree.state(id)),
            error: node.error,
            statement: node.statement,
        }
    }
}
