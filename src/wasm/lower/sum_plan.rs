//! Plans the *partial sums* of an integer accumulator that lives in registers. `sums.rs` emits them.
//!
//! Integer addition is associative, even when it wraps, so the terms of a sum may be added in any grouping. Two things
//! are gained from that.
//!
//! A vector reduction loop gives its accumulator an axis for the lanes, which are merged in the end. Only the total
//! along this *summed axis* matters, so the registers hold nothing else, and neighbouring terms can go through one dot
//! product. In this tile of a product of `i16` matrices, the 16 lanes of a row need two vectors and not four:
//!
//! ```text
//! buffer acc: i32[8, 2]                               p = 0;  q = 0
//! for k in 0..100:                                    for k in 0..100:
//!   lanes (j, l) in 0..8 × 0..2:                        a = load32_splat A[k*2]
//!     acc[j, l] += i32(A[k*2 + l]) * i32(B[k, j, l])    p += dot(a, B[k, 0..4]);  q += dot(a, B[k, 4..8])
//! acc[j, 0] += acc[j, 1]                              acc = p, q
//! ```
//!
//! And a vector holds only two lanes of an `i64` accumulator. If its terms are small, its partial sums have 32-bit
//! lanes all the same, and its loops run in *blocks* that are too short for those to overflow.
//!
//! A partial sum is *flushed*, that is added to the accumulator and set to zero, where the lanes would be merged and
//! after each block. So it is zero whenever the accumulator is read.

use super::analysis::Allocation;
use super::promote::Layout;
use crate::ir::{DType, ExprId, Node, Op, Range, Var};
use crate::machine::dot::DotProduct;
use crate::machine::{ByteDot, Machine};
use crate::nest::{Assign, Nest, Purpose};
use crate::support::sorting::Order;

/// With shorter blocks, flushing would cost more than 32-bit lanes save.
const MIN_BLOCK: u64 = 8;

/// An update in lanes, as `storage.rs` finds it.
pub struct Update<'a> {
    pub assign: &'a Assign,
    pub lanes: Var,
    /// How many loops lie around it.
    pub depth: usize,
    /// Updates with the same number run equally often, and nothing but their accumulator changes between them.
    pub context: usize,
    pub term: (ExprId, Range),
    /// The factors of a term that is a product.
    pub factors: Option<[(ExprId, Range); 2]>,
    /// The width of the lanes that the term is likely to be computed in.
    pub width: usize,
}

/// How an update adds to its partial sum.
pub struct Step {
    /// Identifies the statement.
    assign: *const Assign,
    /// The term, or the two factors of a dot product.
    pub operands: Vec<ExprId>,
    /// The range of the term, which is narrower than its own if it reads temporaries.
    pub range: Range,
    /// A dot product with a single operand multiplies it by 1.
    pub dot: Option<DotProduct>,
    /// How many terms go into each lane of the partial sum.
    pub terms: usize,
    /// For each of those terms, the lane of the statement that it comes from, or `None` for a zero.
    pub sources: Vec<Option<usize>>,
    /// Its partial sum, as an index into [`SumPlan::sums`].
    pub sum: usize,
}

pub struct PartialSum {
    /// The position in the accumulator to which each lane belongs.
    pub positions: Vec<Option<usize>>,
    /// The first of its slots, counted from the end of the accumulator's.
    pub slot: usize,
    /// The first slot of the correction that is to be subtracted from it, if its dot products have an offset.
    pub correction: Option<usize>,
    /// Whether its steps compute that correction. Otherwise they share that of another partial sum.
    pub computes_correction: bool,
}

