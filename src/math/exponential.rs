//! Exponentials, and the functions that are built from them.
//!
//! Each writes `x = n log(2) + r` with an integer `n` and `|r| <= log(2) / 2`, so that `exp(x) = 2^n exp(r)`. A
//! polynomial gives `exp(r)`, and 2^n is made by shifting `n` into the exponent bits of a float. For `x = 5`, `n` is 7
//! and `r` is 0.148, so the result is `128 * 1.159`.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{COTH, EXP, EXP2, EXPM1, LN_2_PARTS, SINH};
use super::lanes::{Lanes, power_of_two};
use super::pair::Pair;

/// An integer `n`, and `n` plus a bias in the low bits of `biased`.
#[derive(Clone, Copy)]
struct Exponent<'a> {
    n: Lanes<'a>,
    biased: Lanes<'a>,
}

impl<'a> Exponent<'a> {
    /// The integer nearest to `x * factor`.
    fn nearest(x: Lanes<'a>, factor: f64, bias: f64) -> Self {
        let rounding_magic = x.rounding_magic() + bias;
        let biased = if factor == 1.0 { x + rounding_magic } else { x.mul_add(factor, rounding_magic) };
        Exponent { n: biased - rounding_magic, biased }
    }

    /// `x - n log(2)`
    fn remainder(self, x: Lanes<'a>) -> Lanes<'a> {
        x.table(&LN_2_PARTS).iter().fold(x, |rest, part| self.n.mul_add(-part, rest))
    }

    /// The float with this biased exponent: 0 just below the normal range and infinity just above it.
    fn power(self) -> Lanes<'a> {
        self.biased.shift_left(self.biased.fraction_bits())
    }

    /// `x 2^n`, for an exponent that has twice the usual bias. It multiplies by two powers of two, so that the result
    /// can also be subnormal or overflow.
    fn scale(self, x: Lanes<'a>) -> Lanes<'a> {
        let half = self.biased.shift_right(1);
        x * half.shift_left(x.fraction_bits()) * self.biased.int_sub(half).shift_left(x.fraction_bits())
    }
}

/// An argument at which `exp` has overflowed, and for which `n` is just above the normal range.
fn overflow_point(x: Lanes) -> f64 {
    x.by_width(89.0, 710.0)
}

/// An argument at which `exp` rounds to 0.
fn underflow_point(x: Lanes) -> f64 {
    x.by_width(-104.0, -746.0)
}

/// An argument beyond which `exp(-x)` is too small to change 1.
const NEGLIGIBLE: f64 = 40.0;

fn reduced_expm1(r: Lanes) -> Lanes {
    (r * r).mul_add(r.polynomial(&EXPM1), r)
}

pub fn exp(x: Lanes) -> Lanes {
    let x = x.clamp(underflow_point(x), overflow_point(x));
    let exponent = Exponent::nearest(x, LOG2_E, 2.0 * x.exponent_bias());
    let r = exponent.remainder(x);
    exponent.scale(r.polynomial(&EXP).mul_add(r, 1.0))
}

/// A shorter [`exp`] for `x <= 0`, with the same bits. The result cannot overflow, so one power of two is enough, if
/// the polynomial is scaled down beforehand.
pub fn exp_of_non_positive(x: Lanes) -> Lanes {
    let x = x.at_least(underflow_point(x));
    // Odd, so that the whole bias is even as in `exp`, and `n` rounds the same way.
    let headroom = x.by_width(25, 55);
    let exponent = Exponent::nearest(x, LOG2_E, x.exponent_bias() + f64::from(headroom));
    let (r, one) = (exponent.remainder(x), power_of_two(-headroom));
    r.scaled_polynomial(&EXP, one).mul_add(r, one) * exponent.power()
}

pub fn exp2(x: Lanes) -> Lanes {
    let limit = x.by_width(160.0, 1100.0);
    let x = x.clamp(-limit, limit);
    let exponent = Exponent::nearest(x, 1.0, 2.0 * x.exponent_bias());
    let r = x - exponent.n;
    exponent.scale(r.polynomial(&EXP2).mul_add(r, 1.0))
}

/// Two factors whose product is `2^(a b + whole)`. That must be in the normal range, or just below it, where the second
/// factor is 0.
pub fn exp2_factors<'a>(a: Lanes<'a>, b: Lanes<'a>, whole: f64) -> (Lanes<'a>, Lanes<'a>) {
    let rounding_magic = a.rounding_magic() + a.exponent_bias() + whole;
    let biased = a.mul_add(b, rounding_magic);
    let r = a.mul_add(b, rounding_magic - biased);
    (r.polynomial(&EXP2).mul_add(r, 1.0), biased.shift_left(a.fraction_bits()))
}

