//! The float functions that are not a single wasm instruction, such as `exp`, `sin` and `erf`.
//!
//! Wasm has no such functions, and a scalar library would have to be called for each lane. So each is written here as
//! an algorithm that treats all lanes alike: it reduces the argument to a small interval, evaluates a polynomial there,
//! and handles special values with selects. There are no lookups in memory, and branches only for rare slow paths.
//!
//! The algorithms are written once, against the trait [`Machine`]. The back end implements it to emit instructions
//! (`wasm/select/functions.rs`), and [`ScalarMachine`] implements it to compute the same bits directly. So this line of
//! an algorithm either emits three instructions or computes a number:
//!
//! ```text
//! (a * b + 1.0).sqrt()        Mul(a, b), then Add with the constant 1, then Sqrt
//! ```
//!
//! To add a function, write it with the notation of `lanes.rs`, and name it in [`apply`]. A plain number stands for a
//! constant in every lane, and `select` takes the place of `if`, so both of its sides are always computed. This
//! `expm1` is less accurate than the real one, but shows the notation:
//!
//! ```text
//! pub fn simple_expm1(x: Lanes) -> Lanes {
//!     let is_tiny = x.abs().lt(x.by_width(1e-4, 1e-8)); // a mask; the first limit is for f32, the second for f64
//!     let series = (x * x).mul_add(0.5, x);             // x + x^2 / 2
//!     is_tiny.select(series, exp(x) - 1.0)
//! }
//! ```
//!
//! | file | its job |
//! |---|---|
//! | `machine.rs` | The trait, and the primitives that the algorithms are made of. |
//! | `scalar.rs` | The machine that computes one lane directly. |
//! | `lanes.rs` | Operators and methods over a machine, so that an algorithm reads like its formula. |
//! | `pair.rs` | Double-double arithmetic, for steps that need extra precision. |
//! | `coefficients.rs` | The polynomials and constants, which `scripts/math/fit.py` writes. |
//! | `exponential.rs`, `logarithm.rs`, `trigonometric.rs`, `special.rs`, `arithmetic.rs` | The functions. |
//!
//! `docs/accuracy.md` states the error bounds, and `tests` checks them.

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

pub use machine::{LanesHandle, LoopBody, Machine, Primitive, Width};
pub use scalar::ScalarMachine;

use crate::ir::{DType, Op, Scalar};
use lanes::Session;

/// Whether [`apply`] computes `op` on floats. Besides the math functions, that includes some operators that also take
/// integers.
pub fn covers(op: Op) -> bool {
    use Op::*;
    matches!(op, FloorDiv | Mod | Sign | Pow | TruncDiv | Fmod | ExpOfNonPositive) || op.is_math_function()
}

/// Applies an operator that is [covered](covers) to floats of the given width.
pub fn apply(machine: &mut dyn Machine, op: Op, width: Width, operands: &[LanesHandle]) -> LanesHandle {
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
        // Wasm leaves the sign of a computed NaN to the processor, so the result must not depend on it.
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
    let values: Vec<LanesHandle> = operands.iter().map(|operand| LanesHandle(operand.stored_bits())).collect();
    let result = apply(&mut ScalarMachine { fused }, op, width, &values);
    Scalar::read(dtype, &result.0.to_le_bytes(), 0)
}
