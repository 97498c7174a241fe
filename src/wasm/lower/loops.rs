//! Emits a loop within one function.
//!
//! A wasm `loop` is tested at its end, so it always runs once. A loop that may be empty gets a test before it:
//!
//! ```text
//! for i in start..end:        if start < end:        # left out if it is known to hold
//!   body                        i = start
//!                               loop:
//!                                 body
//!                                 i += 1
//!                                 repeat if i < end
//! ```
//!
//! Graph values never change, so all that changes between iterations is passed as loop-carried state: the counter, and
//! the registers of the promoted buffers that the loop writes.

use super::Lowering;
use super::analysis::{StmtInfo, max_trip_count};
use crate::diagnostic::Span;
use crate::ir::TensorId;
use crate::nest::{ForLoop, Stmt};
use crate::wasm::machine::Opcode::*;
use crate::wasm::machine::{Type, ValueId};

/// The iterations `start..end` of a loop. The range is never empty.
#[derive(Clone, Copy)]
pub struct Iterations {
    pub start: ValueId,
    pub end: ValueId,
    /// An upper bound on the trip count.
    pub count: u64,
}

impl<'b> Lowering<'_, 'b> {
    /// Computes the bounds of a loop, and emits `body` so that it runs only if the loop has an iteration.
    pub(super) fn unless_empty(
        &mut self,
        info: &'b StmtInfo<'b>,
        for_loop: &ForLoop,
        body: &mut dyn FnMut(&mut Self, Iterations),
    ) {
        let values = self.evaluate(info);
        self.function.graph.span = for_loop.label.spans.first().copied().unwrap_or(Span::NONE);
        let (start, end) = (self.sum(None, &for_loop.start, &values), self.sum(None, &for_loop.end, &values));
        self.function.graph.anchor_loads();
        let iterations = Iterations { start, end, count: max_trip_count(for_loop) };
        if (for_loop.end.clone() - &for_loop.start).lower_bound() > 0 && for_loop.condition.is_none() {
            body(self, iterations);
        } else if iterations.count > 0 {
            let is_entered = self.function.graph.op(i32_lt_s, &[start, end]);
            let is_entered = self.and_goes_on(info, is_entered);
            self.guarded(is_entered, &info.written, &mut |this| body(this, iterations));
        }
    }

    /// Whether the loop of `info` has another iteration, given whether its counter allows one.
    fn and_goes_on(&mut self, info: &StmtInfo, is_counting: ValueId) -> ValueId {
        let Stmt::Loop(for_loop) = info.stmt else { unreachable!("it is a loop") };
        let Some(condition) = for_loop.condition else { return is_counting };
        let holds = self.evaluate(info).get(condition).uniform().expect("a loop's condition is 0-d");
        self.function.graph.anchor_loads();
        self.function.graph.op(i32_and, &[is_counting, holds])
    }

    /// Emits the loop itself, in the current function. It runs in blocks if a partial sum could otherwise overflow.
    pub(super) fn plain_loop(&mut self, info: &'b StmtInfo<'b>, for_loop: &ForLoop, iterations: Iterations) {
        let (sums, max_count) = self.summed_in_blocks(&info.written);
        let mut block = |this: &mut Self, iterations: Iterations| {
            this.single_loop(info, for_loop, iterations);
            sums.iter().for_each(|&buffer| this.flush_partial_sums(buffer));
        };
        if iterations.count > max_count {
            self.in_chunks(info, iterations, max_count, &mut block);
        } else {
            block(self, iterations);
        }
    }

    fn single_loop(&mut self, info: &'b StmtInfo<'b>, for_loop: &ForLoop, iterations: Iterations) {
        self.module.labels.push(for_loop.label.clone());
        let label = Some(self.module.labels.len() - 1);
        let initial = self.loop_state(iterations.start, &info.written);
        let phis = self.function.graph.begin_loop(&initial, &info.written, label);
        self.function.graph.set_counter(&phis);
        self.set_loop_state(&phis.values, &info.written);
        self.function.vars.push((for_loop.var.id, phis.values[0]));
        self.block(&info.body);
        self.function.vars.pop();

        let graph = &mut self.function.graph;
        graph.span = for_loop.label.spans.first().copied().unwrap_or(Span::NONE);
        let one = graph.i32(1);
        let next_counter = graph.op(i32_add, &[phis.values[0], one]);
        let again = graph.op(i32_lt_s, &[next_counter, iterations.end]);
        let again = self.and_goes_on(info, again);
        let next = self.loop_state(next_counter, &info.written);
        let last = self.function.graph.end_loop(phis, &next, again);
        self.set_loop_state(&last, &info.written);
    }

    /// The loop-carried values: the counter, and the registers of `buffers`.
    fn loop_state(&self, counter: ValueId, buffers: &[TensorId]) -> Vec<ValueId> {
        [counter].into_iter().chain(self.slots(buffers)).collect()
    }

    /// The inverse of [`Self::loop_state`], except that it skips the counter.
    fn set_loop_state(&mut self, state: &[ValueId], buffers: &[TensorId]) {
        self.set_slots(buffers, &state[1..]);
    }

    /// The first `count` of the iterations from `start` to `end`, or all if there are fewer.
    pub(super) fn first_iterations(&mut self, start: ValueId, end: ValueId, count: u64) -> Iterations {
        let max_count = self.function.graph.int(Type::I32, count as i64);
        self.at_most(Iterations { start, end, count }, max_count)
    }

    /// The same for a count that is known only at run time. `count` is an upper bound on it.
    pub(super) fn at_most(&mut self, Iterations { start, end, count }: Iterations, max_count: ValueId) -> Iterations {
        let graph = &mut self.function.graph;
        let remaining = graph.op(i32_sub, &[end, start]);
        let (is_last, full_end) = (graph.op(i32_lt_u, &[remaining, max_count]), graph.op(i32_add, &[start, max_count]));
        Iterations { start, end: graph.select(is_last, end, full_end), count }
    }

    /// Emits a loop that runs `body` on consecutive chunks of `iterations`. Every chunk but the last has `count`
    /// iterations.
    pub(super) fn in_chunks(
        &mut self,
        info: &StmtInfo,
        iterations: Iterations,
        count: u64,
        body: &mut dyn FnMut(&mut Self, Iterations),
    ) {
        let initial = self.loop_state(iterations.start, &info.written);
        let phis = self.function.graph.begin_loop(&initial, &info.written, None);
        self.set_loop_state(&phis.values, &info.written);
        let chunk = self.first_iterations(phis.values[0], iterations.end, count);
        body(self, chunk);
        let again = self.function.graph.op(i32_lt_s, &[chunk.end, iterations.end]);
        let again = self.and_goes_on(info, again);
        let next = self.loop_state(chunk.end, &info.written);
        let last = self.function.graph.end_loop(phis, &next, again);
        self.set_loop_state(&last, &info.written);
    }
}
