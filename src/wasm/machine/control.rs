//! Conditionals and loops, and the values that pass through them.

use super::graph::{Action, Block, BlockId, Effect};
use super::{Graph, Val};
use crate::ir::TensorId;

/// The values that may change from one turn of a loop to the next.
pub struct Carried {
    /// As the body sees them.
    pub values: Vec<Val>,
    initial: Vec<Val>,
}

/// Unfinished loops that have been set aside, so that something can be put before them.
pub struct LeftLoops {
    blocks: Vec<BlockId>,
    effects: Vec<Effect>,
}

impl Graph {
    fn open_block(&mut self, is_loop: bool, written: Vec<TensorId>, label: Option<usize>) -> BlockId {
        let parent = self.current();
        let label = label.or(self.blocks[parent].label);
        self.blocks.push(Block { parent, depth: self.open.len(), is_loop, written, label, ..Block::default() });
        self.open.push(self.blocks.len() - 1);
        self.current()
    }

    pub fn begin_if(&mut self, condition: Val) {
        self.effect(Action::If(self.blocks.len()), vec![condition], Vec::new());
        self.open_block(false, Vec::new(), None);
    }

    /// Ends a conditional. Each result is the one from `taken` if the body ran, else the one from `skipped`.
    pub fn end_if(&mut self, skipped: &[Val], taken: &[Val]) -> Vec<Val> {
        let parent = self.blocks[self.current()].parent;
        let (mut results, mut before, mut after, mut outputs) = (taken.to_vec(), Vec::new(), Vec::new(), Vec::new());
        for (result, &old) in results.iter_mut().zip(skipped).filter(|(new, old)| **new != **old) {
            before.push(old);
            after.push(*result);
            *result = self.variable(self.type_of(old), parent);
            outputs.push(*result);
        }
        self.effect(Action::Copy, after, outputs.clone());
        self.open.pop();
        let effects = &mut self.blocks[parent].effects;
        let copy = Effect { action: Action::Copy, inputs: before, outputs, span: self.at, statement: self.statement };
        effects.insert(effects.len() - 1, copy);
        results
    }

    /// Begins a loop that runs at least once, and stores to no buffer but those in `written`, which is sorted.
    pub fn begin_loop(&mut self, initial: &[Val], written: &[TensorId], label: Option<usize>) -> Carried {
        let body = self.blocks.len();
        let carried: Vec<Val> = initial.iter().map(|&value| self.variable(self.type_of(value), body)).collect();
        // The first is the loop's counter.
        for (variable, value) in carried.iter().zip(initial).skip(1).filter(|_| crate::IS_INSPECTED) {
            self.nodes[variable.0 as usize].statement = self.writers.get(value).copied().flatten();
        }
        self.effect(Action::Copy, initial.to_vec(), carried.clone());
        self.effect(Action::Loop(body), Vec::new(), Vec::new());
        self.open_block(true, written.to_vec(), label);
        written.iter().for_each(|&buffer| self.touch(buffer));
        Carried { values: carried, initial: initial.to_vec() }
    }

    /// Says that the first value of the loop just begun grows by 1 each turn.
    pub fn set_counter(&mut self, carried: &Carried) {
        let block = self.current();
        self.blocks[block].counter = Some((carried.values[0], carried.initial[0]));
    }

    /// Ends a loop, which goes on with `next` while `again` holds. Gives the last `next`.
    pub fn end_loop(&mut self, carried: Carried, next: &[Val], again: Val) -> Vec<Val> {
        let parent = self.blocks[self.current()].parent;
        let (mut inputs, mut outputs, mut last) = (vec![again], Vec::new(), carried.initial);
        for ((&next, variable), last) in next.iter().zip(carried.values).zip(&mut last) {
            // Even a value that stays is copied, which keeps its local to the end of the body.
            inputs.push(next);
            outputs.push(variable);
            if next != variable {
                *last = self.variable(self.type_of(next), parent);
                inputs.push(next);
                outputs.push(*last);
            }
        }
        self.effect(Action::Repeat, inputs, outputs);
        self.open.pop();
        last
    }

    /// Goes back to before the innermost loops, as many as lie inside all of `values` with no `if` between.
    pub fn leave_loops(&mut self, values: &[Val]) -> LeftLoops {
        let floor = values.iter().map(|&value| self.depth_of(value)).max().unwrap_or(0);
        let count = self.open[floor + 1..].iter().rev().take_while(|&&block| self.blocks[block].is_loop).count();
        let blocks = self.open.split_off(self.open.len() - count);
        let outer = self.current();
        let effects = &mut self.blocks[outer].effects;
        // A loop begins with two effects: the copies to its variables, and itself.
        LeftLoops { blocks, effects: effects.split_off(effects.len() - if count > 0 { 2 } else { 0 }) }
    }

    pub fn reenter_loops(&mut self, left: LeftLoops) {
        let outer = self.current();
        self.blocks[outer].effects.extend(left.effects);
        self.open.extend(left.blocks);
    }

    /// Names the loop that a whole function lies in.
    pub fn set_label(&mut self, label: Option<usize>) {
        self.blocks[0].label = label;
    }

    pub fn label(&self) -> Option<usize> {
        self.blocks[self.current()].label
    }
}
