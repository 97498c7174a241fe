//! Double-double arithmetic: numbers with more digits than the result, for the steps that would magnify a rounding
//! error.
//!
//! For an `f64` result, a number is the unevaluated sum `high + low` of two floats, which gives about 75 bits without
//! any fused multiply-add. For an `f32` result one `f64` is enough, and the operators ignore the low part.

use std::ops;

use super::lanes::Lanes;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub high: Lanes<'a>,
    pub low: Lanes<'a>,
}

impl<'a> From<Lanes<'a>> for Pair<'a> {
    fn from(high: Lanes<'a>) -> Self {
        Pair { high, low: high.number(0.0) }
    }
}

impl<'a> Pair<'a> {
    pub fn constant(like: Lanes<'a>, [high, low]: [f64; 2]) -> Self {
        Pair { high: like.number(high), low: like.number(low) }
    }

    /// The rounded sum and its exact error (the TwoSum algorithm).
    pub fn sum(a: Lanes<'a>, b: Lanes<'a>) -> Self {
        let high = a + b;
        let b_taken = high - a;
        Pair { high, low: (a - (high - b_taken)) + (b - b_taken) }
    }

    /// A cheaper `sum` (Fast2Sum), for when `large` is 0 or its ulp is at least that of `small`.
    pub fn ordered_sum(large: Lanes<'a>, small: Lanes<'a>) -> Self {
        let high = large + small;
        Pair { high, low: small - (high - large) }
    }

    /// Flips the sign where `sign` is -0.
    pub fn flip(self, sign: Lanes<'a>) -> Self {
        Pair { high: self.high ^ sign, low: self.low ^ sign }
    }
}

impl ops::Add for Pair<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        if self.high.result_is_f32() {
            return (self.high + other.high).into();
        }
        let sum = Pair::sum(self.high, other.high);
        Pair::ordered_sum(sum.high, sum.low + (self.low + other.low))
    }
}

impl ops::Neg for Pair<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Pair { high: -self.high, low: -self.low }
    }
}

impl ops::Mul for Pair<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let high = self.high * other.high;
        if high.result_is_f32() {
            return high.into();
        }
        let ((a, a_rest), (b, b_rest)) = (self.high.split(), other.high.split());
        let error = a_rest.mul_add(other.high, a.mul_add(b_rest, a * b - high));
        Pair { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, error)) }
    }
}

impl ops::Div for Pair<'_> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let high = self.high / divisor.high;
        if high.result_is_f32() {
            return high.into();
        }
        let product = divisor * high.into();
        Pair { high, low: ((self.high - product.high) + (self.low - product.low)) / divisor.high }
    }
}
