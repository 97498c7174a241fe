//! Outlining: it decides which code goes into which function. Parallel loops are here too, since a task is a function.
//!
//! An engine first compiles a function with a quick baseline compiler, and optimizes it once it is hot. But a call that
//! begins in baseline code also ends there, so a kernel that is one long call would do its whole first run slowly. The
//! work is therefore cut into calls of some tens of microseconds, and all but the first few of them run optimized code:
//!
//! ```text
//! for io in 0..250000:        run:
//!   body                        for start in 0, 87381, 174762:
//!                                 f(start, min(start + 87381, 250000))
//!                             f(start, end):
//!                               for io in start..end:
//!                                 body
//! ```
//!
//! A loop that is cheap enough becomes a single call. If even one iteration is too expensive, the loop stays where it
//! is, and the loops inside it are outlined. An outlined function takes the variables of the enclosing loops and the
//! promoted buffers as parameters, and returns the promoted buffers that it writes.
//!
//! A parallel loop is cut into tasks of consecutive iterations, which threads claim through `runtime.rs`. Other threads
//! cannot be given parameters, so its bounds and the enclosing variables are passed in the header.

use super::analysis::{MAX_STRAIGHT_LINE_SIZE, StmtInfo, max_trip_count, total};
use super::loops::Iterations;
use super::promote::Registers;
use super::{FunctionState, Lowering};
use crate::ir::TensorId;
use crate::nest::ForLoop;
use crate::wasm::abi::STATUS;
use crate::wasm::machine::Opcode::*;
use crate::wasm::machine::{Address, Graph, Source, Type, ValueId};

/// The cost that one call should have, in estimated instructions.
const CALL_COST: u64 = 1 << 18;

/// The cost below which a task is not worth claiming, unless some thread would otherwise have none.
const MIN_TASK_COST: u64 = 1 << 14;

/// With this many tasks, a thread that is late or slow delays the others only briefly.
const MAX_TASKS_PER_THREAD: u64 = 32;

/// An open loop gets at least this many, in case it is much longer than by default.
const MIN_OPEN_TASKS_PER_THREAD: u64 = 4;

/// How many variables and registers a call may pass. Engines allow a function 1000 parameters and as many results.
const MAX_PASSED: usize = 800;

/// How many loop bounds precede the enclosing variables among the values that tasks read from the header.
pub const CAPTURED_BOUNDS: usize = 2;

/// How many iterations of a parallel loop a task takes.
#[derive(Clone, Copy)]
struct TaskLength {
    longest: u64,
    /// An open loop is divided among this many tasks when it runs.
    among: Option<u64>,
}

impl TaskLength {
    fn compute(self, graph: &mut Graph, start: ValueId, end: ValueId) -> ValueId {
        let constant = graph.i32(self.among.unwrap_or(self.longest) as i64);
        if self.among.is_some() { parts(graph, start, end, constant) } else { constant }
    }
}

/// `end - start` over `divisor`, rounded up.
fn parts(graph: &mut Graph, start: ValueId, end: ValueId, divisor: ValueId) -> ValueId {
    let (length, minus_one) = (graph.op(i32_sub, &[end, start]), graph.i32(-1));
    let rounding = graph.op(i32_add, &[divisor, minus_one]);
    let rounded = graph.op(i32_add, &[length, rounding]);
    graph.op(i32_div_u, &[rounded, divisor])
}

