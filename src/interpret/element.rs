//! What each operator does to single values. Floats are computed in `f64` and rounded once.

use crate::ir::{DType, Op, Scalar};

/// Applies `op` to values of one dtype. An integer divisor of 0 gives 0, since it is checked before.
pub fn apply(op: Op, operands: &[Scalar]) -> Scalar {
    let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
    let dtype = a.dtype();
    let result = op.result(dtype);
    match op {
        Op::MulAdd => apply(Op::Add, &[apply(Op::Mul, &operands[..2]), operands[2]]),
        Op::Bitcast => Scalar::from_bits(result, a.stored_bits()),
        Op::SortKey if a.as_f64().is_nan() => Scalar::int(result, result.range().hi),
        Op::SortKey => {
            let magnitude = apply(Op::Abs, &[a]).stored_bits() as i64;
            Scalar::int(result, if a.as_f64() < 0.0 { !magnitude } else { magnitude })
        }
        Op::Not if dtype == DType::Bool => Scalar::bool(a.as_i64() == 0),
        _ if dtype.is_float() => Scalar::float(result, float(op, dtype, a.as_f64(), b.as_f64())),
        _ => Scalar::int(result, integer(op, 8 * dtype.bytes() as i64, a.as_i64(), b.as_i64())),
    }
}

fn integer(op: Op, width: i64, a: i64, b: i64) -> i64 {
    let rounds_down = || a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
    match op {
        Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod if b == 0 => 0,
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul | Op::Square => a.wrapping_mul(b),
        Op::FloorDiv => a.wrapping_div(b) - i64::from(rounds_down()),
        Op::Mod => a.wrapping_rem(b) + if rounds_down() { b } else { 0 },
        Op::TruncDiv => a.wrapping_div(b),
        Op::Fmod => a.wrapping_rem(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl if (0..width).contains(&b) => a << b,
        Op::Shl => 0,
        Op::Shr => a >> if (0..width).contains(&b) { b } else { 63 },
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Lt => (a < b).into(),
        Op::Le => (a <= b).into(),
        Op::Abs => a.wrapping_abs(),
        Op::Neg => a.wrapping_neg(),
        Op::Sign => a.signum(),
        Op::Relu => a.max(0),
        Op::Maximum => a.max(b),
        Op::Minimum => a.min(b),
        Op::Pow => power(a, b),
        Op::Gcd => gcd(a.unsigned_abs(), b.unsigned_abs()) as i64,
        Op::Popcount => (a << (64 - width)).count_ones().into(),
        Op::IsNan | Op::IsInf => 0,
        Op::IsFinite => 1,
        // Rounding leaves an integer as it is, and the float functions are never given integers.
        _ => a,
    }
}

fn power(base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base.unsigned_abs() != 1 {
        return 0;
    }
    let bits = exponent.unsigned_abs();
    (0..u64::BITS - bits.leading_zeros())
        .rev()
        .fold(1i64, |result, bit| result.wrapping_mul(result).wrapping_mul(if bits >> bit & 1 == 1 { base } else { 1 }))
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn float(op: Op, dtype: DType, a: f64, b: f64) -> f64 {
    let rounded = |value: f64| Scalar::float(dtype, value).as_f64();
    let truth = |holds: bool| f64::from(u8::from(holds));
    match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul | Op::Square => a * b,
        Op::Div => a / b,
        Op::FloorDiv => floor_divide(a, b, &rounded),
        Op::Mod => match libm::fmod(a, b) {
            0.0 => 0f64.copysign(b),
            rest if (rest < 0.0) != (b < 0.0) => rest + b,
            rest => rest,
        },
        Op::TruncDiv => libm::trunc(rounded(a / b)),
        Op::Fmod => libm::fmod(a, b),
        Op::Eq => truth(a == b),
        Op::Ne => truth(a != b),
        Op::Lt => truth(a < b),
        Op::Le => truth(a <= b),
        Op::IsNan => truth(a.is_nan()),
        Op::IsInf => truth(a.is_infinite()),
        Op::IsFinite => truth(a.is_finite()),
        Op::Abs | Op::Fabs => a.abs(),
        Op::Neg => -a,
        Op::Sign if a == 0.0 => 0.0,
        Op::Sign => a.signum(),
        Op::Floor => libm::floor(a),
        Op::Ceil => libm::ceil(a),
        Op::Trunc => libm::trunc(a),
        Op::Round => libm::rint(a),
        Op::Relu => maximum(a, 0.0),
        Op::Detach => a,
        Op::Maximum | Op::ClampBelow => maximum(a, b),
        Op::Minimum | Op::ClampAbove => -maximum(-a, -b),
        Op::Sqrt => libm::sqrt(a),
        Op::Rsqrt => 1.0 / libm::sqrt(a),
        Op::Exp | Op::ExpOfNonPositive => libm::exp(a),
        Op::Exp2 => libm::exp2(a),
        Op::Expm1 => libm::expm1(a),
        Op::Log => libm::log(a),
        Op::Log2 => libm::log2(a),
        Op::Log10 => libm::log10(a),
        Op::Log1p => libm::log1p(a),
        Op::Sin => libm::sin(a),
        Op::Cos => libm::cos(a),
        Op::Tan => libm::tan(a),
        Op::Asin => libm::asin(a),
        Op::Acos => libm::acos(a),
        Op::Atan => libm::atan(a),
        Op::Sinh => libm::sinh(a),
        Op::Cosh => libm::cosh(a),
        Op::Tanh => libm::tanh(a),
        Op::Sigmoid => times_sigmoid(1.0, a),
        Op::Erf => libm::erf(a),
        Op::Erfc => libm::erfc(a),
        Op::Gamma => libm::tgamma(a),
        Op::Lgamma => libm::lgamma(a),
        Op::Gelu | Op::Silu if a == f64::NEG_INFINITY => 0.0,
        Op::Gelu => a * (libm::erfc(-a * std::f64::consts::FRAC_1_SQRT_2) / 2.0),
        Op::Silu => times_sigmoid(a, a),
        Op::Atan2 => libm::atan2(a, b),
        Op::Hypot => libm::hypot(a, b),
        Op::Copysign if b.is_nan() => a.abs(),
        Op::Copysign => a.copysign(b),
        Op::Pow => libm::pow(a, b),
        // These are never given floats.
        Op::And | Op::Or | Op::Xor | Op::Not | Op::Shl | Op::Shr | Op::Gcd | Op::Popcount => f64::NAN,
        Op::MulAdd | Op::Bitcast | Op::SortKey => f64::NAN,
    }
}

/// NaN if either is. Of two zeros, the first.
fn maximum(a: f64, b: f64) -> f64 {
    if a.is_nan() || a >= b { a } else { b }
}

fn times_sigmoid(factor: f64, x: f64) -> f64 {
    let small = libm::exp(-x.abs());
    factor * if x < 0.0 { small } else { 1.0 } / (1.0 + small)
}

/// Floor division as in Python and PyTorch: from the exact remainder, so that `1 // 0.1` is 9.
fn floor_divide(a: f64, b: f64, rounded: &dyn Fn(f64) -> f64) -> f64 {
    if b == 0.0 {
        return a / b;
    }
    let rest = libm::fmod(a, b);
    let mut quotient = rounded(rounded(a - rest) / b);
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        quotient = rounded(quotient - 1.0);
    }
    let below = libm::floor(quotient);
    match quotient {
        0.0 => 0f64.copysign(a / b),
        _ if quotient - below > 0.5 => below + 1.0,
        _ => below,
    }
}
