//! The functions that need no polynomial: `sign`, `hypot`, and exact remainders and quotients.

use super::lanes::{Lanes, power_of_two, repeat};
use super::logarithm::decompose;

pub fn sign(x: Lanes) -> Lanes {
    ((x.sign_bit() | 1.0) & x.ne(0.0)).nan_where(x.is_nan())
}

/// Very large and very small operands are scaled by a power of two, so that their squares neither overflow nor
/// underflow.
pub fn hypot<'a>(a: Lanes<'a>, b: Lanes<'a>) -> Lanes<'a> {
    let (a, b) = (a.abs(), b.abs());
    let larger = a.at_least(b);
    let (limit, down, up) = a.by_width((50, -70, 100), (500, -600, 600));
    let scale = larger.lt(power_of_two(-limit)).select(power_of_two(up), 1.0);
    let scale = larger.gt(power_of_two(limit)).select(power_of_two(down), scale);
    let (x, y) = (a * scale, b * scale);
    (a.eq(f64::INFINITY) | b.eq(f64::INFINITY)).select(f64::INFINITY, x.mul_add(x, y * y).sqrt() / scale)
}

/// The remainder of truncated division, by long division, which is exact for any quotient. Most quotients take one
/// iteration.
pub fn fmod<'a>(a: Lanes<'a>, b: Lanes<'a>) -> Lanes<'a> {
    let (dividend, divisor) = (a.abs(), b.abs());
    let defined = dividend.lt(f64::INFINITY) & divisor.gt(0.0);
    // The state is: whether to go on, the remainder so far, the divisor, and its mantissa.
    let mut state = [defined & dividend.ge(divisor), dividend, divisor, decompose(divisor).0];
    repeat(&mut state, |state| {
        state[1] = subtract_multiple(state[1], state[2], state[3]);
        state[0] = state[1].ge(state[2]);
    });
    defined.select(state[1] | a.sign_bit(), f64::NAN)
}

/// One step of long division: subtracts a multiple of `divisor` from `rest`. It takes only as many leading bits of the
/// quotient as can be multiplied exactly.
fn subtract_multiple<'a>(rest: Lanes<'a>, divisor: Lanes<'a>, divisor_mantissa: Lanes<'a>) -> Lanes<'a> {
    let quotient_bits = rest.by_width(8, 22);
    // Small values are scaled first, so that a subnormal has an exponent to read.
    let small = rest.lt(1.0);
    let binade = (rest * small.select(power_of_two(60), 1.0)) & f64::INFINITY;
    let shrink = small.select(power_of_two(-60 - quotient_bits), power_of_two(-quotient_bits));
    let unit = (divisor_mantissa * binade * shrink).at_least(divisor);
    let (high, low) = unit.split();
    let minus_quotient = -(rest / unit).trunc();
    let rest = minus_quotient.mul_add(low, minus_quotient.mul_add(high, rest));
    // The division may have rounded up to a whole number.
    rest + (rest.lt(0.0) & unit)
}

/// The remainder of truncated division, and a mask of where the floored quotient is one less than the truncated one.
fn truncated_remainder<'a>(a: Lanes<'a>, b: Lanes<'a>) -> (Lanes<'a>, Lanes<'a>) {
    let remainder = fmod(a, b);
    (remainder, (remainder ^ b.sign_bit()).lt(0.0))
}

pub fn modulo<'a>(a: Lanes<'a>, b: Lanes<'a>) -> Lanes<'a> {
    let (remainder, needs_correction) = truncated_remainder(a, b);
    (remainder + (needs_correction & b)).copysign(b)
}

/// The quotient that matches `modulo`. It differs from `floor(a / b)` where that division rounds up to a whole number.
pub fn floor_div<'a>(a: Lanes<'a>, b: Lanes<'a>) -> Lanes<'a> {
    let (remainder, needs_correction) = truncated_remainder(a, b);
    let nearly_whole = (a - remainder) / b - (needs_correction & 1.0);
    let floor = nearly_whole.floor();
    let whole = floor + ((nearly_whole - floor).gt(0.5) & 1.0);
    let quotient = a / b;
    b.eq(0.0).select(quotient, whole.copysign(quotient))
}
