//! The pass `sink` moves each SIMD step inward, past the loops inside it, until it holds only plain statements.
//!
//! A schedule may vectorize an outer loop, but the machine has only vector instructions, and no vector loops. Swapping
//! the two is legal because the lanes are independent. A buffer that was allocated inside the step gets a dimension for
//! the lanes, as `Y.total` does here:
//!
//! ```nest
//! input X: f32[8, 4]
//! output Y[j] = sum[k](X[k, j])
//! schedule Y { vectorize(j) }
//! ```
//!
//! ```before-sink
//! output Y: f32[4]
//! for j in 0..1:
//!   lanes j.lane in 0..4:
//!     buffer Y.total: f32
//!     Y.total = 0
//!     reduce k in 0..8:
//!       Y.total += X[k, j.lane]
//!     Y[j.lane] = Y.total
//! ```
//!
//! ```after-sink
//! output Y: f32[4]
//! for j in 0..1:
//!   buffer Y.total: f32[4]
//!   lanes j.lane in 0..4:
//!     Y.total[j.lane] = 0
//!   reduce k in 0..8:
//!     lanes j.lane in 0..4:
//!       Y.total[j.lane] += X[k, j.lane]
//!   lanes j.lane in 0..4:
//!     Y[j.lane] = Y.total[j.lane]
//! ```
//!
//! If an inner loop's bounds differ from lane to lane, it runs over them all, and each lane tests whether it takes
//! part.

use std::rc::Rc;

use super::substitute::substitute;
use super::{ForLoop, Label, Nest, Stmt, Unroll};
use crate::diagnostic::Result;
use crate::ir::{ExprId, Exprs, Index, Interval, Node, TensorId, Var};
use crate::schedule::MAX_LANES;

pub fn sink_lanes(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(in_list(nest, list))
}

fn in_list(nest: &mut Nest, list: Vec<Stmt>) -> Vec<Stmt> {
    let mut result = Vec::with_capacity(list.len());
    for mut stmt in list {
        if let Some(body) = stmt.body_mut() {
            *body = in_list(nest, std::mem::take(body));
        }
        match stmt {
            Stmt::Lanes(lane, mut body) => {
                widen(nest, lane, &mut body);
                result.extend(sink(&mut nest.exprs, lane, None, body));
            }
            _ => result.push(stmt),
        }
    }
    result
}

/// The axis that `buffer` gets for the lanes of a step. It goes before any that the lanes of an inner step run along, so
/// that the elements lie in the order of the lanes when the two steps become one.
fn lane_axis(nest: &Nest, buffer: TensorId, body: &[Stmt]) -> usize {
    let mut axis = nest.buffers[buffer.0].shape.len();
    Stmt::visit_all(body, &mut |stmt| {
        let Stmt::Lanes(inner, body) = stmt else { return };
        Stmt::visit_all(body, &mut |stmt| {
            let Stmt::Assign(assign) = stmt else { return };
            for store in assign.stores.iter().filter(|store| store.buffer == buffer) {
                axis = store.subscripts[..axis].iter().position(|index| index.uses(*inner)).unwrap_or(axis);
            }
        });
    });
    axis
}

fn widen(nest: &mut Nest, lane: Var, body: &mut [Stmt]) {
    // Each buffer that the step allocates, its wider successor, and the new axis of that.
    let mut wider: Vec<(TensorId, TensorId, usize)> = Vec::new();
    Stmt::visit_all(body, &mut |stmt| {
        if let Stmt::Alloc(narrow) = *stmt
            && wider.iter().all(|known| known.0 != narrow)
        {
            let (mut wide, axis) = (nest.buffers[narrow.0].clone(), lane_axis(nest, narrow, body));
            wide.shape.insert(axis, (lane.range.hi + 1).into());
            wider.push((narrow, TensorId(nest.buffers.len()), axis));
            nest.buffers.push(wide);
        }
    });
    if wider.is_empty() {
        return;
    }
    let find = |buffer: TensorId| wider.iter().find(|known| known.0 == buffer).map(|known| (known.1, known.2));
    let mut replace = |exprs: &mut Exprs, _, new: ExprId| match exprs.node(new) {
        Node::Load(buffer, subscripts) => match find(*buffer) {
            Some((wide, axis)) => {
                exprs.load(wide, exprs.dtype(new), [&subscripts[..axis], &[lane.into()], &subscripts[axis..]].concat())
            }
            None => new,
        },
        _ => new,
    };
    let exprs = &mut nest.exprs;
    Stmt::edit_all(body, &mut |stmt| match stmt {
        Stmt::Alloc(buffer) => *buffer = find(*buffer).map_or(*buffer, |(wide, _)| wide),
        Stmt::If(condition, _) => *condition = exprs.rewrite(&[*condition], &mut replace)[0],
        Stmt::Assign(assign) => {
            for store in &mut assign.stores {
                store.value = exprs.rewrite(&[store.value], &mut replace)[0];
                store.subscripts.iter_mut().for_each(|index| *index = exprs.rewrite_index(index, &mut replace));
                if let Some((wide, axis)) = find(store.buffer) {
                    store.buffer = wide;
                    store.subscripts.insert(axis, lane.into());
                }
            }
        }
        _ => {}
    });
}

