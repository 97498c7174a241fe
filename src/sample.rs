//! Seeded sample data for inputs.

use fastrand::Rng;

use crate::check::Sample;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::interpret;
use crate::ir::{DType, Scalar, Tensor};

/// Fills `tensor` at random. The same seed and name give the same data, whatever else the program holds.
pub fn draw(tensor: &Tensor, sample: &Sample, seed: u64) -> Result<Vec<u8>> {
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
