//! Spreads a statement that is too large for one function over several functions, called *pieces*.
//!
//! Engines limit the size of a function, and take ever longer to optimize a large one. So the nodes of a huge
//! expression are computed in order, and a new piece begins whenever the current one is full. The values that later
//! pieces need are spilled to memory, and reloaded there. In outline:
//!
//! ```text
//! Y[i] = t1 + t2 + ... + tn       piece_1:  spill[0] = t1 + ... + tk
//!                                 piece_2:  spill[1] = spill[0] + ... + tn
//!                                 caller:   piece_1(i); piece_2(i); Y[i] = spill[1]
//! ```
//!
//! The operations and their grouping stay the same. Constants are not spilled, but created again where they are needed.

use super::Lowering;
use super::analysis::StmtInfo;
use super::evaluate::{ExprValues, position, visit_inputs};
use crate::ir::{ExprId, Exprs, Node};
use crate::nest::Stmt;
use crate::wasm::machine::Opcode::{self, *};
use crate::wasm::machine::{Address, Source, Type, ValueId};
use crate::wasm::memory::Place;
use crate::wasm::select::Form;

/// A piece ends once it has this many nodes. Engines allow a function only 50,000 locals.
pub const MAX_PIECE_NODES: usize = 20_000;
/// How many operands deep below its roots a statement may look at values, as `sums.rs` does for the factors of a
/// product.
const MAX_DEPTH_USED: usize = 3;
const SLOT_BYTES: usize = 16;

/// Where a value has been spilled. Its parts are in consecutive slots.
#[derive(Clone, Copy)]
struct Spill {
    place: Place,
    slot: usize,
    part_type: Type,
    /// The latest piece that has the value in its graph. A piece is identified by the position of its first node.
    loaded_in: usize,
}

fn load_and_store(part_type: Type) -> (Opcode, Opcode) {
    match part_type {
        Type::I32 => (i32_load, i32_store),
        Type::I64 => (i64_load, i64_store),
        Type::F32 => (f32_load, f32_store),
        Type::F64 => (f64_load, f64_store),
        Type::V128 => (v128_load, v128_store),
    }
}

/// The roots of a statement, and their operands down to [`MAX_DEPTH_USED`]. A node may be listed more than once.
fn nodes_near_roots(exprs: &Exprs, stmt: &Stmt) -> Vec<ExprId> {
    let mut nodes = stmt.roots();
    for _ in 0..MAX_DEPTH_USED {
        nodes.clone().into_iter().for_each(|id| exprs.node(id).visit_operands(&mut |operand| nodes.push(operand)));
    }
    nodes
}

/// For each of `ids`, the position of its last user, or `ids.len()` if the caller uses it.
fn last_uses(exprs: &Exprs, ids: &[ExprId], used_by_caller: &[ExprId]) -> Vec<usize> {
    let mut last_uses = vec![0; ids.len()];
    for (index, &id) in ids.iter().enumerate() {
        visit_inputs(exprs, id, &mut |operand| last_uses[position(ids, operand)] = index);
    }
    used_by_caller.iter().for_each(|&id| last_uses[position(ids, id)] = ids.len());
    last_uses
}

impl Lowering<'_, '_> {
    /// Computes all of a statement's nodes. Afterwards, only the values of [`nodes_near_roots`] may be used.
    pub(super) fn evaluate_in_pieces(&mut self, info: &StmtInfo, demands: &[usize], values: &mut ExprValues) {
        let (exprs, ids, lanes) = (&self.nest.exprs, &info.exprs, self.function.lanes);
        let used_by_caller = nodes_near_roots(exprs, info.stmt);
        let last_uses = last_uses(exprs, ids, &used_by_caller);

        self.flush_all();
        let mut spills = vec![None; ids.len()];
        while values.len() < ids.len() {
            let piece = values.len();
            self.call_new_function(info, &[], &[], &mut |this, _| {
                this.function.lanes = lanes;
                while values.len() < ids.len() && this.function.graph.size() < MAX_PIECE_NODES {
                    let index = values.len();
                    visit_inputs(exprs, ids[index], &mut |id| this.reload(id, piece, &mut spills, values));
                    this.evaluate_next(demands[index], values);
                }
                let needed_later = (piece..values.len()).filter(|&index| last_uses[index] >= values.len());
                this.spill(&needed_later.map(|index| ids[index]).collect::<Vec<_>>(), piece, &mut spills, values);
            });
        }
        used_by_caller.into_iter().for_each(|id| self.reload(id, ids.len(), &mut spills, values));
    }

    fn slot_address(&mut self, place: Place, slot: usize) -> Address {
        let (pointer, offset) = self.start_of(place);
        Address { pointer, offset: offset as u32 + (slot * SLOT_BYTES) as u32 }
    }

    /// Stores the values `ids` of the current piece to memory.
    fn spill(&mut self, ids: &[ExprId], piece: usize, spills: &mut [Option<Spill>], values: &ExprValues) {
        let exprs = &self.nest.exprs;
        let parts = |id: ExprId| if let Node::Const(_) = exprs.node(id) { &[] } else { values.get(id).parts() };
        let slots: usize = ids.iter().map(|&id| parts(id).len()).sum();
        let place = self.module.memory.reserve((slots * SLOT_BYTES) as u64, self.function.scratch.is_some());
        let mut slot = 0;
        for &id in ids {
            let part_type = self.function.graph.type_of(values.get(id).parts()[0]);
            spills[values.position(id)] = Some(Spill { place, slot, part_type, loaded_in: piece });
            for &part in parts(id) {
                let address = self.slot_address(place, slot);
                self.function.graph.store(load_and_store(part_type).1, 0, address, part);
                slot += 1;
            }
        }
    }

    /// Loads a spilled value into the current piece, unless it is there already.
    fn reload(&mut self, id: ExprId, piece: usize, spills: &mut [Option<Spill>], values: &mut ExprValues) {
        let Some(spill) = spills[values.position(id)].as_mut().filter(|spill| spill.loaded_in != piece) else { return };
        spill.loaded_in = piece;
        let value = values.get_mut(id);
        let parts: &mut [ValueId] = match (self.nest.exprs.node(id), &mut value.form) {
            (Node::Const(constant), _) => return *value = self.selector().constant(*constant),
            (_, Form::Uniform(scalar)) => std::slice::from_mut(scalar),
            (_, Form::Varying(group)) => &mut group.parts,
        };
        for (index, part) in parts.iter_mut().enumerate() {
            let address = self.slot_address(spill.place, spill.slot + index);
            *part = self.function.graph.load(load_and_store(spill.part_type).0, Source::Volatile, address);
        }
    }
}
