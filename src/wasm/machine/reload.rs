//! Loads a vector again where keeping it would take more registers than the processor has.
//!
//! Equal loads are one value, so a value that is read by distant statements of an unrolled loop holds a register all
//! the way between them. The taps of a convolution are such values. An engine that runs out of registers does not know
//! that they are still in memory. It stores something to the stack instead, and SpiderMonkey often picks the sums.
//!
//! So this file follows the registers through the body of each loop. Whenever they are full, it gives up the load whose
//! next use is farthest away (Belady's rule), and repeats that load before the use:
//!
//! ```text
//! x = load(p);  s = s + a * x          x = load(p);  s = s + a * x
//! ...                                  ...                              # x has no register here
//! t = t + b * x                        x = load(p);  t = t + b * x
//! ```

use rustc_hash::FxHashSet;

use super::graph::{BlockId, NodeKind, Source};
use super::order::{Sequence, SequenceItem};
use super::{Graph, Type, ValueId};
use crate::ir::TensorId;
use crate::support::sorting::Order;

/// A load that is used again within this many instructions is kept, even if something else must then be spilled.
const MIN_DISTANCE: usize = 6;

type Items<'a> = [(SequenceItem<'a>, BlockId)];

/// The registers at one point of a run of instructions that has no branch or loop in it.
struct RegisterFile<'a> {
    graph: &'a Graph,
    block: BlockId,
    /// The buffers that the innermost loop around the run stores to.
    written: &'a [TensorId],
    /// Every use of a vector in the run, with its position. Sorted.
    uses: Vec<(ValueId, usize)>,
    /// How many registers are left for the values in `restorable`.
    capacity: i64,
    /// The values in registers that cost only a load to get back, each with the position of its next use.
    restorable: Vec<(ValueId, usize)>,
    /// The loads that have lost their register.
    evicted: FxHashSet<ValueId>,
}

impl Sequence<'_> {
    /// Repeats loads inside loops, so that at most `registers` vectors are needed at once where that is possible.
    pub fn repeat_loads(&mut self, graph: &Graph, registers: i64) {
        let (mut repeats, mut start) = (Vec::new(), 0);
        for run in self.items.chunk_by(|a, b| a.1 == b.1) {
            if let Some(file) = RegisterFile::before(graph, run, registers) {
                file.follow(run, &mut |offset, load| repeats.push((start + offset, load)));
            }
            start += run.len();
        }
        self.insert(&repeats);
    }
}

fn vector_inputs(graph: &Graph, item: SequenceItem) -> Vec<ValueId> {
    let mut inputs = item.inputs_and_outputs(graph).0.to_vec();
    inputs.retain(|&input| graph.type_of(input) == Type::V128);
    inputs.order_distinct();
    inputs
}

impl<'a> RegisterFile<'a> {
    /// The registers as a run begins, or nothing if it is in no loop.
    fn before(graph: &'a Graph, run: &Items, registers: i64) -> Option<Self> {
        let block = run[0].1;
        let mut around = std::iter::successors(Some(block), |&inner| (inner > 0).then(|| graph.blocks[inner].parent));
        let written = &graph.blocks[around.find(|&outer| graph.blocks[outer].is_loop)?].written;
        let (mut uses, mut computed) = (Vec::new(), FxHashSet::default());
        for (position, &(item, _)) in run.iter().enumerate() {
            uses.extend(vector_inputs(graph, item).into_iter().map(|input| (input, position)));
            if let SequenceItem::Value(value) = item {
                computed.insert(value);
            }
        }
        uses.order();
        let (restorable, evicted) = Default::default();
        let mut file = RegisterFile { graph, block, written, uses, capacity: registers, restorable, evicted };
        let used = file.uses.chunk_by(|a, b| a.0 == b.0).map(|same| same[0].0);
        file.capacity -= used.filter(|value| !computed.contains(value) && !file.is_restorable(*value)).count() as i64;
        Some(file)
    }

    fn next_use(&self, value: ValueId, after: usize) -> Option<usize> {
        let index = self.uses.partition_point(|&other| other <= (value, after));
        self.uses.get(index).filter(|next| next.0 == value).map(|next| next.1)
    }

    /// Whether a value is a load that gives the same result anywhere in the run.
    fn is_repeatable(&self, value: ValueId) -> bool {
        let node = self.graph.node(value);
        let NodeKind::Load { source: Source::Buffer(buffer), .. } = node.key.kind else { return false };
        node.home == self.block && node.key.operands().len() == 1 && self.written.binary_search(&buffer).is_err()
    }

    /// The engine restores a loop-invariant value from the stack, and stores it there only once.
    fn is_restorable(&self, value: ValueId) -> bool {
        self.is_repeatable(value) || self.graph.node(value).home != self.block
    }

    /// Goes through the run, and calls `repeat` with each load that has to be repeated and the position of its user.
    fn follow(mut self, run: &Items, repeat: &mut dyn FnMut(usize, ValueId)) {
        for (position, &(item, _)) in run.iter().enumerate() {
            let inputs = vector_inputs(self.graph, item);
            for &input in &inputs {
                if self.evicted.remove(&input) {
                    repeat(position, input);
                }
                // A load counts from its first use, which as a rule follows it at once.
                self.hold(input, Some(position));
            }
            self.evict(position);
            for &input in &inputs {
                let next = self.next_use(input, position);
                self.hold(input, next);
                self.capacity += i64::from(next.is_none() && !self.is_restorable(input));
            }
            if let SequenceItem::Value(value) = item
                && self.graph.type_of(value) == Type::V128
                && !self.is_restorable(value)
            {
                self.capacity -= 1;
                self.evict(position);
            }
        }
    }

    /// If a value is restorable, notes that it has a register until its next use, if there is one.
    fn hold(&mut self, value: ValueId, next_use: Option<usize>) {
        if self.is_restorable(value) {
            self.restorable.retain(|held| held.0 != value);
            self.restorable.extend(next_use.map(|next| (value, next)));
        }
    }

    /// Gives up values until the rest fit.
    fn evict(&mut self, position: usize) {
        while self.restorable.len() as i64 > self.capacity
            && let Some(farthest) = (0..self.restorable.len()).max_by_key(|&index| self.restorable[index].1)
            && self.restorable[farthest].1 > position + MIN_DISTANCE
        {
            let (value, _) = self.restorable.swap_remove(farthest);
            if self.is_repeatable(value) {
                self.evicted.insert(value);
            }
        }
    }
}