#[derive(Default)]
pub struct SumPlan {
    /// Sorted by `assign`.
    pub steps: Vec<Step>,
    pub sums: Vec<PartialSum>,
    /// The width of the partial sums' lanes.
    pub width: usize,
    pub slots: usize,
    /// How many iterations a loop may take between two flushes, if there is a limit.
    pub block: Option<u64>,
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

/// If the statement is an update, `sum[..] += term` where the term does not read `sum`, returns the term.
pub fn added_term(nest: &Nest, assign: &Assign) -> Option<ExprId> {
    addend(nest, assign).filter(|&term| !nest.exprs.loaded(&[term]).contains(&assign.stores[0].buffer))
}

/// If the statement merges partial results of a sum within their buffer, returns the axis along which they lie.
pub fn merged_axis(nest: &Nest, assign: &Assign) -> Option<usize> {
    let term = addend(nest, assign).filter(|_| assign.purpose == Purpose::Merge)?;
    let (Node::Load(buffer, from), store) = (nest.exprs.node(term), &assign.stores[0]) else { return None };
    from.iter().zip(&store.subscripts).position(|(from, into)| from != into).filter(|_| *buffer == store.buffer)
}

/// The axis along which only the total of an integer temporary matters. That is so if the temporary is set to zero, is
/// added to, has its partial results merged into the first, and then has only that one read.
pub fn summed_axis(nest: &Nest, allocation: &Allocation) -> Option<usize> {
    let (buffer, mut axis) = (allocation.buffer, None);
    for access in &allocation.accesses {
        let Some(assign) = access.assign.filter(|assign| assign.stores[0].buffer == buffer) else {
            (access.subscripts[axis?] == 0).then_some(())?;
            continue;
        };
        if let Some(merged) = merged_axis(nest, assign) {
            axis = Some(merged);
            continue;
        }
        let is_update = added_term(nest, assign).is_some();
        let is_zero = assign.stores.len() == 1 && nest.exprs.range(assign.stores[0].value).single() == Some(0);
        (axis.is_none() && (is_update || is_zero)).then_some(())?;
    }
    axis.filter(|_| matches!(allocation.dtype, DType::I32 | DType::I64))
}

impl SumPlan {
    pub fn new(nest: &Nest, machine: &Machine, allocation: &Allocation, layout: &Layout) -> SumPlan {
        if allocation.updates.is_empty() {
            return SumPlan::default();
        }
        // Without merges, only the end of a block flushes, so nothing else may use the accumulator in that loop.
        let (updates, is_summed) = (&allocation.updates, allocation.summed_axis.is_some());
        let adds_to_it =
            |assign: &Assign| assign.stores[0].buffer == allocation.buffer && added_term(nest, assign).is_some();
        let other_uses = allocation.accesses.iter().filter(|access| !access.assign.is_some_and(adds_to_it));
        let depth = other_uses.fold(0, |depth, access| access.depth.max(depth));
        let is_in_loop_of_updates = |update: &&Update| update.depth > depth;
        let updates: Vec<&Update> =
            updates.iter().filter(|update| is_summed || is_in_loop_of_updates(update)).collect();
        let block = (layout.dtype == DType::I64).then(|| longest_block(&updates, layout));
        let is_wide = block.is_some_and(|block| block < MIN_BLOCK);
        if updates.is_empty() || (!is_summed && (block.is_none() || is_wide || layout.width.is_none())) {
            return SumPlan::default();
        }
        // An offset goes to the factor that leaves the most corrections to be shared.
        let plan = |first: usize| SumPlan::with_first_factor(machine, &updates, layout, first, is_wide);
        let (plain, swapped) = (plan(0), plan(1));
        SumPlan { block: block.filter(|_| !is_wide), ..if swapped.slots < plain.slots { swapped } else { plain } }
    }

    fn with_first_factor(machine: &Machine, updates: &[&Update], layout: &Layout, first: usize, is_wide: bool) -> Self {
        let mut plan = SumPlan { width: if is_wide { 8 } else { 4 }, ..SumPlan::default() };
        for update in updates {
            plan.add_step(
                machine,
                update,
                layout.positions(&update.assign.stores[0].subscripts, Some(update.lanes)),
                first,
            );
        }
        plan.share_corrections(updates);
        plan.steps.order_by(|step| step.assign);
        plan
    }

