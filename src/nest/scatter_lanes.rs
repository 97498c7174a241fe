//! The first part of the pass `vectorize`: it takes apart the vector loop of a scatter.
//!
//! Two lanes may have the same key, so their updates cannot happen at once. All that leads up to an update can: the
//! key, the condition and the value. A step therefore works those out in lanes, and then updates the states one by one:
//!
//! ```nest
//! input X: f32[64]
//! output H[b < 10] = sum[j](1, where=i32(X[j] * 10) == b)
//! schedule H { scatter(b); vectorize(j, 16) }
//! ```
//!
//! ```before-vectorize
//! output H: i64[10]
//! for b in 0..10:
//!   H[b] = 0
//! vector(16) reduce j in 0..64:
//!   if 0 <= i32(X[j] * 10) and i32(X[j] * 10) < 10:
//!     H[i32(X[j] * 10)] += 1
//! ```
//!
//! ```after-vectorize
//! output H: i64[10]
//! for b in 0..10:
//!   H[b] = 0
//! reduce j in 0..4:
//!   buffer H.operand0: i32[16]
//!   reduce j.lane in 0..1:
//!     lanes j.lane in 0..16:
//!       H.operand0[j.lane] = i32(X[j*16 + j.lane] * 10)
//!   unrolled reduce j.lane in 0..16:
//!     if 0 <= H.operand0[j.lane] and H.operand0[j.lane] < 10:
//!       H[H.operand0[j.lane]] += 1
//! ```

use rustc_hash::FxHashSet;

use super::substitute::{rebounded, substitute};
use super::{Assign, ForLoop, Lanes, Nest, Purpose, Stmt, Store, Unroll};
use crate::ir::{ExprId, Exprs, Index, Node, Op, Role, Tensor, TensorId, Var};

pub fn order_updates(nest: &mut Nest, list: Vec<Stmt>) -> Vec<Stmt> {
    let mut result = Vec::with_capacity(list.len());
    for mut stmt in list {
        if let Some(body) = stmt.body_mut() {
            *body = order_updates(nest, std::mem::take(body));
        }
        if let Stmt::Loop(for_loop) = &mut stmt
            && let Some(lanes) = for_loop.lanes.filter(|lanes| lanes_share_states(for_loop, lanes.var))
        {
            for_loop.lanes = None;
            if let Some(steps) = in_steps(nest, for_loop, lanes) {
                result.extend(steps);
                continue;
            }
        }
        result.push(stmt);
    }
    result
}

/// Whether it is a reduction loop whose lanes have no partial results of their own.
fn lanes_share_states(for_loop: &ForLoop, lane: Var) -> bool {
    let mut uses_lane = false;
    if for_loop.label.is_reduction {
        Stmt::visit_all(&for_loop.body, &mut |stmt| stmt.visit_indices(&mut |index| uses_lane |= index.uses(lane)));
    }
    for_loop.label.is_reduction && !uses_lane
}

/// The one assignment in `list`, if it holds nothing else but conditions around it.
fn only_update(list: &[Stmt]) -> Option<&Assign> {
    match list {
        [Stmt::Assign(assign)] => Some(assign),
        [Stmt::If(_, body)] => only_update(body),
        _ => None,
    }
}

