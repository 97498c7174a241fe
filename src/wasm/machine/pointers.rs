//! Makes the address arithmetic of innermost loops cheaper. The speed of such a loop is often limited by how many
//! instructions the processor can decode, so each one counts.
//!
//! The first rewrite is strength reduction. An address that grows by a constant in each iteration becomes a pointer
//! that is incremented. So does a vector of indices, such as the positions in an `argmax`.
//!
//! ```text
//! for i in start..end:          p = X + start*16
//!   load(X + i*16)              for i in start..end:
//!                                 load(p)
//!                                 p += 16
//! ```
//!
//! The second is for V8, which spends an extra instruction on each distinct offset of a load that splats or extends.
//! Where such offsets form a grid, as the rows and the unrolled iterations of a tile do, each row gets a pointer, and
//! all rows share the offsets:
//!
//! ```text
//! p+0,  p+4,  p+8               p+0, p+4, p+8
//! p+40, p+44, p+48              q+0, q+4, q+8       # q = p + 40
//! p+80, p+84, p+88              r+0, r+4, r+8       # r = p + 80
//! ```

use super::Opcode::*;
use super::graph::{Action, BlockId, Effect, NodeKey, NodeKind};
use super::{Graph, Opcode, Type, ValueId};
use crate::support::sorting::Order;

/// More pointers than this would not stay in the general registers of x64.
const MAX_POINTERS: usize = 6;
/// Enough for a vector of the counter, and a few vectors that are derived from it.
const MAX_INDEX_VECTORS: usize = 5;

/// An integer, or a vector of integers, that grows by `stride` in each iteration of a loop.
#[derive(Clone, Copy)]
struct InductionVariable {
    value: ValueId,
    /// Its value in the first iteration.
    first: ValueId,
    stride: u32,
}

/// The pointer of a load, its offset, and the load itself.
type OffsetLoad = (ValueId, u32, ValueId);

/// Into how many rows, from 3 to `max_rows`, the sorted loads of one pointer can be cut so that all rows have the same
/// relative offsets. Of several ways, it picks the one with the fewest pointers and offsets in total.
fn best_row_count(loads: &[OffsetLoad], max_rows: usize) -> Option<usize> {
    let is_grid = |&rows: &usize| {
        let (columns, offset) = (loads.len() / rows, |index: usize| loads[index].1);
        let is_like_first_row = |index: usize| {
            let column = index % columns;
            offset(index) - offset(index - column) == offset(column) - offset(0)
        };
        columns > 1 && columns * rows == loads.len() && (0..loads.len()).all(is_like_first_row)
    };
    (3..=max_rows).filter(is_grid).min_by_key(|rows| rows + loads.len() / rows)
}

impl Graph {
    /// Rewrites every innermost loop. It changes nodes in place, so the graph must be complete.
    pub(super) fn optimize_addresses(&mut self) {
        let mut members: Vec<Vec<ValueId>> = vec![Vec::new(); self.blocks.len()];
        (0..).zip(&self.nodes).for_each(|(id, node)| members[node.home].push(ValueId(id)));
        for (block, members) in members.iter().enumerate() {
            let is_loop = |effect: &Effect| matches!(effect.action, Action::Loop(_));
            if self.blocks[block].is_loop && !self.blocks[block].effects.iter().any(is_loop) {
                self.reduce_strength(block, members);
                self.share_offsets(block, members);
            }
        }
    }

    fn add_node(&mut self, code: Opcode, operands: &[ValueId], home: BlockId) -> ValueId {
        self.push(NodeKey::new(NodeKind::Op(code, 0), code.result(), operands), home)
    }

    /// Turns the addresses and index vectors that are linear in the loop's counter into variables that are incremented.
    /// `members` are the values whose home is the loop's `block`.
    fn reduce_strength(&mut self, block: BlockId, members: &[ValueId]) {
        let Some((counter, start)) = self.blocks[block].counter else { return };
        let is_entry = |effect: &Effect| matches!(effect.action, Action::Loop(body) if body == block);
        let Some(entry) = self.blocks[self.blocks[block].parent].effects.iter().rposition(is_entry) else { return };
        let mut known = vec![InductionVariable { value: counter, first: start, stride: 1 }];
        let (mut pointers, mut index_vectors) = (Vec::new(), Vec::new());
        for &value in members {
            let Some((derived, from)) = self.derive_induction(value, &known) else { continue };
            known.push(derived);
            if self.type_of(value) == Type::V128 {
                index_vectors.push(derived);
            } else if self.operand_of(i32_add, value).is_some() && self.operand_of(i32_mul, from) == Some(counter) {
                pointers.push(derived);
            }
        }
        for (candidates, max_count) in [(pointers, MAX_POINTERS), (index_vectors, MAX_INDEX_VECTORS)] {
            if candidates.len() <= max_count {
                candidates.into_iter().for_each(|induction| self.carry_through_loop(induction, block, entry));
            }
        }
    }

