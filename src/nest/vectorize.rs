//! Turns each vector loop into a loop of whole steps, and one narrower step for what is left.

use super::growth::{MAX_NODES, size, too_large};
use super::substitute::substitute;
use super::{ForLoop, Lanes, Nest, Stmt};
use crate::diagnostic::Result;
use crate::ir::{Exprs, Index, Var};

pub fn take_steps(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    in_list(&mut nest.exprs, list)
}

fn in_list(exprs: &mut Exprs, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    let mut result = Vec::with_capacity(list.len());
    for mut stmt in list {
        if let Some(body) = stmt.body_mut() {
            *body = in_list(exprs, std::mem::take(body))?;
        }
        match stmt {
            Stmt::Loop(each) if each.trips().greatest() <= 0 || each.body.is_empty() => {}
            Stmt::Loop(each) => match each.lanes {
                Some(lanes) => {
                    let steps = steps(exprs, &each, lanes);
                    // Each vector loop with a last, narrower step doubles all that is inside it.
                    if steps.len() > 1 && holds_lanes(&each.body) && size(exprs, &steps) > MAX_NODES {
                        return Err(too_large("vectorizing", &each.label).hint("vectorize fewer loops"));
                    }
                    result.extend(steps);
                }
                None => result.push(Stmt::Loop(each)),
            },
            _ => result.push(stmt),
        }
    }
    Ok(result)
}

fn holds_lanes(list: &[Stmt]) -> bool {
    list.iter().any(|stmt| matches!(stmt, Stmt::Lanes(..)) || holds_lanes(stmt.body()))
}

fn steps(exprs: &mut Exprs, each: &ForLoop, lanes: Lanes) -> Vec<Stmt> {
    let trips = each.trips().maximum(&0.into());
    let most = trips.greatest().min(each.var.range.hi + 1 - each.var.range.lo);
    let whole = trips.floor_div(lanes.count);
    let mut result = Vec::new();
    if most >= lanes.count {
        let var = exprs.var_like(each.var).within(0, most / lanes.count);
        let step = if most / lanes.count == 1 { 0.into() } else { Index::from(var) };
        let body = one_step(exprs, each, lanes.var, &(step * lanes.count), None);
        result.push(
            ForLoop { var, lanes: None, ..each.with(0.into(), whole.minimum(&(most / lanes.count).into()), body) }
                .into(),
        );
    }
    let (done, left) = (whole * lanes.count, trips.modulo(lanes.count));
    match left.as_constant() {
        Some(0) => {}
        Some(left) => result.extend(one_step(exprs, each, lanes.var.within(0, left), &done, None)),
        None => {
            let body = one_step(exprs, each, lanes.var.within(0, most.min(lanes.count)), &done, Some(&left));
            let is_needed = exprs.non_negative(left - 1);
            result.extend(Stmt::guarded(exprs, is_needed, body));
        }
    }
    result
}

/// The iterations from `offset` on, one in each lane; with `live`, only in that many lanes.
fn one_step(exprs: &mut Exprs, each: &ForLoop, lane: Var, offset: &Index, live: Option<&Index>) -> Vec<Stmt> {
    let at: Index = lane.range.single().map_or(lane.into(), Index::from);
    let mut body = substitute(exprs, &each.body, &[(each.var, each.start.clone() + offset + &at), (lane, at.clone())]);
    if let Some(live) = live {
        let is_live = exprs.non_negative(live.clone() - &at - 1);
        body = Stmt::guarded(exprs, is_live, body);
    }
    if lane.range.single().is_some() || body.is_empty() { body } else { vec![Stmt::Lanes(lane, body)] }
}
