//! The float functions that are not one wasm instruction, as lane-wise algorithms without tables.
//!
//! They are written once, against [`Machine`]. The code generator implements it to emit them, and
//! [`ScalarMachine`] to compute the same bits directly.

mod arithmetic;
mod coefficients;
mod exponential;
mod lanes;
mod logarithm;
mod machine;
mod pair;
mod scalar;
mod special;
#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;
mod trigonometric;

pub use machine::{Machine, Primitive, Step, Value, Width};
pub use scalar::ScalarMachine;

use crate::ir::{DType, Op, Scalar};
use lanes::Session;

/// Whether [`apply`] computes `op` on floats.
pub fn covers(op: Op) -> bool {
    use Op::*;
    matches!(op, FloorDiv | Mod | Sign | Pow | TruncDiv | Fmod | ExpOfNonPositive) || (Rsqrt..=Copysign).contains(&op)
}

/// Applies an operator that is [covered](covers) to floats of the given width.
pub fn apply(machine: &mut dyn Machine, op: Op, width: Width, operands: &[Value]) -> Value {
    let session = Session::new(machine, width);
    let (x, y) = (session.lanes(width, operands[0]), session.lanes(width, operands[op.arity() - 1]));
    let result = match op {
        Op::Exp => exponential::exp(x),
        Op::ExpOfNonPositive => exponential::exp_of_non_positive(x),
        Op::Exp2 => exponential::exp2(x),
        Op::Expm1 => exponential::expm1(x),
        Op::Sinh => exponential::sinh(x),
        Op::Cosh => exponential::cosh(x),
        Op::Tanh => exponential::tanh(x),
        Op::Sigmoid => exponential::sigmoid(x),
        Op::Silu => exponential::silu(x),
        Op::Log => logarithm::log(x),
        Op::Log2 => logarithm::log2(x),
        Op::Log10 => logarithm::log10(x),
        Op::Log1p => logarithm::log1p(x),
        Op::Pow => logarithm::pow(x, y),
        Op::Sin => trigonometric::sin(x),
        Op::Cos => trigonometric::cos(x),
        Op::Tan => trigonometric::tan(x),
        Op::Asin => trigonometric::asin(x),
        Op::Acos => trigonometric::acos(x),
        Op::Atan => trigonometric::atan(x),
        Op::Atan2 => trigonometric::atan2(x, y),
        Op::Erf => special::erf(x),
        Op::Erfc => special::erfc(x),
        Op::Gelu => special::gelu(x),
        Op::Gamma => special::gamma(x),
        Op::Lgamma => special::lgamma(x),
        Op::Sign => arithmetic::sign(x),
        Op::Hypot => arithmetic::hypot(x, y),
        Op::Fmod => arithmetic::fmod(x, y),
        Op::Mod => arithmetic::modulo(x, y),
        Op::FloorDiv => arithmetic::floor_div(x, y),
        Op::TruncDiv => (x / y).trunc(),
        // Wasm leaves the sign of a computed NaN to the machine, so it must not show.
        Op::Copysign => x.copysign(y.and_not(y.is_nan())),
        Op::Rsqrt => 1.0 / x.sqrt(),
        _ => unreachable!("`{}` is not covered", op.name()),
    };
    result.value
}

/// What a kernel computes for a [covered](covers) operator on `f32` or `f64` operands, bit for bit.
pub fn evaluate(op: Op, operands: &[Scalar], fused: bool) -> Scalar {
    let dtype = operands[0].dtype();
    let width = if dtype == DType::F32 { Width::W32 } else { Width::W64 };
    let values: Vec<Value> = operands.iter().map(|operand| Value(operand.stored_bits())).collect();
    let result = apply(&mut ScalarMachine { fused }, op, width, &values);
    Scalar::read(dtype, &result.0.to_le_bytes(), 0)
}
