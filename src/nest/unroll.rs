//! Unrolls the loops that are marked, and those that have one iteration.

use rustc_hash::FxHashMap;

use super::growth::{MAX_NODES, too_large, weight};
use super::substitute::{rebounded, substitute};
use super::{ForLoop, Nest, Stmt, Unroll};
use crate::diagnostic::Result;
use crate::ir::{Exprs, Index};

/// A copy of a loop that runs this many times less often than another is not unrolled by a factor.
const COLD: f64 = 8.0;

pub fn unroll(nest: &mut Nest, mut list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    let mut hottest = FxHashMap::default();
    each_marked_loop(&mut list, 1.0, &mut |each, heat| {
        let most = hottest.entry(each.var.id).or_insert(0.0);
        *most = heat.max(*most);
    });
    each_marked_loop(&mut list, 1.0, &mut |each, heat| {
        if heat * COLD < hottest[&each.var.id] {
            each.unroll = Unroll::No;
        }
    });
    check_growth(&nest.exprs, &list, &mut 0)?;
    Ok(in_list(&mut nest.exprs, list))
}

/// Visits the loops that are unrolled by a factor, each with how often it is entered.
fn each_marked_loop(list: &mut [Stmt], heat: f64, visit: &mut dyn FnMut(&mut ForLoop, f64)) {
    for stmt in list {
        let mut inside = heat;
        if let Stmt::Loop(each) = stmt {
            let trips = each.var.range.hi + 1 - each.var.range.lo;
            if matches!(each.unroll, Unroll::By(factor) if factor < trips) {
                visit(each, heat);
            }
            inside *= trips as f64;
        }
        if let Some(body) = stmt.body_mut() {
            each_marked_loop(body, inside, visit);
        }
    }
}

fn check_growth(exprs: &Exprs, list: &[Stmt], total: &mut i64) -> Result<()> {
    for stmt in list {
        match stmt {
            Stmt::Loop(each) if each.unroll != Unroll::No => {
                *total = total.saturating_add(weight(exprs, std::slice::from_ref(stmt)));
                if *total > MAX_NODES {
                    let hint = format!("unroll by a factor: unroll({}, 4)", each.label.name);
                    return Err(too_large("unrolling", &each.label).hint(hint));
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
        if let Stmt::Loop(each) = &mut stmt {
            let (most, unroll) = (
                each.trips().greatest().min(each.var.range.hi + 1 - each.var.range.lo),
                std::mem::take(&mut each.unroll),
            );
            let unrolled = match unroll {
                // Threads share out iterations, so a parallel loop has to stay one.
                Unroll::No | Unroll::Full if each.parallel => None,
                Unroll::By(factor) if factor > 1 && factor < most => Some(by_factor(exprs, each, factor, most)),
                Unroll::By(_) if each.parallel => None,
                Unroll::No | Unroll::By(1) if most > 1 => None,
                _ => Some(copies(exprs, each, &each.start, most, true)),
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
fn copies(exprs: &mut Exprs, each: &ForLoop, first: &Index, count: i64, test: bool) -> Vec<Stmt> {
    let mut result = Vec::new();
    for offset in 0..count {
        let at = first.clone() + offset;
        let is_reached = exprs.non_negative(if test { each.end.clone() - &at - 1 } else { 0.into() });
        let body = substitute(exprs, &each.body, &[(each.var, at)]);
        result.extend(Stmt::guarded(exprs, is_reached, body));
    }
    result
}

fn by_factor(exprs: &mut Exprs, each: &ForLoop, factor: i64, most: i64) -> Vec<Stmt> {
    let rounds = each.trips().maximum(&0.into()).floor_div(factor).minimum(&(most / factor).into());
    let var = exprs.var_like(each.var).within(0, most / factor);
    let body = copies(exprs, each, &(Index::from(var) * factor + &each.start), factor, false);
    let main = ForLoop { var, ..each.with(0.into(), rounds.clone(), body) };
    let rest = rebounded(exprs, each, rounds * factor + &each.start, each.end.clone(), &[]);
    [main].into_iter().chain(rest).map(Stmt::from).collect()
}
