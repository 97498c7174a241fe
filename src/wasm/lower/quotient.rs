//! Divides a small integer by a constant with two multiplications, where that gives the very same bits.
//!
//! A float division takes as long as several multiplications, but multiplying by the reciprocal rounds differently. So
//! the reciprocal is split into two `f32`s. The first has so few digits that its product with the integer is exact, and
//! the second holds the rest:
//!
//! ```text
//! f32(img[i]) / 255         x * 0.0039215088 + x * 0.000000059837
//! ```
//!
//! Since the first product is exact, it does not matter whether a machine fuses it with the addition. The integer has
//! few values, so the compiler simply tries them all, and keeps the division if one of them comes out differently.

use crate::ir::{DType, ExprId, Exprs, Node, Op, Scalar};
use crate::wasm::select::{ExprValue, ResultSpec, Selector};

/// The bits of the largest integer, in magnitude, for which this is tried.
const INTEGER_BITS: u32 = 10;

/// The two parts of the reciprocal, if the node is such a division.
pub fn split_reciprocal(exprs: &Exprs, operands: &[ExprId]) -> Option<[f32; 2]> {
    let Node::Cast(integer) = *exprs.node(operands[0]) else { return None };
    let divisor = exprs.as_constant(operands[1]).filter(|divisor| divisor.dtype() == DType::F32)?.as_f64() as f32;
    let range = exprs.range(integer);
    if !exprs.dtype(integer).is_integer() || range.lo <= -(1 << INTEGER_BITS) || range.hi >= 1 << INTEGER_BITS {
        return None;
    }
    let reciprocal = 1.0 / f64::from(divisor);
    let high = f32::from_bits((reciprocal as f32).to_bits() >> INTEGER_BITS << INTEGER_BITS);
    let low = (reciprocal - f64::from(high)) as f32;
    let is_same = |x: f32| {
        let is_exact = f64::from(x * high) == f64::from(x) * f64::from(high);
        is_exact && (x * high + x * low).to_bits() == (x / divisor).to_bits()
    };
    // Without a second part the divisor is a power of two, which takes only one multiplication.
    (low != 0.0 && (range.lo..=range.hi).all(|x| is_same(x as f32))).then_some([high, low])
}

/// Multiplies `dividend` by the parts that [`split_reciprocal`] gave.
pub fn multiply(selector: &mut Selector, dividend: &ExprValue, parts: [f32; 2]) -> ExprValue {
    let spec = ResultSpec::full(DType::F32);
    let [high, low] = parts.map(|part| selector.constant(Scalar::float(DType::F32, part.into())));
    let rest = selector.apply(Op::Mul, &[dividend, &low], spec);
    selector.apply(Op::MulAdd, &[dividend, &high, &rest], spec)
}
