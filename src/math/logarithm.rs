//! Logarithms and powers.
//!
//! With `x = m 2^e` and `m` within a factor `sqrt(2)` of 1, `log(m) = 2 atanh(s)` for `s = (m - 1) / (m + 1)`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::coefficients::{LN_2_PAIR, LOG, LOG_PAIR, LOG10_E_PAIR, TWO_THIRDS_PAIR};
use super::exponential::precise_exp;
use super::lanes::{Lanes, power_of_two};
use super::pair::Pair;

/// Splits a positive finite `x` into the `m` and `e` of `x = m 2^e`.
pub fn decompose(x: Lanes) -> (Lanes, Lanes) {
    let fraction_bits = x.fraction_bits();
    let subnormal = x.lt(x.by_width(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE));
    let normal = subnormal.select(x * power_of_two(fraction_bits.into()), x);
    let offset = normal.int_sub(FRAC_1_SQRT_2);
    let mantissa = (offset & x.bits((1 << fraction_bits) - 1)).int_add(FRAC_1_SQRT_2);
    let exponent = if x.is_f32() {
        offset.shift_right_signed(fraction_bits).int_to_float()
    } else {
        // No instruction converts 64-bit lanes, so the biased exponent becomes the low bits of a float.
        (offset.int_add(1.0).shift_right(fraction_bits) | x.rounding_magic()) - (x.rounding_magic() + x.exponent_bias())
    };
    (mantissa, exponent - (subnormal & f64::from(fraction_bits)))
}

/// `log(m)` as `f - s (f - ...)` with the exact `f = m - 1`, so that the error of `s` counts for little.
fn mantissa_log(m: Lanes) -> Lanes {
    let f = m - 1.0;
    let minus_s = f / (-1.0 - m);
    let square = minus_s * minus_s;
    minus_s.mul_add(square.mul_add(square.polynomial(&LOG), f), f)
}

/// Corrects a logarithm of `x` where `x` is not positive and finite.
fn with_special_values<'a>(x: Lanes<'a>, log: Lanes<'a>) -> Lanes<'a> {
    x.eq(0.0).select(f64::NEG_INFINITY, x.lt(f64::INFINITY).select(log, x)).nan_where(x.lt(0.0))
}

pub fn log(x: Lanes) -> Lanes {
    let (m, e) = decompose(x);
    with_special_values(x, e.mul_add(LN_2, mantissa_log(m)))
}

pub fn log2(x: Lanes) -> Lanes {
    let (m, e) = decompose(x);
    with_special_values(x, mantissa_log(m).mul_add(LOG2_E, e))
}

/// This is computed with extra precision, so that a power of ten gives a whole number.
pub fn log10(x: Lanes) -> Lanes {
    let wide = x.widen();
    let log = precise_log(wide) * Pair::constant(wide, LOG10_E_PAIR);
    with_special_values(x, (log.high + log.low).narrow_like(x))
}

pub fn log1p(x: Lanes) -> Lanes {
    let sum = x + 1.0;
    let lost = x - (sum - 1.0);
    let (m, e) = decompose(sum);
    x.eq(0.0).select(x, with_special_values(sum, e.mul_add(LN_2, mantissa_log(m) + lost / sum)))
}

/// The logarithm of positive finite wide lanes, with 11 bits more than the result.
pub fn precise_log(x: Lanes) -> Pair {
    let (m, e) = decompose(x);
    let s = Pair::from(m - 1.0) / Pair::ordered_sum(x.number(1.0), m);
    let square = s * s;
    let series = Pair::constant(x, TWO_THIRDS_PAIR) + (square.high * square.high.polynomial(&LOG_PAIR)).into();
    Pair::constant(x, LN_2_PAIR) * e.into() + s * (series * square + x.number(2.0).into())
}

/// `exp(y log|x|)`, with the special values of C's `pow`.
pub fn pow<'a>(x: Lanes<'a>, y: Lanes<'a>) -> Lanes<'a> {
    let magnitude = x.abs();
    // At this bound every base but 1 has overflowed or underflowed, and the product is still finite.
    let bound = power_of_two(70);
    let product = precise_log(magnitude.widen()) * y.clamp(-bound, bound).widen().into();
    let product = Pair { high: product.high.clamp(-800.0, 800.0), low: product.low.clamp(-1.0, 1.0) };
    let ordinary = precise_exp(product, &|mantissa| mantissa).narrow_like(x);

    let (zero, infinite) = (magnitude.eq(0.0), magnitude.eq(f64::INFINITY));
    let extreme = (infinite ^ y.lt(0.0)) & f64::INFINITY;
    let whole = y.trunc().eq(y);
    let half = y * 0.5;
    let odd = whole & half.trunc().ne(half);
    let signed = (zero | infinite).select(extreme, ordinary) | (odd & x.sign_bit());
    let undefined = x.lt(0.0).and_not(whole | infinite) | x.is_nan() | y.is_nan();
    (y.eq(0.0) | x.eq(1.0)).select(1.0, signed.nan_where(undefined))
}
