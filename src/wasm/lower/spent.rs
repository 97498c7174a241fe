//! Finds the frozen inputs that are *spent* once `prepare` has run, so that their memory can be used again.
//!
//! A kernel cannot give memory back. So the packed copies are laid over the inputs that they are made from, but lower
//! by a gap, which is just wide enough that no copy reaches an input that is still to be read:
//!
//! ```text
//! before prepare   |  gap  |   A   |  B  |  C  |
//! after            |   Ap  |  Bp |  Cp |         the rest is free for the temporaries of a run
//! ```

use super::analysis::StmtInfo;
use crate::ir::{Role, TensorId};
use crate::nest::{Nest, Stmt};
use crate::wasm::abi::FIXED_INPUTS_BIT;

/// What `prepare` fills and the inputs that it spends, in order: a buffer where it is first written, and an input after
/// the statement that is the last to read it.
pub fn turnover(nest: &Nest, [prepare, run]: &[Vec<StmtInfo>; 2]) -> Vec<TensorId> {
    let (mut last_reads, mut is_listed) = (vec![None; nest.buffers.len()], vec![false; nest.buffers.len()]);
    for (position, info) in prepare.iter().enumerate() {
        // It may run again after a resize, or be straight-line code, whose loads can move past a later store.
        let needs_it_later = info.depends_on & !FIXED_INPUTS_BIT != 0 || !matches!(info.stmt, Stmt::Loop(_));
        for buffer in &info.touched {
            last_reads[buffer.0] =
                if needs_it_later { Some(usize::MAX) } else { last_reads[buffer.0].max(Some(position)) };
        }
    }
    run.iter().flat_map(|info| &info.touched).for_each(|buffer| last_reads[buffer.0] = None);
    let mut order = Vec::new();
    for (position, info) in prepare.iter().enumerate() {
        let has_role = |id: &TensorId, role| nest.buffers[id.0].role == role && !nest.buffers[id.0].is_open();
        let is_new = |id: &&TensorId| has_role(id, Role::Kept) && !std::mem::replace(&mut is_listed[id.0], true);
        order.extend(info.touched.iter().filter(is_new));
        let is_spent = |id: &&TensorId| has_role(id, Role::Input { fixed: true }) && last_reads[id.0] == Some(position);
        order.extend(info.touched.iter().filter(is_spent));
    }
    order
}
