//! Sine, cosine and tangent, and their inverses.
//!
//! The argument is reduced to `|x| = q pi / 2 + r`, polynomials give `sin(r)` and `cos(r)`, and the quadrant `q` picks
//! one of them and a sign. For `x = 5`, `q` is 3 and `r` is 0.288, so `sin(x)` is `-cos(r)`.
//!
//! Ordinary arguments are reduced by subtracting `q pi / 2` in several exact parts (Cody and Waite's method). Huge ones
//! take a slow path, which runs only if some lane needs it.

use std::f64::consts::FRAC_2_PI;

use super::coefficients::{ASIN, ATAN, COS, HALF_PI_PAIR, HALF_PI_PARTS, QUARTER_PI_PARTS, SIN, TWO_OVER_PI_DIGITS};
use super::lanes::{Lanes, power_of_two, repeat};
use super::pair::Pair;

/// `|x| = q pi / 2 + r` with `|r| <= pi / 4`.
struct Angle<'a> {
    /// Holds `q` in its low bits.
    quadrant: Lanes<'a>,
    sin_r: Lanes<'a>,
    cos_r: Lanes<'a>,
}

impl<'a> Angle<'a> {
    /// Reduces `x`. `r` is rounded once if `round_once`, and twice otherwise, which is cheaper.
    fn of(x: Lanes<'a>, round_once: bool) -> Self {
        let magnitude = x.abs();
        let quadrant = magnitude.mul_add(FRAC_2_PI, x.rounding_magic());
        let q = quadrant - x.rounding_magic();
        let parts = x.table(&HALF_PI_PARTS);
        let exact = q.mul_add(-parts[1], q.mul_add(-parts[0], magnitude));
        let r = if round_once {
            let sum = Pair::sum(exact, q * -parts[2]);
            sum.high + q.mul_add(-parts[3], sum.low)
        } else {
            q.mul_add(-parts[3], q.mul_add(-parts[2], exact))
        };
        // Beyond this magnitude, the products of `q` and the parts would not be exact.
        let huge = magnitude.gt(x.by_width(6400.0, 1.6e6)) & magnitude.lt(f64::INFINITY);
        let mut state = [huge, magnitude, quadrant, r];
        repeat(&mut state, |state| {
            (state[2], state[3]) = reduce_huge(state[1]);
            state[0] = state[0].bits(0);
        });
        let [_, _, quadrant, r] = state;
        let square = r * r;
        Angle { quadrant, sin_r: r.odd_polynomial(&SIN), cos_r: square.polynomial(&COS).mul_add(square, 1.0) }
    }

