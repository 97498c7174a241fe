//! Cheaper addresses and positions in innermost loops, whose speed is often that at which a processor takes in instructions.

use super::Code::*;
use super::graph::{Action, BlockId, Effect, Key, Kind};
use super::{Code, Graph, Type, Val};
use crate::support::sorting::Order;

/// More would not stay in the general registers of x64.
const MAX_POINTERS: usize = 6;
/// The counter in every lane, and a few vectors that are made from it.
const MAX_POSITIONS: usize = 5;

/// An integer, or a vector of them, that grows by `stride` in each turn of a loop.
#[derive(Clone, Copy)]
struct Follower {
    value: Val,
    /// What it is in the first turn.
    first: Val,
    stride: u32,
}

impl Graph {
    /// For a graph that is complete: it changes nodes in place.
    pub(super) fn cheapen_addresses(&mut self) {
        let mut members: Vec<Vec<Val>> = vec![Vec::new(); self.blocks.len()];
        (0..).zip(&self.nodes).for_each(|(id, node)| members[node.home].push(Val(id)));
        for (block, members) in members.iter().enumerate() {
            let is_loop = |effect: &Effect| matches!(effect.action, Action::Loop(_));
            if self.blocks[block].is_loop && !self.blocks[block].effects.iter().any(is_loop) {
                self.bump_followers(block, members);
                self.share_offsets(block, members);
            }
        }
    }

    fn add_node(&mut self, code: Code, operands: &[Val], home: BlockId) -> Val {
        self.push(Key::new(Kind::Op(code, 0), code.result(), operands), home)
    }

    /// Turns each address, and each vector of positions, that follows the counter into a variable that is bumped.
    fn bump_followers(&mut self, block: BlockId, members: &[Val]) {
        let Some((counter, start)) = self.blocks[block].counter else { return };
        let parent = self.blocks[block].parent;
        let is_entry = |effect: &Effect| matches!(effect.action, Action::Loop(body) if body == block);
        let Some(entry) = self.blocks[parent].effects.iter().rposition(is_entry) else { return };
        let mut followers = vec![Follower { value: counter, first: start, stride: 1 }];
        let (mut pointers, mut positions) = (Vec::new(), Vec::new());
        for &value in members {
            let key = self.node(value).key;
            let Kind::Op(code @ (i32_add | i32_mul | i32x4_splat | i32x4_add), _) = key.kind else { continue };
            let mut operands = key.operands().to_vec();
            let mut moving = (0..operands.len()).filter(|&at| self.node(operands[at]).home == block);
            let (Some(at), None) = (moving.next(), moving.next()) else { continue };
            let Ok(found) = followers.binary_search_by_key(&operands[at], |own| own.value) else { continue };
            let from = followers[found];
            let Some(factor) = (if code == i32_mul { self.as_constant(operands[1]) } else { Some(1) }) else {
                continue;
            };
            operands[at] = from.first;
            let first = self.simplified(code, 0, &operands).unwrap_or_else(|| self.add_node(code, &operands, parent));
            let follower = Follower { value, first, stride: from.stride.wrapping_mul(factor as u32) };
            followers.push(follower);
            if key.result == Type::V128 {
                positions.push(follower);
            } else if code == i32_add && self.operand_of(i32_mul, from.value) == Some(counter) {
                pointers.push(follower);
            }
        }
        for (list, most) in [(pointers, MAX_POINTERS), (positions, MAX_POSITIONS)] {
            for &Follower { value, first, stride } in list.iter().filter(|_| list.len() <= most) {
                let (code, step) = match self.type_of(value) {
                    Type::V128 => (i32x4_add, self.vector(4, &|_| stride.into())),
                    _ => (i32_add, self.i32(stride.into())),
                };
                self.nodes[value.0 as usize].key = Key::new(Kind::Variable, code.result(), &[]);
                let next = self.add_node(code, &[value, step], block);
                let repeat = self.blocks[block].effects.len() - 1;
                for (block, effect, input) in [(parent, entry - 1, first), (block, repeat, next)] {
                    self.blocks[block].effects[effect].inputs.push(input);
                    self.blocks[block].effects[effect].outputs.push(value);
                }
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
        let mut spare = MAX_POINTERS;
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
                let pointer = self.add_node(i32_add, &operands, block);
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
