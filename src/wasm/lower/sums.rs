//! Speeds up sums of small integers.
//!
//! An integer sum has an `i64` accumulator, and a vector holds only two of those. If a loop does nothing to a promoted
//! accumulator but add to it, and its terms cannot overflow 32 bits within the loop, it adds them to `i32` *partial
//! sums* instead. These are added to the accumulator once, after the loop.
//!
//! If all the lanes are added together in the end, it does not matter which lane a term goes to. The lanes are then
//! *interchangeable*, and neighbouring terms are added as they are widened, by the instructions of `select/sums.rs`.
//! This also helps an `i32` accumulator. For `X` of dtype `u8`, with 16 lanes along `j`:
//!
//! ```text
//! buffer acc: i64[16]                     # eight vectors
//! for k in 0..100:                        p = 0       # one i32x4
//!   acc[j] += i64(X[k*16 + j])            for k in 0..100:
//!                                           p += extadd_pairwise(extadd_pairwise(X[k*16 + j]))
//!                                         acc[0..4] += i64(p)
//! Y = acc[0] + ... + acc[15]              Y = acc[0] + ... + acc[15]
//! ```
//!
//! Integer addition is associative, even when it wraps, so the result is the same.

use super::Lowering;
use super::analysis::{Allocation, StmtInfo};
use super::evaluate::ExprValues;
use super::promote::Layout;
use crate::ir::{DType, ExprId, Exprs, Node, Op, Range, TensorId};
use crate::nest::{Assign, Nest, Stmt};
use crate::wasm::machine::Opcode::i32x4_add;
use crate::wasm::machine::{Type, ValueId};
use crate::wasm::select::{ExprValue, Form, ResultSpec, VectorGroup};

/// What a loop has added so far to some elements of an accumulator, in `i32` lanes.
pub struct PartialSum {
    pub buffer: TensorId,
    /// The position in the accumulator of each lane.
    positions: Vec<Option<usize>>,
    pub parts: Vec<ValueId>,
}

fn loads(nest: &Nest, id: ExprId, buffer: TensorId) -> bool {
    matches!(nest.exprs.node(id), Node::Load(from, _) if *from == buffer)
}

/// If the statement is `sum[..] = sum[..] + x`, returns `x`.
fn addend(nest: &Nest, assign: &Assign) -> Option<ExprId> {
    let [store] = &assign.stores[..] else { return None };
    let Node::Apply(Op::Add, operands) = nest.exprs.node(store.value) else { return None };
    let is_old = |id| match nest.exprs.node(id) {
        Node::Load(from, subscripts) => *from == store.buffer && *subscripts == store.subscripts,
        _ => false,
    };
    (0..2).find(|&index| is_old(operands[index])).map(|index| operands[1 - index])
}

/// Whether the expression `root` loads from `buffer` anywhere.
fn reads(nest: &Nest, root: ExprId, buffer: TensorId) -> bool {
    nest.exprs.reachable(&[root]).into_iter().any(|id| loads(nest, id, buffer))
}

