//! Finds the ranges of a statement's integers, once all extents are known, to tell which arithmetic cannot wrap.
//!
//! With `A: u8[2]`, the statement `H = A // 2` gives `H` the range 0 to 127. A later `(H + H) // 2` is then accepted,
//! since the sum fits `u8`.
//!
//! Unlike [`Exprs::range`], which code generation relies on, these ranges follow values through tensors, lists and
//! sums. They only decide whether a program is refused, and never affect the kernel.

use rustc_hash::FxHashMap;

use super::{PendingStage, Purpose, StageBatch};
use crate::check::Checker;
use crate::diagnostic::Result;
use crate::ir::{Atom, DType, ExprId, Exprs, FaultKind, Interval, Node, Op, Range, Reduction, Role, Scalar, TensorId};

/// Heavier bounds in terms of sizes give way to the range.
const MAX_BOUNDS_WEIGHT: usize = 128;

type Ranges = FxHashMap<ExprId, Range>;

impl Checker<'_> {
    /// Refuses the statement if it uses a value that can wrap, and notes the ranges of the tensors that it defines.
    pub(super) fn check_wraps(&mut self, batch: &StageBatch) -> Result<()> {
        // For each pending stage, the ranges of its results.
        let mut stages: Vec<Vec<Range>> = Vec::new();
        for pending in &batch.pending {
            stages.push(self.result_ranges(pending, batch, &stages));
            if let Purpose::Defines(tensors) = &pending.purpose {
                self.tensor_ranges.extend(tensors.iter().copied().zip(stages[stages.len() - 1].iter().copied()));
            }
        }
        let ranges = self.ranges(&self.wraps.operands(), &[], batch, &stages);
        let bounds = if self.graph.exprs.open_sizes.is_empty() { FxHashMap::default() } else { self.bounds(&ranges) };
        self.wraps.check_uses(&mut self.graph.exprs, &|id| ranges[&id], &|id| bounds.get(&id).cloned())
    }

    /// The same ranges in terms of open sizes, as far as index arithmetic goes.
    fn bounds(&self, ranges: &Ranges) -> FxHashMap<ExprId, Interval> {
        let (exprs, mut bounds) = (&self.graph.exprs, FxHashMap::<ExprId, Interval>::default());
        for id in exprs.reachable(&self.wraps.operands()) {
            let found = match exprs.node(id) {
                _ if !matches!(exprs.dtype(id), DType::I32 | DType::I64) => None,
                Node::Index(index) => Some(index.interval(&|var| Some(Interval::of_extent(&self.extent_of(var))))),
                Node::Cast(from) if exprs.dtype(*from).is_integer() => Some(bounds[from].clone()),
                Node::Select(_, then, otherwise) => Some(bounds[then].union(&bounds[otherwise])),
                Node::Apply(op, both) => op.exact_bounds(&bounds[&both[0]], &bounds[&both[both.len() - 1]]),
                _ => None,
            };
            let is_light = |found: &Interval| found.lo.weight() + found.hi.weight() <= MAX_BOUNDS_WEIGHT;
            bounds.insert(id, found.filter(is_light).unwrap_or_else(|| ranges[&id].into()));
        }
        bounds
    }

    fn result_ranges(&mut self, pending: &PendingStage, batch: &StageBatch, stages: &[Vec<Range>]) -> Vec<Range> {
        let exprs = &self.graph.exprs;
        if pending.reduction.is_some() && !pending.results.iter().any(|&result| exprs.dtype(result).is_integer()) {
            return pending.results.iter().map(|&result| exprs.range(result)).collect();
        }
        let mut states = Vec::new();
        if let Some(reduction) = &pending.reduction {
            let ranges = self.ranges(&[&reduction.init[..], &reduction.step].concat(), &[], batch, stages);
            states.extend(
                (0..reduction.init.len()).map(|field| final_range(&self.graph.exprs, reduction, field, &ranges)),
            );
        }
        let ranges = self.ranges(&pending.results, &states, batch, stages);
        pending.results.iter().map(|result| ranges[result]).collect()
    }

    /// The ranges of all nodes at or below `roots`. `states` has what is known of a reduction's fields.
    fn ranges(&mut self, roots: &[ExprId], states: &[Range], batch: &StageBatch, stages: &[Vec<Range>]) -> Ranges {
        let mut ranges = Ranges::default();
        for id in self.graph.exprs.reachable(roots) {
            let exprs = &self.graph.exprs;
            let range = match (exprs.node(id), batch.source(exprs.node(id))) {
                (_, Some((stage, result))) => stages[stage][result],
                (&Node::Load(tensor, _), _) => self.tensor_range(tensor),
                (node, _) if exprs.dtype(id).is_float() => float_bounds(node, exprs.dtype(id), &ranges),
                // The cast saturates, and NaN gives 0.
                (&Node::Cast(from), _) if exprs.dtype(from).is_float() && exprs.dtype(id).is_integer() => {
                    let (Range { lo, hi }, dtype_range) = (ranges[&from], exprs.dtype(id).range());
                    Range::new(lo.clamp(dtype_range.lo, 0), hi.clamp(0, dtype_range.hi))
                }
                (&Node::State(field), _) => states.get(field as usize).copied().unwrap_or(exprs.range(id)),
                (&Node::Checked(value, fault), _) if exprs.faults[fault.0 as usize].kind == FaultKind::Divisor => {
                    ranges[&value]
                }
                (Node::Index(index), _) => {
                    let index = index.map(&mut |atom| match *atom {
                        Atom::Var(var) => Some(self.settled(var).into()),
                        _ => None,
                    });
                    Range::new(index.lower_bound(), index.upper_bound())
                }
                (node, _) => exprs.range_given(node, exprs.dtype(id), &|operand| ranges[&operand]),
            };
            ranges.insert(id, range);
        }
        ranges
    }

    fn tensor_range(&mut self, id: TensorId) -> Range {
        let tensor = &self.graph.tensors[id.0];
        *self.tensor_ranges.entry(id).or_insert_with(|| {
            let (Role::Constant(bytes), false) = (&tensor.role, tensor.dtype.is_float()) else {
                return tensor.dtype.range();
            };
            let numbers = (0..tensor.elements() as usize).map(|at| Scalar::read(tensor.dtype, bytes, at).as_i64());
            numbers.map(|number| Range::new(number, number)).reduce(Range::hull).unwrap_or(tensor.dtype.range())
        })
    }
}

