//! Directives, their lowering, and the automatic schedule.

mod directives;
mod programs;
mod random;

use nestling::ir::{Graph, Role, TensorId};
use nestling::program::Program;
use nestling::{Kernel, Options};

use crate::support::runner;

const OPTIONS: Options = Options { scheduled: true, threads: 1, strict: false, relaxed_simd: true };

type Tensors = Vec<(TensorId, Vec<u8>)>;

fn graph(source: &str) -> Graph {
    let checked =
        Program::parse(source).map_err(|mut errors| errors.remove(0)).and_then(|program| program.check(&[], &[]));
    checked.unwrap_or_else(|error| panic!("{}\n{source}", error.render(source)))
}

fn samples(source: &str) -> Tensors {
    let (program, graph) = (Program::parse(source).unwrap(), graph(source));
    let is_passed = |id: &usize| matches!(graph.tensors[*id].role, Role::Input { .. } | Role::Output { adds: true });
    let seed = source.len() as u64;
    (0..graph.tensors.len())
        .filter(is_passed)
        .map(|id| (TensorId(id), program.sample(&graph, TensorId(id), seed).unwrap()))
        .collect()
}

fn run(graph: &Graph, kernel: &Kernel, inputs: &Tensors) -> Tensors {
    let inputs: Vec<_> = inputs.iter().map(|(tensor, bytes)| (*tensor, &bytes[..])).collect();
    runner::run(&kernel.module, &graph.tensors, &inputs).unwrap()
}