/// Whether it cannot matter which lane of an update `acc[..] += x` gets which term.
///
/// That is so if the accesses come in this order: initial stores, updates, and then only merges, which add some
/// elements to others, and reads. Every element that is read must contain each lane of an update equally often.
pub fn lanes_are_interchangeable(nest: &Nest, allocation: &Allocation, layout: &Layout) -> bool {
    if !matches!(layout.dtype, DType::I32 | DType::I64) || layout.width.is_none() {
        return false;
    }
    let buffer = allocation.buffer;
    // The positions that each update writes.
    let mut updates: Vec<Vec<Option<usize>>> = Vec::new();
    // For each position, the positions whose sums have been merged into it.
    let mut contents: Vec<Vec<usize>> = (0..layout.length()).map(|position| vec![position]).collect();
    let mut is_summing = true;
    for access in &allocation.accesses {
        let positions = layout.positions(access.subscripts, access.lanes);
        let assign = access.assign.filter(|assign| assign.stores[0].buffer == buffer);
        match assign.and_then(|assign| addend(nest, assign)).map(|term| (term, nest.exprs.node(term))) {
            // A merge.
            Some((_, Node::Load(from, subscripts))) if *from == buffer && access.is_unconditional => {
                is_summing = false;
                if access.is_store && !merge(&mut contents, &positions, &layout.positions(subscripts, access.lanes)) {
                    return false;
                }
            }
            Some((term, _)) if is_summing && !reads(nest, term, buffer) => updates.push(positions),
            // An initial store.
            _ if access.is_store && updates.is_empty() && is_summing => {}
            // Any other store, or a read that more updates may follow.
            _ if access.is_store || (is_summing && !access.is_unconditional) => return false,
            _ => {
                is_summing = false;
                updates.dedup();
                if !positions.iter().flatten().all(|&position| counts_lanes_equally(&contents[position], &updates)) {
                    return false;
                }
            }
        }
    }
    true
}

/// Records that each of `sources` is added to the same lane of `targets`. Returns false if a lane is out of range, or
/// if an element has more terms than there are elements.
fn merge(contents: &mut [Vec<usize>], targets: &[Option<usize>], sources: &[Option<usize>]) -> bool {
    let before = contents.to_vec();
    for lane in targets.iter().zip(sources) {
        let (&Some(target), &Some(source)) = lane else { return false };
        contents[target].extend(&before[source]);
        if contents[target].len() > contents.len() {
            return false;
        }
    }
    true
}

/// Whether, for each update, all of its lanes occur equally often among the positions `merged`.
fn counts_lanes_equally(merged: &[usize], updates: &[Vec<Option<usize>>]) -> bool {
    let count = |lane: &Option<usize>| merged.iter().filter(|&&source| Some(source) == *lane).count();
    updates.iter().all(|update| update.iter().all(|lane| count(lane) == count(&update[0])))
}

/// A bound on the magnitude that one update adds to a lane of its partial sum. If lanes are interchangeable, a lane may
/// get four terms of one byte at once, or two wider terms.
fn max_increment(term: Range, lanes_are_interchangeable: bool) -> u64 {
    let magnitude = term.lo.unsigned_abs().max(term.hi.unsigned_abs());
    let terms_per_lane = match (lanes_are_interchangeable, magnitude) {
        (false, _) => 1,
        (true, ..256) => 4,
        (true, _) => 2,
    };
    magnitude.saturating_mul(terms_per_lane)
}

/// The two factors of a term that is a product or a square, possibly cast from `i32`.
fn factors(exprs: &Exprs, term: ExprId) -> Option<(ExprId, ExprId)> {
    let uncast = match *exprs.node(term) {
        Node::Cast(from) if exprs.dtype(from) == DType::I32 => from,
        _ => term,
    };
    match exprs.node(uncast) {
        Node::Apply(Op::Mul | Op::Square, factors) => Some((factors[0], factors[factors.len() - 1])),
        _ => None,
    }
}

impl Lowering<'_, '_> {
    /// Creates partial sums, all zero, for the accumulators to which a loop of at most `trips` iterations only adds
    /// small numbers.
    pub(super) fn plan_partial_sums(&mut self, loop_info: &StmtInfo, trips: u64) -> Vec<PartialSum> {
        let zero = self.function.graph.constant(Type::V128, 0);
        loop_info
            .written
            .iter()
            .filter_map(|&buffer| self.partial_sums_for(buffer, loop_info, trips, zero))
            .flatten()
            .collect()
    }

