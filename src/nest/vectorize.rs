//! The pass `vectorize` turns each vector loop into a loop of whole SIMD steps, and one narrower step for what is left.
//!
//! A step is a [`Stmt::Lanes`], in which a variable runs over the lanes. Its width is a constant, as the back end
//! needs. If the number of iterations left is known only at run time, the last step tests which lanes are live, and
//! keeps even its idle lanes within the loop's range, so that it can load whole vectors.
//!
//! ```nest
//! input X: f32[10]
//! output Y[i] = X[i] + 1
//! schedule Y { vectorize(i, 4) }
//! ```
//!
//! ```before-vectorize
//! output Y: f32[10]
//! vector(4) for i in 0..10:
//!   Y[i] = X[i] + 1
//! ```
//!
//! ```after-vectorize
//! output Y: f32[10]
//! for i in 0..2:
//!   lanes i.lane in 0..4:
//!     Y[i*4 + i.lane] = X[i*4 + i.lane] + 1
//! lanes i.lane in 0..2:
//!   Y[i.lane + 8] = X[i.lane + 8] + 1
//! ```

use super::growth::{MAX_NODES, size, too_large};
use super::scatter_lanes::order_updates;
use super::substitute::substitute;
use super::{ForLoop, Lanes, Nest, Stmt};
use crate::diagnostic::Result;
use crate::ir::{Exprs, Index, Var};

pub fn take_steps(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    let list = order_updates(nest, list);
    in_list(&mut nest.exprs, list)
}

fn in_list(exprs: &mut Exprs, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    let mut result = Vec::with_capacity(list.len());
    for mut stmt in list {
        if let Some(body) = stmt.body_mut() {
            *body = in_list(exprs, std::mem::take(body))?;
        }
        match stmt {
            Stmt::Loop(for_loop) if for_loop.trips().upper_bound() <= 0 || for_loop.body.is_empty() => {}
            Stmt::Loop(for_loop) => match for_loop.lanes {
                Some(lanes) => {
                    let steps = steps(exprs, &for_loop, lanes);
                    // Each vector loop with a last, narrower step doubles all that is inside it.
                    if steps.len() > 1 && holds_lanes(&for_loop.body) && size(exprs, &steps) > MAX_NODES {
                        return Err(too_large("vectorizing", &for_loop.label).hint("vectorize fewer loops"));
                    }
                    result.extend(steps);
                }
                None => result.push(Stmt::Loop(for_loop)),
            },
            _ => result.push(stmt),
        }
    }
    Ok(result)
}

fn holds_lanes(list: &[Stmt]) -> bool {
    list.iter().any(|stmt| matches!(stmt, Stmt::Lanes(..)) || holds_lanes(stmt.body()))
}

fn steps(exprs: &mut Exprs, for_loop: &ForLoop, lanes: Lanes) -> Vec<Stmt> {
    let trips = for_loop.trips().maximum(&0.into());
    let max_trips = for_loop.max_trips();
    let whole = if max_trips < lanes.count { 0.into() } else { trips.floor_div(lanes.count) };
    let mut result = Vec::new();
    if max_trips >= lanes.count {
        let var = exprs.var_like(for_loop.var).within(0, max_trips / lanes.count);
        let step = if max_trips / lanes.count == 1 { 0.into() } else { Index::from(var) };
        let body = one_step(exprs, for_loop, lanes.var, &(step * lanes.count), None);
        result.push(
            ForLoop {
                var,
                lanes: None,
                ..for_loop.with(0.into(), whole.minimum(&(max_trips / lanes.count).into()), body)
            }
            .into(),
        );
    }
    let (done, left) = (whole * lanes.count, trips.modulo(lanes.count));
    match left.as_constant() {
        Some(0) => {}
        Some(left) => result.extend(one_step(exprs, for_loop, lanes.var.within(0, left), &done, None)),
        None => result.extend(last_step(exprs, for_loop, lanes, &done, max_trips.min(lanes.count))),
    }
    result
}

/// The iterations from `done` on, which are fewer than a step takes, and at most `width`.
fn last_step(exprs: &mut Exprs, for_loop: &ForLoop, lanes: Lanes, done: &Index, width: i64) -> Vec<Stmt> {
    let (start, range) = (&for_loop.start, for_loop.var.range);
    let (first, left) = (start.clone() + done, for_loop.trips() - done);
    // Each place where the step may begin, with its width and the condition for that place.
    let mut cases = vec![(first.clone(), width, Index::from(0))];
    let has_fixed_end = exprs.open_extent(for_loop.var).is_none();
    if let Some(overhang) = (-start.clone() + range.hi + 1).modulo(lanes.count).as_constant().filter(|_| has_fixed_end)
    {
        // A step that begins at `edge` is cut short by the end of the range, and any earlier one lies within it.
        let edge = range.hi + 1 - overhang;
        let within = first.minimum(&(edge - lanes.count).into());
        cases = vec![(within, width, -first.clone() + (edge - 1)), (edge.into(), overhang.min(width), first - edge)];
    }
    let mut result = Vec::new();
    for (first, width, is_here) in cases.into_iter().filter(|case| case.1 > 0 && case.2.upper_bound() >= 0) {
        let body = one_step(exprs, for_loop, lanes.var.within(0, width), &(first - start), Some(&left));
        result.extend(Stmt::where_non_negative(exprs, &[left.clone() - 1, is_here], body));
    }
    result
}

/// The iterations from `offset` on, one in each lane; with `live`, only in that many lanes.
fn one_step(exprs: &mut Exprs, for_loop: &ForLoop, lane: Var, offset: &Index, live: Option<&Index>) -> Vec<Stmt> {
    let at: Index = lane.range.single().map_or(lane.into(), Index::from);
    let mut body =
        substitute(exprs, &for_loop.body, &[(for_loop.var, for_loop.start.clone() + offset + &at), (lane, at.clone())]);
    if let Some(live) = live {
        let is_live = exprs.non_negative(live.clone() - &at - 1);
        body = Stmt::guarded(exprs, is_live, body);
    }
    if lane.range.single().is_some() || body.is_empty() { body } else { vec![Stmt::Lanes(lane, body)] }
}
