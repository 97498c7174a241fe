//! How much code statements come to, and the limit on what copies of loops may make of it.

use super::{Label, Stmt, Unroll};
use crate::diagnostic::{Diagnostic, Kind};
use crate::ir::Exprs;

/// The nodes that unrolling may add to a kernel, and that the parts of one loop may come to.
pub const MAX_NODES: i64 = 500_000;

/// How many nodes these statements have as they stand, with heavy indices counting for more.
pub fn size(exprs: &Exprs, list: &[Stmt]) -> i64 {
    let mut nodes = 0;
    Stmt::visit_all(list, &mut |stmt| {
        stmt.visit_indices(&mut |index| nodes += 1 + index.size() as i64);
        nodes += stmt.direct_nodes(exprs).into_iter().fold(1, |sum, id| sum + exprs.node(id).size() as i64);
    });
    nodes
}

/// Roughly how many they come to once they are unrolled.
pub fn weight(exprs: &Exprs, list: &[Stmt]) -> i64 {
    let weight_of = |stmt: &Stmt| {
        let copies = match stmt {
            Stmt::Loop(for_loop) => {
                let steps = for_loop.max_trips().max(1) / for_loop.lanes.map_or(1, |lanes| lanes.count);
                match for_loop.unroll {
                    Unroll::No => 1,
                    Unroll::By(factor) => steps.min(factor + 1).max(1),
                    Unroll::Full => steps.max(1),
                }
            }
            _ => 1,
        };
        weight(exprs, stmt.body()).saturating_mul(copies).saturating_add(stmt.direct_nodes(exprs).len() as i64 + 1)
    };
    list.iter().map(weight_of).fold(0, i64::saturating_add)
}

/// `action` is such as "unrolling".
pub fn too_large(action: &str, label: &Label) -> Diagnostic {
    let message = format!("{action} the loop {} of {} makes more than {MAX_NODES} nodes", label.name, label.stage);
    Diagnostic::new(Kind::Limit, label.span(), message)
}
