//! Loops within one function.

use super::Lowering;
use super::survey::{Item, most_trips};
use crate::diagnostic::Span;
use crate::ir::TensorId;
use crate::nest::ForLoop;
use crate::wasm::machine::Code::*;
use crate::wasm::machine::{Type, Val};

/// Some iterations of a loop, one at least.
#[derive(Clone, Copy)]
pub struct Turns {
    pub start: Val,
    pub end: Val,
    /// At most.
    pub count: u64,
}

impl<'b> Lowering<'_, 'b> {
    /// Works out the bounds of a loop, and runs `body` on them unless there is nothing between them.
    pub(super) fn unless_empty(&mut self, item: &'b Item<'b>, each: &ForLoop, body: &mut dyn FnMut(&mut Self, Turns)) {
        let values = self.evaluate(item);
        self.frame.graph.at = each.label.spans.first().copied().unwrap_or(Span::NONE);
        let (start, end) = (self.sum(None, &each.start, &values), self.sum(None, &each.end, &values));
        self.frame.graph.anchor_loads();
        let turns = Turns { start, end, count: most_trips(each) };
        if (each.end.clone() - &each.start).least() > 0 {
            body(self, turns);
        } else if turns.count > 0 {
            let is_entered = self.frame.graph.op(i32_lt_s, &[start, end]);
            self.guarded(is_entered, &item.written, &mut |this| body(this, turns));
        }
    }

    pub(super) fn plain_loop(&mut self, item: &'b Item<'b>, each: &ForLoop, turns: Turns) {
        self.module.labels.push(each.label.clone());
        let label = Some(self.module.labels.len() - 1);
        let deltas = if self.frame.deltas.is_empty() { self.plan_deltas(item, turns.count) } else { Vec::new() };
        let is_carried = |buffer: &TensorId| deltas.iter().all(|delta| delta.buffer != *buffer);
        let carried: Vec<TensorId> = item.written.iter().copied().filter(is_carried).collect();
        let outer_deltas = std::mem::replace(&mut self.frame.deltas, deltas);

        let initial = self.loop_state(turns.start, &carried);
        let phis = self.frame.graph.begin_loop(&initial, &item.written, label);
        self.frame.graph.set_counter(&phis);
        self.set_loop_state(&phis.values, &carried);
        self.frame.vars.push((each.var.id, phis.values[0]));
        self.block(&item.body);
        self.frame.vars.pop();

        let graph = &mut self.frame.graph;
        graph.at = each.label.spans.first().copied().unwrap_or(Span::NONE);
        let one = graph.i32(1);
        let following = graph.op(i32_add, &[phis.values[0], one]);
        let again = graph.op(i32_lt_s, &[following, turns.end]);
        let next = self.loop_state(following, &carried);
        let last = self.frame.graph.end_loop(phis, &next, again);
        self.set_loop_state(&last, &carried);
        for delta in std::mem::replace(&mut self.frame.deltas, outer_deltas) {
            self.settle(delta);
        }
    }

    /// The counter, the deltas and the slots of `buffers`.
    fn loop_state(&self, counter: Val, buffers: &[TensorId]) -> Vec<Val> {
        let deltas = self.frame.deltas.iter().flat_map(|delta| delta.parts.iter().copied());
        [counter].into_iter().chain(deltas).chain(self.slots(buffers)).collect()
    }

    fn set_loop_state(&mut self, state: &[Val], buffers: &[TensorId]) {
        let mut rest = &state[1..];
        for delta in &mut self.frame.deltas {
            let own;
            (own, rest) = rest.split_at(delta.parts.len());
            delta.parts.copy_from_slice(own);
        }
        self.set_slots(buffers, rest);
    }

    /// The first `count` of the iterations from `start` to `end`, or all if there are fewer.
    pub(super) fn first_turns(&mut self, start: Val, end: Val, count: u64) -> Turns {
        let graph = &mut self.frame.graph;
        let (left, most) = (graph.op(i32_sub, &[end, start]), graph.int(Type::I32, count as i64));
        let (is_last, further) = (graph.op(i32_lt_u, &[left, most]), graph.op(i32_add, &[start, most]));
        Turns { start, end: graph.select(is_last, end, further), count }
    }

    /// Runs `body` on consecutive parts of `turns`, each of `count` iterations but for the last.
    pub(super) fn in_chunks(&mut self, item: &Item, turns: Turns, count: u64, body: &mut dyn FnMut(&mut Self, Turns)) {
        let initial = self.loop_state(turns.start, &item.written);
        let phis = self.frame.graph.begin_loop(&initial, &item.written, None);
        self.set_loop_state(&phis.values, &item.written);
        let chunk = self.first_turns(phis.values[0], turns.end, count);
        body(self, chunk);
        let again = self.frame.graph.op(i32_lt_s, &[chunk.end, turns.end]);
        let next = self.loop_state(chunk.end, &item.written);
        let last = self.frame.graph.end_loop(phis, &next, again);
        self.set_loop_state(&last, &item.written);
    }
}
