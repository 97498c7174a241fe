//! Finds the values that effects need, and drops the copies to variables that nothing reads.

use super::graph::{Action, BlockId, Effect, Kind};
use super::{Graph, Val};
use crate::support::sorting::Order;

pub(super) struct Liveness {
    live: Vec<bool>,
    /// For each block, the values of its parent that it uses.
    pub needs: Vec<Vec<Val>>,
}

impl Liveness {
    pub fn is_live(&self, value: Val) -> bool {
        self.live[value.0 as usize]
    }
}

impl Effect {
    /// How many inputs it needs whatever becomes of its outputs. Any others are copied to those.
    fn needed(&self) -> usize {
        match self.action {
            Action::Anchor | Action::Copy => 0,
            Action::Repeat => 1,
            _ => self.inputs.len(),
        }
    }
}

impl Graph {
    pub(super) fn prune(&mut self) -> Liveness {
        let liveness = self.liveness();
        let effects = self.blocks.iter_mut().flat_map(|block| &mut block.effects);
        for effect in effects.filter(|effect| matches!(effect.action, Action::Copy | Action::Repeat)) {
            let (needed, mut kept) = (effect.needed(), 0);
            for at in 0..effect.outputs.len() {
                (effect.inputs[needed + kept], effect.outputs[kept]) = (effect.inputs[needed + at], effect.outputs[at]);
                kept += usize::from(liveness.is_live(effect.outputs[at]));
            }
            effect.inputs.truncate(needed + kept);
            effect.outputs.truncate(kept);
        }
        liveness
    }

    fn liveness(&self) -> Liveness {
        let mut found = Liveness { live: vec![false; self.nodes.len()], needs: vec![Vec::new(); self.blocks.len()] };
        // Values, each with the block of a user.
        let mut pending: Vec<(Val, BlockId)> = Vec::new();
        // Each variable, with what is copied to it and where.
        let mut copies: Vec<(Val, (Val, BlockId))> = Vec::new();
        for (id, block) in self.blocks.iter().enumerate() {
            for effect in &block.effects {
                let (needed, copied) = effect.inputs.split_at(effect.needed());
                pending.extend(needed.iter().map(|&input| (input, id)));
                copies.extend(effect.outputs.iter().zip(copied).map(|(&variable, &source)| (variable, (source, id))));
            }
        }
        copies.order_by(|copy| copy.0);
        while let Some((value, mut user)) = pending.pop() {
            let node = self.node(value);
            if node.key.is_immediate() {
                continue;
            }
            if user != node.home && node.key.is_computed() {
                while self.blocks[user].parent != node.home {
                    user = self.blocks[user].parent;
                }
                found.needs[user].push(value);
            }
            if !std::mem::replace(&mut found.live[value.0 as usize], true) {
                pending.extend(node.key.operands().iter().map(|&operand| (operand, node.home)));
                if matches!(node.key.kind, Kind::Variable) {
                    let from = &copies[copies.partition_point(|copy| copy.0 < value)..];
                    pending.extend(from.iter().take_while(|copy| copy.0 == value).map(|copy| copy.1));
                }
            }
        }
        found
    }
}
