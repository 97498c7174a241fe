//! The pass `guard` makes every operand safe to evaluate eagerly.
//!
//! In the language, `a if c else b` evaluates only the side that it picks. SIMD code evaluates both sides for all
//! lanes, so the side that is not picked must do no harm. A load that only a condition kept in range is therefore
//! clamped, and an integer divisor that may be 0 is replaced. A run-time check becomes a statement of its own, which
//! fails only where the checked value would have been used:
//!
//! ```nest
//! input X: f32[8]
//! input J: i32[4]
//! output Y[i] = X[J[i]] if J[i] >= 0 else 0
//! schedule Y {}
//! ```
//!
//! ```before-guard
//! output Y: f32[4]
//! for i in 0..4:
//!   Y[i] = X[checked(J[i])] if 0 <= J[i] else 0
//! ```
//!
//! ```after-guard
//! output Y: f32[4]
//! for i in 0..4:
//!   fail if 0 <= J[i] and (J[i] < 0) | (8 <= J[i])
//!   Y[i] = X[maximum(minimum(J[i], 7), 0)] if 0 <= J[i] else 0
//! ```
//!
//! A check that always runs ends the kernel before its subscript is used, so that subscript needs no clamp. Nor does it
//! hide the index arithmetic in it: the lanes of `X[checked(start + i)]` are seen to be consecutive.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Check, MAX_OVERREACH, Nest, Stmt};
use crate::diagnostic::Result;
use crate::ir::{
    Atom, DType, ExprId, Exprs, Facts, FaultId, FaultKind, Index, Node, Op, Range, Scalar, Tensor, Var, product,
};

/// A statement with more checks or nodes gets one for them all, since each would work out anew all that leads to it.
const MAX_CHECKS: usize = 64;
const MAX_NODES: usize = 5000;
/// Through how many additions a subscript is searched for index arithmetic.
const MAX_ADDITIONS: usize = 4;

pub fn make_eager(nest: &mut Nest, list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    Ok(Guard { exprs: &mut nest.exprs, buffers: &nest.buffers, lane: None }.list(list, &Facts::default(), Lanes::None))
}

#[derive(Clone, Copy, PartialEq)]
enum Lanes {
    None,
    AllLive,
    SomeIdle,
}

struct Guard<'a> {
    exprs: &'a mut Exprs,
    buffers: &'a [Tensor],
    /// The variable of the latest `Lanes`.
    lane: Option<Var>,
}

