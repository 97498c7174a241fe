//! Finds which statements of `prepare` have to run again after a change of open sizes.
//!
//! Packed weights should not be packed again because the batch has grown. So each statement runs only if something
//! that it depends on has changed, which the caller says in the header's word [`UNCHANGED`]:
//!
//! ```text
//! P = W @ W                  runs again if a fixed input has changed
//! S = sum(V, axis=0) + N     or N has
//! Q = P + S                  or N has, because it reads S
//! ```

use super::Lowering;
use super::analysis::StmtInfo;
use crate::ir::{Atom, Index, Role};
use crate::nest::{Nest, Stmt};
use crate::wasm::abi::{FIXED_INPUTS_BIT, UNCHANGED, bit_of_size};
use crate::wasm::machine::Opcode::{i32_and, i32_ne};

/// The bits of the sizes that a statement itself uses.
fn own_bits(nest: &Nest, info: &StmtInfo) -> i32 {
    let (mut bits, list) = (FIXED_INPUTS_BIT, std::slice::from_ref(info.stmt));
    let mut note = |index: &Index| {
        index.visit(&mut |atom| {
            if let Atom::Size(size) = atom {
                bits |= bit_of_size(size.id);
            }
        })
    };
    Stmt::visit_all(list, &mut |stmt| stmt.visit_indices(&mut note));
    Stmt::nodes(list, &nest.exprs).into_iter().flat_map(|id| nest.exprs.node(id).indices()).for_each(&mut note);
    info.touched.iter().flat_map(|buffer| &nest.buffers[buffer.0].shape).for_each(note);
    bits
}

/// Sets `depends_on` in the top-level statements of `prepare`.
pub fn find_dependencies(nest: &Nest, infos: &mut [StmtInfo]) {
    for info in infos.iter_mut().filter(|info| !matches!(info.stmt, Stmt::Alloc(_))) {
        info.depends_on = own_bits(nest, info);
    }
    // All the statements that write a buffer run together. So do all that use a temporary, which is not kept.
    let (mut of_buffers, mut has_changed) = (vec![0; nest.buffers.len()], true);
    while std::mem::take(&mut has_changed) {
        for info in infos.iter_mut() {
            info.depends_on = info.touched.iter().fold(info.depends_on, |bits, buffer| bits | of_buffers[buffer.0]);
            for buffer in &info.touched {
                if info.written.contains(buffer) || nest.buffers[buffer.0].role == Role::Temporary {
                    has_changed |= std::mem::replace(&mut of_buffers[buffer.0], info.depends_on) != info.depends_on;
                }
            }
        }
    }
}

impl<'b> Lowering<'_, 'b> {
    pub(super) fn unless_unchanged(&mut self, info: &'b StmtInfo<'b>) {
        let unchanged = self.fixed_word(self.function.base, UNCHANGED);
        let graph = &mut self.function.graph;
        let needed = graph.i32(info.depends_on.into());
        let both = graph.op(i32_and, &[unchanged, needed]);
        let is_stale = graph.op(i32_ne, &[both, needed]);
        self.guarded(is_stale, &info.written, &mut |this| {
            this.statement(info);
            this.flush_all();
        });
    }
}
