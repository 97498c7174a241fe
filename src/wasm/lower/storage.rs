//! Storage narrowing: an integer temporary is stored in the narrowest dtype that holds every value written to it.
//!
//! Integer sums are `i64` in the language, but their values are often small. Narrower storage means less memory
//! traffic, and more lanes in each vector of the stage that reads it:
//!
//! ```text
//! input X: u8[66]
//! T[j] = i64(X[j]) + i64(X[j + 1]) + i64(X[j + 2])      # in 0..=765, so T is stored as i16
//! ```
//!
//! The analysis walks the statements once, in order, and tracks the range of all that has been stored in each
//! temporary. It does not iterate to a fixed point: a load inside a loop that also writes the buffer is assumed to give
//! any value of the dtype. Stores narrow and loads widen, so no result changes.

use super::analysis::{Allocation, StmtInfo};
use super::evaluate::position;
use crate::ir::{DType, Node, Range, TensorId};
use crate::nest::{Assign, Nest, Stmt};

/// What is known of an integer temporary.
#[derive(Clone)]
struct Contents {
    allocation: usize,
    /// How many loops lie around the `Alloc`.
    depth: usize,
    /// The range of all values that have been stored so far, if any have.
    range: Option<Range>,
}

struct RangeAnalysis<'a, 'b> {
    nest: &'a Nest,
    allocations: &'a mut [Allocation<'b>],
    /// For each buffer, its contents if it is an integer temporary that has been allocated.
    live: Vec<Option<Contents>>,
    /// For each enclosing loop, the buffers that it writes.
    loops: Vec<&'a [TensorId]>,
}

/// Sets the storage dtype of each allocation in `infos`.
pub fn narrow(nest: &Nest, infos: &[StmtInfo], allocations: &mut [Allocation]) {
    RangeAnalysis { nest, allocations, live: vec![None; nest.buffers.len()], loops: Vec::new() }.visit(infos);
}

impl<'a> RangeAnalysis<'a, '_> {
    fn visit(&mut self, infos: &'a [StmtInfo]) {
        for info in infos {
            match info.stmt {
                Stmt::Alloc(buffer) if self.nest.buffers[buffer.0].dtype.is_integer() => {
                    let contents = Contents { allocation: info.allocation, depth: self.loops.len(), range: None };
                    self.live[buffer.0] = Some(contents);
                }
                Stmt::Assign(assign) if info.written.iter().any(|buffer| self.live[buffer.0].is_some()) => {
                    self.assign(info, assign);
                }
                Stmt::Loop(_) => {
                    self.loops.push(&info.written);
                    self.visit(&info.body);
                    self.loops.pop();
                }
                _ => self.visit(&info.body),
            }
        }
    }

    /// The range of a load from `buffer`. It is unknown inside a loop that writes the buffer, since the load may then
    /// see a store that comes later in the loop's body.
    fn loaded_range(&self, buffer: TensorId) -> Option<Range> {
        let contents = self.live[buffer.0].as_ref()?;
        let may_grow = self.loops.get(contents.depth).is_some_and(|written| written.binary_search(&buffer).is_ok());
        contents.range.filter(|_| !may_grow)
    }

    fn assign(&mut self, info: &StmtInfo, assign: &Assign) {
        let exprs = &self.nest.exprs;
        let mut ranges: Vec<Range> = Vec::with_capacity(info.exprs.len());
        for &id in &info.exprs {
            ranges.push(match exprs.node(id) {
                Node::Load(buffer, _) => self.loaded_range(*buffer).unwrap_or(exprs.range(id)),
                node => exprs.range_given(node, exprs.dtype(id), &|operand| ranges[position(&info.exprs, operand)]),
            });
        }
        for store in &assign.stores {
            let Some(contents) = &mut self.live[store.buffer.0] else { continue };
            let new = ranges[position(&info.exprs, store.value)];
            let all = contents.range.map_or(new, |old| old.hull(new));
            contents.range = Some(all);
            let declared = self.nest.buffers[store.buffer.0].dtype;
            let suits = |dtype: &DType| dtype.bytes() < declared.bytes() && dtype.range().covers(all);
            let narrower = [DType::U8, DType::I8, DType::I16, DType::I32].into_iter().find(suits);
            self.allocations[contents.allocation].dtype = narrower.unwrap_or(declared);
        }
    }
}
