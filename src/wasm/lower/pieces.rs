//! A statement that is too large for one function is worked out in several, which hand on their values in memory.

use super::Lowering;
use super::evaluate::{Values, position, visit_inputs};
use super::survey::Item;
use crate::ir::{ExprId, Node};
use crate::wasm::machine::Code::{self, *};
use crate::wasm::machine::{Address, Source, Type, Val};
use crate::wasm::memory::Place;
use crate::wasm::select::Form;

/// The nodes of one piece. Engines allow a function 50,000 locals, and take ever longer to optimize a large one.
pub const PIECE_NODES: usize = 20_000;
/// How far below its roots a statement looks at values, as it does for the factors of a sum of products.
const LEVELS_SEEN: usize = 3;
const SLOT_BYTES: usize = 16;

/// Where a piece has left the parts of a value.
#[derive(Clone, Copy)]
struct Left {
    place: Place,
    slot: usize,
    part_type: Type,
    /// The first node of the latest piece that holds it.
    held_by: usize,
}

fn load_and_store(part_type: Type) -> (Code, Code) {
    match part_type {
        Type::I32 => (i32_load, i32_store),
        Type::I64 => (i64_load, i64_store),
        Type::F32 => (f32_load, f32_store),
        Type::F64 => (f64_load, f64_store),
        Type::V128 => (v128_load, v128_store),
    }
}

impl Lowering<'_, '_> {
    /// Afterwards only the values at the statement's roots, and just below them, may be used.
    pub(super) fn evaluate_in_pieces(&mut self, item: &Item, demands: &[usize], values: &mut Values) {
        let (exprs, ids, lanes) = (&self.nest.exprs, &item.exprs, self.frame.lanes);
        let mut last_uses = vec![0; ids.len()];
        for (at, &id) in ids.iter().enumerate() {
            visit_inputs(exprs, id, &mut |operand| last_uses[position(ids, operand)] = at);
        }
        let mut seen = item.stmt.roots();
        for _ in 0..LEVELS_SEEN {
            seen.clone().into_iter().for_each(|id| exprs.node(id).visit_operands(&mut |operand| seen.push(operand)));
        }
        seen.iter().for_each(|&id| last_uses[position(ids, id)] = ids.len());

        self.flush_all();
        let mut left = vec![None; ids.len()];
        while values.len() < ids.len() {
            let first = values.len();
            self.call_new_function(item, &[], &[], &mut |this, _| {
                this.frame.lanes = lanes;
                while values.len() < ids.len() && this.frame.graph.size() < PIECE_NODES {
                    let at = values.len();
                    visit_inputs(exprs, ids[at], &mut |id| this.take_over(id, first, &mut left, values));
                    this.evaluate_next(demands[at], values);
                }
                let needed_later = (first..values.len()).filter(|&at| last_uses[at] >= values.len());
                this.leave(&needed_later.map(|at| ids[at]).collect::<Vec<_>>(), first, &mut left, values);
            });
        }
        seen.into_iter().for_each(|id| self.take_over(id, ids.len(), &mut left, values));
    }

    fn slot_address(&mut self, place: Place, slot: usize) -> Address {
        let (pointer, offset) = self.start_of(place);
        Address { pointer, offset: offset as u32 + (slot * SLOT_BYTES) as u32 }
    }

    fn leave(&mut self, ids: &[ExprId], piece: usize, left: &mut [Option<Left>], values: &Values) {
        let exprs = &self.nest.exprs;
        let parts = |id: ExprId| if let Node::Const(_) = exprs.node(id) { &[] } else { values.get(id).parts() };
        let slots: usize = ids.iter().map(|&id| parts(id).len()).sum();
        let place = self.module.memory.reserve((slots * SLOT_BYTES) as u64, self.frame.scratch.is_some());
        let mut slot = 0;
        for &id in ids {
            let part_type = self.frame.graph.type_of(values.get(id).parts()[0]);
            left[values.position(id)] = Some(Left { place, slot, part_type, held_by: piece });
            for &part in parts(id) {
                let address = self.slot_address(place, slot);
                self.frame.graph.store(load_and_store(part_type).1, 0, address, part);
                slot += 1;
            }
        }
    }

    /// Makes a value of an earlier piece one of the present function.
    fn take_over(&mut self, id: ExprId, piece: usize, left: &mut [Option<Left>], values: &mut Values) {
        let Some(own) = left[values.position(id)].as_mut().filter(|own| own.held_by != piece) else { return };
        own.held_by = piece;
        let value = values.get_mut(id);
        let parts: &mut [Val] = match (self.nest.exprs.node(id), &mut value.form) {
            (Node::Const(constant), _) => return *value = self.selector().constant(*constant),
            (_, Form::Uniform(scalar)) => std::slice::from_mut(scalar),
            (_, Form::Varying(group)) => &mut group.parts,
        };
        for (at, part) in parts.iter_mut().enumerate() {
            let address = self.slot_address(own.place, own.slot + at);
            *part = self.frame.graph.load(load_and_store(own.part_type).0, Source::Volatile, address);
        }
    }
}
