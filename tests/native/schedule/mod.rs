//! Directives, their lowering, and the automatic schedule.

mod automatic;
pub mod directives;
mod doc_examples;
mod indices;
pub mod loop_programs;
mod loops;
mod masks;
pub mod open_sizes;
mod passes;
mod programs;
pub mod random;
mod restructure;
mod snapshots;
mod sorting;
mod trim;
mod windows;

use nestling::internals::Machine;
use nestling::internals::ir::{Graph, Scalar, TensorId};
use nestling::internals::program::Program;
use nestling::internals::{Kernel, Options, compile, interpret};

use crate::support::runner;

pub const OPTIONS: Options = Options { scheduled: true, threads: 1, strict: false, machine: Machine::portable(true) };

type Tensors = Vec<(TensorId, Vec<u8>)>;

pub fn graph(source: &str) -> Graph {
    let checked =
        Program::parse(source).map_err(|mut errors| errors.remove(0)).and_then(|program| program.check(&[], &[]));
    checked.unwrap_or_else(|error| panic!("{}\n{source}", error.render(source)))
}

pub fn samples(source: &str) -> Tensors {
    let (program, graph) = (Program::parse(source).unwrap(), graph(source));
    let is_passed = |id: &usize| graph.tensors[*id].is_input();
    let seed = source.len() as u64;
    (0..graph.tensors.len())
        .filter(is_passed)
        .map(|id| (TensorId(id), program.sample(&graph, TensorId(id), seed).unwrap()))
        .collect()
}

pub fn run(graph: &Graph, kernel: &Kernel, inputs: &Tensors) -> Tensors {
    let inputs: Vec<_> = inputs.iter().map(|(tensor, bytes)| (*tensor, &bytes[..])).collect();
    runner::run(&kernel.module, &graph.tensors, &inputs).unwrap()
}

pub fn reference(graph: &Graph, inputs: &Tensors) -> Tensors {
    interpret::run(graph, &inputs.iter().map(|(tensor, bytes)| (*tensor, &bytes[..])).collect::<Vec<_>>()).unwrap()
}

/// Holds a kernel to the interpreter on sample data, floats within the rounding of a short sum.
pub fn assert_agrees(source: &str, options: &Options) {
    let (graph, inputs) = (graph(source), samples(source));
    let kernel = compile(&graph, options).unwrap_or_else(|error| panic!("{}", error.render(source)));
    for ((tensor, got), (_, expected)) in run(&graph, &kernel, &inputs).iter().zip(reference(&graph, &inputs)) {
        let tensor = &graph.tensors[tensor.0];
        for at in 0..tensor.elements() as usize {
            let [got, expected] = [got, &expected].map(|bytes| Scalar::read(tensor.dtype, bytes, at));
            let is_close = tensor.dtype.is_float()
                && (got.as_f64() - expected.as_f64()).abs() <= 1e-4 * (1.0 + expected.as_f64().abs());
            assert!(
                got == expected || is_close,
                "element {at} of {}: {got:?}, not {expected:?}\n{source}{}",
                tensor.name,
                kernel.schedule
            );
        }
    }
}