/// Whole numbers between which a float lies, unless it is NaN. The ends of `i64` stand for the infinities.
fn float_bounds(node: &Node, dtype: DType, ranges: &Ranges) -> Range {
    let bounds = match node {
        Node::Const(value) if !value.as_f64().is_nan() => {
            Some(Range::new(libm::floor(value.as_f64()) as i64, libm::ceil(value.as_f64()) as i64))
        }
        Node::Cast(from) => Some(ranges[from]),
        Node::Apply(Op::Detach, operands) => Some(ranges[&operands[0]]),
        Node::Select(_, then, otherwise) => Some(ranges[then].hull(ranges[otherwise])),
        Node::Apply(
            op @ (Op::Add
            | Op::Sub
            | Op::Mul
            | Op::Neg
            | Op::Abs
            | Op::Relu
            | Op::Maximum
            | Op::Minimum
            | Op::ClampBelow
            | Op::ClampAbove
            | Op::Floor
            | Op::Ceil
            | Op::Trunc
            | Op::Round),
            operands,
        ) => op.unmarked().exact_range(ranges[&operands[0]], ranges[&operands[operands.len() - 1]]),
        _ => None,
    };
    // Rounding cannot cross a bound that the dtype holds exactly.
    let (exact, Range { lo, hi }) =
        (dtype.counts_to().min(DType::F16.counts_to()), bounds.unwrap_or(DType::I64.range()));
    Range::new(if lo < -exact { i64::MIN } else { lo.min(exact) }, if hi > exact { i64::MAX } else { hi.max(-exact) })
}

/// The range in which a field ends. It is narrower than its dtype's only for a sum, a maximum or a minimum.
fn final_range(exprs: &Exprs, reduction: &Reduction, field: usize, ranges: &Ranges) -> Range {
    let (init, dtype_range) = (ranges[&reduction.init[field]], exprs.dtype(reduction.init[field]).range());
    let Node::Apply(op, operands) = exprs.node(reduction.step[field]) else { return dtype_range };
    let &[state, element] = &operands[..] else { return dtype_range };
    let fewest = reduction.axes.iter().fold(1, |steps: i64, axis| steps.saturating_mul(axis.extent.lower_bound()));
    let (min_steps, steps) = (if reduction.mask.is_some() { 0 } else { fewest.max(0) }, reduction.max_steps());
    let exact = match op {
        _ if exprs.dtype(state).is_float() => None,
        _ if *exprs.node(state) != Node::State(field as u32) => None,
        Op::Add => Op::Mul.exact_range(ranges[&element], Range::new(min_steps, steps)),
        Op::Maximum | Op::Minimum => Some(if min_steps == 0 { ranges[&element].hull(init) } else { ranges[&element] }),
        _ => None,
    };
    exact.and_then(|all| op.exact_range(init, all)).filter(|&exact| dtype_range.covers(exact)).unwrap_or(dtype_range)
}