    /// Recognizes `value` as an induction variable if it is a sum, a constant multiple or a splat of one of `known`,
    /// and any other operand is loop-invariant. Also returns that one. `known` is sorted by value.
    fn derive_induction(
        &mut self,
        value: ValueId,
        known: &[InductionVariable],
    ) -> Option<(InductionVariable, ValueId)> {
        let (key, block) = (self.node(value).key, self.node(value).home);
        let NodeKind::Op(code @ (i32_add | i32_mul | i32x4_splat | i32x4_add), _) = key.kind else { return None };
        let mut operands = key.operands().to_vec();
        let mut in_loop = (0..operands.len()).filter(|&index| self.node(operands[index]).home == block);
        let (Some(index), None) = (in_loop.next(), in_loop.next()) else { return None };
        let from = known[known.binary_search_by_key(&operands[index], |induction| induction.value).ok()?];
        let factor = if code == i32_mul { self.as_constant(operands[1])? } else { 1 };
        operands[index] = from.first;
        let parent = self.blocks[block].parent;
        let first = self.simplified(code, 0, &operands).unwrap_or_else(|| self.add_node(code, &operands, parent));
        Some((InductionVariable { value, first, stride: from.stride.wrapping_mul(factor as u32) }, from.value))
    }

    /// Replaces the computation of an induction variable by a loop-carried variable. `entry` is the position of the
    /// loop among the effects of its parent, where the copy of the initial values comes just before it.
    fn carry_through_loop(
        &mut self,
        InductionVariable { value, first, stride }: InductionVariable,
        block: BlockId,
        entry: usize,
    ) {
        let (code, increment) = match self.type_of(value) {
            Type::V128 => (i32x4_add, self.vector(4, &|_| stride.into())),
            _ => (i32_add, self.i32(stride.into())),
        };
        self.nodes[value.0 as usize].key = NodeKey::new(NodeKind::Variable, code.result(), &[]);
        let next = self.add_node(code, &[value, increment], block);
        let (parent, repeat) = (self.blocks[block].parent, self.blocks[block].effects.len() - 1);
        for (block, effect, input) in [(parent, entry - 1, first), (block, repeat, next)] {
            self.blocks[block].effects[effect].inputs.push(input);
            self.blocks[block].effects[effect].outputs.push(value);
        }
    }

    /// Gives each row of a grid of splatting or extending loads a pointer, so that the rows share their offsets.
    fn share_offsets(&mut self, block: BlockId, members: &[ValueId]) {
        let as_load = |&load: &ValueId| match self.node(load).key.kind {
            NodeKind::Load { code, offset, .. } if code.is_splat_or_extending_load() => {
                Some((self.node(load).key.operands()[0], offset, load))
            }
            _ => None,
        };
        let mut loads: Vec<OffsetLoad> = members.iter().filter_map(as_load).collect();
        loads.order();
        let mut spare_pointers = MAX_POINTERS;
        for grid in loads.chunk_by(|a, b| a.0 == b.0) {
            let Some(rows) = best_row_count(grid, spare_pointers) else { continue };
            spare_pointers -= rows;
            for row in grid.chunks(grid.len() / rows).skip(1) {
                self.rebase_loads(row, row[0].1 - grid[0].1, block);
            }
        }
    }

    /// Moves `distance` from the offsets of loads that share a pointer into a new pointer.
    fn rebase_loads(&mut self, loads: &[OffsetLoad], distance: u32, block: BlockId) {
        let operands = [loads[0].0, self.i32(distance.into())];
        let pointer = self.add_node(i32_add, &operands, block);
        for &(_, _, load) in loads {
            let key = &mut self.nodes[load.0 as usize].key;
            if let NodeKind::Load { offset, .. } = &mut key.kind {
                *offset -= distance;
            }
            *key = NodeKey::new(key.kind, key.result, &[pointer]);
        }
    }
}