pub fn expm1(x: Lanes) -> Lanes {
    let clamped = x.clamp(-NEGLIGIBLE, overflow_point(x));
    // Half the result is formed first, since 2^n may overflow where the result does not.
    let exponent = Exponent::nearest(clamped, LOG2_E, x.exponent_bias() - 1.0);
    let power = exponent.power();
    let half = power.mul_add(reduced_expm1(exponent.remainder(clamped)), power - 0.5);
    x.abs().lt(power_of_two(-60)).select(x, half + half)
}

/// `exp(x.high + x.low)`, put through `adjust` before it can overflow or underflow. `x.high` is within 170 for
/// narrow lanes and 1400 for wide ones. Only the last rounding matters, so exact powers come out exact.
pub fn precise_exp<'a>(x: Pair<'a>, adjust: &dyn Fn(Lanes<'a>) -> Lanes<'a>) -> Lanes<'a> {
    let exponent = Exponent::nearest(x.high + x.low, LOG2_E, 2.0 * x.high.exponent_bias());
    let parts = x.high.by_width(LN_2_PARTS.single, LN_2_PARTS.double);
    let r = Pair::sum(exponent.n.mul_add(-parts[0], x.high), exponent.n.mul_add(-parts[1], x.low));
    let linear = Pair::ordered_sum(r.high.number(1.0), r.high);
    let rest = (r.high * r.high).mul_add(r.high.polynomial(&EXPM1), r.low.mul_add(linear.high, linear.low));
    exponent.scale(adjust(linear.high + rest))
}

/// `exp(|x|) / 2`
fn half_exp(x: Lanes) -> Lanes {
    precise_exp(x.abs().at_most(overflow_point(x) + 1.0).into(), &|mantissa| mantissa * 0.5)
}

pub fn sinh(x: Lanes) -> Lanes {
    let (magnitude, half) = (x.abs(), half_exp(x));
    magnitude.lt(1.0).select(magnitude.odd_polynomial(&SINH), half - 0.25 / half) | x.sign_bit()
}

pub fn cosh(x: Lanes) -> Lanes {
    let half = half_exp(x);
    half + 0.25 / half
}

/// With `|x| = n log(2) / 2 + r` and `tanh(r) = r / d`, the addition theorem gives `(t + r) / (t + d)`, where
/// `t = (d + r) (2^n - 1) / 2`.
pub fn tanh(x: Lanes) -> Lanes {
    let sign = x.sign_bit();
    let magnitude = (x ^ sign).at_most(NEGLIGIBLE / 2.0);
    let exponent = Exponent::nearest(magnitude, 2.0 * LOG2_E, x.exponent_bias() - 1.0);
    // One part of log(2) is enough: tanh flattens faster than the error grows.
    let r = exponent.n.mul_add(-LN_2 / 2.0, magnitude);
    let square = r * r;
    let d = square.polynomial(&COTH).mul_add(square, 1.0);
    let (factor, sum) = (exponent.power() - 0.5, d + r);
    (factor.mul_add(sum, r) / factor.mul_add(sum, d)) | sign
}

/// `1 + exp(-x)` for an `x` of at least `-overflow_point`, where it is infinite.
fn logistic_divisor(x: Lanes) -> Lanes {
    let x = -x.at_most(NEGLIGIBLE);
    let exponent = Exponent::nearest(x, LOG2_E, x.exponent_bias());
    let r = exponent.remainder(x);
    r.polynomial(&EXP).mul_add(r, 1.0).mul_add(exponent.power(), 1.0)
}

pub fn sigmoid(x: Lanes) -> Lanes {
    1.0 / logistic_divisor(x.at_least(-overflow_point(x)))
}

pub fn silu(x: Lanes) -> Lanes {
    let x = x.at_least(-overflow_point(x));
    x / logistic_divisor(x)
}
