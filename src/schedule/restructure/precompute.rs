//! `precompute` moves the parts of a definition that depend on only some of its indices to a new stage over those
//! indices. They are then computed once for each element of that stage, and not again for every value of the others.
//!
//! ```nest
//! input X: f32[4]
//! input W: f32[8, 4]
//! output Y[o] = sum[i](exp(X[i]) * W[o, i])
//! schedule Y { precompute(G, i) }
//! schedule G {}
//! ```
//!
//! ```plain
//! output Y: f32[8]
//! for o in 0..8:
//!   buffer Y.total: f32
//!   Y.total = 0
//!   reduce i in 0..4:
//!     Y.total += exp(X[i]) * W[o, i]
//!   Y[o] = Y.total
//! ```
//!
//! ```scheduled
//! output Y: f32[8]
//! buffer G: f32[4]
//! for i in 0..4:
//!   G[i] = exp(X[i])
//! for o in 0..8:
//!   buffer Y.total: f32
//!   Y.total = 0
//!   reduce i in 0..4:
//!     Y.total += G[i] * W[o, i]
//!   Y[o] = Y.total
//! ```
//!
//! No value changes, since the same operations are done on the same operands. A part that stood under a condition is
//! now computed where the condition fails too. Its reads are therefore kept in range, and it moves only if it has no
//! run-time check.

use rustc_hash::FxHashSet;

use super::coordinates::{Coordinates, axes_where, set_of};
use super::{AxisSet, Restructuring, Window, axes_used, members, refusal, replace_in, with_reads_in_range};
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, DType, ExprId, Exprs, FaultKind, Index, Node, Op, Stage, StageId, TensorId};

/// What a `precompute` moves.
pub struct Precomputation {
    pub parts: Vec<ExprId>,
    pub windows: Vec<Window>,
    /// Whether the stage evaluates some of the parts only under a condition.
    is_conditional: bool,
}

impl Restructuring<'_> {
    /// What depends on just the `listed` axes, or else on just windows that slide along them.
    pub fn precomputation(&self, id: StageId, listed: &[usize]) -> Option<Precomputation> {
        let (exprs, stage, listed) = (&self.pipeline.exprs, self.stage(id), set_of(listed));
        let axes: Vec<Axis> = stage.all_axes().cloned().collect();
        let roots = [stage.result_exprs(), stage.reduction.as_ref().map_or(Vec::new(), |r| r.step.clone())].concat();
        let nodes = exprs.reachable(&roots);
        let unconditional = always_evaluated(exprs, stage, &nodes);
        // At size 1 broadcasting may leave an index out, and a directive should hold at all sizes.
        let varying = axes_where(&axes, &|axis| axis.extent != 1);
        let windows = Window::all_in(exprs, &axes, &nodes, listed, varying & !listed);
        [Vec::new(), windows].into_iter().find_map(|windows| {
            let wanted: AxisSet = windows.iter().fold(listed & varying, |set, window| set | window.members);
            // With every index nothing is saved within a run, but what is fixed is saved in later runs,
            // and what a `for` does not change is saved in later passes.
            let must_be_fixed = wanted == varying && windows.is_empty();
            let mut staying = FxHashSet::default();
            for &node in &nodes {
                let mut stays = match *exprs.node(node) {
                    Node::State(_) | Node::Other(_) => true,
                    Node::Load(tensor, _) => {
                        self.pipeline.producer(tensor) == Some(id)
                            || must_be_fixed && !self.is_fixed[tensor.0] && !self.is_same_in_each_pass(id, &[node])
                    }
                    _ => false,
                };
                exprs.node(node).visit_operands(&mut |operand| stays |= staying.contains(&operand));
                if stays || !windows.iter().all(|window| window.explains(exprs, &axes, node)) {
                    staying.insert(node);
                }
            }
            let parts = largest_parts(exprs, &roots, &|node| {
                !staying.contains(&node)
                    && axes_used(exprs, &axes, &[node]) & varying == wanted
                    && (!exprs.may_fault(node) || unconditional.contains(&node))
            });
            let is_conditional = parts.iter().any(|part| !unconditional.contains(part));
            (!parts.is_empty()).then_some(Precomputation { parts, windows, is_conditional })
        })
    }

    pub(super) fn precompute(&mut self, id: StageId, name: &str, listed: &[usize], span: Span) -> Result<Stage> {
        let mut stage = self.stage(id).clone();
        let axes: Vec<Axis> = stage.all_axes().cloned().collect();
        let Some(Precomputation { parts, windows, is_conditional }) = self.precomputation(id, listed) else {
            return Err(refusal(format!("{} computes nothing that could move and has just these indices", stage.name))
                .hint("list all the indices of an operand such as exp(X[t, i]); cache_read copies a plain read"));
        };
        let exprs = &mut self.pipeline.exprs;
        let new = Coordinates::new(exprs, &axes, listed, &windows);
        let mut elements = exprs.substitute(&parts, &new.values);
        if is_conditional {
            elements = with_reads_in_range(exprs, &self.pipeline.tensors, &elements);
        }
        let tensors = self.add_stage((name, span, id), new.axes, None, &elements)?;

        let exprs = &mut self.pipeline.exprs;
        let mut reads: Vec<ExprId> =
            parts.iter().zip(tensors).map(|(&part, tensor)| read(exprs, tensor, &new.subscripts, part)).collect();
        // The two operands of a covariance are one formula at two indices, and share the stage.
        let (mut replaced, count) = (parts, reads.len());
        let others = axes_where(&axes, &|axis| axis.extent.upper_bound() > 1) & !axes_used(exprs, &axes, &reads);
        for axis in listed.iter().map(|&axis| &axes[axis]) {
            for other in members(others).map(|other| &axes[other]).filter(|other| other.extent == axis.extent) {
                for list in [&mut replaced, &mut reads] {
                    list.extend(exprs.substitute(&list[..count], &[(axis.var, other.var.into())]));
                }
            }
        }
        replace_in(&mut stage, exprs, &replaced.into_iter().zip(reads).collect::<Vec<_>>());
        Ok(stage)
    }
}