impl Guard<'_> {
    fn list(&mut self, list: Vec<Stmt>, facts: &Facts, lanes: Lanes) -> Vec<Stmt> {
        let mut result = Vec::with_capacity(list.len());
        for mut stmt in list {
            let roots = stmt.roots();
            if let Some((checks, safe)) = self.make_safe(&roots, facts, lanes == Lanes::SomeIdle) {
                result.extend(checks.into_iter().map(Stmt::Check));
                self.replace(&mut stmt, &roots.into_iter().zip(safe).collect());
            }
            if !stmt.body().is_empty() {
                if let Stmt::Lanes(lane, _) = stmt {
                    self.lane = Some(lane);
                }
                let (facts, lanes) = self.inside(&stmt, facts.clone(), lanes);
                stmt.body_mut().into_iter().for_each(|body| *body = self.list(std::mem::take(body), &facts, lanes));
            }
            result.push(stmt);
        }
        result
    }

    /// What is known in the body of a statement. An `If` among lanes ensures nothing, since idle lanes run too.
    fn inside(&self, stmt: &Stmt, mut facts: Facts, lanes: Lanes) -> (Facts, Lanes) {
        match stmt {
            Stmt::Loop(for_loop) => facts.assume_within(for_loop.var, &for_loop.start, &for_loop.end),
            Stmt::Lanes(..) => return (facts, Lanes::AllLive),
            Stmt::If(..) if lanes != Lanes::None => return (facts, Lanes::SomeIdle),
            Stmt::If(condition, _) => {
                for term in self.exprs.conjuncts(*condition) {
                    if let Node::NonNegative(index) = self.exprs.node(term) {
                        facts.assume(index);
                    }
                }
            }
            _ => {}
        }
        (facts, lanes)
    }

    fn replace(&mut self, stmt: &mut Stmt, safe: &FxHashMap<ExprId, ExprId>) {
        let mut renew = |index: &mut Index| {
            *index = index.map(&mut |atom| match atom {
                Atom::Data(data, _) => Some(self.exprs.to_index(safe[data])),
                _ => None,
            });
        };
        match stmt {
            Stmt::Loop(for_loop) => [&mut for_loop.start, &mut for_loop.end].into_iter().for_each(renew),
            Stmt::If(condition, _) => *condition = safe[condition],
            Stmt::Assign(assign) => {
                for store in &mut assign.stores {
                    store.value = safe[&store.value];
                    store.subscripts.iter_mut().for_each(&mut renew);
                }
            }
            _ => {}
        }
    }

    /// The checks that `roots` need and their safe forms, unless they are safe as they are.
    fn make_safe(&mut self, roots: &[ExprId], facts: &Facts, some_idle: bool) -> Option<(Vec<Check>, Vec<ExprId>)> {
        let nodes = self.exprs.reachable(roots);
        let mut always: FxHashSet<ExprId> =
            if some_idle { FxHashSet::default() } else { roots.iter().copied().collect() };
        let mut is_safe = true;
        for &id in nodes.iter().rev() {
            let is_always = always.contains(&id);
            match self.exprs.node(id) {
                Node::Select(condition, ..) if is_always => _ = always.insert(*condition),
                node if is_always => node.visit_operands(&mut |operand| _ = always.insert(operand)),
                _ => {}
            }
            is_safe &= !self.exprs.may_fault(id)
                && safe_form(self.exprs, (self.buffers, self.lane), id, facts, is_always) == id;
        }
        if is_safe {
            return None;
        }
        let (checks, passed_below) = self.checks(roots, &nodes);
        let all: Vec<ExprId> = roots.iter().copied().chain(checks.iter().flat_map(Check::parts)).collect();
        let mut atoms = Vec::new();
        let mut safe = self.exprs.rewrite(&all, &mut |exprs, old, new| {
            let passed =
                if old < passed_below && !some_idle { passed_subscript(exprs, old, new, &mut atoms) } else { None };
            passed.unwrap_or_else(|| safe_form(exprs, (self.buffers, self.lane), new, facts, always.contains(&old)))
        });
        let tests = safe.split_off(roots.len());
        let checks = checks
            .iter()
            .zip(tests.chunks(3))
            .map(|(check, parts)| check.with_parts(parts))
            .filter(|check| self.exprs.as_bool(check.failed) != Some(false));
        Some((checks.collect(), safe))
    }

    /// A check for each checked value, operands first. Also gives a node below which every checked value has passed its
    /// check by the time that it is used. A check with a condition ends those, as the condition may use any later one.
    fn checks(&mut self, roots: &[ExprId], nodes: &[ExprId]) -> (Vec<Check>, ExprId) {
        let exprs = &mut *self.exprs;
        let yes = exprs.bool(true);
        let mut used_if: FxHashMap<ExprId, ExprId> = roots.iter().map(|&root| (root, yes)).collect();
        let (mut checks, mut passed_below) = (Vec::new(), ExprId(exprs.count() as u32));
        for &id in nodes.iter().rev() {
            let Some(&used) = used_if.get(&id).filter(|_| exprs.may_fault(id)) else { continue };
            let mut operands = Vec::new();
            match *exprs.node(id) {
                Node::Select(condition, then, otherwise) => {
                    let opposite = exprs.not(condition);
                    operands = vec![
                        (condition, used),
                        (then, exprs.and(used, condition)),
                        (otherwise, exprs.and(used, opposite)),
                    ];
                }
                Node::Checked(value, fault) => {
                    operands.push((value, used));
                    if used != yes {
                        passed_below = id;
                    }
                    let is_bad = is_bad(exprs, value, fault);
                    let (number, span) = (exprs.int(DType::I32, fault.0.into()), exprs.faults[fault.0 as usize].span);
                    checks.push(Check { failed: exprs.and(used, is_bad), value, fault: number, span });
                }
                ref node => node.visit_operands(&mut |operand| operands.push((operand, used))),
            }
            for (operand, used) in operands {
                let either = used_if
                    .get(&operand)
                    .filter(|&&other| other != used)
                    .map_or(used, |&other| exprs.apply(Op::Or, &[other, used]));
                used_if.insert(operand, either);
            }
        }
        if checks.len() > MAX_CHECKS || nodes.len() > MAX_NODES {
            let for_all = checks.into_iter().reduce(|later, check| first_of(exprs, &check, &later));
            return (for_all.into_iter().collect(), ExprId(0));
        }
        checks.reverse();
        (checks, passed_below)
    }
}

