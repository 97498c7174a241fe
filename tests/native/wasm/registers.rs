//! What the back end does so that engines keep a loop's values in registers.

use nestling::internals::ir::TensorId;
use nestling::internals::program::Program;
use nestling::internals::{Machine, Options, compile, interpret};

use super::builder::{count, hot_loop};
use crate::support::runner;

const ORDERLY: Machine = Machine { reorders_loads: false, ..Machine::portable(true) };

/// The hot loop of a program whose results are exact, after a comparison with the interpreter.
fn checked_loop(source: &str, machine: Machine) -> Vec<String> {
    let program = Program::parse(source).unwrap();
    let graph = program.check(&[], &[]).unwrap();
    let module = compile(&graph, &Options { scheduled: true, threads: 1, strict: false, machine }).unwrap().module;
    let ids = (0..graph.tensors.len()).filter(|&id| graph.tensors[id].is_input()).map(TensorId);
    let samples: Vec<_> = ids.map(|id| (id, program.sample(&graph, id, 1).unwrap())).collect();
    let inputs: Vec<_> = samples.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
    assert_eq!(runner::run(&module, &graph.tensors, &inputs), interpret::run(&graph, &inputs), "{source}");
    hot_loop(&module)
}

#[test]
fn loads_are_tied_to_earlier_sums_only_where_the_engine_reorders_them() {
    let source = "
        input a: f32[4, 6] ~ reshape(arange(24), [4, 6]); input b: f32[6, 8] ~ reshape(arange(48) % 5, [6, 8])
        output y[i, j] = sum[k](a[i, k] * b[k, j])
        schedule y { reorder(k, i, j); unroll(k, 2); unroll(i); vectorize(j) }";
    // Of the 16 multiply-adds, all but the last two have a load after them.
    assert_eq!(count(&checked_loop(source, Machine::portable(true)), "Tie"), 14);
    assert_eq!(count(&checked_loop(source, ORDERLY), "Tie"), 0);
}

#[test]
fn a_load_is_repeated_only_if_no_register_is_left_for_it() {
    // A tile of 6 by 8 sums. Each step of `c` reads 8 vectors of `w`, and 14 elements of `x` in 24 places.
    let source = "
        input x: f32[5, 14] ~ reshape(arange(70), [5, 14]); input w: f32[5, 4, 8] ~ reshape(arange(160) % 7, [5, 4, 8])
        output y[j < 6, f] = sum[c, s](x[c, 2 * j + s] * w[c, s, f])
        schedule y { reorder(c, s, j, f); unroll(s); unroll(j); vectorize(f) }";
    let loads = |vector_registers| {
        let body = checked_loop(source, Machine { vector_registers, ..ORDERLY });
        let splats = count(&body, "Load32Splat");
        (splats, count(&body, "V128Load") - splats)
    };
    assert_eq!([loads(32), loads(16)], [(14, 8), (24, 8)]);
}
