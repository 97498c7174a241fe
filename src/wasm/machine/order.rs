//! Drops what nothing uses, and puts the rest in a line.

use super::graph::{Action, BlockId, Effect, Kind};
use super::{Graph, Val};
use crate::sorting::Order;

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Value(Val),
    Effect(&'a Effect),
    /// Of the body of an `If` or a `Loop`.
    End,
}

pub(super) struct Sequence<'a> {
    graph: &'a Graph,
    live: Vec<bool>,
    placed: Vec<bool>,
    /// For each block, the values of its parent that it uses.
    needs: Vec<Vec<Val>>,
    /// Each with the block that it lies in.
    pub steps: Vec<(Step<'a>, BlockId)>,
    /// For each block, the position of its `End`.
    pub ends: Vec<usize>,
}

impl<'a> Sequence<'a> {
    pub fn of(graph: &'a Graph) -> Sequence<'a> {
        let mut sequence = Sequence {
            graph,
            live: vec![false; graph.nodes.len()],
            placed: vec![false; graph.nodes.len()],
            needs: vec![Vec::new(); graph.blocks.len()],
            steps: Vec::new(),
            ends: vec![0; graph.blocks.len()],
        };
        sequence.mark_live();
        sequence.place_block(0);
        sequence
    }

    pub fn is_live(&self, value: Val) -> bool {
        self.live[value.0 as usize]
    }

    /// What an effect takes from the stack, and the variables that it then sets. Only a call sets dead ones.
    pub fn transfers(&self, effect: &Effect) -> (Vec<Val>, Vec<Val>) {
        if !matches!(effect.action, Action::Copy | Action::Repeat) {
            return (effect.inputs.clone(), effect.outputs.clone());
        }
        let (condition, sources) = effect.inputs.split_at(effect.inputs.len() - effect.outputs.len());
        let pairs = sources.iter().zip(&effect.outputs).filter(|(_, variable)| self.is_live(**variable));
        let (sources, variables): (Vec<Val>, Vec<Val>) = pairs.map(|(source, variable)| (*source, *variable)).unzip();
        ([condition, &sources].concat(), variables)
    }

    fn mark_live(&mut self) {
        let graph = self.graph;
        let mut pending: Vec<(Val, BlockId)> = Vec::new();
        // Each variable, with what is copied to it and where.
        let mut copies: Vec<(Val, (Val, BlockId))> = Vec::new();
        for (id, block) in graph.blocks.iter().enumerate() {
            for effect in &block.effects {
                let needed = match effect.action {
                    Action::Anchor | Action::Copy => 0,
                    Action::Repeat => 1,
                    _ => effect.inputs.len(),
                };
                pending.extend(effect.inputs[..needed].iter().map(|&input| (input, id)));
                for (&source, &variable) in effect.inputs[needed..].iter().zip(&effect.outputs) {
                    copies.push((variable, (source, id)));
                }
            }
        }
        copies.order_by(|copy| copy.0);
        while let Some((value, mut user)) = pending.pop() {
            let node = graph.node(value);
            if node.key.is_immediate() {
                continue;
            }
            if user != node.home {
                while graph.blocks[user].parent != node.home {
                    user = graph.blocks[user].parent;
                }
                self.needs[user].push(value);
            }
            if !std::mem::replace(&mut self.live[value.0 as usize], true) {
                pending.extend(node.key.operands().iter().map(|&operand| (operand, node.home)));
                if node.key.kind == Kind::Variable {
                    let from = &copies[copies.partition_point(|copy| copy.0 < value)..];
                    pending.extend(from.iter().take_while(|copy| copy.0 == value).map(|copy| copy.1));
                }
            }
        }
    }

    fn place_block(&mut self, block: BlockId) {
        for effect in &self.graph.blocks[block].effects {
            let body = if let Action::If(body) | Action::Loop(body) = effect.action { Some(body) } else { None };
            let mut needs = body.map_or_else(Vec::new, |body| std::mem::take(&mut self.needs[body]));
            needs.order();
            needs.extend(self.transfers(effect).0);
            needs.into_iter().for_each(|value| self.place_value(value, block));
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
        let is_computed = !matches!(node.key.kind, Kind::Parameter(_) | Kind::Variable);
        is_computed && node.home == block && self.is_live(value) && !self.placed[value.0 as usize]
    }

    /// The tallest operand goes first, so that the others, loads above all, come just before their use.
    fn place_value(&mut self, root: Val, block: BlockId) {
        if !self.awaits_place(root, block) {
            return;
        }
        let graph = self.graph;
        let mut pending = vec![(root, false)];
        while let Some((value, is_ready)) = pending.pop() {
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
            pending.push((value, true));
            let first = pending.len();
            for member in members.rev().filter(|&member| self.is_live(member)) {
                for &operand in graph.node(member).key.operands().iter().rev() {
                    if self.awaits_place(operand, block) {
                        let height = graph.node(operand).height;
                        let at = pending[first..].partition_point(|(other, _)| graph.node(*other).height <= height);
                        pending.insert(first + at, (operand, false));
                    }
                }
            }
        }
    }
}
