//! Instruction scheduling: it puts the effects and the live values of a graph in one sequence.
//!
//! Effects keep their order. Each value goes just before the first effect that needs it, after its operands. Engines
//! largely keep this order, so a value that is computed late occupies a register only briefly. Of several operands, the
//! one with the longest chain below it goes first:
//!
//! ```text
//! load(p) + sqrt(a * b)       t = a * b
//!                             u = sqrt(t)
//!                             v = load(p)       # last, although it is the first operand
//!                             v + u
//! ```
//!
//! The values of a *bundle* are placed together. A math function bundles the same step on several vectors, so that
//! their chains are interleaved and hide each other's latency.

use super::graph::{Action, BlockId, Effect};
use super::liveness::Liveness;
use super::{Graph, ValueId};

#[derive(Clone, Copy)]
pub(super) enum SequenceItem<'a> {
    Value(ValueId),
    Effect(&'a Effect),
    /// The end of the body of an `If` or a `Loop`.
    End,
}

pub(super) struct Sequence<'a> {
    graph: &'a Graph,
    pub liveness: &'a Liveness,
    placed: Vec<bool>,
    /// The stack of a depth-first walk: values to be placed, each with whether its operands have been placed.
    pending: Vec<(ValueId, bool)>,
    /// The result: each item, with the block that it is in.
    pub items: Vec<(SequenceItem<'a>, BlockId)>,
    /// For each block, the position of its `End`.
    pub ends: Vec<usize>,
}

impl<'a> SequenceItem<'a> {
    /// The values that it takes from the stack, and the variables that it sets.
    pub fn inputs_and_outputs(self, graph: &'a Graph) -> (&'a [ValueId], &'a [ValueId]) {
        match self {
            SequenceItem::Value(value) => (graph.node(value).key.operands(), &[]),
            SequenceItem::Effect(effect) => (&effect.inputs, &effect.outputs),
            SequenceItem::End => (&[], &[]),
        }
    }
}

impl<'a> Sequence<'a> {
    pub fn of(graph: &'a Graph, liveness: &'a Liveness) -> Sequence<'a> {
        let (placed, ends) = (vec![false; graph.nodes.len()], vec![0; graph.blocks.len()]);
        let mut sequence = Sequence { graph, liveness, placed, pending: Vec::new(), items: Vec::new(), ends };
        sequence.place_block(0);
        sequence
    }

    /// Computes each value once more, before the item at its position. The positions ascend.
    pub fn insert(&mut self, values: &[(usize, ValueId)]) {
        let mut values = values.iter().peekable();
        for (position, (item, block)) in std::mem::take(&mut self.items).into_iter().enumerate() {
            while let Some(&(_, value)) = values.next_if(|value| value.0 == position) {
                self.items.push((SequenceItem::Value(value), block));
            }
            if matches!(item, SequenceItem::End) {
                self.ends[block] = self.items.len();
            }
            self.items.push((item, block));
        }
    }

    fn place_block(&mut self, block: BlockId) {
        let (graph, liveness) = (self.graph, self.liveness);
        for effect in &graph.blocks[block].effects {
            let body = if let Action::If(body) | Action::Loop(body) = effect.action { Some(body) } else { None };
            let needs = body.map_or(&[][..], |body| &liveness.needs[body]);
            needs.iter().rev().chain(&effect.inputs).for_each(|&value| self.place_value(value, block));
            if !matches!(effect.action, Action::Anchor) {
                self.items.push((SequenceItem::Effect(effect), block));
            }
            if let Some(body) = body {
                self.place_block(body);
                self.ends[body] = self.items.len();
                self.items.push((SequenceItem::End, body));
            }
        }
    }

    /// Whether a value has to be computed in `block`, and has not been placed yet.
    fn awaits_place(&self, value: ValueId, block: BlockId) -> bool {
        let node = self.graph.node(value);
        !self.placed[value.0 as usize] && self.liveness.is_live(value) && node.home == block && node.key.is_computed()
    }

    /// Places a value after those of its operands that have no place yet. It does not recurse, since a chain of
    /// operands may be very long.
    fn place_value(&mut self, root: ValueId, block: BlockId) {
        self.pending.push((root, false));
        while let Some((value, operands_are_placed)) = self.pending.pop() {
            if !self.awaits_place(value, block) {
                continue;
            }
            if operands_are_placed {
                self.place_bundle(value, block);
            } else {
                self.pending.push((value, true));
                self.push_operands(value, block);
            }
        }
    }

    fn place_bundle(&mut self, value: ValueId, block: BlockId) {
        for member in self.graph.node(value).bundle.clone().map(ValueId) {
            if self.awaits_place(member, block) {
                self.placed[member.0 as usize] = true;
                self.items.push((SequenceItem::Value(member), block));
            }
        }
    }

    /// Pushes the operands of a value's whole bundle, with the tallest on top. That one is placed first, so that the
    /// others, and loads above all, come just before their use.
    fn push_operands(&mut self, value: ValueId, block: BlockId) {
        let (graph, liveness, first) = (self.graph, self.liveness, self.pending.len());
        for member in graph.node(value).bundle.clone().map(ValueId).rev().filter(|&member| liveness.is_live(member)) {
            for &operand in graph.node(member).key.operands().iter().rev() {
                if self.awaits_place(operand, block) {
                    let height = graph.node(operand).height;
                    let index = self.pending[first..].partition_point(|other| graph.node(other.0).height <= height);
                    self.pending.insert(first + index, (operand, false));
                }
            }
        }
    }
}