/// Those of `nodes` that are evaluated for every value of their indices.
fn always_evaluated(exprs: &Exprs, stage: &Stage, nodes: &[ExprId]) -> FxHashSet<ExprId> {
    let mut found = FxHashSet::default();
    if stage.all_axes().all(|axis| axis.extent.lower_bound() > 0) {
        let unmasked = stage.reduction.iter().filter(|reduction| reduction.mask.or(reduction.guard).is_none());
        found.extend(stage.result_exprs());
        found.extend(unmasked.flat_map(|reduction| &reduction.step));
    }
    for id in nodes.iter().rev() {
        match *exprs.node(*id) {
            _ if !found.contains(id) => {}
            Node::Select(condition, ..) => _ = found.insert(condition),
            ref node => node.visit_operands(&mut |operand| _ = found.insert(operand)),
        }
    }
    found
}

/// The outermost nodes at or below `roots` that compute something and `may_move`.
fn largest_parts(exprs: &Exprs, roots: &[ExprId], may_move: &dyn Fn(ExprId) -> bool) -> Vec<ExprId> {
    let mut pending: Vec<(ExprId, bool)> = roots.iter().rev().map(|&root| (root, false)).collect();
    let (mut parts, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some((id, is_added)) = pending.pop() {
        // In some engines a product that is added is half of a multiply-add, and a schedule must hold in all.
        let is_product = |id: ExprId| matches!(exprs.node(id), Node::Apply(Op::Mul | Op::Square, _));
        let may_be_fused = is_added
            && exprs.dtype(id).is_float()
            && is_product(if let Node::Select(_, then, _) = *exprs.node(id) { then } else { id });
        if !seen.insert(id) {
            continue;
        }
        if !may_be_fused && is_worth_storing(exprs, id) && may_move(id) {
            parts.push(id);
            continue;
        }
        let adds = match exprs.node(id) {
            Node::Select(..) => may_be_fused,
            node => matches!(node, Node::Apply(Op::Add | Op::Sub, _)),
        };
        let first = pending.len();
        exprs.node(id).visit_operands(&mut |operand| pending.push((operand, adds)));
        pending[first..].reverse();
    }
    parts
}

fn is_worth_storing(exprs: &Exprs, id: ExprId) -> bool {
    match exprs.node(id) {
        // Conditions and index arithmetic are what loops are cut by.
        _ if exprs.dtype(id) == DType::Bool || exprs.as_index(id).is_some() => false,
        // A negation may belong to a multiply-add.
        Node::Const(_) | Node::Apply(Op::Neg, _) => false,
        Node::Load(_, subscripts) => subscripts.iter().any(Index::has_data),
        // No range could say that a stored divisor is not 0.
        Node::Checked(_, fault) => exprs.faults[fault.0 as usize].kind != FaultKind::Divisor,
        _ => true,
    }
}

/// The stored value of `part`. An integer is clamped to the range that it had, since subscripts and divisors count on
/// that, even in idle lanes that read an element which was never computed.
fn read(exprs: &mut Exprs, tensor: TensorId, subscripts: &[Index], part: ExprId) -> ExprId {
    let (dtype, range) = (exprs.dtype(part), exprs.range(part));
    let mut value = exprs.load(tensor, dtype, subscripts.to_vec());
    for (op, end, limit) in [(Op::Maximum, range.lo, dtype.range().lo), (Op::Minimum, range.hi, dtype.range().hi)] {
        if end != limit {
            let end = exprs.int(dtype, end);
            value = exprs.apply(op, &[value, end]);
        }
    }
    value
}
