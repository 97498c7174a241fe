//! Writes the results of a scan, which are finished as its loop goes and not after it.
//!
//! A vector step of a scan gives each lane the state of just its own element. The lanes are then turned into running
//! states by Sklansky's method: in blocks of 2, then of 4 and so on, the last state of a block's first half is merged
//! into every state of its second half. The state of the earlier steps is merged in last:
//!
//! ```nest
//! input X: f32[12]
//! output Y[i < 12] = sum[j](X[j], where=j <= i)
//! schedule Y { scan(i); vectorize(i, 4) }
//! ```
//!
//! ```scheduled
//! output Y: f32[12]
//! buffer Y.total: f32
//! Y.total = 0
//! reduce i.block in 0..3:
//!   buffer Y.lanes: f32[4]
//!   vector(4) for i in 0..4:
//!     Y.lanes[i] = -0
//!   vector(4) for i in 0..4:
//!     Y.lanes[i] += X[i.block*4 + i]
//!   vector(2) for i in 0..2:
//!     Y.lanes[i*2 + 1] = Y.lanes[i*2] + Y.lanes[i*2 + 1]
//!   vector(2) for i in 0..2:
//!     Y.lanes[i + 2] = Y.lanes[1] + Y.lanes[i + 2]
//!   vector(4) for i in 0..4:
//!     Y.lanes[i] = Y.total + Y.lanes[i]
//!   vector(4) for i in 0..4:
//!     Y[i.block*4 + i] = Y.lanes[i]
//!   Y.total = Y.lanes[3]
//! ```
//!
//! Each result is then the very result that ends the block before it, merged with something more. So a running sum of
//! values that are not negative never decreases, which other ways to group the additions do not ensure.

use super::accumulators::Accumulator;
use super::build::Builder;
use super::instance::Instance;
use super::looping::{Header, nest_of};
use super::{Purpose, Stmt};
use crate::diagnostic::Result;
use crate::ir::{ExprId, Exprs, Index, Node, Op, Reduction, Scalar};
use crate::schedule::{Limit, LoopKind, Tail};

/// Changes the `init` of the fields that are plain sums of floats from 0 to -0. Adding to -0 changes no number, not
/// even -0 itself, so a lane's one addition takes no instruction. The results still start from the real `init`.
pub fn start_sums_at_minus_zero(exprs: &mut Exprs, reduction: &Reduction, init: &mut [ExprId]) {
    if let ([init], [step], Some(merge)) = (init, &reduction.step[..], &reduction.merge)
        && let dtype = exprs.dtype(*init)
        && dtype.is_float()
        && *init == exprs.int(dtype, 0)
    {
        let states = [exprs.state(0, dtype), exprs.other(0, dtype)];
        let adds = matches!(exprs.node(*step), Node::Apply(Op::Add, terms)
            if terms[0] == states[0] && !exprs.reachable(&terms[1..]).contains(&states[0]));
        if adds && merge.fields[0] == exprs.apply(Op::Add, &states) {
            *init = exprs.constant(Scalar::float(dtype, -0.0));
        }
    }
}

/// Appends a scan's `results` to the `steps` of one position, inside the loops that both have. A result needs only
/// its own state, which is then still in a register.
pub fn jam(steps: &mut Vec<Stmt>, mut results: Vec<Stmt>) {
    if let ([Stmt::Loop(first)], [Stmt::Loop(second)]) = (&mut steps[..], &mut results[..])
        && (first.var.id, &first.start, &first.end) == (second.var.id, &second.start, &second.end)
    {
        return jam(&mut first.body, std::mem::take(&mut second.body));
    }
    steps.extend(results);
}

impl Builder {
    /// What follows each position of a scan without lanes: its results there.
    pub fn finish_scan(&mut self, instance: &Instance, position: usize) -> Result<Vec<Stmt>> {
        if instance.scan_lanes().is_some() {
            return Ok(Vec::new());
        }
        let total = &instance.accumulators[0];
        let state = self.states(total, &total.slot);
        let inner: Vec<usize> = total.covered.iter().copied().filter(|&covered| covered >= position).collect();
        self.scan_results(instance, &inner, &state)
    }

    /// What follows a vector step of a scan, once each of the states in `lanes` has taken in its element.
    pub(super) fn finish_scan_step(&mut self, instance: &Instance, lanes: &Accumulator) -> Result<Vec<Stmt>> {
        let (var, count) = instance.partial_of(lanes).expect("the accumulator has lanes");
        let slot = |lane: &Index| lanes.slot.iter().map(|index| index.with(var, lane)).collect::<Vec<_>>();
        let (mut stmts, mut half) = (Vec::new(), 1);
        while half < count {
            let merges = count / (2 * half) * half + (count % (2 * half) - half).max(0);
            let merge = self.pipeline.exprs.var_like(var).within(0, merges);
            let second_half = Index::from(merge).floor_div(half) * (2 * half) + half;
            let into = slot(&(Index::from(merge).modulo(half) + &second_half));
            let (earlier, later) = (self.states(lanes, &slot(&(second_half - 1))), self.states(lanes, &into));
            let assign =
                instance.assign(&lanes.buffers, &into, self.merged(instance, &earlier, &later), Purpose::Merge);
            let header = instance.partial_loop(self, lanes, merge, merges, true);
            stmts.extend(self.over_accumulator(instance, lanes, Some(header), assign)?);
            half *= 2;
        }
        let total = &instance.accumulators[0];
        let so_far = self.states(total, &total.slot);
        let state = self.states(lanes, &lanes.slot);
        let merged = self.merged(instance, &so_far, &state);
        let all_lanes = instance.partial_loop(self, lanes, var, count, true);
        let assign = instance.assign(&lanes.buffers, &lanes.slot, merged, Purpose::Merge);
        stmts.extend(self.over_accumulator(instance, lanes, Some(all_lanes), assign)?);
        stmts.extend(self.scan_results(instance, &[&[lanes.position], &lanes.covered[..]].concat(), &state)?);
        let last = self.states(lanes, &slot(&(count - 1).into()));
        let carry = instance.assign(&total.buffers, &total.slot, last, Purpose::Copy);
        stmts.extend(self.over_accumulator(instance, lanes, None, carry)?);
        Ok(stmts)
    }

    /// Finishes `state` into the results, inside the loops at `positions`. A scan that starts early has no result yet.
    fn scan_results(&mut self, instance: &Instance, positions: &[usize], state: &[ExprId]) -> Result<Vec<Stmt>> {
        let (assign, scheduled) = (self.finish(instance, state), &instance.scheduled);
        let mut limits = instance.limits_on(positions, false);
        for axis in (0..scheduled.element.len()).filter(|&axis| scheduled.axis_kind(axis) == LoopKind::Scan) {
            let extent = self.pipeline.tensors[scheduled.stage.results[0].0.0].shape[axis].clone();
            let element = &scheduled.element[axis];
            for margin in [element.clone(), extent - element - 1] {
                if !self.pipeline.exprs.proves(&margin) {
                    limits.push(Limit { index: self.lower_index(instance, &margin, false), tail: Tail::Loop });
                }
            }
        }
        let headers: Vec<Header> = positions.iter().map(|&position| instance.headers[position].clone()).collect();
        nest_of(&mut self.pipeline.exprs, &headers, &limits, assign)
    }
}
