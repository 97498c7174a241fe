//! Every function against a more precise reference, with and without fused multiply-adds.

mod accuracy;
mod exactness;

use std::f64::consts::SQRT_2;

use crate::ir::{DType, Op, Scalar};

const DTYPES: [DType; 2] = [DType::F32, DType::F64];

fn covered() -> impl Iterator<Item = Op> {
    Op::ALL.iter().copied().filter(|&op| super::covers(op) && op != Op::ExpOfNonPositive)
}

/// The results without and with fused multiply-adds. `y` is ignored by a function of one argument.
fn results(op: Op, dtype: DType, x: f64, y: f64) -> [f64; 2] {
    let operands = [x, y].map(|operand| Scalar::float(dtype, operand));
    [false, true].map(|fused| super::evaluate(op, &operands[..op.arity()], fused).as_f64())
}

fn round(dtype: DType, x: f64) -> f64 {
    Scalar::float(dtype, x).as_f64()
}

/// The function in `f64`. Quotients round as they do in `dtype`, since those results must match exactly.
fn reference(op: Op, dtype: DType, x: f64, y: f64) -> f64 {
    match op {
        Op::Sign if x == 0.0 => 0.0,
        Op::Sign => x.signum(),
        Op::Rsqrt => 1.0 / x.sqrt(),
        Op::Exp => libm::exp(x),
        Op::Exp2 => libm::exp2(x),
        Op::Expm1 => libm::expm1(x),
        Op::Log => libm::log(x),
        Op::Log2 => libm::log2(x),
        Op::Log10 => libm::log10(x),
        Op::Log1p => libm::log1p(x),
        Op::Sin => libm::sin(x),
        Op::Cos => libm::cos(x),
        Op::Tan => libm::tan(x),
        Op::Asin => libm::asin(x),
        Op::Acos => libm::acos(x),
        Op::Atan => libm::atan(x),
        Op::Sinh => libm::sinh(x),
        Op::Cosh => libm::cosh(x),
        Op::Tanh => libm::tanh(x),
        Op::Sigmoid => 1.0 / (1.0 + libm::exp(-x)),
        Op::Erf => libm::erf(x),
        Op::Erfc => libm::erfc(x),
        Op::Gamma => libm::tgamma(x),
        Op::Lgamma => libm::lgamma(x),
        Op::Gelu | Op::Silu if x == f64::NEG_INFINITY => 0.0,
        Op::Gelu => x * (libm::erfc(-x / SQRT_2) / 2.0),
        Op::Silu => x / (1.0 + libm::exp(-x)),
        Op::Atan2 => libm::atan2(x, y),
        Op::Hypot => libm::hypot(x, y),
        Op::Copysign if y.is_nan() => x.abs(),
        Op::Copysign => x.copysign(y),
        Op::Pow => libm::pow(x, y),
        Op::TruncDiv => round(dtype, x / y).trunc(),
        Op::Fmod => x % y,
        Op::Mod => python_divmod(dtype, x, y).1,
        Op::FloorDiv if y == 0.0 => x / y,
        Op::FloorDiv => python_divmod(dtype, x, y).0,
        _ => panic!("no reference for {op:?}"),
    }
}

fn python_divmod(dtype: DType, x: f64, y: f64) -> (f64, f64) {
    let mut remainder = x % y;
    let mut quotient = round(dtype, round(dtype, x - remainder) / y);
    if remainder == 0.0 {
        remainder = remainder.copysign(y);
    } else if (remainder < 0.0) != (y < 0.0) {
        remainder += y;
        quotient = round(dtype, quotient - 1.0);
    }
    let whole = if quotient - quotient.floor() > 0.5 { quotient.ceil() } else { quotient.floor() };
    (if whole == 0.0 { whole.copysign(x / y) } else { whole }, remainder)
}

/// The contract: how many ulps are allowed.
fn allowed_ulps(op: Op) -> f64 {
    match op {
        Op::Sign | Op::Copysign | Op::TruncDiv | Op::Fmod | Op::Mod | Op::FloorDiv => 0.0,
        Op::Erfc | Op::Gamma | Op::Gelu | Op::Silu | Op::Sigmoid => 8.0,
        Op::Lgamma => 16.0,
        _ => 4.0,
    }
}

/// The contract: the absolute error that is allowed instead, at this argument.
fn floor(op: Op, dtype: DType, x: f64) -> Option<f64> {
    let pick = |single, double| if dtype == DType::F32 { single } else { double };
    match op {
        Op::Sigmoid | Op::Silu if x < pick(-87.0, -708.0) => Some(pick(1e-33, 1e-300)),
        Op::Gelu if x < -0.5 => Some(pick(2e-6, 4e-15)),
        Op::Lgamma if x < 0.0 || (0.9..1.1).contains(&x) || (1.9..2.1).contains(&x) => Some(pick(2e-6, 4e-15)),
        _ => None,
    }
}

/// The spacing of the dtype's floats at `x`.
fn ulp(dtype: DType, x: f64) -> f64 {
    let (digits, lowest) = if dtype == DType::F32 { (23, -126) } else { (52, -1022) };
    libm::scalbn(1.0, libm::ilogb(x).clamp(lowest, 1 - lowest) - digits)
}

/// The distance from `expected + dropped` ulps. A NaN or an infinity matches only itself.
fn error_in_ulps(dtype: DType, got: f64, expected: f64, dropped: f64) -> f64 {
    let rounded = round(dtype, expected);
    if got.is_finite() && rounded.is_finite() {
        ((got - expected) / ulp(dtype, expected) - dropped).abs()
    } else if got == rounded || (got.is_nan() && rounded.is_nan()) {
        0.0
    } else {
        f64::INFINITY
    }
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// Uniform in -1..1.
    fn signed(&mut self) -> f64 {
        self.bits().cast_signed() as f64 / 2f64.powi(63)
    }

    /// Any float at all, or one in the ranges where functions change their method or lose digits.
    fn argument(&mut self, dtype: DType) -> f64 {
        let x = match self.bits() % 8 {
            0 => Scalar::read(dtype, &self.bits().to_le_bytes(), 0).as_f64(),
            1 | 2 => self.signed(),
            3 | 4 => self.signed() * 4.0,
            5 => self.signed() * [12.0, 45.0, 160.0, 8000.0][self.bits() as usize % 4],
            6 => self.signed() * (self.signed() * 24.0).exp2(),
            _ => (self.signed() * 6.0).round() + self.signed() * (self.signed() * 12.0 - 12.0).exp2(),
        };
        round(dtype, x)
    }
}
