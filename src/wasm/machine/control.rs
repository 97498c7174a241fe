//! Branches and loops, and the values that flow through them.
//!
//! A value never changes, so where control flow joins, a *variable* stands for whichever value arrives. It plays the
//! part of a phi node in SSA form, and is set by `Copy` effects:
//!
//! ```text
//! begin_if(c)                         v = a
//! r = end_if([a], [b])                if c: v = b               # r is [v]
//!
//! s = begin_loop([a])                 v = a                     # s.values is [v]
//! r = end_loop(s, [next], again)      loop:
//!                                       v, w = next, next       # r is [w]
//!                                       repeat if again
//! ```

use super::graph::{Action, BlockId, CodeBlock, Effect};
use super::{Graph, ValueId};
use crate::ir::TensorId;

/// The loop-carried values: those that may change from one iteration to the next.
pub struct LoopCarried {
    /// The variables that stand for them in the loop's body.
    pub values: Vec<ValueId>,
    initial: Vec<ValueId>,
}

/// Unfinished loops that have been set aside, so that code can be inserted before them.
pub struct SuspendedLoops {
    blocks: Vec<BlockId>,
    effects: Vec<Effect>,
}

impl Graph {
    fn open_block(&mut self, is_loop: bool, written: Vec<TensorId>, label: Option<usize>) -> BlockId {
        let parent = self.current();
        let label = label.or(self.blocks[parent].label);
        self.blocks.push(CodeBlock { parent, depth: self.open.len(), is_loop, written, label, ..CodeBlock::default() });
        self.open.push(self.blocks.len() - 1);
        self.current()
    }

    pub fn begin_if(&mut self, condition: ValueId) {
        self.effect(Action::If(self.blocks.len()), vec![condition], Vec::new());
        self.open_block(false, Vec::new(), None);
    }

    /// Ends a branch. Each result is the value in `taken` if the body ran, and the value in `skipped` if it did not.
    pub fn end_if(&mut self, skipped: &[ValueId], taken: &[ValueId]) -> Vec<ValueId> {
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
        let copy = Effect { action: Action::Copy, inputs: before, outputs, span: self.span, statement: self.statement };
        effects.insert(effects.len() - 1, copy);
        results
    }

    /// Begins a loop that runs at least once. It may store only to the buffers in `written`, which is sorted.
    pub fn begin_loop(&mut self, initial: &[ValueId], written: &[TensorId], label: Option<usize>) -> LoopCarried {
        let body = self.blocks.len();
        let carried: Vec<ValueId> = initial.iter().map(|&value| self.variable(self.type_of(value), body)).collect();
        // For the source map, a variable belongs to the statement that wrote its initial value. The first variable is
        // the loop's counter, which has none.
        for (variable, value) in carried.iter().zip(initial).skip(1).filter(|_| crate::IS_INSPECTED) {
            self.nodes[variable.0 as usize].statement = self.writers.get(value).copied().flatten();
        }
        self.effect(Action::Copy, initial.to_vec(), carried.clone());
        self.effect(Action::Loop(body), Vec::new(), Vec::new());
        self.open_block(true, written.to_vec(), label);
        written.iter().for_each(|&buffer| self.invalidate_loads(buffer));
        LoopCarried { values: carried, initial: initial.to_vec() }
    }

    /// Declares that the first carried value of the loop that has just begun grows by 1 in each iteration.
    pub fn set_counter(&mut self, carried: &LoopCarried) {
        let block = self.current();
        self.blocks[block].counter = Some((carried.values[0], carried.initial[0]));
    }

    /// Ends a loop, which repeats with the carried values `next` while `again` holds. Returns the values of `next`
    /// after the last iteration.
    pub fn end_loop(&mut self, carried: LoopCarried, next: &[ValueId], again: ValueId) -> Vec<ValueId> {
        let parent = self.blocks[self.current()].parent;
        let (mut inputs, mut outputs, mut last) = (vec![again], Vec::new(), carried.initial);
        for ((&next, variable), last) in next.iter().zip(carried.values).zip(&mut last) {
            // Even an unchanged value is copied, which keeps its local allocated until the end of the body.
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

    /// Moves the insertion point to just before the enclosing loops that none of `values` depends on. It never moves
    /// out of a branch. [`Self::resume_loops`] moves it back.
    pub fn suspend_loops(&mut self, values: &[ValueId]) -> SuspendedLoops {
        let min_depth = values.iter().map(|&value| self.depth_of(value)).max().unwrap_or(0);
        let count = self.open[min_depth + 1..].iter().rev().take_while(|&&block| self.blocks[block].is_loop).count();
        let blocks = self.open.split_off(self.open.len() - count);
        let outer = self.current();
        let effects = &mut self.blocks[outer].effects;
        // A loop begins with two effects: the copies to its variables, and itself.
        SuspendedLoops { blocks, effects: effects.split_off(effects.len() - if count > 0 { 2 } else { 0 }) }
    }

    pub fn resume_loops(&mut self, suspended: SuspendedLoops) {
        let outer = self.current();
        self.blocks[outer].effects.extend(suspended.effects);
        self.open.extend(suspended.blocks);
    }

    /// Sets the label of the loop that the whole function is called in, for the source map.
    pub fn set_label(&mut self, label: Option<usize>) {
        self.blocks[0].label = label;
    }

    pub fn label(&self) -> Option<usize> {
        self.blocks[self.current()].label
    }
}