/// One check that reports `first` if that fails, and else `second`.
fn first_of(exprs: &mut Exprs, first: &Check, second: &Check) -> Check {
    let dtype = exprs.dtype(first.value).promote(exprs.dtype(second.value)).promote(DType::I32);
    let values = [first.value, second.value].map(|value| exprs.cast(value, dtype));
    first.with_parts(&[
        exprs.apply(Op::Or, &[first.failed, second.failed]),
        exprs.select(first.failed, values[0], values[1]),
        exprs.select(first.failed, first.fault, second.fault),
    ])
}

/// `value` in a dtype that can hold every extent.
fn widened(exprs: &mut Exprs, value: ExprId) -> ExprId {
    exprs.cast(value, exprs.dtype(value).promote(DType::I32))
}

fn is_bad(exprs: &mut Exprs, value: ExprId, fault: FaultId) -> ExprId {
    let value = widened(exprs, value);
    let zero = exprs.int(exprs.dtype(value), 0);
    let FaultKind::Subscript { extent, .. } = exprs.faults[fault.0 as usize].kind.clone() else {
        return exprs.apply(Op::Eq, &[value, zero]);
    };
    let extent = exprs.extent(exprs.dtype(value), &extent);
    let outside = [exprs.apply(Op::Lt, &[value, zero]), exprs.apply(Op::Le, &[extent, value])];
    exprs.apply(Op::Or, &outside)
}

/// Splits an integer into a base and the index arithmetic that is added to it. The additions may wrap around.
fn base_and_offset(exprs: &Exprs, mut base: ExprId) -> (ExprId, Index) {
    let mut offset = Index::from(0);
    for _ in 0..MAX_ADDITIONS {
        let Node::Apply(op @ (Op::Add | Op::Sub), operands) = exprs.node(base) else { break };
        (base, offset) = match (exprs.as_index(operands[0]), exprs.as_index(operands[1])) {
            _ if exprs.dtype(base).bytes() < 4 => break,
            (_, Some(term)) => (operands[0], if *op == Op::Add { offset + &term } else { offset - &term }),
            (Some(term), _) if *op == Op::Add => (operands[1], offset + &term),
            _ => break,
        };
    }
    (base, offset)
}

/// If the node `id`, which was `old`, is a checked subscript: its value once the check has passed, with the range that
/// this proves. `atoms` has the bases of other ones. One whose check comes first is used again, so that `X[j]` and
/// `X[j + 1]` are seen to be neighbours.
fn passed_subscript(exprs: &mut Exprs, old: ExprId, id: ExprId, atoms: &mut Vec<(ExprId, Atom)>) -> Option<ExprId> {
    let Node::Checked(value, fault) = *exprs.node(id) else { return None };
    let FaultKind::Subscript { extent, .. } = &exprs.faults[fault.0 as usize].kind else { return None };
    let extent = extent.upper_bound();
    let (base, offset) = base_and_offset(exprs, value);
    let range = Range::new(-offset.range().hi, extent - 1 - offset.range().lo);
    if extent <= 0 || !DType::I32.range().covers(range) {
        return None;
    }
    let base = exprs.cast(base, DType::I32);
    let index = exprs.as_index(base).unwrap_or_else(|| {
        let known =
            atoms.iter().find(|(other, atom)| *other < old && matches!(atom, Atom::Data(data, _) if *data == base));
        let atom = known.map_or(Atom::Data(base, range), |known| known.1.clone());
        atoms.push((old, atom.clone()));
        atom.into()
    });
    Some(exprs.index(index + &offset))
}

/// The subscript with its index arithmetic taken out of its data atoms, where that cannot wrap around.
fn with_offsets_apart(exprs: &mut Exprs, subscript: &Index) -> Index {
    subscript.map(&mut |atom| {
        let Atom::Data(data, range) = *atom else { return None };
        let (base, offset) = base_and_offset(exprs, data);
        let is_apart = base != data && range == exprs.range(data);
        is_apart.then(|| exprs.to_index(base) + &offset).filter(Index::fits_i32)
    })
}

