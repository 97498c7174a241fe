//! Random programs over the whole language: generated wasm against the interpreter.
//!
//! `NESTLING_SEEDS=1000..3200` tries other seeds than the usual few.

mod access;
pub mod generator;
mod reductions;

use fastrand::Rng;
use nestling::internals::Machine;
use nestling::internals::ir::{DType, Scalar, Tensor, TensorId, values_of};
use nestling::internals::program::Program;
use nestling::internals::{Options, compile, interpret};

use crate::support::runner;

/// Small numbers, which tie and fall in range, mixed with those at the edges of the dtype.
fn data(tensor: &Tensor, random: &mut Rng) -> Vec<u8> {
    const EDGES: [f64; 12] =
        [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.5, -2.5, 1e-40, 6e-8, 255.0, 65504.0, 3e9, -1e19];
    let (dtype, mut bytes) = (tensor.dtype, vec![0; tensor.bytes() as usize]);
    let variety = random.u8(6..11);
    for at in 0..tensor.elements() as usize {
        let value = match random.u8(..variety) {
            _ if dtype == DType::Bool => Scalar::bool(random.bool()),
            0..4 => Scalar::int(dtype, random.i64(-2..7)),
            4..8 => Scalar::float(dtype, random.f64() * 24.0 - 8.0),
            8 if dtype.is_integer() => Scalar::int(dtype, random.i64(..)),
            _ => Scalar::float(dtype, EDGES[random.usize(..EDGES.len())]),
        };
        value.write(&mut bytes, at);
    }
    bytes
}

fn agree(found: Scalar, expected: Scalar, is_exact: bool) -> bool {
    let (a, b) = (found.as_f64(), expected.as_f64());
    let epsilon = match found.dtype() {
        DType::F16 => 2f64.powi(-10),
        DType::BF16 => 2f64.powi(-7),
        DType::F32 => 32.0 * f64::from(f32::EPSILON),
        _ => 32.0 * f64::EPSILON,
    };
    found == expected
        || a.is_nan() && b.is_nan()
        || !is_exact && b.is_finite() && (a - b).abs() <= epsilon * b.abs().max(1.0)
}

/// What is wrong with the program of this seed, if anything.
fn compare(source: &str, outputs: &[generator::Output], seed: u64) -> Result<(), String> {
    let program = Program::parse(source).map_err(|errors| errors[0].render(source))?;
    let graph = program.check(&[], &[]).map_err(|error| error.render(source))?;
    let mut random = Rng::with_seed(seed);
    let passed = graph.tensors.iter().enumerate().filter(|(_, tensor)| tensor.is_input());
    let inputs: Vec<_> = passed.map(|(id, tensor)| (TensorId(id), data(tensor, &mut random))).collect();
    let inputs: Vec<_> = inputs.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
    let expected = interpret::run(&graph, &inputs).map_err(|error| error.render(source))?;

    for scheduled in [false, true] {
        let options =
            Options { scheduled, threads: 1 + (seed / 16 % 2) as u32, strict: true, machine: Machine::portable(false) };
        let failure = |problem: String| format!("with scheduled = {scheduled}: {problem}");
        let kernel = compile(&graph, &options).map_err(|error| failure(error.render(source)))?;
        let found =
            runner::run(&kernel.module, &graph.tensors, &inputs).map_err(|error| failure(error.render(source)))?;
        assert_eq!((found.len(), expected.len()), (outputs.len(), outputs.len()));
        for (((id, found), (_, expected)), output) in found.iter().zip(&expected).zip(outputs) {
            let tensor = &graph.tensors[id.0];
            assert_eq!(
                (&tensor.name, tensor.dtype, &values_of(&tensor.shape)),
                (&output.name, output.dtype, &output.shape)
            );
            for at in 0..tensor.elements() as usize {
                let [found, expected] = [found, expected].map(|bytes| Scalar::read(tensor.dtype, bytes, at));
                if !agree(found, expected, output.is_exact) {
                    let (found, expected) = (found.as_f64(), expected.as_f64());
                    return Err(failure(format!("element {at} of {} is {found:?}, not {expected:?}", tensor.name)));
                }
            }
        }
    }
    Ok(())
}

#[test]
fn kernels_agree_with_the_interpreter() {
    let seeds = std::env::var("NESTLING_SEEDS").unwrap_or("0..320".into());
    let (first, end) = seeds.split_once("..").expect("NESTLING_SEEDS is a range such as 0..100");
    let mut failures = Vec::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (source, outputs) = generator::program(seed);
        let outcome = std::panic::catch_unwind(|| compare(&source, &outputs, seed));
        if let Err(problem) = outcome.unwrap_or(Err("it panicked".into())) {
            failures.push(format!("seed {seed}: {problem}\n{source}"));
        }
    }
    failures.sort_by_key(String::len);
    assert!(failures.is_empty(), "{} programs fail, shortest first:\n\n{}", failures.len(), failures.join("\n"));
}