/// A loop of whole steps, and a plain loop for what is left. `None` if the loop has to run as a plain one.
fn in_steps(nest: &mut Nest, for_loop: &ForLoop, lanes: Lanes) -> Option<Vec<Stmt>> {
    let update = only_update(&for_loop.body)?;
    let max_steps = (for_loop.var.range.hi + 1 - for_loop.var.range.lo) / lanes.count;
    if lanes.count == 1 || max_steps == 0 {
        return None;
    }
    let position = nest.exprs.var_like(lanes.var);
    let (mut step, mut stores) = (Vec::new(), Vec::new());
    for value in operands(nest, for_loop, update) {
        let (buffer, name) = (TensorId(nest.buffers.len()), format!("{}.operand{}", update.stage, stores.len()));
        let (dtype, shape) = (nest.exprs.dtype(value), vec![lanes.count.into()]);
        nest.buffers.push(Tensor { name, dtype, shape, role: Role::Temporary, span: update.span });
        step.push(Stmt::Alloc(buffer));
        stores.push(Store { buffer, subscripts: vec![position.into()], value });
    }
    let exprs = &mut nest.exprs;
    let updates = reading_from(exprs, for_loop.body.clone(), &stores);
    let fills = (!stores.is_empty()).then(|| Stmt::Assign(Assign { stores, purpose: Purpose::Copy, ..update.clone() }));

    let var = exprs.var_like(for_loop.var).within(0, max_steps);
    let values = [(for_loop.var, Index::from(var) * lanes.count + &for_loop.start + &position.into())];
    let parts = [(Vec::from_iter(fills), Some(lanes), Unroll::No), (updates, None, Unroll::Full)];
    for (body, step_lanes, unroll) in parts {
        let over_step = for_loop.with(0.into(), lanes.count.into(), substitute(exprs, &body, &values));
        step.push(ForLoop { var: position, lanes: step_lanes, unroll, parallel: false, ..over_step }.into());
    }
    let steps = for_loop.trips().maximum(&0.into()).floor_div(lanes.count).minimum(&max_steps.into());
    let rest = rebounded(exprs, for_loop, steps.clone() * lanes.count + &for_loop.start, for_loop.end.clone(), &[]);
    let whole = ForLoop { var, ..for_loop.with(0.into(), steps, step) };
    Some([whole].into_iter().chain(rest.map(|rest| ForLoop { unroll: Unroll::No, ..rest })).map(Stmt::from).collect())
}

/// The largest expressions in a loop that can be worked out ahead of its updates, and are worth it. They read no state,
/// and do no harm where the condition fails. The test of a key's range is left to the update, which has the key at hand.
fn operands(nest: &Nest, for_loop: &ForLoop, update: &Assign) -> Vec<ExprId> {
    let exprs = &nest.exprs;
    let mut found = Stmt::all_roots(&for_loop.body);
    let mut keys = Vec::new();
    update.stores[0].subscripts.iter().for_each(|index| index.visit_data(&mut |key| keys.push(key)));
    let mut waiting: FxHashSet<ExprId> = FxHashSet::default();
    for id in exprs.reachable(&found) {
        let mut has_to_wait = exprs.may_fault(id);
        has_to_wait |= match exprs.node(id) {
            Node::Load(buffer, _) => {
                update.stores.iter().any(|store| store.buffer == *buffer) || !exprs.is_harmless(&[id], &nest.buffers)
            }
            Node::Apply(Op::Lt | Op::Le, sides) => sides.iter().any(|side| keys.contains(side)),
            _ => false,
        };
        exprs.node(id).visit_operands(&mut |operand| has_to_wait |= waiting.contains(&operand));
        if has_to_wait {
            waiting.insert(id);
            exprs.node(id).visit_operands(&mut |operand| found.push(operand));
        }
    }
    found.retain(|&id| exprs.uses(id, for_loop.var) && !is_one_instruction(exprs, id) && waiting.insert(id));
    found
}

/// Whether a scalar gets it as cheaply as it would load a copy.
fn is_one_instruction(exprs: &Exprs, id: ExprId) -> bool {
    match *exprs.node(id) {
        Node::Cast(from) if exprs.dtype(id).is_integer() && exprs.dtype(from).is_integer() => {
            is_one_instruction(exprs, from)
        }
        Node::Load(..) | Node::Index(_) => !exprs.node(id).indices().iter().any(Index::has_data),
        _ => false,
    }
}

/// The statements, with a load in the place of each value that `stores` have stored.
fn reading_from(exprs: &mut Exprs, mut list: Vec<Stmt>, stores: &[Store]) -> Vec<Stmt> {
    let mut replace = |exprs: &mut Exprs, old: ExprId, new: ExprId| {
        let stored = stores.iter().find(|store| store.value == old);
        stored.map_or(new, |store| exprs.load(store.buffer, exprs.dtype(old), store.subscripts.clone()))
    };
    Stmt::edit_all(&mut list, &mut |stmt| match stmt {
        Stmt::If(condition, _) => *condition = exprs.rewrite(&[*condition], &mut replace)[0],
        Stmt::Assign(assign) => {
            for store in &mut assign.stores {
                store.value = exprs.rewrite(&[store.value], &mut replace)[0];
                store.subscripts.iter_mut().for_each(|index| *index = exprs.rewrite_index(index, &mut replace));
            }
        }
        _ => {}
    });
    list
}
