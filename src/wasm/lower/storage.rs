//! Storage narrowing: an integer temporary is stored in the narrowest dtype that holds every value written to it.
//!
//! Integer sums are `i64` in the language, but their values are often small. Narrower storage means less memory
//! traffic, and more lanes in each vector of the stage that reads it:
//!
//! ```text
//! input X: u8[66]
//! T[j] = i64(X[j]) + i64(X[j + 1]) + i64(X[j + 2])      # in 0..=765, so T is stored as i16
//! for k in 0..1000: S[j] += T[j]                        # gains at most 765,000, so S is stored as i32
//! ```
//!
//! The analysis walks the statements once, in order, and tracks the range of all that has been stored in each
//! temporary, and of all that can have been added to it. It does not iterate to a fixed point: any other load inside a
//! loop that also writes the buffer is assumed to give any value of the dtype. Stores narrow and loads widen, so no
//! result changes. The buffers that `prepare` fills are narrowed in the same way.

use super::analysis::{Allocation, StmtInfo, max_trip_count};
use super::evaluate::position;
use super::promote::Layout;
use super::sum_plan::{Update, added_term, merged_axis, summed_axis};
use crate::ir::{DType, ExprId, Node, Op, Range, Role, TensorId, Var};
use crate::nest::{Assign, Nest, Stmt};
use crate::wasm::select::min_width;

const ZERO: Range = Range::new(0, 0);

/// What is known of an integer temporary.
#[derive(Clone)]
struct Contents {
    /// A buffer that `prepare` fills has none.
    allocation: Option<usize>,
    /// How many loops lie around the `Alloc`.
    depth: usize,
    /// The range of the values that have been stored so far, if any have, not counting updates.
    stored: Option<Range>,
    /// The range of what the updates so far can have added to an element, or `None` if that may leave `i64`.
    added: Option<Range>,
    /// The range of every value so far.
    range: Option<Range>,
    /// The fewest bytes that are worth storing it in.
    min_bytes: usize,
}

struct RangeAnalysis<'a, 'b> {
    nest: &'b Nest,
    allocations: &'a mut [Allocation<'b>],
    /// For each buffer without an `Alloc`, the dtype that it is stored in.
    stored: Vec<DType>,
    /// For each buffer, its contents if it is an integer temporary that has been allocated.
    live: Vec<Option<Contents>>,
    /// For each enclosing loop, the buffers that it writes, and its most iterations.
    loops: Vec<(&'a [TensorId], i64)>,
    lanes: Option<Var>,
    /// The size of the widest element that the conditions of the enclosing `If`s load.
    mask_width: usize,
    /// See [`Update::context`].
    context: usize,
    /// The buffers that the latest assignment wrote.
    last_written: &'a [TensorId],
}

/// Sets the storage dtype of each allocation, and lists its updates. Returns the dtypes of the other buffers.
pub fn narrow<'b>(nest: &'b Nest, roots: &[Vec<StmtInfo<'b>>], allocations: &mut [Allocation<'b>]) -> Vec<DType> {
    let kept = nest.buffers.iter().map(|buffer| buffer.role == Role::Kept && buffer.dtype.is_integer());
    let mut analysis = RangeAnalysis {
        nest,
        allocations,
        stored: nest.buffers.iter().map(|buffer| buffer.dtype).collect(),
        live: kept.map(|is_kept| is_kept.then(|| Contents::new(None, 0))).collect(),
        loops: Vec::new(),
        lanes: None,
        mask_width: 1,
        context: 0,
        last_written: &[],
    };
    roots.iter().for_each(|root| analysis.visit(root));
    analysis.stored
}