    /// One partial sum for each set of positions that the loop updates, or `None` if the loop does anything else with
    /// `buffer`, or if a partial sum could overflow.
    fn partial_sums_for(
        &self,
        buffer: TensorId,
        loop_info: &StmtInfo,
        trips: u64,
        zero: ValueId,
    ) -> Option<Vec<PartialSum>> {
        let layout = &self.function.registers.get(&buffer)?.layout;
        if layout.dtype != DType::I64 && !layout.lanes_are_interchangeable {
            return None;
        }
        // Each partial sum, with a bound on the magnitude that it reaches.
        let mut sums: Vec<(PartialSum, u64)> = Vec::new();
        for info in loop_info.body.iter().filter(|info| info.touched.contains(&buffer)) {
            let Stmt::Lanes(lanes, _) = info.stmt else { return None };
            for update in info.body.iter().filter(|update| update.touched.contains(&buffer)) {
                let Stmt::Assign(assign) = update.stmt else { return None };
                let term = addend(self.nest, assign).filter(|&term| !reads(self.nest, term, buffer))?;
                let store = Some(&assign.stores[0]).filter(|store| store.buffer == buffer)?;
                let positions = layout.positions(&store.subscripts, Some(*lanes));
                let index = sums.iter().position(|(sum, _)| sum.positions == positions).unwrap_or_else(|| {
                    sums.push((PartialSum { buffer, parts: vec![zero; positions.len().div_ceil(4)], positions }, 0));
                    sums.len() - 1
                });
                let growth =
                    max_increment(self.nest.exprs.range(term), layout.lanes_are_interchangeable).saturating_mul(trips);
                sums[index].1 = sums[index].1.saturating_add(growth);
            }
        }
        // An `i32` accumulator wraps exactly as its partial sum does, so overflow does not matter there.
        let fits = layout.dtype == DType::I32 || sums.iter().all(|(_, bound)| *bound <= i32::MAX as u64);
        fits.then(|| sums.into_iter().map(|(sum, _)| sum).collect())
    }

    /// If the statement updates an accumulator that has a partial sum, adds its term to that and returns true.
    pub(super) fn add_to_partial_sum(&mut self, assign: &Assign, values: &ExprValues) -> bool {
        let Some(store) = assign.stores.first() else { return false };
        let has_partial_sum = self.function.partial_sums.iter().any(|partial_sum| partial_sum.buffer == store.buffer);
        let Some(term) = has_partial_sum.then(|| addend(self.nest, assign)).flatten() else { return false };
        let layout = self.function.registers[&store.buffer].layout.clone();
        let positions = layout.positions(&store.subscripts, self.function.lanes);
        let is_target =
            |partial_sum: &PartialSum| partial_sum.buffer == store.buffer && partial_sum.positions == positions;
        let Some(index) = self.function.partial_sums.iter().position(is_target) else { return false };
        let factors = factors(&self.nest.exprs, term);
        let mut selector = self.selector();
        let pairwise = layout.lanes_are_interchangeable.then(|| {
            let product = factors.and_then(|(a, b)| selector.pairwise_sums(values.get(a), Some(values.get(b))));
            product.or_else(|| selector.pairwise_sums(values.get(term), None))
        });
        let terms = pairwise.flatten().unwrap_or_else(|| selector.vectors_of(values.get(term), 4));
        let (graph, parts) = (&mut self.function.graph, &mut self.function.partial_sums[index].parts);
        for (sum, term) in parts.iter_mut().zip(terms.parts) {
            *sum = graph.op(i32x4_add, &[*sum, term]);
        }
        graph.anchor(parts.clone());
        true
    }

    /// Adds a partial sum to its accumulator, after the loop.
    pub(super) fn add_to_accumulator(&mut self, partial_sum: PartialSum) {
        let old = self.read_positions(partial_sum.buffer, &partial_sum.positions);
        let narrow = ResultSpec { range: DType::I32.range(), ..ResultSpec::full(old.dtype) };
        let change = ExprValue::new(narrow, Form::Varying(VectorGroup { width: 4, parts: partial_sum.parts }));
        let mut selector = self.selector();
        selector.lanes = partial_sum.positions.len();
        let new = selector.apply(Op::Add, &[&old, &change], ResultSpec::full(old.dtype));
        self.write_positions(partial_sum.buffer, &partial_sum.positions, &new);
    }
}
