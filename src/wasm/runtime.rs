//! The functions that are the same in every module: the exports of [`abi`](super::abi), and the code with which threads
//! claim tasks. They need atomic instructions and an exact order, so they are written directly and not through a graph.
//!
//! The iterations of a parallel loop are cut into numbered tasks, which are run like this:
//!
//! ```text
//! dispatch(region, tasks):           # on the calling thread, which is thread 0
//!   REGION = region; UNFINISHED = tasks; UNCLAIMED = 0..tasks
//!   while try_run_task(0): pass
//!   while UNFINISHED > 0: pass       # wait for the tasks that workers still hold
//!
//! work(thread):                      # on each worker
//!   while OPEN:
//!     if not try_run_task(thread): spin, and after a while sleep briefly
//!
//! try_run_task(thread):
//!   take one task off UNCLAIMED by compare-and-swap, or return false
//!   if STATUS == 0: run the task     # after a fault, the other tasks are only counted off
//!   UNFINISHED -= 1
//!   return true
//! ```
//!
//! The caller never waits for a task that has not been claimed, so a run finishes with any number of workers, even
//! none. While a thread holds a task, the first word of its scratch area is 1. That is how `abandon` knows, after a
//! trap, that the task still has to be counted off.

use wasm_encoder::{BlockType::Empty, Function, InstructionSink, MemArg, MemArgTarget};

use super::abi::{ADDRESSES, FAULT_VALUE, OPEN, REGION, STATUS, TRAPPED, UNCLAIMED, UNFINISHED};
use super::machine::{EncodedFunction, Type};
use super::memory::MemoryPlan;
use crate::diagnostic::Span;

/// The index of the function type of a task: `(base, scratch, task)`.
pub const TASK_TYPE: u32 = 0;

/// How many times a worker looks for a task before it begins to sleep between attempts. This takes about 0.1 ms.
const MAX_SPINS: i32 = 30_000;
const SLEEP_NANOSECONDS: i64 = 100_000;

/// The index of the parameter `base`, which every function here takes first.
pub const BASE: u32 = 0;

pub fn word(offset: u32) -> MemArg {
    MemArg { offset: offset.into(), align: 2, target: MemArgTarget::Memory(0), ordering: None }
}

/// A function with `locals` further `i32`s after its parameters.
fn function(
    parameters: &[Type],
    results: &[Type],
    locals: u32,
    write: &dyn Fn(&mut InstructionSink),
) -> EncodedFunction {
    let mut function = Function::new_with_locals_types(vec![Type::I32.encoded(); locals as usize]);
    write(&mut function.instructions());
    function.instructions().end();
    let locals = parameters.len() + locals as usize;
    EncodedFunction {
        parameters: parameters.to_vec(),
        results: results.to_vec(),
        locals,
        function,
        span: Span::NONE,
        marks: Vec::new(),
    }
}

/// `(base)`: clears the header, fills its address table, copies the constants, and clears the flag of each state and
/// each thread's task flag.
pub fn init(memory: &MemoryPlan, threads: u32) -> EncodedFunction {
    function(&[Type::I32], &[], 0, &|code| {
        code.local_get(BASE).i32_const(0).i32_const(ADDRESSES as i32).memory_fill(0);
        for (slot, &(buffer, offset)) in (0..).zip(&memory.indirect) {
            code.local_get(BASE).local_get(BASE).i32_const(offset as i32).i32_add();
            code.i32_store(word(ADDRESSES + 4 * slot));
            if memory.is_flag(buffer) {
                code.local_get(BASE).i32_const(0).i32_store8(MemArg { align: 0, ..word(offset) });
            }
        }
        let mut start = 0;
        for &(bytes, offset) in &memory.constants {
            code.local_get(BASE).i32_const(offset as i32).i32_add();
            code.i32_const(start).i32_const(bytes.len() as i32).memory_init(0, 0);
            start += bytes.len() as i32;
        }
        let (first, stride) = memory.scratch();
        for thread in (0..threads).filter(|_| threads > 1) {
            code.local_get(BASE).i32_const(0).i32_store(word(first + thread * stride));
        }
    })
}

/// `(base) -> status`: the export `prepare` or `run`, which wraps the function `body`.
pub fn entry(body: u32, threads: u32) -> EncodedFunction {
    function(&[Type::I32], &[Type::I32], 0, &|code| {
        code.local_get(BASE).i32_const(0).i32_store(word(STATUS));
        code.local_get(BASE).call(body);
        if threads > 1 {
            code.local_get(BASE).i32_const(0).i32_atomic_store(word(OPEN));
        }
        code.local_get(BASE).i32_load(word(STATUS));
    })
}

/// `(base, status, value)`: records a failed check. If several threads fail, the first one is reported.
pub fn fail(threads: u32) -> EncodedFunction {
    let (status, value) = (1, 2);
    function(&[Type::I32, Type::I32, Type::I64], &[], 0, &|code| {
        if threads > 1 {
            code.local_get(BASE).i32_const(0).local_get(status).i32_atomic_rmw_cmpxchg(word(STATUS)).br_if(0);
        } else {
            code.local_get(BASE).local_get(status).i32_store(word(STATUS));
        }
        code.local_get(BASE).local_get(value).i64_store(word(FAULT_VALUE));
    })
}

