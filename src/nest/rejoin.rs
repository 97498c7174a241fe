//! The pass `rejoin` joins the parts into which a parallel loop was cut. Threads wait for each other at the end of
//! every parallel loop, so as one loop the parts are shared out together and the threads meet only once. The tests that
//! this brings back run once for each iteration of the parallel loop, outside the loops within it.
//!
//! ```nest
//! input X: f32[100, 8]
//! output Y[i < 100, j] = X[max(i - 3, 0), j]
//! schedule Y { parallel(i) }
//! ```
//!
//! ```before-rejoin
//! output Y: f32[100, 8]
//! parallel for i in 0..3:
//!   for j in 0..8:
//!     Y[i, j] = X[0, j]
//! parallel for i in 3..100:
//!   for j in 0..8:
//!     Y[i, j] = X[i - 3, j]
//! ```
//!
//! ```after-rejoin
//! output Y: f32[100, 8]
//! parallel for i in 0..100:
//!   if i < 3:
//!     for j in 0..8:
//!       Y[i, j] = X[0, j]
//!   if i >= 3:
//!     for j in 0..8:
//!       Y[i, j] = X[i - 3, j]
//! ```

use super::{ForLoop, Nest, Stmt};
use crate::diagnostic::Result;
use crate::ir::{Exprs, Index, Var};

pub fn rejoin_parallel_loops(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(in_list(&mut nest.exprs, list))
}

fn in_list(exprs: &mut Exprs, list: Vec<Stmt>) -> Vec<Stmt> {
    let mut result = Vec::with_capacity(list.len());
    let mut rest = list.into_iter().peekable();
    while let Some(mut stmt) = rest.next() {
        match stmt {
            Stmt::Loop(first) if first.parallel => {
                let mut parts = vec![*first];
                while let Some(Stmt::Loop(next)) = rest.next_if(|next| continues(&parts, next)) {
                    parts.push(*next);
                }
                result.push(joined(exprs, parts).into());
            }
            _ => {
                if let Some(body) = stmt.body_mut() {
                    *body = in_list(exprs, std::mem::take(body));
                }
                result.push(stmt);
            }
        }
    }
    result
}

/// Different iterations of one parallel loop are independent, whichever of its copies they belong to.
fn continues(parts: &[ForLoop], next: &Stmt) -> bool {
    let Stmt::Loop(next) = next else { return false };
    let is_before = |part: &ForLoop| {
        next.var.range.lo > part.var.range.hi || next.is_open() && (next.start.clone() - &part.end).lower_bound() >= 0
    };
    next.parallel && next.var.id == parts[0].var.id && parts.iter().all(is_before)
}

fn joined(exprs: &mut Exprs, mut parts: Vec<ForLoop>) -> ForLoop {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let var =
        Var { range: parts.iter().fold(parts[0].var.range, |all, part| all.hull(part.var.range)), ..parts[0].var };
    let mut end = Index::from(var.range.hi + 1);
    if parts.iter().any(ForLoop::is_open) {
        end = parts.iter().fold(Index::from(0), |end, part| end.maximum(&exprs.extremes(&part.end).hi)).minimum(&end);
    }
    if let Some(extent) = exprs.open_extent(var) {
        end = end.minimum(extent);
    }
    let mut whole = ForLoop { var, ..parts[0].with(var.range.lo.into(), end, Vec::new()) };
    for part in parts {
        let inside =
            [Index::from(var) - &part.start, part.end - &var.into() - 1].map(|index| exprs.non_negative(index));
        let inside = exprs.all(&inside);
        whole.body.extend(Stmt::guarded(exprs, inside, part.body));
    }
    whole
}
