//! The pass `skew` runs several rows of a recurrence side by side, each a little behind the one before.
//!
//! In two nested `for`s that fill a table, as in edit distance or Gauss-Seidel, each element waits for the one before
//! it, and the processor stands idle meanwhile. The next row could go on in that time, but it lies too far ahead for the
//! processor to see. So the inner loop takes one element from each of [`ROWS`] rows, along a wavefront:
//!
//! ```text
//! row 0    h h h 0 1 2 3 4        h is the head, which runs first, row by row
//! row 1    h h 0 1 2 3 4 t        a digit is an iteration of the new inner loop
//! row 2    h 0 1 2 3 4 t t        t is the tail
//! row 3    0 1 2 3 4 t t t
//! ```
//!
//! That changes no result if iterations that touch the same element keep their order. Each buffer that the loop changes
//! must have an axis on which every subscript is the inner counter plus a small offset. Two such iterations are then at
//! most as many columns apart as those offsets differ, and each row lags by that much.
//!
//! ```nest
//! var D[i < 8, j < 41] = i
//! for i < 8 { for j < 40 { D[i, j + 1] := D[i, j] * 3 } }
//! output Y = D
//! schedule D {}
//! ```
//!
//! ```before-skew
//! output Y: i32[8, 41]
//! for i in 0..8:
//!   for j in 0..41:
//!     Y[i, j] = i
//! for i in 0..8:
//!   for j in 0..40:
//!     Y[i, j + 1] = Y[i, j] * 3
//! ```
//!
//! ```after-skew
//! output Y: i32[8, 41]
//! for i in 0..8:
//!   for j in 0..41:
//!     Y[i, j] = i
//! for i in 0..2:
//!   for row in 0..4:
//!     for j in 0..3 - row:
//!       Y[i*4 + row, j + 1] = Y[i*4 + row, j] * 3
//!   for j in 0..37:
//!     Y[i*4, j + 4] = Y[i*4, j + 3] * 3
//!     Y[i*4 + 1, j + 3] = Y[i*4 + 1, j + 2] * 3
//!     Y[i*4 + 2, j + 2] = Y[i*4 + 2, j + 1] * 3
//!     Y[i*4 + 3, j + 1] = Y[i*4 + 3, j] * 3
//!   for row in 0..4:
//!     for j in 40 - row..40:
//!       Y[i*4 + row, j + 1] = Y[i*4 + row, j] * 3
//! ```

use super::growth::weight;
use super::substitute::{rebounded, substitute};
use super::{ForLoop, Nest, Stmt, Unroll};
use crate::diagnostic::Result;
use crate::ir::{Exprs, Index, Node, Range, TensorId, Var};

const ROWS: i64 = 4;
/// Shorter rows overlap without help.
const MIN_COLUMNS: i64 = 32;
const MAX_LAG: i64 = 8;
/// A heavier body has enough other work to do while it waits.
const MAX_WEIGHT: i64 = 400;

pub fn interleave_rows(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(in_list(&mut nest.exprs, list))
}

fn in_list(exprs: &mut Exprs, list: Vec<Stmt>) -> Vec<Stmt> {
    let mut result = Vec::with_capacity(list.len());
    for mut stmt in list {
        if let Stmt::Loop(rows) = &stmt
            && let [Stmt::Loop(columns)] = &rows.body[..]
            && is_rectangle(rows, columns)
            && let Some(lag) = lag(exprs, columns)
        {
            result.extend(wavefront(exprs, rows, columns, lag));
            continue;
        }
        if let Some(body) = stmt.body_mut() {
            *body = in_list(exprs, std::mem::take(body));
        }
        result.push(stmt);
    }
    result
}

fn is_counted(for_loop: &ForLoop) -> bool {
    for_loop.label.is_written
        && for_loop.condition.is_none()
        && for_loop.unroll == Unroll::No
        && for_loop.start.as_constant() == Some(0)
        && !for_loop.end.has_data()
}

fn is_rectangle(rows: &ForLoop, columns: &ForLoop) -> bool {
    is_counted(rows)
        && is_counted(columns)
        && !columns.end.uses(rows.var)
        && rows.end.lower_bound() >= 0
        && rows.end.upper_bound() >= ROWS
        && columns.end.upper_bound() >= MIN_COLUMNS
}

