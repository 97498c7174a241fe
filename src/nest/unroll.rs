//! The pass `unroll` replaces each marked loop with copies of its body, and does the same for a loop of one iteration.
//!
//! This saves the loop's own instructions. More importantly it makes subscripts constant, so that the back end can keep
//! a small buffer in registers. A loop that is unrolled by a factor is followed by a plain loop for what is left.
//!
//! ```nest
//! input X: f32[7]
//! output Y[i] = X[i] + 1
//! schedule Y { unroll(i, 2) }
//! ```
//!
//! ```before-unroll
//! output Y: f32[7]
//! unrolled(2) for i in 0..7:
//!   Y[i] = X[i] + 1
//! ```
//!
//! ```after-unroll
//! output Y: f32[7]
//! for i in 0..3:
//!   Y[i*2] = X[i*2] + 1
//!   Y[i*2 + 1] = X[i*2 + 1] + 1
//! Y[6] = X[6] + 1
//! ```

use rustc_hash::FxHashMap;

use super::growth::{MAX_NODES, too_large, weight};
use super::substitute::{rebounded, substitute};
use super::{ForLoop, Nest, Stmt, Unroll};
use crate::diagnostic::Result;
use crate::ir::{Exprs, Index};

/// A copy of a loop that runs this many times less often than another is not unrolled by a factor.
const COLD: f64 = 8.0;

pub fn unroll(nest: &mut Nest, mut list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    let mut max_frequencies = FxHashMap::default();
    visit_marked_loops(&nest.exprs, &mut list, 1.0, &mut |for_loop, frequency| {
        let max_trips = max_frequencies.entry(for_loop.var.id).or_insert(0.0);
        *max_trips = frequency.max(*max_trips);
    });
    visit_marked_loops(&nest.exprs, &mut list, 1.0, &mut |for_loop, frequency| {
        if frequency * COLD < max_frequencies[&for_loop.var.id] {
            for_loop.unroll = Unroll::No;
        }
    });
    check_growth(&nest.exprs, &list, &mut 0)?;
    Ok(in_list(&mut nest.exprs, list))
}

/// Visits the loops that are unrolled by a factor, each with how often it is entered.
fn visit_marked_loops(exprs: &Exprs, list: &mut [Stmt], frequency: f64, visit: &mut dyn FnMut(&mut ForLoop, f64)) {
    for stmt in list {
        let mut inside = frequency;
        if let Stmt::Loop(for_loop) = stmt {
            let trips = for_loop.reach();
            if matches!(for_loop.unroll, Unroll::By(factor) if factor < trips) {
                visit(for_loop, frequency);
            }
            // By the end of its range, the last of a few blocks would look cold, though it is all that a small size has.
            inside *=
                exprs.open_extent(for_loop.var).map_or(trips, |extent| extent.value().clamp(1, trips.max(1))) as f64;
        }
        if let Some(body) = stmt.body_mut() {
            visit_marked_loops(exprs, body, inside, visit);
        }
    }
}

fn check_growth(exprs: &Exprs, list: &[Stmt], total: &mut i64) -> Result<()> {
    for stmt in list {
        match stmt {
            Stmt::Loop(for_loop) if for_loop.unroll != Unroll::No => {
                *total = total.saturating_add(weight(exprs, std::slice::from_ref(stmt)));
                if *total > MAX_NODES {
                    let hint = format!("unroll by a factor: unroll({}, 4)", for_loop.label.name);
                    return Err(too_large("unrolling", &for_loop.label).hint(hint));
                }
            }
            _ => check_growth(exprs, stmt.body(), total)?,
        }
    }
    Ok(())
}

fn in_list(exprs: &mut Exprs, list: Vec<Stmt>) -> Vec<Stmt> {
    let mut result = Vec::with_capacity(list.len());
    for mut stmt in list {
        if let Stmt::Loop(for_loop) = &mut stmt {
            let (max_trips, unroll) = (for_loop.max_trips(), std::mem::take(&mut for_loop.unroll));
            let unrolled = match unroll {
                // Threads share out iterations, so a parallel loop has to stay one.
                Unroll::No | Unroll::Full if for_loop.parallel => None,
                Unroll::By(factor) if factor > 1 && factor < max_trips => {
                    Some(by_factor(exprs, for_loop, factor, max_trips))
                }
                Unroll::By(_) if for_loop.parallel => None,
                Unroll::No | Unroll::By(1) if max_trips > 1 => None,
                _ => Some(copies(exprs, for_loop, &for_loop.start, max_trips, true)),
            };
            if let Some(unrolled) = unrolled {
                result.extend(in_list(exprs, unrolled));
                continue;
            }
        }
        if let Some(body) = stmt.body_mut() {
            *body = in_list(exprs, std::mem::take(body));
        }
        result.push(stmt);
    }
    result
}

/// The body for `count` iterations from `first` on; with `test`, each only if the loop gets that far.
fn copies(exprs: &mut Exprs, for_loop: &ForLoop, first: &Index, count: i64, test: bool) -> Vec<Stmt> {
    let mut result = Vec::new();
    for offset in 0..count {
        let at = first.clone() + offset;
        let is_reached = exprs.non_negative(if test { for_loop.end.clone() - &at - 1 } else { 0.into() });
        let is_reached = for_loop.condition.map_or(is_reached, |goes_on| exprs.and(is_reached, goes_on));
        let body = substitute(exprs, &for_loop.body, &[(for_loop.var, at)]);
        result.extend(Stmt::guarded(exprs, is_reached, body));
    }
    result
}

fn by_factor(exprs: &mut Exprs, for_loop: &ForLoop, factor: i64, max_trips: i64) -> Vec<Stmt> {
    let rounds = for_loop.trips().maximum(&0.into()).floor_div(factor).minimum(&(max_trips / factor).into());
    let var = exprs.var_like(for_loop.var).within(0, max_trips / factor);
    let body = copies(exprs, for_loop, &(Index::from(var) * factor + &for_loop.start), factor, false);
    let main = ForLoop { var, ..for_loop.with(0.into(), rounds.clone(), body) };
    let rest = rebounded(exprs, for_loop, rounds * factor + &for_loop.start, for_loop.end.clone(), &[]);
    [main].into_iter().chain(rest).map(Stmt::from).collect()
}