/// Takes back the narrowing to bytes of the buffers in memory that a dot product of 16-bit lanes reads. They were
/// widened in order to be read that way, and would have to be widened again for every use.
pub fn widen_factors(nest: &Nest, allocations: &mut [Allocation], layouts: &[Option<Layout>], stored: &mut [DType]) {
    let mut is_factor = vec![false; stored.len()];
    let steps = layouts.iter().flatten().flat_map(|layout| &layout.partial_sums.steps);
    for &factor in steps.filter(|step| step.terms == 2 && step.dot.is_some()).flat_map(|step| &step.operands) {
        if let Node::Load(buffer, _) = nest.exprs.node(uncast(nest, factor)) {
            is_factor[buffer.0] = nest.buffers[buffer.0].dtype.bytes() > 1;
        }
    }
    let in_memory = allocations.iter_mut().zip(layouts).filter(|(_, layout)| layout.is_none());
    let temporaries = in_memory.map(|(allocation, _)| (allocation.buffer.0, &mut allocation.dtype));
    for (buffer, dtype) in temporaries.chain(stored.iter_mut().enumerate()) {
        if is_factor[buffer] && dtype.bytes() == 1 {
            *dtype = DType::I16;
        }
    }
}

/// The operand of a cast from an integer, or else the node itself.
fn uncast(nest: &Nest, id: ExprId) -> ExprId {
    match *nest.exprs.node(id) {
        Node::Cast(from) if nest.exprs.dtype(from).is_integer() => from,
        _ => id,
    }
}

impl Contents {
    fn new(allocation: Option<usize>, depth: usize) -> Contents {
        Contents { allocation, depth, stored: None, added: Some(ZERO), range: None, min_bytes: 1 }
    }
}

