//! Cheaper addresses in innermost loops, whose speed is often that at which a processor takes in instructions.

use super::Code::*;
use super::graph::{Action, BlockId, Effect, Key, Kind};
use super::{Code, Graph, Type, Val};
use crate::sorting::Order;

/// More would not stay in the general registers of x64.
const MOST_POINTERS: usize = 6;

impl Graph {
    /// For a graph that is complete: it changes nodes in place.
    pub(super) fn cheapen_addresses(&mut self) {
        let mut members: Vec<Vec<Val>> = vec![Vec::new(); self.blocks.len()];
        (0..).zip(&self.nodes).for_each(|(id, node)| members[node.home].push(Val(id)));
        for (block, members) in members.iter().enumerate() {
            let is_loop = |effect: &Effect| matches!(effect.action, Action::Loop(_));
            if self.blocks[block].is_loop && !self.blocks[block].effects.iter().any(is_loop) {
                self.bump_pointers(block, members);
                self.share_offsets(block, members);
            }
        }
    }

    fn add_node(&mut self, code: Code, operands: [Val; 2], home: BlockId) -> Val {
        self.push(Key::new(Kind::Op(code, 0), Type::I32, &operands), home)
    }

    /// Turns each `invariant + counter * stride` into a variable that grows by `stride`.
    fn bump_pointers(&mut self, block: BlockId, members: &[Val]) {
        let Some((counter, start)) = self.blocks[block].counter else { return };
        let operands = |code: Code, value: Val| match &self.node(value).key {
            key if key.kind == Kind::Op(code, 0) => Some((key.operands()[0], key.operands()[1])),
            _ => None,
        };
        let as_pointer = |&pointer: &Val| {
            let (invariant, term) = operands(i32_add, pointer)?;
            let (factor, stride) = operands(i32_mul, term)?;
            let is_affine = self.node(invariant).home != block && factor == counter;
            (is_affine && self.as_constant(stride).is_some()).then_some((pointer, invariant, stride))
        };
        let pointers: Vec<_> = members.iter().filter_map(as_pointer).collect();
        if pointers.len() > MOST_POINTERS {
            return;
        }
        let parent = self.blocks[block].parent;
        let is_entry = |effect: &Effect| matches!(effect.action, Action::Loop(body) if body == block);
        let Some(entry) = self.blocks[parent].effects.iter().position(is_entry) else { return };
        for (pointer, invariant, stride) in pointers {
            let first = if self.as_constant(start) == Some(0) {
                invariant
            } else {
                let skipped = self.add_node(i32_mul, [start, stride], parent);
                self.add_node(i32_add, [invariant, skipped], parent)
            };
            self.nodes[pointer.0 as usize].key = Key::new(Kind::Variable, Type::I32, &[]);
            let next = self.add_node(i32_add, [pointer, stride], block);
            let repeat = self.blocks[block].effects.len() - 1;
            for (block, effect, value) in [(parent, entry - 1, first), (block, repeat, next)] {
                self.blocks[block].effects[effect].inputs.push(value);
                self.blocks[block].effects[effect].outputs.push(pointer);
            }
        }
    }

    /// V8 spends an instruction on each distinct offset of the loads that splat or extend. So offsets that form a
    /// grid, like those of a tile's rows and unrolled steps, become a pointer for each row and an offset for each step.
    fn share_offsets(&mut self, block: BlockId, members: &[Val]) {
        let as_load = |&load: &Val| match self.node(load).key.kind {
            Kind::Load { code, offset, .. } if code.transforms() => {
                Some((self.node(load).key.operands()[0], offset, load))
            }
            _ => None,
        };
        let mut loads: Vec<(Val, u32, Val)> = members.iter().filter_map(as_load).collect();
        loads.order();
        let mut spare = MOST_POINTERS;
        for grid in loads.chunk_by(|a, b| a.0 == b.0) {
            let is_grid = |&rows: &usize| {
                let steps = grid.len() / rows;
                let is_like_first = |at: usize| grid[at].1 - grid[at - at % steps].1 == grid[at % steps].1 - grid[0].1;
                steps > 1 && steps * rows == grid.len() && (0..grid.len()).all(is_like_first)
            };
            let Some(rows) = (3..=spare).filter(is_grid).min_by_key(|rows| rows + grid.len() / rows) else { continue };
            spare -= rows;
            for row in grid.chunks(grid.len() / rows).skip(1) {
                let distance = row[0].1 - grid[0].1;
                let operands = [grid[0].0, self.i32(distance.into())];
                let pointer = self.add_node(i32_add, operands, block);
                for &(_, _, load) in row {
                    let key = &mut self.nodes[load.0 as usize].key;
                    if let Kind::Load { offset, .. } = &mut key.kind {
                        *offset -= distance;
                    }
                    *key = Key::new(key.kind, key.result, &[pointer]);
                }
            }
        }
    }
}
