//! Seeded sample data for inputs.

use fastrand::Rng;

use super::{Program, settable_sizes};
use crate::check::{self, Given, Sample};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::interpret;
use crate::ir::{DType, Graph, Role, Scalar, Tensor, TensorId};
use crate::syntax::ast::Statement;

impl Program {
    /// Sample data for an input or a `+=` output of `graph`, which [`Program::check`] made.
    pub fn sample(&self, graph: &Graph, input: TensorId, seed: u64) -> Result<Vec<u8>> {
        let sizes = settable_sizes(graph);
        // A sample may be computed from earlier inputs. Each waits here until those that it needs are made.
        let mut waiting = vec![graph.tensors[input.0].clone()];
        let mut made: Vec<(String, Vec<u8>)> = Vec::new();
        while let Some(tensor) = waiting.last() {
            let declares = |statement: &Statement| matches!(statement, Statement::Input(input) if *input.name.text == tensor.name && input.sample.is_some());
            let how = match self.statements.iter().position(declares) {
                Some(position) => {
                    check::sample(&self.statements, Given { sizes: &sizes, shapes: &[], keeps_open: false }, position)?
                }
                None => Sample::Default,
            };
            let bytes = if let Sample::Computed(formula) = &how {
                let wanted =
                    formula.tensors.iter().position(|candidate| candidate.role == Role::Output { adds: false });
                let wanted: Vec<TensorId> = wanted.map(TensorId).into_iter().collect();
                let needed = formula
                    .tensors
                    .iter()
                    .zip(interpret::needed(formula, &wanted))
                    .enumerate()
                    .filter(|(_, (candidate, is_needed))| *is_needed && candidate.is_input());
                let given = needed.map(|(id, (candidate, _))| {
                    let found = made.iter().find(|(name, _)| *name == candidate.name);
                    found.map(|(_, bytes)| (TensorId(id), &bytes[..])).ok_or(candidate)
                });
                match given.collect::<Result<Vec<_>, _>>() {
                    Ok(given) => interpret::values(formula, &given, &wanted)?.concat(),
                    Err(missing) => {
                        waiting.push(missing.clone());
                        continue;
                    }
                }
            } else {
                draw(tensor, &how, seed)?
            };
            made.extend(waiting.pop().map(|tensor| (tensor.name, bytes)));
        }
        Ok(made.pop().expect("the wanted input was made last").1)
    }
}

/// Fills `tensor` at random. The same seed and name give the same data, whatever else the program holds.
fn draw(tensor: &Tensor, sample: &Sample, seed: u64) -> Result<Vec<u8>> {
    let mut random =
        Rng::with_seed(tensor.name.bytes().fold(seed, |seed, byte| Rng::with_seed(seed ^ u64::from(byte)).u64(..)));
    let dtype = tensor.dtype;
    let mut bytes = interpret::allocate(tensor)?;
    let mut fill =
        |next: &mut dyn FnMut() -> Scalar| (0..tensor.elements() as usize).for_each(|at| next().write(&mut bytes, at));
    let whole = |value: i64| Scalar::int(DType::I64, value);
    let (lo, hi) = match *sample {
        Sample::Normal(mean, deviation) => {
            fill(&mut || Scalar::float(dtype, mean + deviation * standard_normal(&mut random)));
            return Ok(bytes);
        }
        Sample::Uniform(lo, hi, span) => {
            let is_empty = if dtype.is_float() {
                !(hi.as_f64() - lo.as_f64()).is_normal() || hi.as_f64() < lo.as_f64()
            } else {
                ceiling(lo) >= ceiling(hi)
            };
            if is_empty {
                let message = format!(
                    "`uniform` needs finite bounds with a {} from lo up to hi, which is excluded",
                    dtype.name()
                );
                return Err(Diagnostic::new(Kind::Input, span, message));
            }
            (lo, hi)
        }
        _ if dtype.is_float() => (whole(-1), whole(1)),
        _ => (whole(0), whole(if dtype == DType::Bool { 2 } else { 10 })),
    };
    if !dtype.is_float() {
        fill(&mut || Scalar::int(dtype, random.i64(ceiling(lo)..ceiling(hi))));
        return Ok(bytes);
    }
    let (lo, hi) = (lo.as_f64(), hi.as_f64());
    fill(&mut || {
        let value = Scalar::float(dtype, lo + (hi - lo) * random.f64());
        // Rounding may reach the bound that is excluded.
        if value.as_f64() < hi { value } else { Scalar::float(dtype, lo) }
    });
    Ok(bytes)
}

fn ceiling(bound: Scalar) -> i64 {
    if bound.dtype().is_float() { libm::ceil(bound.as_f64()) as i64 } else { bound.as_i64() }
}

/// The Box-Muller transform.
fn standard_normal(random: &mut Rng) -> f64 {
    libm::sqrt(-2.0 * libm::log(1.0 - random.f64())) * libm::cos(std::f64::consts::TAU * random.f64())
}