/// Pushes the address of the scratch area of the thread in the local `thread`.
fn push_scratch(code: &mut InstructionSink, memory: &MemoryPlan, thread: u32) {
    let (first, stride) = memory.scratch();
    code.local_get(thread).i32_const(stride as i32).i32_mul().local_get(BASE).i32_add();
    code.i32_const(first as i32).i32_add();
}

fn end_task(code: &mut InstructionSink, scratch: u32) {
    code.local_get(scratch).i32_const(0).i32_store(word(0));
    code.local_get(BASE).i32_const(1).i32_atomic_rmw_sub(word(UNFINISHED)).drop();
}

/// `(base, thread) -> bool`: claims a task and runs it, if there is one. The caller takes tasks from the front and
/// workers take them from the back. From run to run, each thread therefore tends to get the data that is still in its
/// cache.
pub fn try_run_task(memory: &MemoryPlan) -> EncodedFunction {
    let (thread, seen, front, back, scratch) = (1, 2, 3, 4, 5);
    function(&[Type::I32; 2], &[Type::I32], 4, &|code| {
        // Claim a task: add 1 to `front` on thread 0, or subtract 1 from `back`. Retry if another thread was faster.
        code.loop_(Empty);
        code.local_get(BASE).i32_atomic_load(word(UNCLAIMED)).local_set(seen);
        code.local_get(seen).i32_const(0xffff).i32_and().local_tee(front);
        code.local_get(seen).i32_const(16).i32_shr_u().local_tee(back);
        code.i32_ge_u().if_(Empty).i32_const(0).return_().end();
        code.local_get(BASE).local_get(seen);
        code.local_get(seen).i32_const(-0x10000).i32_const(1).local_get(thread).select().i32_add();
        code.i32_atomic_rmw_cmpxchg(word(UNCLAIMED)).local_get(seen).i32_ne().br_if(0);
        code.end();

        // Set the task flag, and run the task unless the run has already failed.
        push_scratch(code, memory, thread);
        code.local_tee(scratch).i32_const(1).i32_store(word(0));
        code.local_get(BASE).i32_atomic_load(word(STATUS)).i32_eqz().if_(Empty);
        code.local_get(BASE).local_get(scratch);
        code.local_get(back).i32_const(1).i32_sub().local_get(front).local_get(thread).select();
        code.local_get(BASE).i32_load(word(REGION)).call_indirect(0, TASK_TYPE);
        code.end();
        end_task(code, scratch);
        code.i32_const(1);
    })
}

/// The caller's part: it runs tasks while there are any, then waits for those that other threads hold.
fn finish_tasks(code: &mut InstructionSink, try_run_task: u32) {
    code.loop_(Empty).local_get(BASE).i32_const(0).call(try_run_task).br_if(0).end();
    code.loop_(Empty).local_get(BASE).i32_atomic_load(word(UNFINISHED)).br_if(0).end();
}

/// `(base, region, tasks)`: runs a parallel loop.
pub fn dispatch(try_run_task: u32) -> EncodedFunction {
    let (region, tasks) = (1, 2);
    function(&[Type::I32; 3], &[], 0, &|code| {
        code.local_get(BASE).local_get(region).i32_store(word(REGION));
        code.local_get(BASE).local_get(tasks).i32_atomic_store(word(UNFINISHED));
        code.local_get(BASE).local_get(tasks).i32_const(16).i32_shl().i32_atomic_store(word(UNCLAIMED));
        finish_tasks(code, try_run_task);
    })
}

/// `(base, thread)`: a worker's loop.
pub fn work(try_run_task: u32, threads: u32) -> EncodedFunction {
    let (thread, idle) = (1, 2);
    function(&[Type::I32; 2], &[], 1, &|code| {
        // A worker must be one of the threads 1 to `threads - 1`, or it would have no scratch area to itself.
        code.local_get(thread).i32_const(1).i32_sub().i32_const(threads as i32 - 1).i32_ge_u().br_if(0);
        code.loop_(Empty);
        code.local_get(BASE).i32_atomic_load(word(OPEN)).i32_eqz().br_if(1);
        code.local_get(BASE).local_get(thread).call(try_run_task).if_(Empty).i32_const(0).local_set(idle).br(1).end();
        code.local_get(idle).i32_const(MAX_SPINS).i32_lt_u().if_(Empty);
        code.local_get(idle).i32_const(1).i32_add().local_set(idle).br(1).end();
        code.local_get(BASE).i32_const(1).i64_const(SLEEP_NANOSECONDS).memory_atomic_wait32(word(OPEN)).drop();
        code.br(0).end();
    })
}

/// `(base, thread)`: fails the task that the thread held when it trapped. On thread 0 it also ends the run.
pub fn abandon(try_run_task: u32, memory: &MemoryPlan, threads: u32) -> EncodedFunction {
    let (thread, scratch) = (1, 2);
    function(&[Type::I32; 2], &[], 1, &|code| {
        code.local_get(thread).i32_const(threads as i32).i32_ge_u().br_if(0);
        push_scratch(code, memory, thread);
        code.local_tee(scratch).i32_load(word(0)).if_(Empty);
        code.local_get(BASE).i32_const(TRAPPED).i32_atomic_store(word(STATUS));
        end_task(code, scratch);
        code.end();
        code.local_get(thread).br_if(0);
        code.local_get(BASE).i32_const(TRAPPED).i32_atomic_store(word(STATUS));
        finish_tasks(code, try_run_task);
        code.local_get(BASE).i32_const(0).i32_atomic_store(word(OPEN));
    })
}
