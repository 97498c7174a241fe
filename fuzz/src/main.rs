//! The fuzz target for the compiler. Any text gives an error that can be shown, or a valid module; a small one is run,
//! and must keep to its own memory and agree with the interpreter.
#![no_main]

mod mutate;

/// The random programs and schedules of the tests, and their way to run a module.
#[path = "../../tests/native"]
#[allow(dead_code)]
mod tests {
    pub mod random {
        mod access;
        pub mod generator;
        mod reductions;
    }
    pub mod schedule {
        pub mod directives;
        pub mod programs;
    }
    pub mod support;
}

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use nestling::internals::Machine;
use nestling::internals::diagnostic::Result;
use nestling::internals::ir::{ExprId, Graph, TensorId};

use nestling::internals::program::Program;
use nestling::internals::{Kernel, Options, compile, interpret};
use tests::support::runner;

/// A program with more steps or elements than this in a stage is compiled, but not run.
const MAX_STEPS: i64 = 4000;

fuzz_target!(|source: &str| {
    let errors = Program::parse(source).and_then(|program| exercise(source, &program).map_err(|error| vec![error]));
    for error in errors.err().unwrap_or_default() {
        error.render(source);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::mutate(data, size, max_size, seed)
});

fn exercise(source: &str, program: &Program) -> Result<()> {
    program.warnings();
    let unknown = program.sizes().iter().filter(|size| size.default.is_none());
    let graph = program.check(&unknown.map(|size| (size.name.clone(), 5)).collect::<Vec<_>>(), &[])?;

    let choice = source.len();
    let options = Options {
        scheduled: !choice.is_multiple_of(7),
        threads: 1 + choice as u32 % 2,
        strict: choice.is_multiple_of(5),
        machine: Machine::portable(!choice.is_multiple_of(3)),
    };
    let kernel = compile(&program.opened(graph.clone())?, &options)?;
    wasmparser::Validator::new().validate_all(&kernel.module.bytes).expect("the module is invalid");
    std::hint::black_box((kernel.nest.to_string(), kernel.schedule.to_string()));
    if !is_small(&graph, &kernel) || has_long_numbers(source) {
        return Ok(());
    }

    let passed = (0..graph.tensors.len()).map(TensorId).filter(|id| graph.tensors[id.0].is_input());
    let inputs = passed.map(|id| Ok((id, program.sample(&graph, id, 1)?))).collect::<Result<Vec<_>>>()?;
    let inputs: Vec<_> = inputs.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
    let found = runner::run_watched(&kernel, &options, &inputs);
    // A fault in an element that no output needs may go unreported.
    let expected =
        interpret::run(&graph, &inputs).inspect_err(|error| assert!(!error.message.contains("unchecked")))?;
    if has_one_result(source, &graph) {
        assert!(found == Ok(expected), "the kernel and the interpreter differ");
    }
    Ok(())
}

fn is_small(graph: &Graph, kernel: &Kernel) -> bool {
    let steps = graph.stages.iter().map(|stage| {
        let passes = graph.flow.around(stage.within).map(|id| graph.flow.loops[id.0].count.upper_bound());
        stage
            .all_axes()
            .map(|axis| axis.extent.value())
            .chain(passes)
            .fold(1, |all, count| count.max(1).saturating_mul(all))
    });
    let elements = graph.tensors.iter().chain(&kernel.nest.buffers).map(|tensor| tensor.elements());
    steps.chain(elements).all(|count| count <= MAX_STEPS)
        && [&kernel.nest.prepare, &kernel.nest.run]
            .iter()
            .all(|list| runner::statements_run(list) <= 10.0 * MAX_STEPS as f64)
}

/// Whether a sample's formula has a large number in it, and so may take work that the graph does not show.
fn has_long_numbers(source: &str) -> bool {
    let samples = source.lines().filter_map(|line| Some(line.split_once('~').filter(|_| line.contains("input"))?.1));
    samples
        .flat_map(|sample| sample.split(|character: char| !character.is_ascii_digit()))
        .any(|digits| digits.len() > 3)
}

/// Whether every schedule must give the same bits. Floats round as they are grouped, and a `merge` may be wrong.
fn has_one_result(source: &str, graph: &Graph) -> bool {
    let mut reductions = graph.stages.iter().flat_map(|stage| &stage.reduction);
    (0..graph.exprs.count() as u32).all(|id| !graph.exprs.dtype(ExprId(id)).is_float())
        && !reductions
            .any(|reduction| reduction.merge.is_some() && source.contains(&format!("reducer {}", reduction.reducer)))
}
