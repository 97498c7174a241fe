//! Parallel loops. Each test runs once with the caller doing all the tasks, and once with a worker doing them.

use nestling::internals::ir::DType::*;
use nestling::internals::ir::{Op, TensorId};
use nestling::internals::nest::Stmt;
use nestling::internals::wasm::{Target, abi};

use super::builder::*;
use super::memory::checked_gather;
use crate::support::runner::{Instance, Tasks, instructions};

const THREADS: Target = Target { threads: 3, ..RELAXED };

#[test]
fn tasks_see_the_variables_and_buffers_around_them_and_have_private_scratch() {
    for (rows, threads) in [(1, 1), (2, 2), (5, 3), (1001, 3)] {
        let mut builder = NestBuilder::default();
        let (y, outer, inner) =
            (builder.output(I32, &[2, rows, 3]), builder.temporary(I32, &[]), builder.temporary(I32, &[3]));
        let (pass, row, column) = (builder.var(2), builder.var(rows), builder.var(3));
        let (start, offset) = (
            builder.nest.exprs.index(index_of(pass) * (3 * rows)),
            builder.nest.exprs.index(index_of(row) * 3 + &index_of(column)),
        );
        let (shared, private) = (builder.load(outer, &[]), builder.load(inner, &[index_of(column)]));
        let fill = serial_loop(column, vec![set(inner, &[index_of(column)], builder.op(Op::Add, &[shared, offset]))]);
        let copy = serial_loop(column, vec![set(y, &[index_of(pass), index_of(row), index_of(column)], private)]);
        let tasks = for_loop(row, true, vec![Stmt::Alloc(inner), fill, copy]);
        let stmts = vec![serial_loop(pass, vec![Stmt::Alloc(outer), set(outer, &[], start), tasks])];
        for (target, threads) in [(THREADS, threads), (RELAXED, 1)] {
            let module = builder.emit(target, stmts.clone());
            assert_eq!((module.threads, count(&instructions(&module).concat(), "Atomic") > 0), (threads, threads > 1));
            assert_eq!(builder.run(&module), table(6 * rows, |n| n));
        }
    }
}

#[test]
fn a_fault_in_a_task_ends_that_run_alone() {
    for tasks in [Tasks::ToCaller, Tasks::ToWorker] {
        let mut builder = NestBuilder::default();
        let stmts = checked_gather(&mut builder, true, |_| 0);
        let module = builder.emit(THREADS, stmts);
        let mut instance = Instance::new(&module, &builder.nest.buffers, tasks);
        let (ids, x, y) = (TensorId(0), TensorId(1), TensorId(2));
        instance.write(x, &bytes(I16, 0..10));
        instance.write(ids, &bytes(I32, table(12, |n| if n == 4 { 10 } else { 0 })));
        assert!(instance.call("run").unwrap_err().message.contains("subscript 10 "));
        instance.write(ids, &bytes(I32, table(12, |n| n / 2)));
        instance.call("run").unwrap();
        assert_eq!(numbers(I16, &instance.read(y)), table(12, |n| n / 2));
    }
}

#[test]
fn after_a_trap_the_run_is_closed_and_the_next_one_works() {
    for (tasks, threads) in [(Tasks::ToCaller, &[0][..]), (Tasks::ToWorker, &[200, 1, 0])] {
        let mut builder = NestBuilder::default();
        let stmts = checked_gather(&mut builder, true, |_| 0);
        let module = builder.emit(THREADS, stmts);
        let mut instance = Instance::new(&module, &builder.nest.buffers, tasks);
        instance.write(TensorId(0), &bytes(I32, [3; 12]));
        instance.write(TensorId(1), &bytes(I16, 0..10));
        let address = instance.swap_word(abi::ADDRESSES, i32::MAX);
        instance.swap_word(abi::OPEN, 1);
        instance.trap_and_abandon(threads);
        let header = [abi::STATUS, abi::OPEN, abi::UNFINISHED].map(|offset| instance.swap_word(offset, 0));
        assert_eq!(header, [abi::TRAPPED, 0, 0]);
        instance.swap_word(abi::ADDRESSES, address);
        instance.call("run").unwrap();
        assert_eq!(numbers(I16, &instance.read(TensorId(2))), [3; 12]);
    }
}