/// A node that has the same value wherever it was meant to be evaluated, and does no harm elsewhere.
fn safe_form(
    exprs: &mut Exprs,
    (buffers, lane): (&[Tensor], Option<Var>),
    id: ExprId,
    facts: &Facts,
    is_always_used: bool,
) -> ExprId {
    let dtype = exprs.dtype(id);
    match *exprs.node(id) {
        Node::Checked(value, fault) => {
            let FaultKind::Subscript { extent, .. } = exprs.faults[fault.0 as usize].kind.clone() else { return value };
            let mut value = widened(exprs, value);
            for (op, edge) in [(Op::Minimum, extent - 1), (Op::Maximum, 0.into())] {
                let edge = exprs.extent(exprs.dtype(value), &edge);
                value = exprs.apply(op, &[value, edge]);
            }
            exprs.cast(value, dtype)
        }
        Node::Apply(op @ (Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod), ref operands) if dtype.is_integer() => {
            let (dividend, divisor) = (operands[0], operands[1]);
            let range = exprs.range(divisor);
            if range.lo > 0 || range.hi < 0 {
                return id;
            }
            let (zero, one) = (exprs.int(dtype, 0), exprs.int(dtype, 1));
            let is_zero = exprs.apply(Op::Eq, &[divisor, zero]);
            let divisor = exprs.select(is_zero, one, divisor);
            exprs.apply(op, &[dividend, divisor])
        }
        Node::Load(buffer, _) if buffers[buffer.0].is_always_empty() => exprs.constant(Scalar::int(dtype, 0)),
        Node::Load(buffer, ref subscripts) if !is_always_used || subscripts.iter().any(Index::has_data) => {
            let subscripts: Vec<Index> =
                subscripts.clone().iter().map(|index| with_offsets_apart(exprs, index)).collect();
            if is_always_used {
                return exprs.load(buffer, dtype, subscripts);
            }
            exprs.load(buffer, dtype, kept_in_range(&buffers[buffer.0], &subscripts, facts, lane))
        }
        _ => id,
    }
}

/// The subscripts with the clamps that `facts` leave necessary.
///
/// Where a row of an open buffer ends is not known, so a clamp of each lane would make the last step of every row load
/// lane by lane. But such a buffer has room on both sides. So the step is clamped as a whole, just enough for one of its
/// lanes to be in range, which leaves the lanes that are in range where they were.
fn kept_in_range(buffer: &Tensor, subscripts: &[Index], facts: &Facts, lane: Option<Var>) -> Vec<Index> {
    let (mut room, mut kept) = (MAX_OVERREACH / buffer.dtype.bytes() as i64, Vec::new());
    for (axis, (index, extent)) in subscripts.iter().zip(&buffer.shape).enumerate() {
        let mut spread = Index::from(0);
        if let Some(lane) = lane.filter(|&lane| buffer.is_open() && index.uses(lane) && !index.has_data())
            && let Some(stride) = product(&buffer.shape[axis + 1..]).as_constant()
            && let Some(of_lane) = part_of_lane(index, lane)
            && stride.saturating_mul(of_lane.range().hi) <= room
        {
            room -= stride * of_lane.range().hi;
            spread = of_lane;
        }
        let (mut first, before) = (index.clone() - &spread, Index::from(-spread.range().hi));
        let is_above_start = facts.prove(&(first.clone() - &before));
        if !facts.prove(&(extent.clone() - &first - 1)) {
            first = first.minimum(&(extent.clone() - 1).maximum(&0.into()));
        }
        kept.push(if is_above_start { first } else { first.maximum(&before) } + &spread);
    }
    kept
}

/// The terms of an index that depend on `lane`, counted from 0, if they depend on nothing else.
fn part_of_lane(index: &Index, lane: Var) -> Option<Index> {
    let mut part = Index::from(0);
    for (atom, factor) in index.terms() {
        let term = Index::from(atom.clone()) * *factor;
        if term.uses(lane) {
            part = part + &term;
        }
    }
    let is_other =
        |atom: &Atom| !matches!(atom, Atom::Compound(_)) && !matches!(atom, Atom::Var(var) if var.id == lane.id);
    (!part.any(&is_other)).then(|| part.clone() - part.range().lo)
}