impl<'b> Lowering<'_, 'b> {
    /// Builds a function, whose code `body` emits, and returns its index.
    pub(super) fn build_function(&mut self, mut function: FunctionState<'b>, body: &mut dyn FnMut(&mut Self)) -> u32 {
        function.graph.set_label(self.function.graph.label());
        function.graph.statement = self.function.graph.statement;
        let caller = std::mem::replace(&mut self.function, function);
        body(self);
        let callee = std::mem::replace(&mut self.function, caller);
        self.node_budget = self.node_budget.saturating_sub(callee.graph.size());
        if self.overflow.is_some() { 0 } else { self.module.library.add(callee.graph.finish(&self.module.machine)) }
    }

    /// Lowers the top-level statements of `prepare` or `run`. If there are very many, they are spread over several
    /// functions.
    pub(super) fn root(&mut self, mut infos: &'b [StmtInfo<'b>]) {
        if total(infos, |info| info.size) <= MAX_STRAIGHT_LINE_SIZE {
            return self.block(infos);
        }
        while !infos.is_empty() {
            let mut size = 0;
            let is_full = |info: &StmtInfo| {
                size += info.size;
                size > MAX_STRAIGHT_LINE_SIZE
            };
            let run;
            (run, infos) = infos.split_at(infos.iter().position(is_full).unwrap_or(infos.len()).max(1));
            let function = self.build_function(FunctionState::new(Vec::new()), &mut |this| this.block(run));
            self.function.graph.call(function, vec![self.function.base], &[]);
            self.return_if_faulted(run.iter().any(|info| info.may_fault));
        }
    }

    pub(super) fn loop_statement(&mut self, info: &'b StmtInfo<'b>, for_loop: &'b ForLoop) {
        // An open loop may be far longer than it is by default.
        let longest = total(&info.body, |inner| inner.cost).saturating_mul(max_trip_count(for_loop));
        let cost = if for_loop.is_open() { longest } else { info.cost };
        if info.is_threaded {
            self.unless_empty(info, for_loop, &mut |this, iterations| this.parallel_loop(info, for_loop, iterations));
        } else if self.can_outline(info) && cost <= CALL_COST && !info.contains_threaded_loop {
            self.outline(info, &[], &mut |this, _| {
                this.unless_empty(info, for_loop, &mut |this, iterations| this.plain_loop(info, for_loop, iterations));
            });
        } else {
            self.unless_empty(info, for_loop, &mut |this, iterations| this.serial_loop(info, for_loop, iterations));
        }
    }

    fn can_outline(&self, info: &StmtInfo) -> bool {
        self.function.outlines_loops && self.can_pass(info)
    }

    /// Whether a function can have enough parameters for everything that `info` uses.
    pub(super) fn can_pass(&self, info: &StmtInfo) -> bool {
        self.slots(&info.touched).len() + self.function.vars.len() <= MAX_PASSED
    }

    /// Lowers iterations that run on one thread, as a loop of calls on chunks where that is possible.
    fn serial_loop(&mut self, info: &'b StmtInfo<'b>, for_loop: &'b ForLoop, iterations: Iterations) {
        let iteration_cost = total(&info.body, |inner| inner.cost).max(1);
        if !self.can_outline(info) || info.contains_threaded_loop || (iteration_cost > CALL_COST && info.contains_loop)
        {
            return self.plain_loop(info, for_loop, iterations);
        }
        let count = (CALL_COST / iteration_cost).clamp(1, iterations.count);
        self.in_chunks(info, iterations, count, &mut |this, chunk| {
            this.outline(info, &[chunk.start, chunk.end], &mut |this, bounds| {
                this.plain_loop(info, for_loop, Iterations { start: bounds[0], end: bounds[1], count });
            });
        });
    }

    /// Emits `body`, which does all or part of the statement `info`, as a separate function, and calls it. `body`
    /// receives the `i32`s in `extra` as that function sees them.
    fn outline(&mut self, info: &StmtInfo, extra: &[ValueId], body: &mut dyn FnMut(&mut Self, &[ValueId])) {
        self.call_new_function(info, extra, &info.written, body);
        self.after_call(&info.written, info.may_fault);
    }

    /// Builds a function and calls it. It takes the promoted buffers that `info` uses, and returns those in `changed`.
    pub(super) fn call_new_function(
        &mut self,
        info: &StmtInfo,
        extra: &[ValueId],
        changed: &[TensorId],
        body: &mut dyn FnMut(&mut Self, &[ValueId]),
    ) {
        let caller = &self.function;
        let results: Vec<Type> = self.slots(changed).into_iter().map(|slot| caller.graph.type_of(slot)).collect();
        let mut callee = FunctionState { outlines_loops: false, ..FunctionState::new(results.clone()) };
        let mut arguments = vec![caller.base];
        let mut pass = |value: ValueId| {
            arguments.push(value);
            callee.graph.parameter(caller.graph.type_of(value))
        };
        let extra: Vec<ValueId> = extra.iter().map(|&value| pass(value)).collect();
        callee.scratch = caller.scratch.map(&mut pass);
        callee.vars = caller.vars.iter().map(|&(id, value)| (id, pass(value))).collect();
        for buffer in &info.touched {
            if let Some(Registers { layout, slots }) = caller.registers.get(buffer) {
                let slots = slots.iter().map(|&slot| pass(slot)).collect();
                callee.registers.insert(*buffer, Registers { layout: layout.clone(), slots });
            }
        }
        let function = self.build_function(callee, &mut |this| {
            body(this, &extra);
            let slots = this.slots(changed);
            this.function.graph.return_with(slots);
        });
        let slots = self.function.graph.call(function, arguments, &results);
        self.set_slots(changed, &slots);
    }

    fn after_call(&mut self, written: &[TensorId], may_fault: bool) {
        written.iter().for_each(|&buffer| self.function.graph.invalidate_loads(buffer));
        self.return_if_faulted(may_fault);
    }

    /// Returns from the current function if a check has failed in the call before.
    fn return_if_faulted(&mut self, may_fault: bool) {
        if may_fault {
            let graph = &mut self.function.graph;
            let status =
                graph.load(i32_load, Source::Volatile, Address { pointer: self.function.base, offset: STATUS });
            graph.begin_if(status);
            graph.return_early();
            graph.end_if(&[], &[]);
        }
    }

    /// The address in the header of a value that is passed to tasks.
    fn capture(&self, index: usize) -> Address {
        Address { pointer: self.function.base, offset: self.module.memory.captures + 4 * index as u32 }
    }

    fn parallel_loop(&mut self, info: &'b StmtInfo<'b>, for_loop: &'b ForLoop, iterations: Iterations) {
        let threads = u64::from(self.max_threads);
        let min_tasks = threads * if for_loop.is_open() { MIN_OPEN_TASKS_PER_THREAD } else { 1 };
        let wanted_tasks = (info.cost / MIN_TASK_COST).clamp(min_tasks, threads * MAX_TASKS_PER_THREAD);
        let longest = max_trip_count(for_loop).div_ceil(wanted_tasks);
        self.module.threads = self.module.threads.max(iterations.count.div_ceil(longest).min(threads) as u32);
        let per_task = TaskLength { longest, among: for_loop.is_open().then_some(wanted_tasks) };

        let vars = self.function.vars.clone();
        for (index, value) in
            [iterations.start, iterations.end].into_iter().chain(vars.iter().map(|var| var.1)).enumerate()
        {
            self.function.graph.store(i32_store, 0, self.capture(index), value);
        }
        let task_function = self.build_function(FunctionState::new(Vec::new()), &mut |this| {
            let of_task = this.begin_task(&vars, per_task);
            this.serial_loop(info, for_loop, of_task);
        });
        self.dispatch_tasks(task_function, iterations, per_task);
        // The status is tested even if the loop has no checks, since a trap in a worker also ends the run.
        self.after_call(&info.written, true);
    }

    /// Emits the start of a task function, `(base, scratch, task)`: it loads the bounds and the enclosing variables
    /// `vars` from the header. Returns the iterations that belong to the task.
    fn begin_task(&mut self, vars: &[(u32, ValueId)], per_task: TaskLength) -> Iterations {
        self.function.scratch = Some(self.function.graph.parameter(Type::I32));
        let task = self.function.graph.parameter(Type::I32);
        let captured: Vec<ValueId> = (0..CAPTURED_BOUNDS + vars.len())
            .map(|index| self.function.graph.load(i32_load, Source::Fixed, self.capture(index)))
            .collect();
        self.function.vars =
            vars.iter().zip(&captured[CAPTURED_BOUNDS..]).map(|(var, &value)| (var.0, value)).collect();
        let graph = &mut self.function.graph;
        let step = per_task.compute(graph, captured[0], captured[1]);
        let before = graph.op(i32_mul, &[task, step]);
        let start = graph.op(i32_add, &[captured[0], before]);
        self.at_most(Iterations { start, end: captured[1], count: per_task.longest }, step)
    }

    /// Emits the call of the runtime that runs `task_function` on every `per_task` iterations.
    fn dispatch_tasks(&mut self, task_function: u32, iterations: Iterations, per_task: TaskLength) {
        let dispatch = *self.module.dispatch.get_or_insert_with(|| self.module.library.reserve());
        let graph = &mut self.function.graph;
        let region = graph.i32(self.module.tasks.len() as i64);
        let step = per_task.compute(graph, iterations.start, iterations.end);
        let tasks = parts(graph, iterations.start, iterations.end, step);
        graph.call(dispatch, vec![self.function.base, region, tasks], &[]);
        self.module.tasks.push(task_function);
    }
}
