//! The front end and the interpreter, against values that are known without them.

mod errors;
mod limits;
mod manual;
mod results;
mod samples;
mod stages;

use nestling::internals::diagnostic::Diagnostic;
use nestling::internals::interpret;
use nestling::internals::ir::{Graph, Scalar, TensorId};
use nestling::internals::program::Program;

type Outputs = Vec<(TensorId, Vec<u8>)>;

pub fn check(source: &str) -> Result<Graph, Diagnostic> {
    Program::parse(source).map_err(|mut errors| errors.remove(0))?.check(&[], &[])
}

/// The graph and its outputs, on sample data.
fn run(source: &str) -> Result<(Graph, Outputs), Diagnostic> {
    let graph = check(source)?;
    let program = Program::parse(source).unwrap();
    let mut inputs = Vec::new();
    for (id, tensor) in graph.tensors.iter().enumerate() {
        if tensor.is_input() {
            inputs.push((TensorId(id), program.sample(&graph, TensorId(id), 1)?));
        }
    }
    let outputs = interpret::run(&graph, &inputs.iter().map(|(id, bytes)| (*id, &bytes[..])).collect::<Vec<_>>())?;
    Ok((graph, outputs))
}

fn elements(graph: &Graph, id: TensorId, bytes: &[u8]) -> Vec<Scalar> {
    let tensor = &graph.tensors[id.0];
    (0..tensor.elements() as usize).map(|at| Scalar::read(tensor.dtype, bytes, at)).collect()
}

/// The elements of the last output.
fn last_output(source: &str) -> Vec<f64> {
    let (graph, outputs) = run(source).unwrap_or_else(|error| panic!("{}", error.render(source)));
    let (id, bytes) = outputs.last().unwrap();
    elements(&graph, *id, bytes).into_iter().map(Scalar::as_f64).collect()
}