/// `list` for the lanes in which `live` holds.
fn sink(exprs: &mut Exprs, lane: Var, live: Option<ExprId>, list: Vec<Stmt>) -> Vec<Stmt> {
    let also = |exprs: &mut Exprs, condition: ExprId| Some(live.map_or(condition, |live| exprs.and(live, condition)));
    let mut result = Vec::new();
    for stmt in list {
        match stmt {
            Stmt::Alloc(_) | Stmt::Swap(_) => result.push(stmt),
            Stmt::If(condition, body) if live.is_none() && !exprs.uses(condition, lane) => {
                result.push(Stmt::If(condition, sink(exprs, lane, None, body)));
            }
            Stmt::If(condition, body) => {
                let live = also(exprs, condition);
                result.extend(sink(exprs, lane, live, body));
            }
            Stmt::Loop(mut for_loop) => {
                let mut live = live;
                // Data in a bound may be read only for lanes that are live.
                let varies = |index: &Index| exprs.index_uses(index, lane) || live.is_some() && index.has_data();
                if varies(&for_loop.start) || varies(&for_loop.end) {
                    let var = Index::from(for_loop.var);
                    let inside = [var.clone() - &for_loop.start, for_loop.end.clone() - &var - 1]
                        .map(|index| exprs.non_negative(index));
                    let inside = exprs.all(&inside);
                    live = also(exprs, inside);
                    let lanes = |var: Var| {
                        (var.id == lane.id).then(|| Interval { lo: lane.range.lo.into(), hi: lane.range.hi.into() })
                    };
                    for_loop.start = for_loop.start.interval(&lanes).lo.maximum(&for_loop.var.range.lo.into());
                    for_loop.end = for_loop.end.interval(&lanes).hi.minimum(&(for_loop.var.range.hi + 1).into());
                    if let Some(extent) = exprs.open_extent(for_loop.var) {
                        for_loop.end = for_loop.end.minimum(extent);
                    }
                }
                for_loop.body = sink(exprs, lane, live, for_loop.body);
                result.push(Stmt::Loop(for_loop));
            }
            Stmt::Lanes(inner, body) => {
                let body = guarded(exprs, live, body);
                result.extend(nested(exprs, lane, inner, body));
            }
            Stmt::Assign(_) | Stmt::Check(_) => result.extend(step(exprs, lane, live, stmt)),
        }
    }
    result
}

fn guarded(exprs: &Exprs, live: Option<ExprId>, body: Vec<Stmt>) -> Vec<Stmt> {
    match live {
        Some(live) => Stmt::guarded(exprs, live, body),
        None => body,
    }
}

/// One statement in lanes. Conditions on the lane alone make the step narrower, and need no test.
fn step(exprs: &mut Exprs, lane: Var, live: Option<ExprId>, stmt: Stmt) -> Vec<Stmt> {
    let (mut first, mut last) = (lane.range.lo, lane.range.hi);
    for term in live.map_or(Vec::new(), |live| exprs.conjuncts(live)) {
        let Node::NonNegative(margin) = exprs.node(term) else { continue };
        match margin.linear_in(lane).and_then(|(factor, rest)| Some((factor, rest.as_constant()?))) {
            Some((factor, rest)) if factor > 0 => first = first.max((factor - 1 - rest).div_euclid(factor)),
            Some((factor, rest)) if factor < 0 => last = last.min(rest.div_euclid(-factor)),
            _ => {}
        }
    }
    let (body, narrow) = (guarded(exprs, live, vec![stmt]), lane.within(first, last + 1));
    if first > last || body.is_empty() {
        Vec::new()
    } else if first == last {
        substitute(exprs, &body, &[(lane, first.into())])
    } else if narrow == lane {
        vec![Stmt::Lanes(lane, body)]
    } else {
        substitute(exprs, &[Stmt::Lanes(narrow, body)], &[(lane, narrow.into())])
    }
}

/// Two vector loops share the lanes of one step if they fit; if not, the inner one keeps them.
fn nested(exprs: &mut Exprs, outer: Var, inner: Var, body: Vec<Stmt>) -> Vec<Stmt> {
    let [rows, columns] = [outer, inner].map(|var| var.range.hi + 1 - var.range.lo);
    if rows * columns <= MAX_LANES {
        let both = exprs.var_like(inner).within(0, rows * columns);
        let at = Index::from(both);
        let values = [(outer, at.floor_div(columns) + outer.range.lo), (inner, at.modulo(columns) + inner.range.lo)];
        return substitute(exprs, &[Stmt::Lanes(both, body)], &values);
    }
    let label = Rc::new(Label {
        stage: "".into(),
        name: exprs.var_name(outer).into(),
        is_reduction: false,
        is_written: false,
        spans: Vec::new(),
    });
    let (start, end) = (outer.range.lo.into(), (outer.range.hi + 1).into());
    let unroll = if rows <= 4 { Unroll::Full } else { Unroll::No };
    vec![
        ForLoop {
            var: outer,
            start,
            end,
            parallel: false,
            unroll,
            lanes: None,
            condition: None,
            label,
            body: vec![Stmt::Lanes(inner, body)],
        }
        .into(),
    ]
}
