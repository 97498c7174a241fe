//! Finds the loads that read next to each other, so that they can share their instructions.
//!
//! Two loads of a buffer are *siblings* if they are in one run of straight-line statements, and their positions differ
//! only by a constant. The channels of a pixel are siblings, and so are the copies of a load in an unrolled loop. If
//! each of them fetches the elements of the others too, they all emit the same loads, of which the graph keeps one.
//! For `X: u8[100, 3]`, with lanes along `i`:
//!
//! ```text
//! X[i, 0]       also fetches 0 elements before its own, and 2 after
//! X[i, 1]       1 before, and 1 after
//! X[i, 2]       2 before, and 0 after
//! ```

use rustc_hash::FxHashMap;

use super::analysis::StmtInfo;
use crate::ir::{Index, Node, TensorId, Var};
use crate::nest::{Nest, Stmt};
use crate::support::sorting::Order;

/// The constants of the positions that are read, by buffer and by the rest of the position.
type Constants = FxHashMap<(TensorId, Index), Vec<i64>>;

/// The loads of a run of straight-line statements.
#[derive(Default)]
pub struct Siblings<'a> {
    run: &'a [StmtInfo<'a>],
    /// It is computed on first use, since most runs have only dense loads.
    found: Option<Constants>,
}

/// How many more bytes a load fetches around each of its elements, for the sake of its siblings.
#[derive(Clone, Copy, Default)]
pub struct Margins {
    pub before: i64,
    /// Those before and those after.
    pub total: i64,
}

impl<'a> Siblings<'a> {
    pub fn in_run(run: &'a [StmtInfo<'a>]) -> Siblings<'a> {
        Siblings { run, found: None }
    }

    /// The margins of a load of elements of `size` bytes, which together are at most `room` bytes. They never reach
    /// below the start of the buffer.
    pub fn margins(&mut self, nest: &Nest, buffer: TensorId, position: &Index, size: i64, room: i64) -> Margins {
        let found = self.found.get_or_insert_with(|| {
            let mut found = Constants::default();
            collect(nest, self.run, None, &mut found);
            for constants in found.values_mut() {
                constants.order_distinct();
            }
            found
        });
        let constant = position.constant();
        let Some(all) = found.get(&(buffer, position.clone() - constant)) else { return Margins::default() };
        let Ok(index) = all.binary_search(&constant) else { return Margins::default() };
        let (first, last) = cluster_of(all, index, room / size);
        Margins { before: (constant - first) * size, total: (last - first) * size }
    }
}

/// Adds each load in `infos` that is in a vector loop and may not be dense.
fn collect(nest: &Nest, infos: &[StmtInfo], lanes: Option<Var>, found: &mut Constants) {
    for info in infos {
        for &id in &info.exprs {
            if let (Node::Load(buffer, subscripts), Some(lanes)) = (nest.exprs.node(id), lanes)
                && let position = Index::flatten(subscripts, &nest.buffers[buffer.0].shape)
                && (position.has_data() || !matches!(position.linear_in(lanes), Some((0 | 1, _))))
                // A load that needs a check to be in range may come after its sibling, and the check with it.
                && position.range().lo >= 0
            {
                let constant = position.constant();
                found.entry((*buffer, position - constant)).or_default().push(constant);
            }
        }
        collect(nest, &info.body, if let Stmt::Lanes(var, _) = info.stmt { Some(*var) } else { lanes }, found);
    }
}

/// Cuts the sorted numbers `all` from left to right into clusters whose ends are at most `reach` apart, and returns the
/// ends of the one that holds `all[index]`. It looks only at the numbers near that one, so that the cost of a load does
/// not grow with the length of the run.
fn cluster_of(all: &[i64], index: usize, reach: i64) -> (i64, i64) {
    const MAX_LOOKBACK: usize = 192;
    let floor = index / MAX_LOOKBACK * MAX_LOOKBACK;
    // A wider gap always starts a new cluster, so the cutting can begin there.
    let mut first = (floor + 1..=index).rev().find(|&index| all[index] - all[index - 1] > reach).unwrap_or(floor);
    loop {
        let end = first + all[first..].iter().take_while(|&&other| other - all[first] <= reach).count();
        if end > index {
            return (all[first], all[end - 1]);
        }
        first = end;
    }
}