impl<'a, 'b> RangeAnalysis<'a, 'b> {
    fn visit(&mut self, infos: &'a [StmtInfo<'b>]) {
        for info in infos {
            let outer = (self.loops.len(), self.lanes, self.mask_width);
            let is_control = matches!(info.stmt, Stmt::Loop(_) | Stmt::If(..));
            match info.stmt {
                Stmt::Alloc(buffer) if self.nest.buffers[buffer.0].dtype.is_integer() => {
                    let allocation = &mut self.allocations[info.allocation];
                    allocation.summed_axis = summed_axis(self.nest, allocation);
                    self.live[buffer.0] = Some(Contents::new(Some(info.allocation), self.loops.len()));
                }
                Stmt::Assign(assign) => {
                    self.context += usize::from(self.last_written != info.written);
                    self.last_written = &info.written;
                    if info.written.iter().any(|buffer| self.live[buffer.0].is_some()) {
                        self.assign(info, assign);
                    }
                }
                Stmt::Loop(for_loop) => self.loops.push((&info.written, max_trip_count(for_loop) as i64)),
                Stmt::Lanes(var, _) => self.lanes = Some(*var),
                Stmt::If(..) if self.lanes.is_some() => self.mask_width = self.widest_load(info, None),
                _ => {}
            }
            self.context += usize::from(is_control);
            self.visit(&info.body);
            self.context += usize::from(is_control);
            self.loops.truncate(outer.0);
            (self.lanes, self.mask_width) = (outer.1, outer.2);
        }
    }

    /// The range of a load from `buffer`. It is unknown inside a loop that writes the buffer, since the load may then
    /// see a store that comes later in the loop's body.
    fn loaded_range(&self, buffer: TensorId) -> Option<Range> {
        let contents = self.live[buffer.0].as_ref()?;
        let may_grow =
            self.loops.get(contents.depth).is_some_and(|(written, _)| written.binary_search(&buffer).is_ok());
        contents.range.filter(|_| !may_grow)
    }

    /// The size of the widest element that a statement or its mask loads from a buffer other than `except`.
    fn widest_load(&self, info: &StmtInfo, except: Option<TensorId>) -> usize {
        info.exprs.iter().fold(self.mask_width, |widest, &id| match *self.nest.exprs.node(id) {
            Node::Load(buffer, _) if Some(buffer) != except => {
                widest.max(self.loaded_range(buffer).map_or(self.nest.exprs.dtype(id).bytes(), min_width))
            }
            _ => widest,
        })
    }

    fn assign(&mut self, info: &StmtInfo, assign: &'b Assign) {
        let (nest, exprs) = (self.nest, &self.nest.exprs);
        let mut ranges: Vec<Range> = Vec::with_capacity(info.exprs.len());
        for &id in &info.exprs {
            ranges.push(match exprs.node(id) {
                Node::Load(buffer, _) => self.loaded_range(*buffer).unwrap_or(exprs.range(id)),
                node => exprs.range_given(node, exprs.dtype(id), &|operand| ranges[position(&info.exprs, operand)]),
            });
        }
        let range = |id: ExprId| ranges[position(&info.exprs, id)];
        for store in &assign.stores {
            let Some(mut contents) = self.live[store.buffer.0].clone() else { continue };
            let tensor = &nest.buffers[store.buffer.0];
            let axis = contents.allocation.and_then(|allocation| self.allocations[allocation].summed_axis);
            let is_merge = axis.is_some() && merged_axis(nest, assign).is_some();
            match added_term(nest, assign) {
                Some(term) => {
                    // An element is in the end the total along the summed axis.
                    let counts = self.loops[contents.depth..].iter().map(|&(_, trips)| trips);
                    let times =
                        counts.chain(axis.map(|axis| tensor.shape[axis].upper_bound())).try_fold(1, i64::checked_mul);
                    let gain = times.and_then(|times| Op::Mul.exact_range(range(term), Range::new(0, times)));
                    contents.added = contents.added.zip(gain).and_then(|(old, gain)| Op::Add.exact_range(old, gain));
                    // Partial sums have 32-bit lanes, and a narrower scalar would have to be wrapped in every step.
                    if times != Some(1) {
                        let is_scalar = self.lanes.is_none();
                        contents.min_bytes = contents.min_bytes.max(if axis.is_some() || is_scalar { 4 } else { 1 });
                    }
                    if let (Some(allocation), Some(lanes)) = (contents.allocation, self.lanes) {
                        let update = self.update(info, assign, lanes, term, &range);
                        self.allocations[allocation].updates.push(update);
                    }
                }
                None if is_merge => {}
                None => contents.stored = Some(contents.stored.unwrap_or(range(store.value)).hull(range(store.value))),
            }
            let declared = tensor.dtype;
            let all =
                contents.stored.zip(contents.added).and_then(|(stored, added)| Op::Add.exact_range(stored, added));
            let all = all.filter(|&all| declared.range().covers(all)).unwrap_or(declared.range());
            let suits = |dtype: &DType| {
                (contents.min_bytes..declared.bytes()).contains(&dtype.bytes()) && dtype.range().covers(all)
            };
            let dtype =
                [DType::U8, DType::I8, DType::I16, DType::U16, DType::I32].into_iter().find(suits).unwrap_or(declared);
            match contents.allocation {
                Some(allocation) => self.allocations[allocation].dtype = dtype,
                None => self.stored[store.buffer.0] = dtype,
            }
            self.live[store.buffer.0] = Some(Contents { range: Some(all), ..contents });
        }
    }

    fn update(
        &self,
        info: &StmtInfo,
        assign: &'b Assign,
        lanes: Var,
        term: ExprId,
        range: &dyn Fn(ExprId) -> Range,
    ) -> Update<'b> {
        let (exprs, product) = (&self.nest.exprs, uncast(self.nest, term));
        let factors = match exprs.node(product) {
            Node::Apply(op @ (Op::Mul | Op::Square), operands) => {
                let factors = [operands[0], operands[operands.len() - 1]].map(|factor| (factor, range(factor)));
                // A dot product does not wrap its terms.
                let fits = |exact: Range| [product, term].iter().all(|&id| exprs.dtype(id).range().covers(exact));
                op.exact_range(factors[0].1, factors[1].1).is_some_and(fits).then_some(factors)
            }
            _ => None,
        };
        let width = min_width(range(term)).max(self.widest_load(info, Some(assign.stores[0].buffer)));
        let (depth, context) = (self.loops.len(), self.context);
        Update { assign, lanes, depth, context, term: (term, range(term)), factors, width }
    }
}
