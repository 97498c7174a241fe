//! The rules that keep a result right by default, each against values that are known without the compiler.

mod default_floats;
mod long_sums;
mod one_value;
mod reducers;
mod wrapping;

use nestling::internals::compile;
use nestling::internals::diagnostic::{Diagnostic, Kind};
use nestling::internals::ir::{DType, Scalar};

use crate::language::check;
use crate::schedule::{OPTIONS, graph, run, samples};

/// The last output of the program's kernel, with fused multiply-adds, on its sample data.
fn result(source: &str) -> (DType, Vec<f64>) {
    let graph = graph(source);
    let kernel = compile(&graph, &OPTIONS).unwrap_or_else(|error| panic!("{}", error.render(source)));
    let (id, bytes) = run(&graph, &kernel, &samples(source)).pop().unwrap();
    let tensor = &graph.tensors[id.0];
    (tensor.dtype, (0..tensor.elements() as usize).map(|at| Scalar::read(tensor.dtype, &bytes, at).as_f64()).collect())
}

fn values(source: &str) -> Vec<f64> {
    result(source).1
}

#[track_caller]
fn assert_refused(source: &str, kind: Kind, words: &str) -> Diagnostic {
    let error = check(source).err().unwrap_or_else(|| panic!("this is accepted:\n{source}"));
    assert!(error.kind == kind && error.message.contains(words), "{}", error.render(source));
    error
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= tolerance * expected.abs();
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(is_close);
    assert!(agree, "{what} gives {found:?}, not {expected:?}");
}
