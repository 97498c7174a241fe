//! Puts the effects and the live values in a line.

use super::graph::{Action, BlockId, Effect};
use super::liveness::Liveness;
use super::{Graph, Val};

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Value(Val),
    Effect(&'a Effect),
    /// Of the body of an `If` or a `Loop`.
    End,
}

pub(super) struct Sequence<'a> {
    graph: &'a Graph,
    pub liveness: &'a Liveness,
    placed: Vec<bool>,
    /// Values on their way to a place, and whether their operands have theirs.
    pending: Vec<(Val, bool)>,
    /// Each with the block that it lies in.
    pub steps: Vec<(Step<'a>, BlockId)>,
    /// For each block, the position of its `End`.
    pub ends: Vec<usize>,
}

impl<'a> Step<'a> {
    /// What it takes from the stack, and the variables that it sets.
    pub fn transfers(self, graph: &'a Graph) -> (&'a [Val], &'a [Val]) {
        match self {
            Step::Value(value) => (graph.node(value).key.operands(), &[]),
            Step::Effect(effect) => (&effect.inputs, &effect.outputs),
            Step::End => (&[], &[]),
        }
    }
}

impl<'a> Sequence<'a> {
    pub fn of(graph: &'a Graph, liveness: &'a Liveness) -> Sequence<'a> {
        let (placed, ends) = (vec![false; graph.nodes.len()], vec![0; graph.blocks.len()]);
        let mut sequence = Sequence { graph, liveness, placed, pending: Vec::new(), steps: Vec::new(), ends };
        sequence.place_block(0);
        sequence
    }

    fn place_block(&mut self, block: BlockId) {
        let (graph, liveness) = (self.graph, self.liveness);
        for effect in &graph.blocks[block].effects {
            let body = if let Action::If(body) | Action::Loop(body) = effect.action { Some(body) } else { None };
            let needs = body.map_or(&[][..], |body| &liveness.needs[body]);
            needs.iter().rev().chain(&effect.inputs).for_each(|&value| self.place_value(value, block));
            if !matches!(effect.action, Action::Anchor) {
                self.steps.push((Step::Effect(effect), block));
            }
            if let Some(body) = body {
                self.place_block(body);
                self.ends[body] = self.steps.len();
                self.steps.push((Step::End, body));
            }
        }
    }

    fn awaits_place(&self, value: Val, block: BlockId) -> bool {
        let node = self.graph.node(value);
        !self.placed[value.0 as usize] && self.liveness.is_live(value) && node.home == block && node.key.is_computed()
    }

    /// The tallest operand goes first, so that the others, loads above all, come just before their use.
    fn place_value(&mut self, root: Val, block: BlockId) {
        let graph = self.graph;
        self.pending.push((root, false));
        while let Some((value, is_ready)) = self.pending.pop() {
            if !self.awaits_place(value, block) {
                continue;
            }
            let members = graph.node(value).bundle.clone().map(Val);
            if is_ready {
                for member in members {
                    if self.awaits_place(member, block) {
                        self.placed[member.0 as usize] = true;
                        self.steps.push((Step::Value(member), block));
                    }
                }
                continue;
            }
            self.pending.push((value, true));
            let (first, liveness) = (self.pending.len(), self.liveness);
            for member in members.rev().filter(|&member| liveness.is_live(member)) {
                for &operand in graph.node(member).key.operands().iter().rev() {
                    if self.awaits_place(operand, block) {
                        let height = graph.node(operand).height;
                        let at = self.pending[first..].partition_point(|other| graph.node(other.0).height <= height);
                        self.pending.insert(first + at, (operand, false));
                    }
                }
            }
        }
    }
}
