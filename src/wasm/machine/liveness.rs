//! Dead code elimination: it finds the values that the function needs.
//!
//! Lowering creates values freely, such as a load that a peephole rewrite then replaces, or a loop variable for every
//! slot of an accumulator. A value is *live* if a store, a call, a return or a condition depends on it. A copy makes
//! its source live only if its variable is live, so a variable that feeds only itself is removed:
//!
//! ```text
//! s = 0; t = 0                  s = 0
//! loop:                         loop:
//!   s, t = s + x, t * y           s = s + x
//! store s                       store s
//! ```
//!
//! Dead values stay in the graph, and `order.rs` skips them. Dead copies are removed here.

use super::graph::{Action, BlockId, Effect, NodeKind};
use super::{Graph, ValueId};
use crate::support::sorting::Order;

pub(super) struct Liveness {
    live: Vec<bool>,
    /// For each block, the values of its parent block that are used inside it. They must be computed before it begins.
    pub needs: Vec<Vec<ValueId>>,
}

impl Liveness {
    pub fn is_live(&self, value: ValueId) -> bool {
        self.live[value.0 as usize]
    }
}

impl Effect {
    /// How many of its first inputs are needed whether or not its outputs are live. Any further inputs are copied to
    /// the outputs.
    fn required_inputs(&self) -> usize {
        match self.action {
            Action::Anchor | Action::Copy => 0,
            Action::Repeat => 1,
            _ => self.inputs.len(),
        }
    }

    fn remove_dead_copies(&mut self, liveness: &Liveness) {
        let (needed, mut live) = (self.required_inputs(), 0);
        for copy in 0..self.outputs.len() {
            (self.inputs[needed + live], self.outputs[live]) = (self.inputs[needed + copy], self.outputs[copy]);
            live += usize::from(liveness.is_live(self.outputs[copy]));
        }
        self.inputs.truncate(needed + live);
        self.outputs.truncate(live);
    }
}

impl Graph {
    /// Finds the live values, and removes the copies to dead variables.
    pub(super) fn eliminate_dead_code(&mut self) -> Liveness {
        let liveness = self.liveness();
        let effects = self.blocks.iter_mut().flat_map(|block| &mut block.effects);
        for effect in effects.filter(|effect| matches!(effect.action, Action::Copy | Action::Repeat)) {
            effect.remove_dead_copies(&liveness);
        }
        liveness
    }

    /// Marks values with a worklist, starting from the inputs that effects always need.
    fn liveness(&self) -> Liveness {
        let mut found = Liveness { live: vec![false; self.nodes.len()], needs: vec![Vec::new(); self.blocks.len()] };
        // The worklist: values, each with the block of one of its users.
        let mut pending: Vec<(ValueId, BlockId)> = Vec::new();
        // Each copy: its variable, its source, and the block that it is in.
        let mut copies: Vec<(ValueId, (ValueId, BlockId))> = Vec::new();
        for (id, block) in self.blocks.iter().enumerate() {
            for effect in &block.effects {
                let (needed, copied) = effect.inputs.split_at(effect.required_inputs());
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
                if matches!(node.key.kind, NodeKind::Variable) {
                    let from = &copies[copies.partition_point(|copy| copy.0 < value)..];
                    pending.extend(from.iter().take_while(|copy| copy.0 == value).map(|copy| copy.1));
                }
            }
        }
        found
    }
}