    fn add_step(&mut self, machine: &Machine, update: &Update, positions: Vec<Option<usize>>, first: usize) {
        let mut lanes: Vec<usize> = (0..positions.len()).filter(|&lane| positions[lane].is_some()).collect();
        lanes.order_by(|&lane| positions[lane]);
        let runs = lanes.chunk_by(|&a, &b| positions[a] == positions[b]);
        let max_terms = runs.clone().fold(1, |most, run| run.len().max(most)).next_power_of_two().min(4);
        let (operands, dot, terms) = method(machine, update, first, max_terms, self.width == 8);

        let (mut sources, mut targets): (Vec<Option<usize>>, _) =
            ((0..positions.len()).map(Some).collect(), positions.clone());
        if terms > 1 {
            (sources, targets) = (Vec::new(), Vec::new());
            for group in runs.flat_map(|run| run.chunks(terms)) {
                sources.extend((0..terms).map(|term| group.get(term).copied()));
                targets.push(positions[group[0]]);
            }
        }
        // A tail adds to the partial sum of its loop, with zeros in the lanes of a vector that it does not fill.
        let sum = self.sums.iter().position(|sum| sum.positions.starts_with(&targets)).unwrap_or_else(|| {
            let slot = self.allocate(targets.len());
            self.sums.push(PartialSum {
                positions: targets.clone(),
                slot,
                correction: None,
                computes_correction: false,
            });
            self.sums.len() - 1
        });
        sources.resize(targets.len().next_multiple_of(4).min(self.sums[sum].positions.len()) * terms, None);
        self.steps.push(Step { assign: update.assign, operands, range: update.term.1, dot, terms, sources, sum });
    }

    /// Reserves slots for this many lanes, and returns the first.
    fn allocate(&mut self, lanes: usize) -> usize {
        let first = self.slots;
        self.slots += (lanes * self.width).div_ceil(16);
        first
    }

    /// Gives a correction to each partial sum that needs one. Two of them share it if their steps have the same offset
    /// and the same other factor, as the rows of a tile do.
    fn share_corrections(&mut self, updates: &[&Update]) {
        let mut keys = vec![Vec::new(); self.sums.len()];
        for (step, update) in self.steps.iter().zip(updates) {
            if step.dot.is_some_and(|dot| dot.offset != 0) {
                let lanes = (update.lanes, self.sums[step.sum].positions.len(), step.sources.clone());
                keys[step.sum].push((update.context, step.operands[1], step.dot, lanes));
            }
        }
        for (index, key) in keys.iter().enumerate().filter(|(_, key)| !key.is_empty()) {
            let shared = keys[..index].iter().position(|other| other == key).and_then(|sum| self.sums[sum].correction);
            self.sums[index].correction = shared.or_else(|| Some(self.allocate(self.sums[index].positions.len())));
            self.sums[index].computes_correction = shared.is_none();
        }
    }

    /// The step that stands for a statement, if it adds to a partial sum.
    pub fn step(&self, assign: &Assign) -> Option<&Step> {
        self.steps.binary_search_by_key(&std::ptr::from_ref(assign), |step| step.assign).ok().map(|at| &self.steps[at])
    }

    /// The width of the lanes in which a step takes its operands.
    pub fn operand_width(&self, step: &Step) -> usize {
        if step.terms > 1 { 4 / step.terms } else { self.width }
    }
}

/// How often each update can run before the total that an element has gained might leave an `i32`.
fn longest_block(updates: &[&Update], layout: &Layout) -> u64 {
    let mut growth = vec![0u64; layout.length()];
    for Update { assign, lanes, term: (_, range), .. } in updates {
        for position in layout.positions(&assign.stores[0].subscripts, Some(*lanes)).into_iter().flatten() {
            growth[position] = growth[position].saturating_add(range.lo.unsigned_abs().max(range.hi.unsigned_abs()));
        }
    }
    i32::MAX as u64 / growth.into_iter().fold(1, u64::max)
}

/// The operands of a step, its dot product if it has one, and how many terms it adds into one lane.
fn method(
    machine: &Machine,
    update: &Update,
    first: usize,
    max_terms: usize,
    is_wide: bool,
) -> (Vec<ExprId>, Option<DotProduct>, usize) {
    if let Some([a, b]) = update.factors.map(|factors| [factors[first], factors[1 - first]])
        && let Some(dot) = machine.dot_product(a.1, b.1, max_terms.min(if is_wide { 2 } else { 4 }))
    {
        return (vec![a.0, b.0], Some(dot), dot.terms);
    }
    let terms = if is_wide { 1 } else { (4 / update.width).clamp(1, max_terms) };
    // Where the dot product of bytes is one instruction, it replaces two pairwise additions and the sum.
    let is_cheaper = |dot: &DotProduct| dot.terms == 4 && dot.offset == 0 && machine.byte_dot != ByteDot::SevenBits;
    (vec![update.term.0], machine.dot_product(update.term.1, Range::new(1, 1), terms).filter(is_cheaper), terms)
}
