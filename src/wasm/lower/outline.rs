//! The *outline* pass, and parallel loops: which code goes into which function.
//!
//! A call that begins in an engine's baseline compiler ends there. So the work is cut into calls of some tens of
//! microseconds, and all but the first few run optimized code.

use super::loops::Turns;
use super::promote::Registers;
use super::survey::{Item, LONGEST_RUN, most_trips, total};
use super::{Frame, Lowering};
use crate::ir::TensorId;
use crate::nest::ForLoop;
use crate::wasm::abi::STATUS;
use crate::wasm::machine::Code::*;
use crate::wasm::machine::{Address, Source, Type, Val};

/// The cost of one call's work.
const CALL_COST: u64 = 1 << 18;

/// The least cost of a task, against that of claiming it.
const TASK_COST: u64 = 1 << 14;

/// Enough that a thread which is late or slow holds up the rest only briefly.
const TASKS_PER_THREAD: u64 = 32;

/// Engines allow a function 1000 parameters and as many results.
const MAX_PASSED: usize = 800;

/// How many values the caller of a parallel loop leaves for its tasks, besides the variables around it.
pub const BOUNDS: usize = 2;

impl<'b> Lowering<'_, 'b> {
    /// Builds a function, and gives its index.
    pub(super) fn function(&mut self, mut frame: Frame<'b>, body: &mut dyn FnMut(&mut Self)) -> u32 {
        frame.graph.set_label(self.frame.graph.label());
        frame.graph.statement = self.frame.graph.statement;
        let caller = std::mem::replace(&mut self.frame, frame);
        body(self);
        let callee = std::mem::replace(&mut self.frame, caller);
        self.room = self.room.saturating_sub(callee.graph.size());
        if self.overflow.is_some() { 0 } else { self.module.library.add(callee.graph.finish()) }
    }

    pub(super) fn root(&mut self, mut items: &'b [Item<'b>]) {
        if total(items, |item| item.size) <= LONGEST_RUN {
            return self.block(items);
        }
        while !items.is_empty() {
            let mut size = 0;
            let is_full = |item: &Item| {
                size += item.size;
                size > LONGEST_RUN
            };
            let run;
            (run, items) = items.split_at(items.iter().position(is_full).unwrap_or(items.len()).max(1));
            let function = self.function(Frame::new(Vec::new()), &mut |this| this.block(run));
            self.frame.graph.call(function, vec![self.frame.base], &[]);
            self.leave_after_fault(run.iter().any(|item| item.may_fault));
        }
    }

    pub(super) fn loop_statement(&mut self, item: &'b Item<'b>, each: &'b ForLoop) {
        if item.is_threaded {
            self.unless_empty(item, each, &mut |this, turns| this.parallel_loop(item, each, turns));
        } else if self.can_delegate(item) && item.cost <= CALL_COST && !item.holds_threaded {
            self.outline(item, &[], &mut |this, _| {
                this.unless_empty(item, each, &mut |this, turns| this.plain_loop(item, each, turns));
            });
        } else {
            self.unless_empty(item, each, &mut |this, turns| this.serial_loop(item, each, turns));
        }
    }

    fn can_delegate(&self, item: &Item) -> bool {
        self.frame.delegates && self.can_pass(item)
    }

    /// Whether a function can have parameters for all that `item` uses.
    pub(super) fn can_pass(&self, item: &Item) -> bool {
        self.slots(&item.touched).len() + self.frame.vars.len() <= MAX_PASSED
    }

    fn serial_loop(&mut self, item: &'b Item<'b>, each: &'b ForLoop, turns: Turns) {
        let turn_cost = total(&item.body, |inner| inner.cost).max(1);
        if !self.can_delegate(item) || item.holds_threaded || (turn_cost > CALL_COST && item.holds_loop) {
            return self.plain_loop(item, each, turns);
        }
        let count = (CALL_COST / turn_cost).clamp(1, turns.count);
        self.in_chunks(item, turns, count, &mut |this, chunk| {
            this.outline(item, &[chunk.start, chunk.end], &mut |this, bounds| {
                this.plain_loop(item, each, Turns { start: bounds[0], end: bounds[1], count });
            });
        });
    }

    /// Has `body`, which does all or part of `item`, run in a function of its own. It gets the `i32`s in `extra`.
    fn outline(&mut self, item: &Item, extra: &[Val], body: &mut dyn FnMut(&mut Self, &[Val])) {
        self.call_new_function(item, extra, &item.written, body);
        self.after_call(&item.written, item.may_fault);
    }

    /// The function gets what `item` keeps in locals, and gives back the slots of the buffers in `changed`.
    pub(super) fn call_new_function(
        &mut self,
        item: &Item,
        extra: &[Val],
        changed: &[TensorId],
        body: &mut dyn FnMut(&mut Self, &[Val]),
    ) {
        let caller = &self.frame;
        let results: Vec<Type> = self.slots(changed).into_iter().map(|slot| caller.graph.type_of(slot)).collect();
        let mut callee = Frame { delegates: false, ..Frame::new(results.clone()) };
        let mut arguments = vec![caller.base];
        let mut pass = |value: Val| {
            arguments.push(value);
            callee.graph.parameter(caller.graph.type_of(value))
        };
        let extra: Vec<Val> = extra.iter().map(|&value| pass(value)).collect();
        callee.scratch = caller.scratch.map(&mut pass);
        callee.vars = caller.vars.iter().map(|&(id, value)| (id, pass(value))).collect();
        for buffer in &item.touched {
            if let Some(Registers { layout, slots }) = caller.registers.get(buffer) {
                let slots = slots.iter().map(|&slot| pass(slot)).collect();
                callee.registers.insert(*buffer, Registers { layout: layout.clone(), slots });
            }
        }
        let function = self.function(callee, &mut |this| {
            body(this, &extra);
            let slots = this.slots(changed);
            this.frame.graph.return_with(slots);
        });
        let slots = self.frame.graph.call(function, arguments, &results);
        self.set_slots(changed, &slots);
    }

    fn after_call(&mut self, written: &[TensorId], may_fault: bool) {
        written.iter().for_each(|&buffer| self.frame.graph.touch(buffer));
        self.leave_after_fault(may_fault);
    }

    fn leave_after_fault(&mut self, may_fault: bool) {
        if may_fault {
            let graph = &mut self.frame.graph;
            let status = graph.load(i32_load, Source::Volatile, Address { pointer: self.frame.base, offset: STATUS });
            graph.begin_if(status);
            graph.return_early();
            graph.end_if(&[], &[]);
        }
    }

    fn capture(&self, at: usize) -> Address {
        Address { pointer: self.frame.base, offset: self.module.memory.captures + 4 * at as u32 }
    }

    fn parallel_loop(&mut self, item: &'b Item<'b>, each: &'b ForLoop, turns: Turns) {
        let threads = u64::from(self.most_threads);
        let wanted = (item.cost / TASK_COST).clamp(threads, threads * TASKS_PER_THREAD);
        let count = most_trips(each).div_ceil(wanted);
        self.module.threads = self.module.threads.max(turns.count.div_ceil(count).min(threads) as u32);

        let vars = self.frame.vars.clone();
        for (at, value) in [turns.start, turns.end].into_iter().chain(vars.iter().map(|var| var.1)).enumerate() {
            self.frame.graph.store(i32_store, 0, self.capture(at), value);
        }
        let task = self.function(Frame::new(Vec::new()), &mut |this| {
            this.frame.scratch = Some(this.frame.graph.parameter(Type::I32));
            let task = this.frame.graph.parameter(Type::I32);
            let captured: Vec<Val> = (0..BOUNDS + vars.len())
                .map(|at| this.frame.graph.load(i32_load, Source::Fixed, this.capture(at)))
                .collect();
            this.frame.vars = vars.iter().zip(&captured[BOUNDS..]).map(|(var, &value)| (var.0, value)).collect();
            let graph = &mut this.frame.graph;
            let step = graph.i32(count as i64);
            let before = graph.op(i32_mul, &[task, step]);
            let start = graph.op(i32_add, &[captured[0], before]);
            let own = this.first_turns(start, captured[1], count);
            this.serial_loop(item, each, own);
        });

        let dispatch = *self.module.dispatch.get_or_insert_with(|| self.module.library.reserve());
        let graph = &mut self.frame.graph;
        let [region, step, rounding] =
            [self.module.tasks.len() as i64, count as i64, count as i64 - 1].map(|n| graph.i32(n));
        let length = graph.op(i32_sub, &[turns.end, turns.start]);
        let rounded = graph.op(i32_add, &[length, rounding]);
        let tasks = graph.op(i32_div_u, &[rounded, step]);
        graph.call(dispatch, vec![self.frame.base, region, tasks], &[]);
        self.module.tasks.push(task);
        // A trap in a worker ends the run too.
        self.after_call(&item.written, true);
    }
}
