//! The error function and the gamma function, with their relatives.

use std::f64::consts::FRAC_1_SQRT_2;

use super::coefficients::{
    ERF, ERF_TAIL, ERFC, NORMAL_TAIL, NORMAL_TAIL_END, SIN_PI, STIRLING, STIRLING_CONSTANT_PAIR,
};
use super::exponential::{exp2_factors, precise_exp};
use super::lanes::Lanes;
use super::logarithm::precise_log;
use super::pair::Pair;

pub fn erf(x: Lanes) -> Lanes {
    let magnitude = x.abs();
    let central = magnitude.mul_add((magnitude * magnitude).polynomial(&ERF), magnitude);
    let log_tail = (magnitude.at_most(x.by_width(4.0, 6.0)) - 1.0).polynomial(&ERF_TAIL);
    let (mantissa, power) = exp2_factors(log_tail, x.number(1.0), 0.0);
    magnitude.lt(1.0).select(central, 1.0 - mantissa * power) | x.sign_bit()
}

pub fn erfc(x: Lanes) -> Lanes {
    let magnitude = x.abs().at_most(x.by_width(10.5, 28.0));
    let scaled = ((magnitude - 3.0) / (magnitude + 3.0)).polynomial(&ERFC);
    // The square is kept in two parts, since `exp` would magnify its rounding error.
    let (high, low) = magnitude.split();
    let minus_square = Pair { high: -high * high, low: -low * (magnitude + high) };
    let tail = precise_exp(minus_square, &|mantissa| mantissa.mul_add(scaled, mantissa) / magnitude.mul_add(2.0, 1.0));
    x.eq(0.0).select(1.0, x.lt(0.0).select(2.0 - tail, tail))
}

pub fn gelu(x: Lanes) -> Lanes {
    if !x.is_f32() {
        // The bound makes the result 0 at minus infinity.
        return x.at_least(-40.0) * 0.5 * erfc(x * -FRAC_1_SQRT_2);
    }
    // `max(x, 0) - |x| tail(|x|)`, with the normal distribution's tail as a power of two, needs no division.
    let negative = (x | -0.0).at_least(NORMAL_TAIL_END);
    let (mantissa, power) = exp2_factors(negative.polynomial(&NORMAL_TAIL), negative, -1.0);
    (negative * power).mul_add(mantissa, x.at_least(-0.0))
}

/// Returns `log` and `divisor` such that `gamma(x) = exp(log) / divisor`, for `f64` lanes. In `log`, the magnitude of
/// `x` is clamped to `bound`.
///
/// Stirling's formula is used from 1 on. Below 1, `gamma(x)` is `gamma(1 + x) / x`, and for negative `x` it is
/// `pi / (sin(pi x) gamma(1 - x))`.
fn gamma_parts(x: Lanes, bound: f64) -> (Pair, Lanes) {
    let (shifted, negative) = (x.lt(1.0), x.lt(0.0));
    let y = Pair::sum(x.abs().at_most(bound), shifted & 1.0);
    let inverse = 1.0 / y.high;
    let log_less_one = precise_log(y.high) + Pair { high: x.number(-1.0), low: y.low * inverse };
    let remainder = inverse * (inverse - 0.5).polynomial(&STIRLING);
    let log = (y + x.number(-0.5).into()) * log_less_one + Pair::constant(x, STIRLING_CONSTANT_PAIR) + remainder.into();

    let whole = x.nearest();
    let half = whole * 0.5;
    let sine = (x - whole).odd_polynomial(&SIN_PI) ^ half.trunc().ne(half).sign_bit();
    (log.flip(negative.sign_bit()), negative.select(sine, shifted.select(x, 1.0)))
}

pub fn gamma(x: Lanes) -> Lanes {
    let (log, divisor) = gamma_parts(x.widen(), 200.0);
    let result = precise_exp(log, &|mantissa| mantissa / divisor).narrow_like(x);
    result.nan_where(x.lt(0.0) & x.trunc().eq(x))
}

pub fn lgamma(x: Lanes) -> Lanes {
    let (log, divisor) = gamma_parts(x.widen(), f64::MAX);
    let result = (log + -precise_log(divisor.abs())).high.narrow_like(x);
    let pole = x.le(0.0) & x.trunc().eq(x);
    // A pair that overflows becomes NaN.
    let infinite = pole | x.eq(f64::INFINITY) | (result.is_nan() & x.gt(0.0));
    infinite.select(f64::INFINITY, result.and_not(x.eq(1.0) | x.eq(2.0)))
}