    fn sine_in(&self, quadrant: Lanes<'a>) -> Lanes<'a> {
        let sign = quadrant.shift_left(quadrant.by_width(30, 62)).sign_bit();
        quadrant.has_bit(0).select(self.cos_r, self.sin_r) ^ sign
    }
}

const DIGIT_BITS: i32 = 48;
/// A double lies no nearer to a multiple of `pi / 2` than 2^-61; this many digits leave an error below 2^-138.
const DIGITS_USED: f64 = 5.0;

/// The quadrant and `r` for any finite magnitude, by Payne and Hanek's method: `magnitude * 2 / pi` is formed modulo 4,
/// from the few digits of `2 / pi` that matter at its exponent.
fn reduce_huge(magnitude: Lanes) -> (Lanes, Lanes) {
    let x = magnitude.widen();
    let exponent = (x.shift_right(52) | x.rounding_magic()) - (x.rounding_magic() + x.exponent_bias());
    // The digits before this one contribute only multiples of 4, even with the last of the magnitude's 53 bits.
    let first = ((exponent - 54.0) / f64::from(DIGIT_BITS)).floor().at_least(0.0);
    let scale = first.mul_add(-f64::from(DIGIT_BITS), x.rounding_magic() + x.exponent_bias()).shift_left(52);
    let zero = x.number(0.0);
    let mut state = [x.bits(u64::MAX), first, first + DIGITS_USED, x * scale, zero, zero, zero];
    repeat(&mut state, add_digit);
    let [.., q, high, low] = state;
    let r = Pair::sum(high, low) * Pair::constant(x, HALF_PI_PAIR);
    (q.narrow_like(magnitude) + magnitude.rounding_magic(), (r.high + r.low).narrow_like(magnitude))
}

/// One iteration of [`reduce_huge`]: adds the product with one digit of `2 / pi` to the quadrant `q` and the fraction
/// `high + low`.
fn add_digit(state: &mut [Lanes]) {
    let &mut [_, position, end, x, mut q, high, low] = state else { unreachable!("the state has seven values") };
    let x = x * power_of_two(-DIGIT_BITS);
    let (x_high, x_low) = x.split();
    let (digit_high, digit_low) = digit_at(position).split();
    let factors = [(x_high, digit_high), (x_high, digit_low), (x_low, digit_high), (x_low, digit_low)];
    let mut fraction = Pair { high, low };
    for &(a, b) in &factors[..if x.result_is_f32() { 2 } else { 4 }] {
        let product = a * b;
        fraction = fraction + (product * 0.25).nearest().mul_add(-4.0, product).into();
        // Whole quadrants are moved to `q` at once, which preserves the digits of a fraction that nearly cancels.
        let whole = fraction.high.nearest();
        q = q + whole;
        fraction.high = fraction.high - whole;
    }
    let next = position + 1.0;
    state.copy_from_slice(&[next.lt(end), next, end, x, q, fraction.high, fraction.low]);
}

/// Looks up a digit of `2 / pi` by a tree of selects, one level for each bit of the position.
fn digit_at(position: Lanes) -> Lanes {
    let index = position + position.rounding_magic();
    let mut digits: Vec<Lanes> = index.table(&TWO_OVER_PI_DIGITS).iter().map(|&digit| index.number(digit)).collect();
    let mut bit = 0;
    while digits.len() > 1 {
        let odd = index.has_bit(bit);
        digits = digits.chunks(2).map(|two| two.get(1).map_or(two[0], |&second| odd.select(second, two[0]))).collect();
        bit += 1;
    }
    digits[0]
}

pub fn sin(x: Lanes) -> Lanes {
    let angle = Angle::of(x, false);
    angle.sine_in(angle.quadrant) ^ x.sign_bit()
}

pub fn cos(x: Lanes) -> Lanes {
    let angle = Angle::of(x, false);
    angle.sine_in(angle.quadrant.int_add(x.bits(1)))
}

pub fn tan(x: Lanes) -> Lanes {
    let Angle { quadrant, sin_r, cos_r } = Angle::of(x, true);
    let odd = quadrant.has_bit(0);
    (odd.select(-cos_r, sin_r) / odd.select(sin_r, cos_r)) ^ x.sign_bit()
}

/// `octants * pi / 4 + angle`, for 0 to 4 octants.
fn add_octants<'a>(octants: Lanes<'a>, angle: Lanes<'a>) -> Lanes<'a> {
    angle.table(&QUARTER_PI_PARTS).iter().rfold(angle, |sum, &part| octants.mul_add(part, sum))
}

/// Returns a mask of where `|x| > 1/2`, and an angle: `acos|x| = 2 asin(sqrt((1 - |x|) / 2))` there, and `asin|x|`
/// elsewhere.
fn reduced_asin(x: Lanes) -> (Lanes, Lanes) {
    let magnitude = x.abs();
    let steep = magnitude.gt(0.5);
    let square = steep.select(magnitude.mul_add(-0.5, 0.5), magnitude * magnitude);
    let root = steep.select(square.sqrt() * 2.0, magnitude);
    (steep, (root * square).mul_add(square.polynomial(&ASIN), root))
}

pub fn asin(x: Lanes) -> Lanes {
    let (steep, angle) = reduced_asin(x);
    add_octants(steep & 2.0, angle ^ steep.sign_bit()) | x.sign_bit()
}

pub fn acos(x: Lanes) -> Lanes {
    let (steep, angle) = reduced_asin(x);
    add_octants(steep.select(x.lt(0.0) & 4.0, 2.0), angle ^ steep.select(x, -x).sign_bit())
}

pub fn atan(x: Lanes) -> Lanes {
    atan2(x, x.number(1.0))
}

/// Reflects the point into the first octant, and measures its angle from the nearer edge of that octant.
pub fn atan2<'a>(y: Lanes<'a>, x: Lanes<'a>) -> Lanes<'a> {
    let (height, width) = (y.abs(), x.abs());
    let steep = height.gt(width);
    let (small, large) = (steep.select(width, height), steep.select(height, width));
    let near_diagonal = (small + small).gt(large) | small.eq(f64::INFINITY);
    // Halving keeps the sum finite.
    let scale = large.gt(1.0).select(0.5, 1.0);
    let rise = near_diagonal.select((small - large) * scale, small);
    let run = near_diagonal.select(small.mul_add(scale, large * scale), large);
    let angle = (rise / run).and_not(small.eq(large)).odd_polynomial(&ATAN);

    let leftward = x.has_bit(x.by_width(31, 63));
    let octants = near_diagonal & 1.0;
    let octants = steep.select(2.0 - octants, octants);
    let octants = leftward.select(4.0 - octants, octants);
    add_octants(octants, angle ^ (steep ^ leftward).sign_bit()) | y.sign_bit()
}