/// How far a row must stay behind the one before it, unless that is unknown or no element waits for another.
fn lag(exprs: &Exprs, columns: &ForLoop) -> Option<i64> {
    let body = &columns.body;
    (weight(exprs, body) <= MAX_WEIGHT).then_some(())?;
    let (mut accesses, mut private, mut is_plain) = (Vec::new(), Vec::new(), true);
    Stmt::visit_all(body, &mut |stmt| match stmt {
        Stmt::Alloc(buffer) => private.push(*buffer),
        Stmt::Assign(assign) => accesses.extend(assign.stores.iter().map(|at| (at.buffer, at.subscripts.clone()))),
        Stmt::Loop(inner) => is_plain &= !inner.parallel && !inner.label.is_written,
        stmt => is_plain &= matches!(stmt, Stmt::If(..)),
    });
    let changed: Vec<TensorId> = accesses.iter().map(|at| at.0).filter(|buffer| !private.contains(buffer)).collect();
    for id in Stmt::nodes(body, exprs) {
        // Another order might meet another fault first.
        is_plain &= !exprs.may_fault(id);
        if let Node::Load(buffer, subscripts) = exprs.node(id) {
            accesses.push((*buffer, subscripts.clone()));
        }
    }
    let mut lag = 0;
    for buffer in changed {
        let places: Vec<&[Index]> = accesses.iter().filter(|at| at.0 == buffer).map(|at| &at.1[..]).collect();
        lag = lag.max((0..places[0].len()).filter_map(|axis| reach(&places, axis, columns.var)).min()?);
    }
    (is_plain && (1..=MAX_LAG).contains(&lag) && columns.end.lower_bound() >= (ROWS - 1) * lag).then_some(lag)
}

/// How many iterations apart two of `places` can be the same element, if their subscripts on one axis tell.
fn reach(places: &[&[Index]], axis: usize, counter: Var) -> Option<i64> {
    let (step, first) = places[0][axis].linear_in(counter).filter(|(step, _)| *step != 0)?;
    let mut offsets: Range = first.range();
    for place in places {
        let (_, offset) = place[axis].linear_in(counter).filter(|(other, _)| *other == step)?;
        offsets = offsets.hull(offset.range());
    }
    Some((offsets.count() - 1) / step.abs())
}

fn wavefront(exprs: &mut Exprs, rows: &ForLoop, columns: &ForLoop, lag: i64) -> Vec<Stmt> {
    let (groups, steps) = (rows.end.floor_div(ROWS), columns.end.clone() - (ROWS - 1) * lag);
    let (group, step) = (rows.var.within(0, groups.upper_bound()), columns.var.within(0, steps.upper_bound()));
    let (group, step, row) = (exprs.var_like(group), exprs.var_like(step), exprs.var("row", &ROWS.into()));
    let row_at = |row: Index| (rows.var, Index::from(group) * ROWS + &row);
    let first_column = |row: Index| (-row + (ROWS - 1)) * lag;

    let mut row_by_row = |start: Index, end: Index| {
        let part = rebounded(exprs, columns, start, end, &[row_at(row.into())]);
        Stmt::from(ForLoop { var: row, ..rows.with(0.into(), ROWS.into(), part.map(Stmt::from).into_iter().collect()) })
    };
    let head = row_by_row(0.into(), first_column(row.into()));
    let tail = row_by_row(first_column(row.into()) + &steps, columns.end.clone());
    let mut copies = Vec::new();
    for row in 0..ROWS {
        let column = (columns.var, first_column(row.into()) + &step.into());
        copies.extend(substitute(exprs, &columns.body, &[row_at(row.into()), column]));
    }
    let front = ForLoop { var: step, ..columns.with(0.into(), steps, copies) };
    let rest = rebounded(exprs, rows, groups.clone() * ROWS, rows.end.clone(), &[]);
    let whole = ForLoop { var: group, ..rows.with(0.into(), groups, vec![head, front.into(), tail]) };
    [whole].into_iter().chain(rest).map(Stmt::from).collect()
}
